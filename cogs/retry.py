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


async def persistently(request: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
    """Repeat the request until Discord accepts or refuses it. It must be safe to repeat."""
    pause = 0.25
    while True:
        try:
            # A request that is cancelled during a global rate limit hangs all later ones.
            return await asyncio.shield(request(*args, **kwargs))
        except Exception as error:
            if not is_passing(error):
                raise
            cause = getattr(error, "status", type(error).__name__)
            log.warning("A Discord request failed (%s). Next try in %g s.", cause, pause)
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
