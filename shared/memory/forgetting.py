"""Erasing messages for good, with everything derived from them."""

import asyncio
import json
import math
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

from shared.records import Conversation, Message
from shared.store.database import Session, Store
from shared.store.ledger import Change, Ledger
from shared.turns.rows import OPEN

_STRIDE = 5000  # messages looked at in one step
_BATCH = 100  # rows erased in one transaction

# ?1 is the person, ?2 the conversation and ?3 the time.
_PLACE = """
    (?2 = '' OR conversation IN (SELECT id FROM conversations WHERE id = ?2 OR parent = ?2))
    AND at < ?3"""
_THEIR_DMS = "conversation IN (SELECT id FROM conversations WHERE person = ?1 AND kind = 'dm')"
_REQUESTS = f"{_PLACE} AND (?1 = '' OR asker = ?1 OR {_THEIR_DMS})"
_THEIR_NOTES = """id GLOB 'note:*' AND turn IN (
    SELECT iif(merged_into, merged_into, t.id) FROM requests r JOIN turns t ON request = r.id
    WHERE asker = ?1)"""
_MESSAGES = f"{_PLACE} AND (?1 = '' OR author = ?1 OR {_THEIR_DMS} OR {_THEIR_NOTES})"
OPEN_REQUESTS = f"SELECT request FROM turns WHERE {OPEN}"


@dataclass(frozen=True, slots=True)
class Erasure:
    """What to forget: whatever meets all three conditions."""

    person: str = ""  # their messages, both sides of their DMs, and the notes from their requests
    conversation: str = ""  # with its threads
    before: float = math.inf


async def count(store: Store, erasure: Erasure) -> int:
    rows = await store.read(f"SELECT count(*) FROM messages WHERE {_MESSAGES}", *astuple(erasure))
    return int(rows[0][0])


async def erase(
    store: Store, erasure: Erasure, now: float, advance: Callable[[int], object] = int
) -> int:
    """Returns how many messages went. If it is cut short, running it again finishes the work."""
    values = astuple(erasure)
    # The bar on coming back goes first, as old history may be reading at this moment.
    await store.write("INSERT INTO forgotten VALUES (?, ?, min(?, ?))", *values, now)
    ((last,),) = await store.read("SELECT coalesce(max(seq), 0) FROM messages")
    erased = reached = 0
    while reached < last:
        started = time.monotonic()
        end = min(reached + _STRIDE, last)
        async with store.transaction() as db:
            rows = await db.run(
                f"SELECT seq FROM messages NOT INDEXED WHERE seq > ?4 AND seq <= ?5 AND {_MESSAGES}"
                f" ORDER BY seq LIMIT {_BATCH}",
                *values, reached, end,
            )  # fmt: skip
            await _erase_messages(db, [seq for (seq,) in rows], now)
        reached = rows[-1][0] if len(rows) == _BATCH else end
        erased += len(rows)
        advance(len(rows))
        await _give_way(started)
    await _erase_requests(store, erasure)
    return erased


async def is_forgotten(ledger: Ledger, conversation: Conversation, message: Message) -> bool:
    """Whether the ledger would refuse a message that it does not hold."""
    async with ledger.store.transaction() as db:
        await db.run("SAVEPOINT trial")
        change = await ledger.record(db, conversation, message)
        await db.run("ROLLBACK TO trial")
    return change is Change.NONE


async def _erase_messages(db: Session, seqs: list[int], now: float) -> None:
    doomed = "FROM messages WHERE seq IN (SELECT value FROM json_each(?1))"
    batch = json.dumps(seqs)
    # Where Discord's clock is ahead of ours, the bar by time misses the newest messages.
    await db.run(f"INSERT OR IGNORE INTO erased SELECT id {doomed} AND at >= ?2", batch, now)
    await db.run(f"DELETE FROM checked WHERE message IN (SELECT id {doomed})", batch)
    places = {tuple(row) for row in await db.run(f"DELETE {doomed} RETURNING conversation", batch)}
    emptied = "id = ?1 AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation = ?1)"
    # A live conversation is still needed, but a later import has to choose its own audience.
    await db.run_many(f"DELETE FROM conversations WHERE {emptied} AND kind LIKE '%import'", places)
    await db.run_many(f"UPDATE conversations SET name = '' WHERE {emptied}", places)


async def _erase_requests(store: Store, erasure: Erasure) -> None:
    """Their turns go with them, and so do the stored answers and the records of tool calls."""
    values = astuple(erasure)
    ids = [id for (id,) in await store.read(f"SELECT id FROM requests WHERE {_REQUESTS}", *values)]
    for start in range(0, len(ids), _BATCH):
        started = time.monotonic()
        batch = json.dumps(ids[start : start + _BATCH])
        chosen = "(SELECT value FROM json_each(?))"
        async with store.transaction() as db:
            await db.run(
                f"DELETE FROM requests WHERE id IN {chosen} AND id NOT IN ({OPEN_REQUESTS})", batch
            )
            # Work in progress needs its rows, but not what they tell.
            await db.run(f"UPDATE requests SET asker = '', alone = 0 WHERE id IN {chosen}", batch)
            await db.run(f"UPDATE turns SET answer = '' WHERE request IN {chosen}", batch)
        await _give_way(started)
    if not erasure.person:
        await store.write(
            "DELETE FROM inbox WHERE ?2 IN ('', channel) AND at < ?3 AND outcome IS NOT NULL",
            *values,
        )
    elif erasure == Erasure(erasure.person):
        await store.write("DELETE FROM sharing WHERE person = ?", erasure.person)


async def _give_way(started: float) -> None:
    """SQLite keeps no queue between processes, so leave the lock free as long as it was held."""
    await asyncio.sleep(time.monotonic() - started)
