import random
import re

import pytest

from shared.text.cut import GAP, cut_middle
from shared.text.split import split
from tests.text.team import GO


def test_what_fits_is_one_chunk():
    assert split("x" * 2000, 2000) == ["x" * 2000]
    assert split(" \n ", 2000) == []


@pytest.mark.parametrize(
    ("text", "chunks"),
    [
        ("aaaa bbbb cccc\n\ndd\nee ffff", ["aaaa bbbb cccc", "dd\nee ffff"]),
        ("aaaa bbbb cccc\ndd ee ffff", ["aaaa bbbb cccc", "dd ee ffff"]),
        ("aaaa bbbb cccc dddd eeee", ["aaaa bbbb cccc dddd", "eeee"]),
        ("字" * 14 + "。" + "字" * 9, ["字" * 14 + "。", "字" * 9]),
        ("aaaa bbbb cc `d e f g h`", ["aaaa bbbb cc", "`d e f g h`"]),
        ("x" * 19 + "e\u0301", ["x" * 19, "e\u0301"]),
    ],
)
def test_the_best_break_is_taken(text, chunks):
    assert split(text, 20) == chunks


def test_a_fence_is_reopened_with_its_language_and_indentation():
    text = "```python\nif ready:\n    first()\n    second()\n```\nDone."
    assert split(text, 40) == [
        "```python\nif ready:\n    first()\n```",
        "```python\n    second()\n```\nDone.",
    ]


def test_an_unclosed_fence_is_closed():
    assert split("See:\n```go\nx := 1", 2000) == ["See:\n```go\nx := 1\n```"]


def answer(rng):
    words = ["word", "中文。", f"<@{GO}>", "x" * 90, "`a b`", "\n", "\n\n", " ", " ", "\n" * 70]
    parts = []
    for _ in range(rng.randint(1, 6)):
        parts.append("".join(rng.choices(words, k=rng.randint(1, 25))).replace("``", "` `"))
        if rng.random() < 0.5:
            lines = rng.choices(["  y = 1", "", "z" * 100, "f(a, b)"], k=rng.randint(0, 20))
            parts.append("\n".join(["```py", "start", *lines, "```"]))
    return "\n".join(parts)


def substance(text):
    return re.sub(r"```(py)?|\s", "", text)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_lost_cut_or_left_open(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text, limit = answer(rng), rng.choice([40, 61, 200, 2000])
        chunks = split(text, limit)
        assert substance("\n".join(chunks)) == substance(text)
        assert sum(chunk.count(f"<@{GO}>") for chunk in chunks) == text.count(f"<@{GO}>")
        for chunk in chunks:
            assert substance(chunk)
            assert len(chunk) <= limit
            fences = re.findall("```(?:py)?", chunk)
            assert fences == ["```py", "```"] * (len(fences) // 2)
            assert "y = 1" not in re.sub("(?s)```py.*?```", "", chunk)
        for end in rng.choices(range(len(text)), k=5):
            settled = split(text[:end], limit)[:-1]
            assert chunks[: len(settled)] == settled


def test_any_text_fits_any_limit():
    rng = random.Random(5)
    pieces = ["`", "```", "`" * 12, "~~~", "\n", " ", "a", "go", "<@1>", "b" * 30]
    for _ in range(2000):
        text, limit = "".join(rng.choices(pieces, k=rng.randint(1, 30))), rng.randint(1, 60)
        chunks = split(text, limit)
        assert all(chunk.strip() and len(chunk) <= limit for chunk in chunks), (text, limit)
        assert re.sub("[^ab]", "", text).count("b") <= "".join(chunks).count("b")


def test_cut_middle_keeps_both_ends_within_the_limit():
    text = "a" * 100 + "z" * 100
    assert cut_middle(text, 200) == text
    assert cut_middle(text, len(GAP) + 5) == f"aaa{GAP}zz"
    assert all(len(cut_middle(text, limit)) == limit for limit in range(200))
