"""Discord shows no Markdown tables, so they become aligned code blocks."""

import re
from collections.abc import Callable

from shared.text.code import CODE, mask_code

_RULE = re.compile(r":?-+:?")
_BAR = re.compile(r"(?<!\\)\|")
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9*])(\*{1,3})(?=\S)([^*]+)(?<=\S)\1(?![A-Za-z0-9*])")
_LINK = re.compile(r"\[([^\[\]]*)\]\((https?:[^()\s]*)\)")
_LINE_BREAK = re.compile(r"<br ?/?>")
_WIDEST = 60  # a longer cell overflows, rather than widening every row


def align_tables(text: str, readable: Callable[[str], str]) -> str:
    if "|" not in text:
        return text
    lines, rows = [], []
    at = 0
    for masked in mask_code(text).split("\n"):
        lines.append(line := text[at : at + len(masked)])
        rows.append([] if "\n" in line else _cells(line, masked))
        at += len(masked) + 1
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


def _cells(line: str, masked: str) -> list[str]:
    bars = [bar.start() for bar in _BAR.finditer(masked)]
    if not bars:
        return []
    edges = zip([-1, *bars], [*bars, len(line)], strict=True)
    cells = [line[left + 1 : right].strip() for left, right in edges]
    return cells[(not cells[0]) : len(cells) - (not cells[-1])]


def _plain(cell: str) -> str:
    """Markup would show as it is typed inside a code block."""
    parts, at = [], 0
    for code in CODE.finditer(cell):
        parts += [cell[at : code.start()], code[0].strip("`")]
        at = code.end()
    parts.append(cell[at:])
    for prose in range(0, len(parts), 2):
        words = _LINK.sub(r"\1 (\2)", _LINE_BREAK.sub(" ", parts[prose]))
        parts[prose] = _EMPHASIS.sub(r"\2", words)
    return "".join(parts).replace("\\|", "|").replace("```", "'''").replace("\t", " ")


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
