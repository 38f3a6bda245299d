"""The conversations that can serve others, and which of them each audience may draw on."""

from dataclasses import replace
from itertools import islice

from shared.memory.audience import Audience, may_draw
from shared.records import Conversation, Kind
from shared.store.database import Store
from shared.store.ledger import conversation_from

_AUDIENCES_KEPT = 32
_BATCH = 1000
_SELF_SERVING = (Kind.TERMINAL, Kind.HTTP, Kind.IMPORT)


class Atlas:
    """An audience spells out today's permissions, so a verdict on it never goes stale."""

    def __init__(self, store: Store) -> None:
        self.private_threads: frozenset[str] = frozenset()
        self._store = store
        self._conversations: dict[str, Conversation] = {}
        self._last_arrival = 0
        self._verdicts: dict[Audience, tuple[int, frozenset[str]]] = {}

    async def refresh(self) -> None:
        while rows := await self._store.read(
            "SELECT seq, c.* FROM arrivals JOIN conversations c ON c.id = conversation"
            f" WHERE seq > ? ORDER BY seq LIMIT {_BATCH}",
            self._last_arrival,
        ):
            # Another turn may have read the same rows meanwhile.
            new = {r["id"]: conversation_from(r) for r in rows if r["seq"] > self._last_arrival}
            self._last_arrival = max(self._last_arrival, rows[-1]["seq"])
            for id in self._conversations.keys() & new.keys():  # made again, perhaps another kind
                del self._conversations[id]
                self._verdicts.clear()
            self._conversations |= {id: c for id, c in new.items() if c.kind not in _SELF_SERVING}
            self.private_threads |= {id for id, c in new.items() if c.kind is Kind.PRIVATE_THREAD}

    def open_to(self, audience: Audience) -> frozenset[str]:
        shared = replace(audience, here="")  # the same for all places with one permission shape
        judged, allowed = self._verdicts.pop(shared, (0, frozenset()))
        newest = islice(reversed(self._conversations.values()), len(self._conversations) - judged)
        if more := [each.id for each in newest if may_draw(shared, each)]:
            allowed = allowed.union(more)
        self._verdicts[shared] = len(self._conversations), allowed
        if len(self._verdicts) > _AUDIENCES_KEPT:
            del self._verdicts[next(iter(self._verdicts))]
        return allowed if audience.here in allowed else allowed | {audience.here}
