"""Every conversation in the store, and which of them each audience may draw on."""

from dataclasses import replace

from shared.memory.audience import Audience, may_draw
from shared.records import Conversation, Kind
from shared.store.database import Store
from shared.store.ledger import conversation_from

_AUDIENCES_KEPT = 32


class Atlas:
    """A verdict depends only on the audience and on fields that never change, so it can be kept."""

    def __init__(self, store: Store) -> None:
        self.private_threads: frozenset[str] = frozenset()
        self._store = store
        self._conversations: list[Conversation] = []
        self._last_arrival = 0
        self._verdicts: dict[Audience, tuple[int, frozenset[str]]] = {}

    async def refresh(self) -> None:
        rows = await self._store.read(
            "SELECT seq, c.* FROM arrivals JOIN conversations c ON c.id = conversation"
            " WHERE seq > ? ORDER BY seq",
            self._last_arrival,
        )
        # Another turn may have read the same rows meanwhile.
        new = [conversation_from(row) for row in rows if row["seq"] > self._last_arrival]
        if new:
            self._last_arrival = rows[-1]["seq"]
            self._conversations += new
            self.private_threads |= {c.id for c in new if c.kind is Kind.PRIVATE_THREAD}

    def open_to(self, audience: Audience) -> frozenset[str]:
        shared = replace(audience, here="")  # the same for all places with one permission shape
        judged, allowed = self._verdicts.pop(shared, (0, frozenset()))
        if more := [c.id for c in self._conversations[judged:] if may_draw(shared, c)]:
            allowed = allowed.union(more)
        self._verdicts[shared] = len(self._conversations), allowed
        if len(self._verdicts) > _AUDIENCES_KEPT:
            del self._verdicts[next(iter(self._verdicts))]
        return allowed if audience.here in allowed else allowed | {audience.here}
