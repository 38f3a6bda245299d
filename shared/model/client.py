"""A model call that is seen through: slots, the bill, retries and the fallback."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shared.model.bill import Bill, prompt_tokens, tokens_in
from shared.model.calls import Completion, Json
from shared.model.endpoint import Endpoint, connect, endpoints_for
from shared.model.faults import CAPPED, OVERFLOW, REFUSED, UNREACHABLE, ModelError
from shared.model.quirks import Quirks, has_images, without_images
from shared.model.slots import Slots
from shared.model.stream import read_stream
from shared.settings import Settings
from shared.souls.soul import Soul
from shared.store.database import Store

if TYPE_CHECKING:
    import openai

log = logging.getLogger(__name__)

CALLS_AT_ONCE = 64
RETRY_PAUSES = (0.25, 1, 2, 4, 8)


@dataclass(frozen=True, slots=True)
class Call:
    soul: Soul
    conversation: str
    turn: int
    messages: list[Json]
    tools: list[Json]
    on_text: Callable[[Endpoint, str], float]  # as for `read_stream`; a retry starts again


class Model:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.bill = Bill(settings, store)
        self.slots = Slots(CALLS_AT_ONCE)
        self._quirks: dict[Endpoint, Quirks] = defaultdict(Quirks)
        self._clients: dict[tuple[str, str], asyncio.Future[openai.AsyncOpenAI]] = {}

    def client(self, endpoint: Endpoint) -> "asyncio.Future[openai.AsyncOpenAI]":
        """Made on a thread, since that imports the SDK and reads the system's certificates."""
        key = (endpoint.base_url, endpoint.key)
        if key not in self._clients:
            making = asyncio.to_thread(connect, endpoint, self.settings)
            self._clients[key] = asyncio.ensure_future(making)
        return self._clients[key]

    async def close(self) -> None:
        for client in await asyncio.gather(*self._clients.values(), return_exceptions=True):
            if not isinstance(client, BaseException):
                await client.close()

    async def complete(self, call: Call) -> Completion:
        own, *fallbacks = endpoints_for(call.soul, self.settings)
        try:
            return await self._persist(own, call)
        except ModelError as error:
            if not fallbacks or error.phrase in (CAPPED, OVERFLOW):
                raise
        log.warning("fallback agent=%s model=%s", call.soul.id, fallbacks[0].model)
        return await self._persist(fallbacks[0], call)

    async def _persist(self, endpoint: Endpoint, call: Call) -> Completion:
        pauses, patience, blind = iter(RETRY_PAUSES), 0.25, False
        deadline = 0.0  # counted from the first fault, however long the call ran before it
        while True:
            try:
                return replace(await self._attempt(endpoint, call, patience), blind=blind)
            except ModelError as error:
                if has_images(call.messages) and _may_blame_images(error):
                    call, blind = replace(call, messages=without_images(call.messages)), True
                    continue
                pause = next(pauses, None)
                if pause is None or not error.passing:
                    raise
                pause = max(error.wait, pause * random.uniform(0.75, 1.25))
                deadline = deadline or time.monotonic() + self.settings.model_timeout
                if time.monotonic() + pause > deadline:
                    raise
                log.warning("retry agent=%s in=%.1fs: %s", call.soul.id, pause, error)
            await asyncio.sleep(pause)
            patience = min(1, patience * 2)

    async def _attempt(self, endpoint: Endpoint, call: Call, patience: float) -> Completion:
        client, quirks = await asyncio.shield(self.client(endpoint)), self._quirks[endpoint]
        estimate = prompt_tokens(call.messages, call.tools)
        async with (
            self.slots.take(call.conversation),
            self.bill.charge(call.soul.id, call.turn, estimate) as charge,
        ):
            while True:
                body = quirks.body(endpoint.model, call.messages, call.tools, charge.cap)
                result, refused = Completion(), False
                try:
                    await read_stream(
                        client,
                        endpoint,
                        self.settings,
                        body,
                        result,
                        lambda text: call.on_text(endpoint, text),
                        patience,
                    )
                    return result
                except ModelError as error:
                    refused = not result.written and (
                        error.status > 0 or error.phrase == UNREACHABLE
                    )
                    if not quirks.learn(error, body):
                        raise
                finally:
                    guess = (0, 0) if refused else (estimate, tokens_in(result.written))
                    charge.prompt, charge.output = result.usage or guess


def _may_blame_images(error: ModelError) -> bool:
    """Providers share no wording for a model that cannot see, so any plain refusal counts."""
    return error.phrase == REFUSED or error.status == 413 or "image" in error.detail
