import random
import re
from pathlib import Path

import pytest

from shared.errors import SetupError
from shared.settings import SETTING_NAMES, Settings, load_settings

ROOT = Path(__file__).parents[1]
KEY = "sk-0123456789abcdef"
CLEAN = f"""OPENAI_BASE_URL=https://models.example/v1
OPENAI_API_KEY={KEY}
DISCORD_TOKEN_GO_DEV=first.second.third
AGENTHUB_GUILDS=11,22
AGENTHUB_TURN_BUDGET=6
AGENTHUB_LANGUAGE=zh
AGENTHUB_TIMEZONE=America/New_York
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **environ):
        (tmp_path / ".env").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path, environ)

    return load


def each_line(template):
    return re.sub("(?m)^(.+?)=(.*)$", template, CLEAN)


AS_SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN.strip(),
    "double quotes": each_line(r'\1="\2"'),
    "single quotes": each_line(r"\1='\2'"),
    "curly quotes": each_line(r"\1=“\2”"),
    "export": each_line(r"export \1=\2"),
    "spaces": each_line(r"  \1 = \2  \n"),
    "comments": each_line(r"# above\n\1=\2  # beside"),
    "lower case": each_line(lambda found: f"{found[1].lower()}={found[2]}"),
    "empty values": CLEAN + "AGENTHUB_HTTP_PORT=\nAGENTHUB_APPROVERS= # none\nX_KEY=“ ”\n",
    "other tools": CLEAN
    + "HTTP_PROXY=x\nOPENAI_API_BASE=x\nOPENAI_ORG_ID=x\nPASSWORD=~a0b1c2d3e4f5g",
    "bot prefix": CLEAN.replace("first", "Bot first"),
    "trailing slash": CLEAN.replace("/v1", "/v1/"),
    "whole endpoint": CLEAN.replace("/v1", "/v1/chat/completions"),
    "json list": CLEAN.replace("11,22", '["11", "22"]'),
    "locale": CLEAN.replace("=zh", "=zh_CN"),
    "language name": CLEAN.replace("=zh", "=Chinese"),
    "zone as typed": CLEAN.replace("America/New_York", "america/new york"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, form):
    settings = load(AS_SAVED[form])
    assert settings.base_url == "https://models.example/v1"
    assert settings.api_key.get_secret_value() == KEY
    assert settings.token("go-dev") == "first.second.third"
    assert (settings.guilds, settings.turn_budget, settings.language) == (("11", "22"), 6, "zh")
    assert (settings.zone.key, settings.http_port) == ("America/New_York", None)
    assert settings.redact(f"{KEY} first.second.third") == "[secret] [secret]"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (f"AGENTHUB_TURN_BUGDET={KEY}", "Did you mean AGENTHUB_TURN_BUDGET?"),
        (f"AGENTHUB_GUILD={KEY}", "Did you mean AGENTHUB_GUILDS?"),
        (f"AGENT_HUB_GUILDS={KEY}", "Did you mean AGENTHUB_GUILDS?"),
        (f"AGENTHUB_MODEL={KEY}", "Did you mean OPENAI_MODEL?"),
        (f"OPENAI_APIKEY={KEY}", "Did you mean OPENAI_API_KEY?"),
        (f"OPENAI_API_BASE={KEY}", "Did you mean OPENAI_BASE_URL?"),
        (f"AGENTHUB_COLOUR={KEY}", "AGENTHUB_COLOUR is not a setting. Remove it"),
        (f"AGENTHUB_TURN_BUDGET={KEY}", "AGENTHUB_TURN_BUDGET is not valid"),
        (f"AGENTHUB_GUILDS={KEY}", "digits only"),
        (f"AGENTHUB_TIMEZONE={KEY}", "such as Europe/Berlin"),
        (f"AGENTHUB_EMBEDDINGS={KEY}", "english, multilingual, none"),
        (f"OPENAI_BASE_URL={KEY}", "OPENAI_BASE_URL is not valid"),
        (f"OPENAI_API_KEY={KEY}\u200b", "paste it again"),
        (f'OPENAI_API_KEY="{KEY}', "line 3: write NAME=value"),
        (KEY, "line 3: write NAME=value"),
    ],
)
def test_a_fault_is_named_without_its_value(load, line, complaint):
    with pytest.raises(SetupError, match=re.escape(complaint)) as raised:
        load(f"# mine\n\n{line}\n")
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "gbk"])
def test_another_encoding_is_named(load, encoding):
    with pytest.raises(SetupError, match="is not UTF-8"):
        load(f"# 团队\n{CLEAN}".encode(encoding))


def test_the_environment_wins_but_its_key_stays_away_from_the_files_endpoint(load):
    settings = load(CLEAN, AGENTHUB_TURN_BUDGET="3", OPENAI_API_KEY="for-openai", AGENTHUB_BIN="x")
    assert (settings.turn_budget, settings.api_key.get_secret_value()) == (3, KEY)


def test_dollar_signs_in_a_secret_are_kept(load):
    assert load("OPENAI_API_KEY=a${HOME}b", HOME="/x").api_key.get_secret_value() == "a${HOME}b"


def test_any_damage_gives_settings_or_a_setup_error(load):
    chance, outcomes = random.Random(5), set()
    for _ in range(150):
        text = list(CLEAN)
        for _ in range(3):
            text[chance.randrange(len(text))] = chance.choice("\"'#= \n\\[]:@/~$“中")
        try:
            outcomes.add(type(load("".join(text))))
        except SetupError:
            outcomes.add(SetupError)
    assert outcomes == {Settings, SetupError}


@pytest.mark.parametrize("page", [".env.example", "docs/settings.md"])
def test_every_setting_is_documented(page):
    words = set(re.findall(r"\w+", (ROOT / page).read_text("utf-8")))
    assert set(SETTING_NAMES) - words == set()
    assert {word for word in words if re.match(r"AGENTHUB_\w", word)} <= set(SETTING_NAMES)


def test_the_example_states_the_real_defaults(load):
    example = (ROOT / ".env.example").read_text("utf-8")
    uncommented = re.sub(r"(?m)^# (?=[A-Z_]+=)", "", example)
    assert load(uncommented).model_dump() == load("").model_dump()
