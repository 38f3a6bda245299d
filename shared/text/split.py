"""Cuts an answer into messages.

Each cut depends only on the text that fits in its message, so it stays put as the answer grows.
"""

import re

from shared.text.code import CODE, fence_of

_BREAKS = tuple(map(re.compile, (r"(?=\n\n)", r"(?=\n)", r"(?<=[。！？；])", r"(?=[ \t])|(?<=，)")))
# Discord's tokens, runs of backticks, and characters that combine into one.
_WHOLE = re.compile(r"<(?:[@#:]|a:|t:|\Z)[^<>\s]{0,60}>?|`+|.(?:[\u0300-\u036f\ufe0f]|\u200d.?)+")
_LANGUAGE = re.compile(r"[\w+#.-]{1,20}")
_FENCE = re.compile(r"`{3,}|~{3,}")
_LONGEST_FENCE = 10  # a longer run is not worth repeating in every chunk


def split(text: str, limit: int) -> list[str]:
    """Chunks of at most `limit` characters, none blank, each with its code fences closed."""
    if limit < 1:
        raise ValueError("A message needs room for at least one character.")
    text = text.strip()
    chunks = []
    opening = ""  # the fence that the last cut interrupted
    at = 0
    while at < len(text):
        window = opening + text[at : at + limit + 1 - len(opening)]
        room = limit - _closing_room(window, limit)
        cut = len(window) if len(window) <= room else _cut(window[: room + 1], len(opening))
        chunk = window[:cut]
        at += cut - len(opening) + (window[cut : cut + 1] == "\n")
        blocks = [code for code in CODE.finditer(chunk) if _mendable(code, limit)]
        reopened, opening = bool(opening), ""
        if blocks and not blocks[-1]["closer"]:
            block = blocks[-1]
            fence, info = fence_of(block), block["info"].strip()
            opening = _opening(fence, info, limit)
            if block["body"].strip() or (info and info not in opening):
                chunk += "\n" + fence
            else:
                chunk = chunk[: block.start()]
        if reopened and blocks and blocks[0]["closer"] and not blocks[0]["body"].strip():
            chunk = chunk[blocks[0].end() :]  # only the closing fence was left of that block
        if chunk.strip():
            chunks.append(chunk.strip())
    return chunks


def _mendable(code: re.Match[str], limit: int) -> bool:
    return 0 < len(fence_of(code)) <= min(_LONGEST_FENCE, limit // 4)


def _closing_room(window: str, limit: int) -> int:
    longest = max(map(len, _FENCE.findall(window)), default=0)
    return min(longest, _LONGEST_FENCE, limit // 4) + 1 if longest and limit > 1 else 0


def _opening(fence: str, info: str, limit: int) -> str:
    fits = _LANGUAGE.fullmatch(info) and len(info) + 2 * len(fence) + 4 <= limit
    return f"{fence}{info if fits else ''}\n"


def _cut(window: str, start: int) -> int:
    """The best break in the second half of a window that is one character too long."""
    room = len(window) - 1
    earliest = max(room // 2, start + 1)
    spans = [code.span() for code in CODE.finditer(window) if not fence_of(code)]
    cut = room
    for pattern in _BREAKS:
        if breaks := [found.start() for found in pattern.finditer(window, earliest)]:
            cut = min(breaks[-1], room)
            break
    for first, last in spans:
        if earliest <= first < cut < last:
            cut = first
    for whole in _WHOLE.finditer(window):
        if start < whole.start() < cut < whole.end():
            cut = whole.start()
    return max(cut, start + 1)
