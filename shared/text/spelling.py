"""Recognises a name in any case, with a space, dash or underscore between its letters, or none."""

import re
import unicodedata
from functools import lru_cache

_GAPS = r"\s_\-\u2010-\u2013－\\"
_GAP = re.compile(f"[{_GAPS}]")
_LETTER = re.compile(rf"(?:\\_|(?!\n)[{_GAPS}])?([^{_GAPS}])")
# Chinese, Japanese, Korean and Thai words may touch a name.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
SPACED_LETTER = rf"[^\W_{_UNSPACED}]"
# A longer name, a domain or a package such as @go/tools.
_GOES_ON = re.compile(
    rf"(?<![{_UNSPACED}]){SPACED_LETTER}|(?:[-\u2010\u2011]|\\?_{{1,2}})[^\W_]|[./][a-z]|\+\+"
)


def squash(name: str) -> str:
    """What all spellings of a name have in common."""
    return _GAP.sub("", unicodedata.normalize("NFKC", name).casefold())


_squash_letter = lru_cache(maxsize=4096)(squash)


class Spellings:
    """Walks the text a letter at a time, so the number of names costs nothing."""

    def __init__(self, owners: tuple[tuple[str, str], ...]) -> None:
        self._owners = {squash(name): owner for name, owner in reversed(owners)}
        self._starts = {name[:end] for name in self._owners for end in range(len(name) + 1)}

    def owner(self, name: str) -> str:
        return self._owners.get(squash(name), "")

    def starts_with(self, letters: str) -> bool:
        return squash(letters) in self._starts

    def read(self, text: str, at: int) -> tuple[str, int]:
        """The owner of the longest name that stands at `at`, or "", and where that name ends."""
        found, letters = ("", at), ""
        while (letter := _LETTER.match(text, at)) and (more := _squash_letter(letter[1])):
            letters, at = letters + more, letter.end()
            if letters not in self._starts:
                break
            if letters in self._owners and not _GOES_ON.match(text, at):
                found = self._owners[letters], at
        return found


@lru_cache(maxsize=32)
def spellings(owners: tuple[tuple[str, str], ...]) -> Spellings:
    """From pairs of a name and its owner. Where two claim a name, the first has it."""
    return Spellings(owners)
