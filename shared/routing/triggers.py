"""The SOULs' trigger patterns, matched so that none can stall the process."""

import asyncio
import logging
import time

from shared.souls.roster import Roster
from shared.souls.soul import Soul

log = logging.getLogger(__name__)

_PATTERN_SECONDS = 0.05
_MESSAGE_SECONDS = 0.5
_CHARACTERS = 20_000


async def triggered(roster: Roster, text: str) -> tuple[str, ...]:
    souls = [soul for soul in roster.souls.values() if soul.triggers]
    return await asyncio.to_thread(_match, souls, text[:_CHARACTERS]) if souls else ()


def _match(souls: list[Soul], text: str) -> tuple[str, ...]:
    import regex  # unlike `re`, it has a time-out and lets other threads run

    deadline = time.monotonic() + _MESSAGE_SECONDS

    def matches(soul: Soul, number: int, pattern: str) -> bool:
        seconds = max(min(_PATTERN_SECONDS, deadline - time.monotonic()), 0.001)
        try:
            return bool(regex.search(pattern, text, regex.I, timeout=seconds, concurrent=True))
        except TimeoutError:
            log.warning("%s: trigger %d took too long. Simplify it.", soul.path, number)
            return False

    return tuple(
        soul.id
        for soul in souls
        if any(matches(soul, *each) for each in enumerate(soul.triggers, 1))
    )
