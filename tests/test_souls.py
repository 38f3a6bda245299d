import random
import re
from pathlib import Path

import pytest

from shared.errors import SetupError
from shared.souls.roster import BUNDLED_SOULS, SoulFolder
from shared.souls.soul import FrontMatter, Soul, read_soul

MANUAL = Path(__file__).parents[1] / "docs" / "souls.md"
CLEAN = """---
name: Go-Dev
role: the back end
aliases: [Go]
lead: true
tools: [memory, notes]
schedules:
  - cron: "0 9 * * 1-5"
    channel: standup
    prompt: What is open?
---
You write Go. 你好
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="go-dev/SOUL.md"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


AS_SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", " \n\n"),
    "no-break spaces": CLEAN.replace(": ", ":\u00a0").replace("  ", "\u00a0\u3000"),
    "letter case": re.sub(r"\w+:|memory", lambda found: found[0].title(), CLEAN),
    "one alias": CLEAN.replace("[Go]", "Go"),
    "alias with @": CLEAN.replace("[Go]", '"@Go"'),
    "words with commas": CLEAN.replace("[memory, notes]", "memory，notes"),
    "curly quotes": CLEAN.replace("Go-Dev", "“Go-Dev”"),
    "yes": CLEAN.replace("true", "yes  # the boss"),
    "empty value": CLEAN.replace("lead:", "model:\nlead:"),
    "other tools' fields": CLEAN.replace("lead:", "summary: x\nread_when: [y]\nlead:"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_soul_as_people_save_it_reads_like_a_clean_one(write, form):
    clean = read_soul(write(CLEAN))
    assert (clean.name, clean.aliases, clean.body) == ("Go-Dev", ("Go",), "You write Go. 你好")
    assert read_soul(write(AS_SAVED[form])) == clean


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("aliases", "alias", "line 4: `alias` is no field. Did you mean `aliases`?"),
        ("lead: true", "Role: again", "line 5: `role` is written twice"),
        ("[Go]", "@Go", "line 4: the front matter is not valid YAML"),
        ("[Go]", "team", "line 4: `aliases` is not valid: @team already means everyone"),
        ("lead: true", "triggers: '('", "line 5: `triggers` is not valid: not a regular"),
        ("lead: true", "triggers: '(a{999}){999}'", "repeats are too large"),
        ("lead: true", "api_key_env: sk-secret", "not the key itself"),
        ("0 9 * * 1-5", "daily", "five cron fields"),
        ("standup", "#standup", "without its #"),
        ("prompt", "promt", "Did you mean `prompt`?"),
        ("---\nYou", "You", "line 1: the front matter is never closed"),
        ("You write Go. 你好", "", "has no text"),
        ("你好", "x" * (256 << 10), "larger than 256 KB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_names_the_file_and_the_remedy(write, old, new, complaint):
    path = write(CLEAN.replace(old, new))
    with pytest.raises(SetupError, match=re.escape(complaint)) as raised:
        read_soul(path)
    assert str(path) in str(raised.value)
    assert "sk-secret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_another_encoding_is_named(write, encoding):
    with pytest.raises(SetupError, match="is not UTF-8"):
        read_soul(write(CLEAN.encode(encoding)))


def test_any_damage_gives_a_soul_or_a_setup_error(write):
    chance, outcomes = random.Random(5), set()
    for _ in range(200):
        text = list(CLEAN)
        for _ in range(2):
            text[chance.randrange(len(text))] = chance.choice("\"'#:- \n\t[]{}&*!|>@?中")
        try:
            outcomes.add(type(read_soul(write("".join(text)))))
        except SetupError:
            outcomes.add(SetupError)
    assert outcomes == {Soul, SetupError}


def test_openclaw_and_hermes_folders_work_as_they_are(write, tmp_path):
    files = {
        "Claw/SOUL.md": "---\ntitle: Soul\nsummary: x\nread_when:\n  - y\n---\n# Me\n\n---\nCalm.",
        "Claw/IDENTITY.md": "- **Name:** Claw",
        "Claw/memory/2026-01-01.md": "A day.",
        "Claw/archive/SOUL.md": "An older self.",
        "hermes/SOUL.md": "# Persona\n\n<!-- tone: dry -->\nTerse.",
        "hermes/config.yaml": "model: [",
        "hermes/.env": "OPENAI_API_KEY=theirs",
        "hermes/state.db": "\0\0",
    }
    for name, text in files.items():
        write(text, name)
    souls = SoulFolder(tmp_path).current().souls
    assert [(soul.id, soul.name) for soul in souls.values()] == [
        ("claw", "Claw"),
        ("hermes", "Hermes"),
    ]
    assert souls["claw"].body == "# Me\n\n---\nCalm."
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_an_edit_applies_and_a_broken_one_keeps_the_last_good_version(write, tmp_path, caplog):
    write(CLEAN)
    folder = SoulFolder(tmp_path)
    write(CLEAN.replace("Go. 你好", "Rust."))
    assert folder.current().lead.body == "You write Rust."
    write(CLEAN.replace("aliases", "aliasses"))
    assert folder.current().lead.body == "You write Rust."
    assert "SOUL.md, line 4" in caplog.text


@pytest.mark.parametrize(
    ("field", "complaint"), [("lead: true", "both say"), ("aliases: go dev", "both answer to")]
)
def test_two_agents_cannot_share_a_name_or_the_lead(write, tmp_path, field, complaint):
    write(CLEAN)
    write(f"---\n{field}\n---\nYou test.", "qa/SOUL.md")
    with pytest.raises(SetupError, match=complaint):
        SoulFolder(tmp_path)


def test_the_default_team_has_its_lead_first():
    assert list(SoulFolder(BUNDLED_SOULS).current().souls) == ["tech-lead", "go-dev", "ios-dev"]


def test_the_manual_has_every_field_and_its_examples_work(write):
    manual = MANUAL.read_text("utf-8")
    assert [field for field in FrontMatter.model_fields if f"| `{field}` |" not in manual] == []
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        soul = read_soul(write(f"---\n{example}---\nYou help."))
        assert set(re.findall(r"(?m)^(\w+):", example)) <= soul.model_fields_set
