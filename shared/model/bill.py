"""Tokens spent, by day, agent and turn, and the daily cap on them."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from shared.model.calls import Json
from shared.model.faults import CAPPED, ModelError
from shared.model.quirks import without_images
from shared.settings import Settings
from shared.store.database import Store

_BYTES_A_TOKEN = 4
_TOKENS_AN_IMAGE = 1500
_SHORTEST_ANSWER = 64


@dataclass(slots=True)
class Charge:
    """What one call may spend, and then what it did."""

    cap: int  # on output tokens
    prompt: int
    output: int = 0


def tokens_in(size: int) -> int:
    return -(-size // _BYTES_A_TOKEN)


def prompt_tokens(messages: list[Json], tools: list[Json]) -> int:
    images = sum(len(m["content"]) - 1 for m in messages if isinstance(m["content"], list))
    text = json.dumps([without_images(messages), tools], ensure_ascii=False)
    return tokens_in(len(text.encode())) + images * _TOKENS_AN_IMAGE


class Bill:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        self._promised = 0  # output that running calls may still write
        self._settled = asyncio.Condition()

    @property
    def today(self) -> str:
        return datetime.now(self.settings.zone).date().isoformat()

    @asynccontextmanager
    async def charge(self, agent: str, turn: int, estimate: int) -> AsyncIterator[Charge]:
        """The prompt is charged before the call, so that a crash loop cannot spend unseen."""
        day, wanted = self.today, min(self.settings.max_output_tokens, self.settings.daily_tokens)
        async with self._settled:
            # Near the cap, calls wait for those under way, which seldom use all that they may.
            while (left := await self._left(day) - estimate) < wanted and self._promised:
                await self._settled.wait()
            if left < min(wanted, _SHORTEST_ANSWER):
                raise ModelError(CAPPED)
            await self._add(day, agent, turn, estimate, 0)
            charge = Charge(min(wanted, left), estimate)
            self._promised += charge.cap
        try:
            yield charge
        finally:
            await asyncio.shield(self._settle(day, agent, turn, estimate, charge))

    async def _settle(self, day: str, agent: str, turn: int, estimate: int, charge: Charge) -> None:
        async with self._settled:
            try:
                await self._add(day, agent, turn, charge.prompt - estimate, charge.output)
            finally:
                self._promised -= charge.cap
                self._settled.notify_all()

    async def _left(self, day: str) -> int:
        # Read each time, since `chat` may be spending beside `run`.
        ((spent,),) = await self.store.read(
            "SELECT total(prompt_tokens + output_tokens) FROM usage WHERE day = ?", day
        )
        return self.settings.daily_tokens - int(spent) - self._promised

    async def _add(self, day: str, agent: str, turn: int, prompt: int, output: int) -> None:
        await self.store.write(
            "INSERT INTO charges VALUES (?, ?, ?, ?, ?)", day, agent, turn, prompt, output
        )
