"""Long work on the store, done in short transactions so that no turn waits for it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from shared.errors import SetupError
from shared.store.database import Session, Store, open_store

Progress = Callable[[int], None]  # told how many more are done
BATCH = 250


@asynccontextmanager
async def brief_transaction(store: Store) -> AsyncIterator[Session]:
    """Then a pause: a writer in another process only polls for the lock, so it needs a gap."""
    async with store.transaction() as db:
        began = time.monotonic()
        yield db
    await asyncio.sleep(min(time.monotonic() - began, 0.1) * (1.5 if store.is_shared() else 0.1))


async def rebuild(store: Store, progress: Progress) -> None:
    """Index every message again. Each also joins the queue for embedding."""
    last = 0
    while True:
        async with brief_transaction(store) as db:
            rows = await db.run(
                "UPDATE messages SET text = text WHERE seq IN"
                " (SELECT seq FROM messages WHERE seq > ? ORDER BY seq LIMIT ?) RETURNING seq",
                last, BATCH,
            )  # fmt: skip
        if not rows:
            return
        last = max(seq for (seq,) in rows)
        progress(len(rows))


def import_lock(store: Store) -> BaseFileLock:
    return FileLock(store.path.with_suffix(".importing"), mode=0o600)


async def take_back(store: Store) -> None:
    """Remove what an import added before it was cut short. Hold the import lock."""
    for first, last in await store.read("SELECT first, last FROM importing"):
        async with brief_transaction(store) as db:
            removed = await db.run(
                "DELETE FROM messages WHERE seq BETWEEN ? AND ? RETURNING conversation", first, last
            )
            await db.run_many(
                "DELETE FROM conversations WHERE id = ?1"
                " AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation = ?1)",
                {tuple(row) for row in removed},
            )
            await db.run("DELETE FROM importing WHERE first = ?", first)


async def settle(store: Store) -> None:
    """Take back an import that was killed, but not one that still runs."""
    if await store.count("importing"):
        with suppress(Timeout), import_lock(store).acquire(blocking=False):
            await take_back(store)


@asynccontextmanager
async def existing_store(path: Path) -> AsyncIterator[Store]:
    """For a command, which must not see half of a killed import."""
    if not await asyncio.to_thread(path.exists):
        raise SetupError(f"There is no {path}. Run this in the team folder.")
    async with open_store(path) as store:
        await settle(store)
        yield store
