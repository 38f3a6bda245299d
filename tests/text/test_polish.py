import random

import pytest

from shared.text.polish import closes_unopened_reasoning, polish
from tests.text.team import LEAD, NAMES


def shown(raw, done=True, **options):
    return polish(raw, NAMES, "tech-lead", done=done, **options)


def check_every_preview(raw, **options):
    whole = shown(raw, **options)
    for end in range(len(raw) + 1):
        assert whole.startswith(shown(raw[:end], done=False, **options)), (raw, end)


@pytest.mark.parametrize(
    "raw",
    [
        *("<think>hm</think>\n\nShip it.", "<THINKING>a ``` b</THINKING>Ship it."),
        *("[THINK]hm[/THINK]Ship it.", "◁think▷hm◁/think▷Ship it.", "Ship <think>hm</think>it."),
        *("<think>the `</think>` tag</think>Ship it.", "Ship it.\n<reasoning>never closed"),
        "<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>Ship it.",
        *("Tech-Lead: Ship it.", "**Tech Lead:** Ship it.", "**tech-lead**: Ship it."),
        *("[Tech-Lead] Ship it.", "<Tech-Lead> Ship it.", "【Tech-Lead】Ship it."),
        *("Tech-Lead：Ship it.", "@Tech-Lead: Ship it.", f"<@{LEAD}>: Ship it."),
        *("### Tech-Lead\nShip it.", "Tech-Lead (lead): Ship it.", "Assistant: Ship it."),
        *("__Tech-Lead:__ Ship it.", "Tech-Lead: Tech-Lead:\r\nShip it."),
        *("Ship it. NO_REPLY", "NO_REPLY\nShip it.", "Ship it.\n\n**no_reply**."),
        *("Ship NO_REPLY it.", "Ship it. [NO REPLY]", "Ship it.NO_REPLY", "Ship it.\n_NO_REPLY_"),
        *("[agent: Tech-Lead]\nShip it.", "[Agent: Tech Lead, Mon 9:00]: Ship it."),
        *("Ship it.<|im_end|>user", "Ship it.\n[person: Ann, Mon 9:00]\nThanks\n\nMore"),
        *("Ship it.\n[agent: Go-Dev]\nShipped", "[Task]\nShip it.", "Ship it.\n[task: yours]"),
        "[chat: #hub]\n[person: Ann]\nShip?\n\nShip it.",
        "[person: Ann]\nShip?\n[agent: Tech-Lead]\nShip it.",
        *("Tech-Lead: Ship it.\nGo-Dev: Shipped.\nTech-Lead: Good.", "Ship it.\nUser: Thanks!"),
        *("Ship it.\n\nGo-Dev: Sure, on it.", "**Tech-Lead:** Ship it.\n**Go-Dev:** Shipped."),
        "Go-Dev: Ship it.",
    ],
)
def test_only_the_answer_shows(raw):
    assert shown(raw) == "Ship it."
    check_every_preview(raw)


@pytest.mark.parametrize(
    "raw",
    [
        *("NO_REPLY", "no_reply.", "**NO_REPLY**", "`NO_REPLY`", "```text\nNO_REPLY\n```"),
        *('"No reply"', "[NO-REPLY]", "NO\\_REPLY", "NO_REPLY。", "<NO_REPLY/>", "> NO_REPLY"),
        *("Tech-Lead: `NO_REPLY`", "<think>hm</think> NO_REPLY\nNO_REPLY", "<think>hm", " \n"),
    ],
)
def test_silence(raw):
    assert shown(raw) == ""
    check_every_preview(raw)


