"""A scripted OpenAI-compatible endpoint that records what it is asked."""

import asyncio
import json
import re
import time
import zlib
from collections import defaultdict, deque

from aiohttp import web

from tests.loopback.records import snowflake
from tests.loopback.script import Call, Reply
from tests.loopback.serving import Server

DEFAULT_REPLY = "Understood."


class ModelServer(Server):
    """A call gets the next line queued for its agent, else for anyone, else `script(call)`."""

    cancel_on_hang_up = True

    def __init__(self):
        super().__init__()
        self.script = lambda call: DEFAULT_REPLY
        self.embed = word_vector
        self.key = None  # when set, any other key gets a 401
        self.models = ["scripted"]
        self.calls = []
        self.embedded = []  # a list of texts for each request
        self._lines = defaultdict(deque)
        self.app.router.add_post("/v1/chat/completions", self._complete)
        self.app.router.add_post("/v1/embeddings", self._embeddings)
        self.app.router.add_get("/v1/models", self._models)

    @property
    def url(self):
        return f"{self.origin}/v1"

    @property
    def settings(self):
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": self.key or "sk-scripted-0123456789",
            "OPENAI_MODEL": self.models[0],
        }

    def play(self, *lines, **by_agent):
        """Queue lines for anyone, or as in `go_dev=[...]`: a str, a Reply or a function of Call."""
        self._lines[None] += lines
        for agent, its_lines in by_agent.items():
            self._lines[agent.replace("_", "-")] += its_lines

    def calls_by(self, agent):
        return [call for call in self.calls if call.agent == agent]

    def _authorize(self, request):
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key not in (None, key):
            error = {"message": f"Incorrect API key provided: {key}", "code": "invalid_api_key"}
            text = json.dumps({"error": error})
            raise web.HTTPUnauthorized(text=text, content_type="application/json")
        return key

    async def _models(self, request):
        self._authorize(request)
        listed = [{"id": name, "object": "model", "created": 0} for name in self.models]
        return web.json_response({"object": "list", "data": listed})

    async def _embeddings(self, request):
        self._authorize(request)
        body = await request.json()
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        self.embedded.append(texts)
        data = [{"index": i, "embedding": self.embed(text)} for i, text in enumerate(texts)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), len("".join(texts)) // 4)
        return web.json_response({"model": body["model"], "data": data, "usage": usage})

    async def _complete(self, request):
        call = Call(await request.json(), self._authorize(request))
        self.calls.append(call)
        try:
            lines = self._lines[call.agent] or self._lines[None]
            reply = lines.popleft() if lines else self.script
            reply = reply(call) if callable(reply) else reply
            return await _answer(request, call, Reply(reply) if isinstance(reply, str) else reply)
        except asyncio.CancelledError:
            call.hung_up = True
            raise
        except ConnectionError:
            call.hung_up = True
            return web.Response()
        finally:
            call.done_at = time.monotonic()


def word_vector(text):
    """Texts that share words lie close together."""
    vector = [0.01] * 64
    for word in re.findall(r"[a-z0-9]+|\w", text.lower()):
        vector[zlib.crc32(word.encode()) % 64] += 1
    return vector


async def _answer(request, call, reply):
    await asyncio.sleep(reply.first_token)
    call.first_token_at = time.monotonic()
    if reply.raw is not None:
        return web.Response(text=reply.raw, status=reply.status, headers=reply.headers)
    if reply.status != 200:
        error = {"message": reply.text, "type": "error", "code": reply.code}
        return web.json_response({"error": error}, status=reply.status, headers=reply.headers)
    head = {"id": f"chatcmpl-{snowflake()}", "created": 0, "model": call.body["model"]}
    if call.body.get("stream"):
        return await _stream(request, call, reply, head | {"object": "chat.completion.chunk"})
    message = {"role": "assistant", "content": reply.text, "tool_calls": _calls(reply) or None}
    choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
    whole = {"object": "chat.completion", "choices": [choice], "usage": _usage(call, reply)}
    return web.json_response(head | whole)


async def _stream(request, call, reply, head):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"} | reply.headers)
    await response.prepare(request)

    async def send(payload):
        await response.write(f"data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode())

    async def delta(change, finish=None):
        await send(head | {"choices": [{"index": 0, "delta": change, "finish_reason": finish}]})

    await delta({"role": "assistant", "content": ""} | reply.extra)
    for start in range(0, len(reply.reasoning), reply.chunk):
        await delta({reply.reasoning_field: reply.reasoning[start : start + reply.chunk]})
    marks = {reply.cut_after, reply.error_after, reply.hold_after, len(reply.text)} - {None}
    sent = 0
    for end in sorted(marks | set(range(0, len(reply.text), reply.chunk))):
        if end > sent:
            await asyncio.sleep(reply.pace if sent else 0)
            await delta({"content": reply.text[sent:end]})
            sent = end
        if end == reply.hold_after:
            await _hold(reply, response)
        if end == reply.cut_after and request.transport:
            request.transport.close()
            return response
        if end == reply.error_after:
            await send({"error": {"message": "The provider failed.", "code": reply.code or 502}})
            return response
    for piece in _tool_deltas(reply):
        await delta({"tool_calls": [piece]})
    if reply.finish:
        await delta({}, _finish(reply))
        if reply.usage and (call.body.get("stream_options") or {}).get("include_usage"):
            await send(head | {"choices": [], "usage": _usage(call, reply)})
        await response.write(b"data: [DONE]\n\n")
    return response


async def _hold(reply, response):
    while not reply.gate.is_set():
        try:
            await asyncio.wait_for(reply.gate.wait(), reply.keep_alive)
        except TimeoutError:
            await response.write(b": processing\n\n")


def _finish(reply):
    return ("tool_calls" if reply.tools else "stop") if reply.finish == "auto" else reply.finish


def _usage(call, reply):
    if reply.usage is not True:
        return reply.usage or None
    asked, said = len(call.prompt) // 4, len(reply.text) // 4 + 1
    return {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said}


def _calls(reply):
    calls = []
    for name, arguments in reply.tools:
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"type": "function", "function": {"name": name, "arguments": written}}
        calls.append(call | ({"id": f"call_{snowflake()}"} if reply.tool_ids else {}))
    return [call | reply.tool_extra for call in calls]


def _tool_deltas(reply):
    if not reply.tool_index:
        yield from _calls(reply)
        return
    for index, call in enumerate(_calls(reply)):
        arguments = call["function"]["arguments"]
        yield call | {"index": index, "function": call["function"] | {"arguments": ""}}
        for start in range(0, len(arguments), reply.chunk):
            yield {
                "index": index,
                "function": {"arguments": arguments[start : start + reply.chunk]},
            }
