import random

import pytest

from shared.surface import Presence
from shared.text.names import Names, Repaired
from tests.text.team import CI, GO, GO_ROLE, IOS, LEAD, NAMES, PERSON, roster_of

SPELLINGS = [
    *("@Go-Dev", "@go-dev", "@GO DEV", "@go_dev", "@GoDev", "@Go\\_Dev", "@Go\u2011Dev"),
    *("＠Go-Dev", "＠Ｇｏ－Ｄｅｖ", "@Go", "@后端", "<@Go-Dev>", "<@!go dev>", "@<Go-Dev>"),
    *("@**Go-Dev**", f"<@{GO}>", f"<@!{GO}>", f"<@&{GO_ROLE}>", f"@{GO}", GO),
]
SETTINGS = [
    "```markdown\n```go\nx\n```\n```\n{} check",
    *("{} check it", "Ask {}.", "**{}** check it", "_{}_ check it", "请{}看一下", "({}) check"),
    *("That is {}'s job", "See `x`, {}", "```\nx\n```\n{} check", "> quoted\n{} check"),
    *("见 https://example.com/a，{} 看看", "It`s broken, {}", "Press the ` key, {}"),
    *("Type ``` first\n{} check", "- {}: check", "Fixed.\r\n{}\r\ncheck", "{}", "Yes {}"),
    *("No, {}", "OK {}", "Thanks {}, now deploy it", "Thanks {}?", "{} 是的", "No thanks {}"),
]
IDLE_SETTINGS = [
    *("Use `{}` here", "Use ``a ` {}`` here", "Use `{} here", "```\n{}\n```", "```go\n{}"),
    *("Try: ```{}```", "~~~\n{}\n~~~", "````md\n```\n{}\n```\n````", "1. a\n   ```\n   {}\n   ```"),
    *("> {} check", ">>> a\n{} check", "[{}](https://example.com)", "Thanks, {}!"),
    *("{} thank you so much for your help 🙏", "Got it, thanks {}", "谢谢{}！", "{} 好的，辛苦了"),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_hands_off(spelling):
    for setting in SETTINGS:
        text = setting.format(spelling)
        expected = Repaired(setting.format(f"<@{GO}>"), ("go-dev",), ())
        assert NAMES.repair(text, "tech-lead") == expected
        assert NAMES.addressed(text).stages == (("go-dev",),)


@pytest.mark.parametrize("setting", IDLE_SETTINGS)
def test_code_quotes_links_and_thanks_hand_nothing_off(setting):
    for spelling in SPELLINGS:
        assert NAMES.repair(setting.format(spelling), "tech-lead").handoffs == ()
    typed = setting.format("@go dev")
    assert NAMES.repair(typed, "tech-lead").text == typed


@pytest.mark.parametrize(
    "text",
    [
        *("@Go-Developer", "@Google", "@Go-Dev2", "@Go-Dev-2", "@go_dev_bot", "@Go-开发"),
        *("me@go-dev.com", "root@go", "a_@go.dev", "@go/tools", "example.com/@go-dev", "\\@Go"),
        *("https://example.com/?to=@Go-Dev", "Go-Dev knows", "@team look", "@everyone look"),
        *("@Tech-Lead here", "@Alice", f"channels/{GO}/1", f"id={GO}", f"{GO}9", f"<#{GO}>"),
        *(f"`<@{GO}>`", f"```\n<@{GO}>\n```", PERSON),
    ],
)
def test_left_alone(text):
    assert NAMES.repair(text, "tech-lead") == Repaired(text, (), ())


@pytest.mark.parametrize("setting", ["> {} said so", "Thanks {}", "Use `{} here"])
def test_an_idle_token_becomes_plain_text(setting):
    assert NAMES.repair(setting.format(f"<@{GO}>"), "writer").text == setting.format("@Go-Dev")


@pytest.mark.parametrize("me", [f"<@{LEAD}>", f"@{LEAD}", "<@tech lead>"])
def test_a_self_mention_becomes_plain_text(me):
    assert NAMES.repair(f"{me} decides", "tech-lead") == Repaired("@Tech-Lead decides", (), ())


def test_agents_that_are_away_or_have_no_account_take_handoffs():
    assert NAMES.repair("@writer/@ios@writer go", "go-dev") == Repaired(
        f"@Writer/<@{IOS}>@Writer go", ("writer", "ios-dev"), ()
    )


def test_trusted_bots():
    assert NAMES.repair("@build-bot run", "go-dev") == Repaired(f"<@{CI}> run", (), (CI,))
    muted = NAMES.repair(f"<@{CI}> run", "go-dev", ping_trusted=False)
    assert muted == Repaired("@Build Bot run", (), ())


@pytest.mark.parametrize(
    ("raw", "stages"),
    [
        ("hello", ""),
        ("thanks @Go", "go-dev"),
        ("@Go @iOS @Go", "go-dev ios-dev"),
        (f"@Go->@iOS → **<@{LEAD}>** plan it", "go-dev > ios-dev > tech-lead"),
        ("@Go, @iOS -> @lead", "go-dev ios-dev > tech-lead"),
        ("@lead -> @Go and @iOS -> @lead", "tech-lead > go-dev ios-dev > tech-lead"),
        ("@Go maps a -> b for @iOS", "go-dev ios-dev"),
        ("@Go drafts, @iOS reviews: @Go -> @iOS", "go-dev > ios-dev"),
        ("@Go -> @iOS, then tell @writer", "go-dev writer > ios-dev"),
        ("@team -> @lead", "tech-lead ios-dev go-dev writer > tech-lead"),
    ],
)
def test_stages(raw, stages):
    assert " > ".join(" ".join(stage) for stage in NAMES.addressed(raw).stages) == stages


def test_everyone_and_others():
    for word in ("@team", "@ALL", "@_all"):
        assert NAMES.addressed(f"{word} hi").everyone
    for word in ("@everyone", "@here", f"<@{PERSON}>", "<@&5>", f"<@{CI}>"):
        found = NAMES.addressed(f"{word} hi")
        assert (found.stages, found.everyone, found.others) == ((), False, True)
    found = NAMES.addressed("why @MainActor, @allison and @teams?")
    assert (found.everyone, found.others) == (False, False)


def test_readable_and_without_agents():
    text = f"<@!{GO}> <@{CI}> <@{PERSON}> `<@{GO}>`"
    assert NAMES.readable(text) == f"@Go-Dev @Build Bot <@{PERSON}> `<@{GO}>`"
    assert NAMES.without_agents(f"@team <@{GO}> @ios ask @Alice") == "ask @Alice"


def test_a_hundred_agents_with_overlapping_names():
    names = Names(roster_of(*([f"Agent-{n}"] for n in range(100))), Presence())
    order = random.Random(1).sample(range(100), 100)
    stages = names.addressed(" -> ".join(f"@agent {n}" for n in order)).stages
    assert stages == tuple((f"agent-{n}",) for n in order)


@pytest.mark.parametrize(
    "text", ["@Google it", "@Go-Developer hi", "@Go-Dev thanks!", "Thank you @Go", "See @go.dev"]
)
def test_no_preview_pings_what_the_whole_text_does_not(text):
    for end in range(len(text) + 1):
        assert "<@" not in NAMES.repair(text[:end], "tech-lead", done=False).text


def test_a_preview_shows_a_certain_handoff():
    assert NAMES.repair("@go dev deploy", "writer", done=False).text == f"<@{GO}> deploy"


def test_repair_is_settled_and_agrees_with_what_teammates_read():
    rng = random.Random(2)
    pieces = [*SPELLINGS, "@iOS", "@Google", "`", "```", "\n", "\n> ", "请", "fix", "a@go.io", "**"]
    for _ in range(1500):
        text = "Do " + " ".join(rng.choices(pieces, k=rng.randint(1, 10)))
        repaired = NAMES.repair(text, "writer")
        assert NAMES.repair(repaired.text, "writer") == repaired
        assert sum(NAMES.addressed(repaired.text).stages, ()) == repaired.handoffs
        assert repaired.text.count("`") == text.count("`")
