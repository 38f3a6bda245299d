"""What `init` and `doctor` print."""

import re

from rich.console import Console


def plain(text: str) -> str:
    """Names come from Discord and from providers, and must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "", text)


def say(text: str, style: str = "") -> None:
    # Not wrapped, so that a link can be copied whole.
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(plain(text), style=style)
