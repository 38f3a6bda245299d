"""Recall by meaning: the vectors kept up with the ledger, and a vector for each question."""

import asyncio
import json
import os
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from itertools import chain
from typing import Any

import numpy as np

from shared.errors import SetupError
from shared.recall.embedders import Embedder
from shared.recall.tables import PLACE_BITS, Tables
from shared.recall.upkeep import BATCH, Progress, brief_transaction
from shared.recall.vectors import Nearness, Signs, Vector, bytes_of, signs_of
from shared.store.database import Store

InThread = Callable[[Callable[[], Any]], Awaitable[Any]]  # runs it on the search thread

EMBEDDED_CHARACTERS = 1000
QUERY_SECONDS = 0.4  # the longest that a turn waits for an endpoint
_REST_SECONDS = 30  # after which turns do without it for a while
_BATCH = 32
_LULL_SECONDS, _LULL_TRIES = 0.25, 20
_REMEMBERED_QUERIES = 32  # the turns of one request often ask the same
_STRANGERS = [
    "The invoice is due at the end of the quarter.",
    "My dog hates the rain.",
    "Which branch has the failing test?",
    "Add two eggs and stir well.",
]


class Meaning:
    def __init__(self, embedder: Embedder, store: Store, tables: Tables, run: InThread) -> None:
        self._embedder, self._store, self._run = embedder, store, run
        self._signs = Signs(tables)
        self._unrelated: float | None = None  # the cosine that this model gives unrelated texts
        self._queries: OrderedDict[str, Vector] = OrderedDict()
        self._resting_until = self._asked_at = 0.0
        self._adopted = self.ready = False

    async def open(self) -> None:
        """Get ready to search, if the store's vectors are this model's."""
        if self._unrelated is None:
            strangers = await self._embedder.embed(_STRANGERS)
            cosines = np.einsum("ik,jk->ij", strangers, strangers)
            self._unrelated = float(cosines[np.triu_indices(len(strangers), 1)].mean())
        self.ready = await self._store.get("embeddings") == self._embedder.name
        while self.ready and await self._run(self._signs.load_more):
            pass

    async def adopt(self) -> None:
        """Drop another model's vectors. Only once, or two processes could undo each other."""
        await self.open()
        if not self.ready and not self._adopted:
            await self._queue_all()
        self._adopted = True

    async def catch_up(self, progress: Progress = lambda _: None, *, hurry: bool = False) -> None:
        """Embed all that waits. A command that hurries works towards the team, on every core."""
        lanes = min(os.cpu_count() or 1, 8) if hurry and not self._store.is_shared() else 1
        if not hurry:
            await self._lull()
        while self.ready and (done := await self._embed_some(lanes, "ASC" if hurry else "DESC")):
            progress(done)
            if not hurry:
                await self._lull()

    async def _lull(self) -> None:
        """Turns that are starting have the processor first, though not for ever."""
        for _ in range(_LULL_TRIES):
            if time.monotonic() - self._asked_at < _LULL_SECONDS:
                await asyncio.sleep(_LULL_SECONDS)

    async def of_query(self, text: str, *, patient: bool) -> Vector | None:
        self._asked_at = time.monotonic()
        if not self.ready or not self._embedder.reads(text):
            return None
        if text not in self._queries:
            if time.monotonic() < self._resting_until:
                return None
            hurried = self._embedder.remote and not patient
            try:
                async with asyncio.timeout(QUERY_SECONDS if hurried else None):
                    self._queries[text] = await self._embedder.embed_query(text)
            except (TimeoutError, SetupError):
                self._resting_until = time.monotonic() + _REST_SECONDS
                return None
            if len(self._queries) > _REMEMBERED_QUERIES:
                self._queries.popitem(last=False)
        return self._queries[text]

    def near(self, vector: Vector) -> Nearness:
        """Call it on the search thread."""
        self._signs.load_more()
        return Nearness(self._signs, vector, self._unrelated or 0)

    async def drop_deleted(self) -> None:
        """The signs of deleted messages find nothing, but too many would fill a shortlist."""
        ((kept,),) = await self._store.read("SELECT count(*) FROM vectors")
        if kept < 0.9 * len(self._signs):
            await self._run(self._signs.clear)

    async def _queue_all(self) -> None:
        await self._store.put("embeddings", "")
        last = 0
        while True:
            async with brief_transaction(self._store) as db:
                queued = await db.run(
                    "INSERT OR REPLACE INTO unembedded SELECT seq FROM messages"
                    " WHERE seq > ? AND voice != 'system' ORDER BY seq LIMIT ? RETURNING seq",
                    last, BATCH,
                )  # fmt: skip
                last = max((seq for (seq,) in queued), default=last)
                await db.run("DELETE FROM vectors WHERE key < ?", last + 1 << PLACE_BITS)
            if not queued:
                break
        await self._run(self._signs.clear)
        await self._store.put("embeddings", self._embedder.name)
        self.ready = True

    async def _embed_some(self, lanes: int, order: str) -> int:
        rows = await self._store.read(
            f"SELECT seq, seq << {PLACE_BITS} | place, substr(text, 1, ?) FROM unembedded"
            " CROSS JOIN messages USING (seq) JOIN places USING (conversation)"
            f" ORDER BY unembedded.seq {order} LIMIT ?",
            EMBEDDED_CHARACTERS, _BATCH * lanes,
        )  # fmt: skip
        if not rows:
            return 0
        texts = {key: self._store.unaddressed(text).strip() for _, key, text in rows}
        texts = {key: text for key, text in texts.items() if text and self._embedder.reads(text)}
        words = list(texts.values())
        batches = [words[start : start + _BATCH] for start in range(0, len(words), _BATCH)]
        vectors = chain(*await asyncio.gather(*map(self._embedder.embed, batches)))
        async with self._store.transaction() as db:
            # Meanwhile a message may have changed, or another process may have done the work.
            unchanged = await db.run(
                "DELETE FROM unembedded WHERE seq IN (SELECT seq FROM json_each(?)"
                " CROSS JOIN messages ON seq = json_extract(value, '$[0]')"
                " WHERE substr(text, 1, ?) = json_extract(value, '$[2]'))"
                " AND (SELECT value FROM state WHERE key = 'embeddings') = ? RETURNING seq",
                json.dumps([tuple(row) for row in rows]), EMBEDDED_CHARACTERS, self._embedder.name,
            )  # fmt: skip
            seqs = {seq for (seq,) in unchanged}
            await db.run_many(
                "INSERT OR REPLACE INTO vectors VALUES (NULL, ?, ?, ?)",
                [
                    (key, signs_of(vector), bytes_of(vector))
                    for key, vector in zip(texts, vectors, strict=True)
                    if key >> PLACE_BITS in seqs
                ],
            )
        self.ready = await self._store.get("embeddings") == self._embedder.name
        return len(rows)
