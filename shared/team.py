"""The team: its parts, built once, and the few calls that every way in makes on it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from shared.memory.memory import Memory
from shared.model.client import Model
from shared.model.endpoint import endpoints_for
from shared.model.reasoners import UnopenedReasoners
from shared.prompt.material import Gatherer
from shared.proxy import proxy_for
from shared.records import Author, Conversation, Heard, Message, Voice, time_of
from shared.routing.bindings import Bindings
from shared.settings import Settings
from shared.souls.roster import SoulFolder
from shared.store.database import Store, StoreError, open_store
from shared.store.ledger import Ledger
from shared.surface import Gone, Post, Surface, Unwritable
from shared.tools.toolbox import Toolbox
from shared.turns.dispatcher import Dispatcher
from shared.turns.intake import Fate, Intake
from shared.turns.records import State

log = logging.getLogger(__name__)

Observer = Callable[[str, State, dict[str, float]], None]  # agent, outcome, seconds by step


class Team:
    def __init__(
        self,
        settings: Settings,
        souls: SoulFolder,
        store: Store,
        bindings: Bindings,
        unopened_reasoners: UnopenedReasoners,
    ) -> None:
        self.settings, self.souls, self.store = settings, souls, store
        self.bindings, self.unopened_reasoners = bindings, unopened_reasoners
        self.ledger = Ledger(store)
        self.memory = Memory(settings, store, self.ledger, souls)
        self.toolbox = Toolbox(settings, store, self.memory)
        self.gatherer = Gatherer(store, self.memory)
        self.model = Model(settings, store)
        self.intake, self.dispatcher = Intake(self), Dispatcher(self)
        self.observers: list[Observer] = []
        self._tasks: dict[asyncio.Task[Any], str] = {}  # -> the conversation that it works for
        self._first_seen: dict[str, float] = {}

    async def hear(self, heard: Heard, surface: Surface, *, too_old: bool = False) -> Fate:
        return await self.intake.hear(heard, surface, too_old=too_old)

    async def idle(self, conversation: str | None = None) -> None:
        """Until all work has ended, in one conversation or everywhere."""
        while tasks := [
            task for task, at in self._tasks.items() if at and conversation in (None, at)
        ]:
            await asyncio.wait(tasks)

    async def announce(
        self, here: Conversation, surface: Surface, key: str, post: Post, preferred: str = ""
    ) -> Message | None:
        """Post a notice through any agent that can. None if none can."""
        roster = self.souls.current()
        for agent in sorted(roster.souls, key=lambda agent: agent != preferred):
            with suppress(Unwritable, Gone):
                if await surface.can_post(here, agent):
                    id = await surface.post(here, agent, key, post)
                    author = Author(agent, roster.name(agent), Voice.SYSTEM)
                    notice = Message(id, here.id, author, time_of(id), post.text)
                    async with self.store.transaction() as db:
                        await self.ledger.record(db, here, notice)
                    return notice
        return None

    async def first_seen(self, server: str, now: float = 0) -> float:
        """Nothing from before this moment is ever answered there."""
        if server not in self._first_seen:
            rows = await self.store.write(
                "INSERT INTO state VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value"
                " RETURNING value",
                f"first seen:{server}", now or time.time(),
            )  # fmt: skip
            self._first_seen[server] = float(rows[0][0])
        return self._first_seen[server]

    def spawn(
        self, work: Coroutine[Any, Any, None], here: Conversation | None = None
    ) -> asyncio.Task[None]:
        """Run it until it ends or the team closes."""
        task = asyncio.create_task(work)
        self._tasks[task] = here.id if here else ""
        task.add_done_callback(self._forget)
        return task

    def ended(self, agent: str, state: State, steps: dict[str, float]) -> None:
        for observer in self.observers:
            observer(agent, state, steps)

    def _forget(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, StoreError):  # that one ends the program
            log.error("A background task broke.", exc_info=error)

    async def halt(self) -> None:
        """End all work. Unfinished turns stay in the store, for the next start."""
        await self.dispatcher.pause()
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=3)


@asynccontextmanager
async def open_team(settings: Settings, souls: SoulFolder | None = None) -> AsyncIterator[Team]:
    souls = souls or SoulFolder(settings.home / "souls")
    roster = souls.current()
    endpoints = [each for soul in roster.souls.values() for each in endpoints_for(soul, settings)]
    for endpoint in endpoints:
        proxy_for(endpoint.base_url, settings)  # a proxy that cannot work stops the start
    async with open_store(settings.database) as store:
        team = Team(
            settings, souls, store, await Bindings.load(store), await UnopenedReasoners.load(store)
        )
        team.toolbox.check(roster)
        team.model.client(endpoints[0])  # loads while the bots log in or the person types
        team.spawn(team.memory.run())
        team.spawn(team.toolbox.run(roster))
        try:
            yield team
        finally:
            await team.halt()
            await team.model.close()
