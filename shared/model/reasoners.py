"""Models that close reasoning which they never opened. Their words wait for the closing tag."""

from typing import Self

from shared.model.endpoint import Endpoint
from shared.store.database import Store


class UnopenedReasoners:
    def __init__(self, store: Store, keys: set[str]) -> None:
        self._store, self._keys = store, keys

    @classmethod
    async def load(cls, store: Store) -> Self:
        rows = await store.read("SELECT key FROM state WHERE key GLOB 'unopened:*'")
        return cls(store, {key for (key,) in rows})

    def holds(self, endpoint: Endpoint) -> bool:
        return _key(endpoint) in self._keys

    async def add(self, endpoint: Endpoint) -> None:
        self._keys.add(_key(endpoint))
        await self._store.put(_key(endpoint), "")


def _key(endpoint: Endpoint) -> str:
    return f"unopened:{endpoint.model}@{endpoint.base_url.rpartition('@')[2]}"  # no password
