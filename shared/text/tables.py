"""Discord shows no Markdown tables, so they become aligned code blocks."""

import re
from collections.abc import Callable

from shared.text.code import code_or, lines_of, mask_code

_RULE = re.compile(r":?-+:?")
_BAR = re.compile(r"(?<!\\)\|")
_MARKUP = code_or(
    r"(?<![A-Za-z0-9*])(?P<stars>\*{1,3})(?=\S)(?P<words>[^*]+)(?<=\S)(?P=stars)(?![A-Za-z0-9*])"
    r"|\[(?P<title>[^\[\]]*)\]\((?P<url>https?:[^()\s]*)\)|<br ?/?>"
)
_WIDEST = 60  # a longer cell overflows, rather than widening every row


def align_tables(text: str, readable: Callable[[str], str]) -> str:
    if "|" not in text:
        return text
    lines = lines_of(text)
    rows = [_cells(line) if "|" in line and "\n" not in line else [] for line in lines]
    shown = []
    first = 0
    while first < len(lines):
        end = first + 1
        rule = rows[end] if end < len(rows) else []
        if rule and len(rule) == len(rows[first]) and all(map(_RULE.fullmatch, rule)):
            while end < len(rows) and rows[end]:
                end += 1
            table = [rows[first], *rows[first + 2 : end]]
            shown.append(_block([[_plain(readable(c)) for c in row] for row in table], rule))
        else:
            shown.append(lines[first])
        first = end
    return "\n".join(shown)


def _cells(line: str) -> list[str]:
    bars = [bar.start() for bar in _BAR.finditer(mask_code(line))]
    if not bars:
        return []
    edges = zip([-1, *bars], [*bars, len(line)], strict=True)
    cells = [line[left + 1 : right].strip() for left, right in edges]
    return cells[(not cells[0]) : len(cells) - (not cells[-1])]


def _plain(cell: str) -> str:
    """Markup would show as it is typed inside a code block."""
    words = _MARKUP.sub(_unmarked, cell)
    return words.replace("\\|", "|").replace("```", "'''").replace("\t", " ")


def _unmarked(markup: re.Match[str]) -> str:
    if markup["words"]:
        return _plain(markup["words"])
    if markup["url"]:
        return f"{markup['title']} ({markup['url']})"
    return " " if markup["found"] else markup[0].strip("`")


def _block(rows: list[list[str]], rule: list[str]) -> str:
    from rich.cells import cell_len  # most answers hold no table

    widths = [1] * len(rule)
    for row in rows:
        for column, cell in enumerate(row[: len(rule)]):
            widths[column] = max(widths[column], min(cell_len(cell), _WIDEST))
    lines = []
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        padded = []
        for cell, width, mark in zip(row, widths, rule, strict=False):
            spare = max(width - cell_len(cell), 0)
            left = 0 if mark[-1] != ":" else spare // 2 if mark[0] == ":" else spare
            padded.append(" " * left + cell + " " * (spare - left))
        lines.append("  ".join(padded + row[len(rule) :]).rstrip())
    return "\n".join(["```", *lines, "```"])
