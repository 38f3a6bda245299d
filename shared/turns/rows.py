"""A board read from the store and written back, inside one transaction."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import fields
from itertools import pairwise

from shared.records import Message, Voice
from shared.store.database import Row, Session
from shared.turns.board import Board
from shared.turns.records import Request, Turn

OPEN = "state IN ('queued', 'running', 'parked')"  # word for word as in the index on them
QUIET_SECONDS = 600

_REQUEST = [field.name for field in fields(Request)]
_TURN = [field.name for field in fields(Turn)]
_OPEN_HERE = f"""
    SELECT {", ".join(f"r.{name}" for name in _REQUEST)}, {", ".join(f"t.{name}" for name in _TURN)}
    FROM turns t INDEXED BY open_turns CROSS JOIN requests r ON r.id = t.request
    WHERE {OPEN} AND r.conversation = ? ORDER BY t.id"""


@asynccontextmanager
async def stored_board(db: Session, conversation: str) -> AsyncIterator[Board]:
    rows = await db.run(_OPEN_HERE, conversation)
    requests = [_request(row) for row in rows]
    turns = [Turn(**dict(zip(_TURN, row[len(_REQUEST) :], strict=True))) for row in rows]
    # Requests and turns draw on one series of ids, which is never reused.
    ((last_id,),) = await db.run(
        "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name IN ('requests', 'turns')"
    )
    board = Board(requests, turns, last_id + 1)
    before = _values(board.requests.values()), _values(board.turns.values())
    yield board
    await _save(db, "requests", _REQUEST, _values(board.requests.values()) - before[0])
    await _save(db, "turns", _TURN, _values(board.turns.values()) - before[1])


def _request(row: Row) -> Request:
    return Request(**dict(zip(_REQUEST, row, strict=False)))


def _values(records: Iterable[Request | Turn]) -> set[tuple[object, ...]]:
    return {tuple(vars(record).values()) for record in records}


async def _save(db: Session, table: str, names: list[str], rows: set[tuple[object, ...]]) -> None:
    if rows:
        changes = ", ".join(f"{name} = excluded.{name}" for name in names[1:])
        await db.run_many(
            f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
            f" ON CONFLICT DO UPDATE SET {changes}",
            rows,
        )


async def shared_request(db: Session, conversation: str, message: Message) -> Request | None:
    """The one that trusted bots draw on, until a person speaks or it has been quiet for long."""
    rows = await db.run(
        "SELECT * FROM requests WHERE conversation = ? AND voice = ? ORDER BY id DESC LIMIT 1",
        conversation, Voice.BOT,
    )  # fmt: skip
    if not rows:
        return None
    request = _request(rows[0])
    since = await db.run(
        "SELECT at, voice FROM messages WHERE conversation = ? AND at > ? AND at <= ? ORDER BY at",
        conversation, request.at, message.at,
    )  # fmt: skip
    times = [request.at, *(at for at, _ in since), message.at]
    quiet = any(later - earlier > QUIET_SECONDS for earlier, later in pairwise(times))
    return None if quiet or any(voice == Voice.PERSON for _, voice in since) else request


async def already_asked(db: Session, message: Message) -> set[str]:
    rows = await db.run("SELECT agent FROM turns WHERE message = ? AND message != ''", message.id)
    return {agent for (agent,) in rows}


async def open_turns(db: Session, asker: str) -> tuple[int, int]:
    """Queued or running: this person's, and everybody's."""
    ((theirs, everyone),) = await db.run(
        "SELECT total(asker = ?), count(*) FROM turns t INDEXED BY open_turns"
        f" CROSS JOIN requests r ON r.id = t.request WHERE {OPEN} AND state != 'parked'",
        asker,
    )
    return int(theirs), everyone
