"""One HTTP request's work, from hearing it to tidying up after it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from typing import Self

from bots.http.pieces import Piece, Pieces
from bots.http.wire import Events, Refusal
from bots.transcript import Transcript
from shared.records import Author, Heard
from shared.team import Team
from shared.turns.intake import Fate

CALLER = Author("http", "User")
_QUIET_SECONDS = 15  # well under the minute after which proxies drop a silent connection


class Exchange:
    """Leaving it stops its turns. They run inside `setting`, which may wait or prepare."""

    def __init__(
        self, team: Team, heard: Heard, setting: AbstractAsyncContextManager[None]
    ) -> None:
        self._team, self._heard, self._setting = team, heard, setting
        self._transcript = Transcript(solo=bool(heard.agents))
        self._over = asyncio.Event()
        self._refusal: Refusal | None = None

    async def __aenter__(self) -> Self:
        # A task of its own, so that a hang-up never cuts a transaction short.
        self._work = self._team.spawn(self._run())
        self._work.add_done_callback(lambda _: self._transcript.changed.set())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._over.set()

    async def pieces(self, events: Events | None) -> AsyncIterator[Piece]:
        changed = self._transcript.changed
        pieces = Pieces(self._transcript, self._team.souls.current())
        while True:
            changed.clear()
            ended = self._work.done()
            for piece in list(pieces.take()):
                yield piece
            if ended:
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_SECONDS):
                    await changed.wait()
            if events and not changed.is_set():
                await events.keep_alive()
        if self._work.cancelled() or self._work.exception():
            raise Refusal(500, "broke", "Something broke inside agenthub. Its log has the details.")
        if self._refusal:
            raise self._refusal

    async def _run(self) -> None:
        team, here = self._team, self._heard.conversation
        async with self._setting:
            if self._over.is_set():
                return
            # Dated now, as it may have waited for the answer that stands before it.
            heard = replace(self._heard, message=replace(self._heard.message, at=time.time()))
            if await team.hear(heard, self._transcript) == Fate.TOO_BUSY:
                self._refusal = Refusal(429, "too_busy", "Too much is waiting. Ask again later.")
            team.spawn(team.idle(here.id)).add_done_callback(lambda _: self._over.set())
            await self._over.wait()
            # A program has no Continue button, so what the budget left over ends here too.
            unfinished = await team.dispatcher.stop(here, self._transcript)
            await team.idle(here.id)
            if unfinished and not self._transcript.offer:
                self._refusal = Refusal(503, "stopping", "The team is stopping. Ask again later.")