@pytest.mark.parametrize(
    "raw",
    [
        *("No.", "No", "No reply came from the server.", "Mail no_reply@example.com", "👍", "..."),
        *("Set NO_REPLY_TIMEOUT or send_no_reply.", "`NO_REPLY` is the token.", "a < b", "x <"),
        *("Strip `</think>` first.", "```\n<think>\nNO_REPLY\nTech-Lead: x\n[agent: x]\n```"),
        *("Models open a <think> tag first.", "Use [agent: x].", "Tech-Lead is me."),
        *("Lead: time is two days.", "@Go-Dev: please check.", "[Tech-Lead](https://example.com)"),
        "Owners:\nTech-Lead: I decide\nGo-Dev: the API",
        "Here is the split.\n\n**Go-Dev:** restore the body\n**iOS-Dev:** guard the token",
        "Go-Dev: restore the body\niOS-Dev: guard the token",
        "Both replied.\nGo-Dev: no changes needed\niOS-Dev: OK",
        "Here is the split.\n**Go-Dev:** @Go-Dev restore the body",
        "It is the token.\nGo-Dev: I need you to restore the body",
        *("User: admin\nPort: 22", "[Task] Fix it.", "[agent]\nport = 1", "[bot: docs](a.md)"),
        "Log in with this.\nUser: admin",
        "Try it.\n```\nline one\n```\nGo-Dev: restore the body",
    ],
)
def test_real_answers_stay_whole(raw):
    assert shown(raw) == raw
    check_every_preview(raw)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("@Go-Dev what is returned?\nGo-Dev: 204, with no body.", "@Go-Dev what is returned?"),
        ("Go-Dev: I will fix it.", "I will fix it."),
        ("Tech-Lead: We split it.\n**Go-Dev:** the API", "We split it.\n**Go-Dev:** the API"),
        ("Go-Dev: Is it up?\nTech-Lead: It is.", "Is it up?\nIt is."),
        ("~~~ Done NO_REPLY", "~~~ Done"),
        ("One.\nTech-Lead: Two.", "One.\nTwo."),
        ("**Tech-Lead: Ship it.**", "**Ship it.**"),
        ("Tech-Lead: Plan:\nGo-Dev: the API", "Plan:\nGo-Dev: the API"),
    ],
)
def test_the_words_are_kept(raw, expected):
    assert shown(raw) == expected
    check_every_preview(raw)


@pytest.mark.parametrize("raw", ["Q001", "The ", "Sure", "I th", "**Bo", "No, ", "Note", "好的"])
def test_first_words_show_at_once(raw):
    assert shown(raw, done=False) == raw.strip()


def test_a_lone_closing_tag():
    raw = "Let me see.</think>Ship it.</think> Now."
    assert shown(raw) == "Ship it. Now."
    assert shown("Let me see.</think>", done=False) == ""
    check_every_preview(raw, await_think_close=True)
    assert shown("hm</think>Ship", done=False, await_think_close=True) == "Ship"
    assert shown("Ship it.", await_think_close=True) == "Ship it."
    assert closes_unopened_reasoning(raw)
    for other in ("<think>a</think>b", "Use `</think>`", "```\n</think>", "plain"):
        assert not closes_unopened_reasoning(other)


PIECES = [
    *("<think>SECRET `x</think>", "<thought>\nSECRET\n</thought>", "\n<think>SECRET", "NO_REPLY"),
    *("**NO_REPLY**", "no_reply.", "Tech-Lead: ", "**Tech-Lead:** ", "\nGo-Dev: Sure thing"),
    *("\n[person: Ann]\nSECRET\n\n", "\n[agent: Tech-Lead]\n", "\n[task]\n", "[", "\n", "\n\n"),
    *("The ", "no ", "Tech ", "word", "好。", " ", "`code` ", "\n```go\nx\n```\n", "<b>", "Plan:"),
]


@pytest.mark.parametrize("seed", range(4))
def test_no_chunking_shows_what_the_whole_text_hides(seed):
    rng = random.Random(seed)
    for _ in range(100):
        raw = "".join(rng.choices(PIECES, k=rng.randint(1, 7)))
        assert "SECRET" not in shown(raw)
        check_every_preview(raw)
