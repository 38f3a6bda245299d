"""The docs name every setting and command, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from bots.cli import COMMANDS
from bots.discord.client import COGS
from shared.settings import SETTING_NAMES
from shared.souls.soul import FrontMatter

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SLASH_COMMANDS = [command.name for cog in COGS for command in cog.__cog_app_commands__]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/settings.md", [f"`{name}`" for name in SETTING_NAMES]),
        (".env.example", [f"{name}=" for name in SETTING_NAMES]),
        ("docs/souls.md", [f"`{name}`" for name in FrontMatter.model_fields]),
        ("docs/commands.md", [f"`agenthub {name}`" for name in COMMANDS]),
        ("docs/commands.md", [f"`/{name}" for name in SLASH_COMMANDS]),
    ],
)
def test_nothing_is_missing(page, names):
    assert names and not [name for name in names if name not in read(page)]


def test_no_page_names_a_setting_that_does_not_exist():
    named = {name for page in PAGES for name in re.findall(r"AGENTHUB_[A-Z_]+", read(page))}
    assert named <= set(SETTING_NAMES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^uv run .*pytest[^#\n]*", read("README.md"), re.MULTILINE)[0].strip()
    assert command in read(".ci/run") and command in read("README.zh-CN.md")
