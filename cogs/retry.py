"""Seeing a Discord request through an outage."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

import aiohttp
import discord

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_LONGEST_PAUSE = 60


def is_passing(error: BaseException) -> bool:
    if isinstance(error, discord.HTTPException):
        return error.status >= 500 or error.status == 429
    return isinstance(error, OSError | aiohttp.ClientError)


async def shielded(request: Awaitable[T]) -> T:
    """It outlives its caller: cancelled in a global rate limit, it would hang its client."""
    running = asyncio.ensure_future(request)
    # A fault that nobody waits for any more is of no interest, but asyncio would log it.
    running.add_done_callback(lambda done: done.cancelled() or done.exception())
    return await asyncio.shield(running)


async def persistently(request: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
    """Repeat the request until Discord accepts or refuses it. It must be safe to repeat."""
    pause = 0.25
    while True:
        try:
            return await shielded(request(*args, **kwargs))
        except Exception as error:
            if not is_passing(error):
                raise
            cause = getattr(error, "status", type(error).__name__)
            log.warning("A Discord request failed (%s). Next try in %g s.", cause, pause)
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
