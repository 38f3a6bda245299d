"""Errors that a person can fix. Each message names the cause and the remedy, and no secret."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class SetupError(Exception):
    """Printed as it is, with no traceback."""


def closest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    return next(iter(get_close_matches(word, list(known), n=1, cutoff=cutoff)), None)


def read_text(path: Path, limit: int) -> str:
    """A file that a person wrote, of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise SetupError(f"{path} is larger than {limit // 1024} KB. Shorten it.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise SetupError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.")
    return text
