"""One streamed call, read into a Completion."""

import asyncio
import json
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from shared.model.calls import Completion, Json, ToolCall
from shared.model.endpoint import Endpoint
from shared.model.faults import BROKEN, UNREACHABLE, ModelError, explain
from shared.settings import Settings

if TYPE_CHECKING:
    import openai

_BROKEN_FINISHES = (
    "",
    "error",
    "abort",
    "aborted",
    "network_error",
    "insufficient_system_resource",
)
_BYTES_A_TOKEN_AT_MOST = 16
_CALL_LIMIT = 64
_STALL_PRECISION = 0.2  # seconds; a new timer for each chunk would be a tenth of its cost


async def read_stream(
    client: "openai.AsyncOpenAI",
    endpoint: Endpoint,
    settings: Settings,
    body: Json,
    into: Completion,
    on_text: Callable[[str], float] = lambda text: 0,
    patience: float = 1,
) -> None:
    """`on_text` gets all text so far, and returns the seconds for which it needs no more.

    Once words flow, a pause of `patience` times the time-out counts as a stall.
    """
    import openai

    loop = asyncio.get_running_loop()
    reader = _Reader(into)
    try:
        # In place of the SDK's read time-out, which keep-alive comments defeat.
        async with asyncio.timeout(settings.model_timeout) as stall:
            # As plain dicts: building the SDK's typed objects costs more than all our own work.
            stream = await client.post(
                "/chat/completions",
                body=body,
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
                options={"timeout": None},
            )
            async with stream:
                async for chunk in stream:
                    written, length = into.written, len(into.text)
                    reader.take(chunk)  # type: ignore[arg-type]
                    spoke = len(into.text) > length
                    if spoke:
                        stream.response.extensions["body"].rest = on_text(into.text)
                    if into.written > settings.max_output_tokens * _BYTES_A_TOKEN_AT_MOST:
                        into.finish = "length"  # this server ignores the output cap
                        break
                    if into.written > written:
                        due = loop.time() + settings.model_timeout * (patience if spoke else 1)
                        if abs(due - (stall.when() or 0)) > _STALL_PRECISION:
                            stall.reschedule(due)
    except (openai.OpenAIError, TimeoutError, ValueError, AttributeError, TypeError) as error:
        # The last three are chunks that are not JSON, or not of the API's shape.
        if into.finish in _BROKEN_FINISHES:
            fault = explain(error, endpoint, settings)
            cut = into.written and fault.phrase == UNREACHABLE
            raise (ModelError(BROKEN, endpoint) if cut else fault) from None
    if into.finish in _BROKEN_FINISHES:
        raise ModelError(BROKEN, endpoint)
    reader.close()


class _Reader:
    """Any field of a chunk may be missing or null."""

    def __init__(self, into: Completion) -> None:
        self.into = into
        self.calls: list[Json] = []
        self.by_index: dict[int, Json] = {}
        self.reasoning: Json = {}  # some providers want theirs back beside the tool calls

    def take(self, chunk: Json) -> None:
        usage = chunk.get("usage") or {}
        if asked := usage.get("prompt_tokens"):
            # Gemini counts its reasoning in the total only.
            said = max(
                usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - asked
            )
            self.into.usage = (asked, said)
        for choice in (chunk.get("choices") or [])[:1]:
            self._take_delta(choice.get("delta") or {})
            self.into.finish = choice.get("finish_reason") or self.into.finish

    def _take_delta(self, delta: Json) -> None:
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):  # Mistral's reasoning models send typed parts
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        self.into.text += self._count(text)
        self._count(delta.get("reasoning_content") or delta.get("reasoning") or "")
        for name in ("reasoning_content", "reasoning_details"):
            if more := delta.get(name):
                self.reasoning[name] = self.reasoning.get(name, type(more)()) + more
        for part in delta.get("tool_calls") or []:
            self._take_call(part)

    def _take_call(self, part: Json) -> None:
        function, index = part.get("function") or {}, part.get("index")
        call = self.by_index.get(index or 0)
        if call is None or _starts_another(part, call):
            call = self.by_index[index or 0] = {"id": "", "name": "", "arguments": ""}
            self.calls.append(call)
        call["id"] = part.get("id") or call["id"]
        call["name"] = self._count(function.get("name") or "") or call["name"]
        call["arguments"] += self._count(function.get("arguments") or "")
        if extra := part.get("extra_content"):
            call["extra"] = {"extra_content": extra}

    def _count(self, text: str) -> str:
        encoded = text.encode(errors="replace")  # half a surrogate pair could not be stored
        self.into.written += len(encoded)
        return encoded.decode()

    def close(self) -> None:
        sent_back = []
        for call in self.calls[:_CALL_LIMIT]:
            id, arguments = call["id"] or f"call_{secrets.token_hex(6)}", call["arguments"] or "{}"
            self.into.calls.append(ToolCall(id, call["name"], arguments))
            function = {"name": call["name"], "arguments": _as_json(arguments)}
            sent_back.append(
                {"id": id, "type": "function", "function": function, **call.get("extra", {})}
            )
        said = {"role": "assistant", "content": self.into.text or None, "tool_calls": sent_back}
        self.into.message = said | self.reasoning


def _starts_another(part: Json, call: Json) -> bool:
    """Gemini gives its calls no index, or all the same one, and perhaps no id."""
    if not (call["name"] and (part.get("function") or {}).get("name")):
        return False
    return part["id"] != call["id"] if part.get("id") else part.get("index") is None


def _as_json(arguments: str) -> str:
    """Servers refuse a history whose arguments do not parse. The tool's error tells the model."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
