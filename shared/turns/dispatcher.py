"""Turns changes to a board into running turns, and Continue buttons on screen."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from shared.records import ON_DISCORD, Conversation, Kind
from shared.store.database import Session, StoreError
from shared.store.ledger import conversation_from
from shared.surface import Gone, Post, Surface, Unwritable
from shared.turns import notices
from shared.turns.board import Board
from shared.turns.records import Job, Notice, State
from shared.turns.rows import OPEN, stored_board
from shared.turns.speaker import Speaker

if TYPE_CHECKING:
    from shared.team import Team

log = logging.getLogger(__name__)

_LONGEST_CHAT_SECONDS = 24 * 3600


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
                self.team.spawn(speaker.withdraw(), here)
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
        # Callers over HTTP are gone. A terminal's turns may belong to a `chat` that still runs.
        await self.team.store.write(
            f"UPDATE turns INDEXED BY open_turns SET state = 'stopped', answer = '' WHERE {OPEN}"
            " AND NOT EXISTS (SELECT 1 FROM requests r JOIN conversations c ON c.id = conversation"
            " WHERE r.id = request AND kind != ? AND (kind != ? OR at > ?))",
            Kind.HTTP, Kind.TERMINAL, time.time() - _LONGEST_CHAT_SECONDS,
        )  # fmt: skip
        rows = await self.team.store.read(
            "SELECT * FROM conversations WHERE id IN (SELECT conversation FROM turns t INDEXED BY"
            f" open_turns CROSS JOIN requests r ON r.id = request WHERE {OPEN}"
            " AND (state != 'parked' OR notice = ''))"
        )
        for here in map(conversation_from, rows):
            if here.kind in ON_DISCORD:
                async with self.board(here, surface) as (_, board):
                    left = [t for t in board.having(State.RUNNING) if not t.merged_into]
                    for turn in left:
                        turn.attempts += 1
                for turn in left:
                    self._start(board.job(turn), here, surface, resumed=True)

    async def pause(self) -> None:
        """On a clean exit. Running turns stay open, and it counts as no crash against them."""
        if self._paused:
            return
        self._paused, turns = True, list(self.running)
        for _, task in self.running.values():
            task.cancel()
        with suppress(StoreError):
            await self.team.store.write(
                "UPDATE turns SET attempts = attempts - 1"
                " WHERE id IN (SELECT value FROM json_each(?))",
                json.dumps(turns),
            )

    def _start(self, job: Job, here: Conversation, surface: Surface, *, resumed: bool) -> None:
        turn, request = job.turn, job.request
        if self._paused:
            return
        log.info(
            "%s agent=%s rule=%s conversation=%s request=%d used=%d/%d merged=%d",
            "resumed" if resumed else "woke", turn.agent, turn.rule, here.id, request.id,
            request.used, request.budget, len(job.calls) - 1,
        )  # fmt: skip
        speaker = Speaker(self.team, surface, here, job)
        task = self.team.spawn(speaker.run(resumed=resumed), here)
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
