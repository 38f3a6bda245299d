"""A limit on the model calls that run at once, shared fairly among conversations."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    def __init__(self, size: int) -> None:
        self.size = size
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def busy(self) -> int:
        return self._held.total()

    @asynccontextmanager
    async def take(self, conversation: str) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(conversation, deque()).append(granted)
        self._grant()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._held -= Counter([conversation])
            self._grant()

    def _grant(self) -> None:
        """A free slot goes to the conversation that holds fewest; among equals, in turn."""
        while self._waiting and self.busy < self.size:
            conversation = min(self._waiting, key=self._held.__getitem__)
            queue = self._waiting.pop(conversation)
            granted = queue.popleft()
            if queue:
                self._waiting[conversation] = queue
            if not granted.cancelled():
                granted.set_result(None)
                self._held[conversation] += 1
