import pytest

from shared.text.tables import align_tables
from tests.text.team import GO, NAMES


def aligned(text):
    return align_tables(text, NAMES.readable)


def test_columns_align_with_wide_characters_and_readable_mentions():
    text = f"Plan:\n| Who | Days |\n|:--|--:|\n| <@{GO}> | 2 |\n| **后端** | 10 |\nDone."
    assert aligned(text).split("\n") == [
        "Plan:",
        "```",
        "Who      Days",
        "-------  ----",
        "@Go-Dev     2",
        "后端       10",
        "```",
        "Done.",
    ]


@pytest.mark.parametrize(
    ("cell", "plain"),
    [
        ("`a | *b*`", "a | *b*"),
        ("a \\| b", "a | b"),
        ("2*3*4", "2*3*4"),
        ("**`nil`**", "nil"),
        ("one<br>two", "one two"),
        ("[docs](https://example.com)", "docs (https://example.com)"),
    ],
)
def test_markup_in_a_cell_becomes_plain(cell, plain):
    assert aligned(f"a | b\n--|--\n1 | {cell}").split("\n")[3] == f"1  {plain}"


def test_ragged_rows_lose_nothing():
    assert aligned("|a|b|\n|-|-|\n|1|\n||2|3|") == "```\na  b\n-  -\n1\n   2  3\n```"


def test_one_long_cell_does_not_widen_every_row():
    text = f"|a|b|\n|-|-|\n|{'x' * 5000}|1|\n" + "|y|2|\n" * 100
    assert len(aligned(text)) < 12_000


@pytest.mark.parametrize(
    "text", ["```\n|a|b|\n|-|-|\n```", "```md\n|a|b|\n|-|-|", "a | b\n---", "a || b\nc | d"]
)
def test_code_and_prose_are_untouched(text):
    assert aligned(text) == text
