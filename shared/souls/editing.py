"""Replacing the body of a SOUL. Never the front matter, which grants endpoints and tools."""

import shutil
import time
from pathlib import Path

from shared.errors import SetupError, read_text
from shared.souls.soul import SOUL_LIMIT, Soul, split_front_matter


class Changed(Exception):
    """The file is no longer what the editor was shown."""


def replace_body(soul: Soul, body: str) -> Path:
    """Returns where the former version is kept."""
    head, former = split_front_matter(read_text(soul.path, SOUL_LIMIT))
    if former.strip() != soul.body:
        raise Changed
    if not body.strip():
        raise SetupError("a SOUL cannot be empty.")
    if not head and body.lstrip("\ufeff \t\r\n").lstrip().startswith("---"):
        head = "---\n---\n"  # or the new body would be read as front matter
    backup = soul.path.with_name(f"SOUL.{time.time_ns() // 1_000_000}.bak")
    target = soul.path.resolve()
    draft = target.with_suffix(".draft")
    try:
        shutil.copy(target, backup)
        shutil.copy(target, draft)  # for its mode
        draft.write_text(f"{head}{body.strip()}\n", encoding="utf-8")
        draft.replace(target)
    except OSError as error:
        raise SetupError(f"its file cannot be written ({error.strerror}).") from None
    return backup
