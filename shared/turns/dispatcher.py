"""Turns changes to a board into running turns, and Continue buttons on screen."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from shared.records import Conversation
from shared.store.database import Session, StoreError
from shared.surface import Gone, Post, Surface, Unwritable
from shared.turns import notices
from shared.turns.board import Board
from shared.turns.records import Job, Notice, State
from shared.turns.recovery import close_orphans, count_attempts, stopped_but_shown, with_work_left
from shared.turns.rows import stored_board
from shared.turns.screen import Screen
from shared.turns.speaker import Speaker

if TYPE_CHECKING:
    from shared.team import Team

log = logging.getLogger(__name__)

_SENDING_SECONDS = 2


class Dispatcher:
    def __init__(self, team: "Team") -> None:
        self.team = team
        self.running: dict[int, tuple[Speaker, asyncio.Task[None]]] = {}  # by turn
        self._announcing: set[str] = set()
        self._paused = False

    @asynccontextmanager
    async def board(
        self, here: Conversation, surface: Surface
    ) -> AsyncIterator[tuple[Session, Board]]:
        """All changes to requests and turns pass here. Nothing starts until it is stored."""
        async with self.team.store.transaction() as db, stored_board(db, here.id) as board:
            yield db, board
            jobs = board.plan()
        for job in jobs:
            self._start(job, here, surface, resumed=False)
        for notice in board.retired:
            self.team.spawn(self._retire(notice, here, surface), here)
        for notice in board.unannounced():
            if notice.key not in self._announcing:
                self._announcing.add(notice.key)
                self.team.spawn(self._announce(notice, here, surface), here)

    async def stop(self, here: Conversation, surface: Surface) -> int:
        """Returns how many turns it ended."""
        async with self.board(here, surface) as (db, board):
            stopped = board.stop()
            await db.run_many(
                "UPDATE turns SET answer = '' WHERE id = ?", [(t.id,) for t in stopped]
            )
        for turn in stopped:
            if turn.id in self.running:
                speaker, task = self.running[turn.id]
                task.cancel()
                self.team.spawn(speaker.screen.clear(), here)
        if stopped:
            log.info("stopped conversation=%s turns=%d", here.id, len(stopped))
        return len(stopped)

    async def resume(
        self, here: Conversation, surface: Surface, request: int, notice: str, person: str
    ) -> bool:
        async with self.board(here, surface) as (_, board):
            return board.resume(request, notice, person, self.team.settings.turn_budget)

    async def recover(self, surface: Surface) -> None:
        """Take up what the last process left open on Discord. Call it before hearing anything."""
        await close_orphans(self.team.store)
        for here in await with_work_left(self.team.store):
            async with self.board(here, surface) as (_, board):
                left = [turn for turn in board.having(State.RUNNING) if not turn.merged_into]
            for turn in left:
                self._start(board.job(turn), here, surface, resumed=True)
        for here, turn, shown in await stopped_but_shown(self.team.store):
            screen = Screen(self.team.store, surface, here, turn)
            screen.restore(shown)
            self.team.spawn(screen.clear(), here)

    async def pause(self) -> None:
        """On a clean exit. Running turns stay open, and it counts as no crash against them."""
        if self._paused:
            return
        self._paused = True
        # The next start may come too late to find such a message by its nonce.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SENDING_SECONDS):
                await asyncio.gather(*(each.screen.freeze() for each, _ in self.running.values()))
        counted = [id for id, (speaker, _) in self.running.items() if speaker.counted]
        for _, task in self.running.values():
            task.cancel()
        with suppress(StoreError):
            await count_attempts(self.team.store, counted, -1)

    def _start(self, job: Job, here: Conversation, surface: Surface, *, resumed: bool) -> None:
        turn, request = job.turn, job.request
        if self._paused:
            return
        log.info(
            "%s agent=%s rule=%s conversation=%s request=%d used=%d/%d merged=%d",
            "resumed" if resumed else "woke", turn.agent, turn.rule, here.id, request.id,
            request.used, request.budget, len(job.calls) - 1,
        )  # fmt: skip
        speaker = Speaker(self.team, surface, here, job, resumed=resumed)
        task = self.team.spawn(speaker.run(), here)
        self.running[turn.id] = (speaker, task)
        task.add_done_callback(lambda _: self.running.pop(turn.id))

    async def _announce(self, notice: Notice, here: Conversation, surface: Surface) -> None:
        log.info("budget spent conversation=%s request=%d", here.id, notice.request)
        waiting = ", ".join(map(self.team.souls.current().name, notice.waiting))
        text = notices.BUDGET_SPENT.say(notice.language, used=notice.used, waiting=waiting)
        post = Post(text, notice=True, resumes=notice.request, language=notice.language)
        try:
            said = await self.team.announce(here, surface, notice.key, post, notice.agent)
            async with self.board(here, surface) as (_, board):
                wanted = any(each.key == notice.key for each in board.unannounced())
                if said and wanted:
                    request = board.requests[notice.request]
                    request.notice, request.notice_agent = said.id, said.author.id
                elif said:  # it was overtaken while on its way
                    board.retired.append(replace(notice, agent=said.author.id, message=said.id))
                else:
                    board.drop_parked(notice.request)
        finally:
            self._announcing.discard(notice.key)

    async def _retire(self, notice: Notice, here: Conversation, surface: Surface) -> None:
        text = notices.BUDGET_CLOSED.say(notice.language, used=notice.used)
        with suppress(Gone, Unwritable):
            await surface.edit(here, notice.agent, notice.message, Post(text, notice=True))
