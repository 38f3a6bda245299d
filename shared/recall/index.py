"""The word index and the vectors, searched together."""

import asyncio
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from shared.errors import SetupError
from shared.recall import scrub, upkeep
from shared.recall.passages import excerpts, surround
from shared.recall.question import NAMES_A_PLACE, Query, Question, Scope, shortened, understand
from shared.recall.ranking import Ranking
from shared.recall.relevance import relevant
from shared.recall.tables import PLACE_BITS, Bounds, Tables
from shared.records import Message, Passage
from shared.settings import Settings
from shared.souls.roster import SoulFolder
from shared.store.database import Store, StoreError
from shared.store.ledger import message_from
from shared.surface import Presence
from shared.text.names import Names

if TYPE_CHECKING:
    from shared.recall.meaning import Meaning
    from shared.recall.vectors import Vector

__all__ = ["Index", "Query", "Scope"]

log = logging.getLogger(__name__)
T = TypeVar("T")

LOAD_AFTER = 3.0  # seconds, so that connecting and the first answers have the processor
EMBED_EVERY = 1.0
SETTLE_EVERY = 10.0
RETRY_AFTER = 60.0
SCRUB_EVERY = 1500.0  # so that a second try is still within the hour
_ASKED_ABOUT = re.compile(r"(?i)\b(did|does|has|from|by) @")  # that mention addresses nobody


def souls_if_any(settings: Settings) -> SoulFolder | None:
    """For commands that work without a team."""
    try:
        return SoulFolder(settings.home / "souls")
    except SetupError:
        return None


class Index:
    def __init__(self, settings: Settings, store: Store, souls: SoulFolder | None = None) -> None:
        self._settings, self._store, self._souls = settings, store, souls
        self._tables = Tables(store.path)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="recall")
        self.meaning: Meaning | None = None  # once the model is loaded
        store.on_close(self._close)
        self._learn_names()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._watch_imports())
            await asyncio.sleep(LOAD_AFTER)
            # Reading a first question compiles patterns, which no turn should wait for.
            await self._in_thread(lambda: understand(Query("", 0), [], [], self._settings.zone))
            group.create_task(self._keep_scrubbed())
            if self._settings.embeddings != "none":
                group.create_task(self._keep_embedded())

    async def load(self) -> "Meaning":
        """Raises SetupError while the model cannot be had. Searches then go by words alone."""
        if not self.meaning:
            from shared.recall.embedders import load_embedder

            embedder = await load_embedder(self._settings, self._store)
            from shared.recall.meaning import Meaning

            self.meaning = Meaning(embedder, self._store, self._tables, self._in_thread)
        return self.meaning

    async def search(
        self,
        query: Query,
        scope: Scope,
        limit: int,
        *,
        exclude: frozenset[str] = frozenset(),
        relevant_only: bool = True,
    ) -> list[Message]:
        """Best first. With `relevant_only`, long messages come cut to the part that matches."""
        self._learn_names()
        with self._store.explained():
            question, bounds = await self._in_thread(lambda: self._prepare(query, scope, exclude))
            if not question or (relevant_only and question.small_talk):
                return []
            vector = None
            if self.meaning and (question.has_subject or not relevant_only):
                vector = await self.meaning.of_query(question.text, patient=not relevant_only)
            return await self._in_thread(
                lambda: self._find(question, bounds, vector, limit, relevant_only)
            )

    async def passages(
        self, hits: Sequence[Message], scope: Scope, exclude: frozenset[str] = frozenset()
    ) -> list[Passage]:
        """The hits with their surroundings, in time order."""
        return await surround(self._store, hits, scope, exclude)

    async def scrub(self) -> bool:
        """Deleted text leaves the files now. False if a long read or a full disk prevents it."""
        if not (done := await scrub.scrub(self._store)):
            log.warning("Deleted text is still in the store: a backup runs, or the disk is full.")
        await self._in_thread(self._tables.clear)
        if self.meaning:
            await self.meaning.drop_deleted()
        return done

    def _prepare(
        self, query: Query, scope: Scope, exclude: frozenset[str]
    ) -> tuple[Question | None, Bounds]:
        bounds = self._tables.bounds(query, scope, exclude)
        if not bounds.size:
            return None, bounds
        unaddressed = self._store.unaddressed
        text = unaddressed(_ASKED_ABOUT.sub(r"\1 ", shortened(query.text)))
        query = replace(query, text=text, context=unaddressed(shortened(query.context)))
        channels = self._tables.channels(bounds) if NAMES_A_PLACE.search(text) else []
        return understand(query, self._tables.speakers, channels, self._settings.zone), bounds

    def _find(
        self,
        question: Question,
        bounds: Bounds,
        vector: "Vector | None",
        limit: int,
        relevant_only: bool,
    ) -> list[Message]:
        nearness = self.meaning.near(vector) if self.meaning and vector is not None else None
        ranking = Ranking(self._tables, question, bounds, nearness)
        ranking.gather(limit)
        if relevant_only:
            keys = relevant(ranking, limit)
        else:
            scores = ranking.scores()
            keys = sorted(scores, key=lambda key: (scores[key], key), reverse=True)[:limit]
            if len(keys) < limit and question.terms:  # the weakest hits are just the latest
                latest = self._tables.entries(self._tables.tagged([], bounds, limit), bounds)
                keys += [key for key in latest if key not in scores][: limit - len(keys)]
        rows = self._tables.messages(keys) if keys else {}
        hits = [message_from(rows[key >> PLACE_BITS]) for key in keys if key >> PLACE_BITS in rows]
        return excerpts(hits, ranking.weights) if relevant_only else hits

    async def _keep_embedded(self) -> None:
        complaint, failures = "", 0
        while True:
            try:
                meaning = await self.load()
                await meaning.adopt()
                await meaning.catch_up()
                failures = 0
            except StoreError:
                raise
            except SetupError as error:
                if str(error) != complaint:
                    log.warning("%s Until then, recall goes by words.", complaint := str(error))
                failures += 1
            await asyncio.sleep(min(RETRY_AFTER * failures, 3600) or EMBED_EVERY)

    async def _keep_scrubbed(self) -> None:
        while True:
            if await self._store.get("unscrubbed"):
                await self.scrub()
            await asyncio.sleep(SCRUB_EVERY)

    async def _watch_imports(self) -> None:
        while True:
            await upkeep.settle(self._store)
            await asyncio.sleep(SETTLE_EVERY)

    def _learn_names(self) -> None:
        if self._souls:
            self._store.unaddressed = Names(self._souls.known, Presence()).without_agents

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _close(self) -> None:
        await self._in_thread(self._tables.close)
        self._thread.shutdown(wait=False)
