"""Deleted text leaves the store's files. `secure_delete` overwrites a row, but not its copies."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from shared.recall.upkeep import brief_transaction
from shared.store.database import Store

_MERGE_PAGES = 100
_WAL_ATTEMPTS = 25


async def scrub(store: Store) -> bool:
    """False if a long read or a full disk keeps some of it there. It then stays due."""
    removals = await store.get("unscrubbed")
    await store.write(
        """DELETE FROM speakers WHERE NOT EXISTS
        (SELECT 1 FROM words WHERE words MATCH '"@' || speaker || '"')"""
    )
    await store.write("DELETE FROM places WHERE size = 0")
    await _merge_segments(store)
    # When SQLite moves rows between pages, it now and then leaves a stray piece of one behind.
    # Only rewriting the file removes those.
    done = not removals or (
        shutil.disk_usage(store.path).free > 3 * store.path.stat().st_size
        and await asyncio.to_thread(_execute, store.path, "VACUUM", 10)
    )
    if done := await _empty_wal(store.path) and done:
        await store.write("DELETE FROM state WHERE key = 'unscrubbed' AND value = ?", removals)
    return done


async def _merge_segments(store: Store) -> None:
    """FTS5 only marks a term as deleted, until the segments that hold it merge."""
    # A negative count starts a merge of them all. A step that changes under two rows was idle.
    pages, changes = -_MERGE_PAGES, 2
    while changes >= 2:
        async with brief_transaction(store) as db:
            before = db.connection.total_changes
            await db.run("INSERT INTO words (words, rank) VALUES ('merge', ?)", pages)
            pages, changes = _MERGE_PAGES, db.connection.total_changes - before


async def _empty_wal(path: Path) -> bool:
    for _ in range(_WAL_ATTEMPTS):
        # Most of the copying holds nobody up. The rest keeps writers out, so it waits briefly.
        await asyncio.to_thread(_execute, path, "PRAGMA wal_checkpoint(PASSIVE)", 0)
        if await asyncio.to_thread(_execute, path, "PRAGMA wal_checkpoint(TRUNCATE)", 0.02):
            return True
        await asyncio.sleep(0.1)
    return False


def _execute(path: Path, sql: str, wait: float) -> bool:
    """False if the store is busy or the disk full, neither of which should stop the team."""
    try:
        with closing(sqlite3.connect(path, timeout=wait)) as db:
            db.execute("PRAGMA secure_delete = ON")
            return not any(busy for busy, *_ in db.execute(sql))
    except sqlite3.OperationalError:
        return False
