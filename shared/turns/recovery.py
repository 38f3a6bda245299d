"""What the last process left behind."""

import json
import time

from shared.records import ON_DISCORD, Conversation, Kind
from shared.store.database import Store
from shared.store.ledger import conversation_from
from shared.turns.records import Turn
from shared.turns.rows import OPEN

_LONGEST_CHAT_SECONDS = 24 * 3600


async def close_orphans(store: Store) -> None:
    """Callers over HTTP are gone. A terminal's turns may belong to a `chat` that still runs."""
    await store.write(
        f"UPDATE turns INDEXED BY open_turns SET state = 'stopped', answer = '' WHERE {OPEN}"
        " AND NOT EXISTS (SELECT 1 FROM requests r JOIN conversations c ON c.id = conversation"
        " WHERE r.id = request AND kind != ? AND (kind != ? OR at > ?))",
        Kind.HTTP, Kind.TERMINAL, time.time() - _LONGEST_CHAT_SECONDS,
    )  # fmt: skip


async def with_work_left(store: Store) -> list[Conversation]:
    """Turns to take up, or a Continue button that was never put up."""
    rows = await store.read(
        "SELECT * FROM conversations WHERE id IN (SELECT conversation FROM turns t INDEXED BY"
        f" open_turns CROSS JOIN requests r ON r.id = request WHERE {OPEN}"
        " AND (state != 'parked' OR notice = ''))"
    )
    return [here for here in map(conversation_from, rows) if here.kind in ON_DISCORD]


async def stopped_but_shown(store: Store) -> list[tuple[Conversation, Turn, str]]:
    """Previews that /stop had no time to take down."""
    rows = await store.read(
        "SELECT c.*, t.id AS turn, t.agent AS speaker, request, rule, key, shown FROM turns t"
        " CROSS JOIN requests r ON r.id = request CROSS JOIN conversations c ON c.id = conversation"
        " WHERE state = 'stopped' AND shown != ''"
    )
    return [
        (
            conversation_from(r),
            Turn(
                id=r["turn"], request=r["request"], agent=r["speaker"], rule=r["rule"], key=r["key"]
            ),
            r["shown"],
        )
        for r in rows
        if r["kind"] in ON_DISCORD
    ]


async def count_attempts(store: Store, turns: list[int], change: int) -> None:
    await store.write(
        "UPDATE turns SET attempts = attempts + ? WHERE id IN (SELECT value FROM json_each(?))",
        change, json.dumps(turns),
    )  # fmt: skip
