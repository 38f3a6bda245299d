"""Discord's REST API and gateway for one World, with lag, rate limits and faults."""

import asyncio
import json
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from aiohttp import web

from tests.loopback.gateway import Gateway, bot_with_token
from tests.loopback.routes import accounts, channels, interactions, messages
from tests.loopback.routes.request import Refusal, Request
from tests.loopback.serving import Server

ROUTES = [route for each in (accounts, channels, messages, interactions) for route in each.routes]
LOST = 0  # as a fault's status: the connection is cut, with no reply


@dataclass(frozen=True)
class Fault:
    status: int = 503
    work_first: bool = False  # the request takes effect, though its reply says otherwise
    code: int = 0
    retry_after: float = 0.05  # for a 429
    is_global: bool = False
    gate: asyncio.Event | None = None  # the reply waits for it; with status 200 that is all


class DiscordServer(Server):
    """A route is known by its function's name in `routes/`, such as "post_message"."""

    def __init__(self, world, lag=0.0):
        super().__init__()
        self.world, self.lag = world, lag  # seconds, each way
        self.gateway = Gateway(world, lag)
        self.calls = Counter()  # by route, and "429"
        self.refused = []  # a line for each 4xx or 5xx
        self.unknown = []  # requests for routes that are not modelled
        # Requests per window of seconds: "global" per bot, the others per bot and channel.
        self.limits = dict.fromkeys(("post_message", "edit_message", "typing"), (5, 5.0))
        self.limits |= {"react": (1, 0.25), "global": (50, 1.0)}
        self.nonces, self.nonce_seconds = {}, 180
        self.random_fault = lambda route: None
        self._faults, self._windows = defaultdict(deque), {}
        self.app.router.add_get("/gateway{tail:/?}", self.gateway.serve)
        self.app.router.add_get("/attachments/{id}/{name}", self._download)
        self.app.router.add_route("*", "/api/v10{path:/.*}", self._serve)

    async def __aenter__(self):
        await super().__aenter__()
        self.world.origin = self.origin
        return self

    def fail(self, route, status=503, *, times=1, **traits):
        """Spoil the route's next requests. `traits` are the fields of Fault."""
        self._faults[route] += [Fault(status, **traits)] * times

    def hold(self, route, *, work_first=True):
        """Keep back the reply to the route's next request, until the returned event is set."""
        gate = asyncio.Event()
        self.fail(route, 200 if work_first else LOST, work_first=work_first, gate=gate)
        return gate

    def mend(self):
        self._faults.clear()

    async def _download(self, http):
        self.calls["download"] += 1
        data = self.world.files.get(http.match_info["id"])
        return web.Response(status=404 if data is None else 200, body=data)

    async def _serve(self, http):
        try:
            body = await self._body(http)
        except ConnectionError:
            return web.Response()
        await asyncio.sleep(self.lag)
        headers = {"Via": "1.1 google"}  # without it, a client takes a 429 for a Cloudflare ban
        try:
            status, payload = 200, await self._handle(http, body, headers)
        except Refusal as refusal:
            status, payload = refusal.status, refusal.body
            self.refused.append(f"{status} {http.method} {http.match_info['path']} {payload}")
        encoded = json.dumps(payload).encode()
        await asyncio.sleep(self.lag)
        if status == LOST and http.transport:
            http.transport.abort()
        if payload is None or status == LOST:
            return web.Response(status=204, headers=headers)
        # discord.py parses the body only if the type has no charset.
        headers["Content-Type"] = "application/json"
        return web.Response(status=status, body=encoded, headers=headers)

    async def _body(self, http):
        if not http.content_type.startswith("multipart"):
            raw = await http.read()
            return json.loads(raw) if raw else {}
        form = await http.post()
        files = [
            self.world.attachment(each.filename, each.file.read(), each.content_type)
            for each in form.values()
            if isinstance(each, web.FileField)
        ]
        body = json.loads(form.get("payload_json", "{}"))
        message = body.get("data", body)  # an interaction's callback wraps its message
        kept = [
            each for each in message.get("attachments", []) if str(each["id"]) in self.world.files
        ]
        message["attachments"] = kept + files
        return body

    async def _handle(self, http, body, headers):
        handler, ids = self._route(http.method, http.match_info["path"])
        name = handler.__name__
        self.calls[name] += 1
        bot = bot_with_token(self.world, http.headers.get("Authorization", ""))
        if handler.__module__ != interactions.__name__:  # those carry their token in the path
            if bot is None:
                raise Refusal(401, 0, "401: Unauthorized")
            self._spend("global", (bot,), headers)
            self._spend(name, (bot, *ids[:1]), headers)
        request = Request(self, self.world, bot, http.method, dict(http.query), body)
        fault = self._faults[name].popleft() if self._faults[name] else self.random_fault(name)
        if fault is None:
            return handler(request, *ids)
        payload = handler(request, *ids) if fault.work_first else None
        if fault.gate:
            await fault.gate.wait()
        if fault.status == 429:
            raise self._too_many(fault.retry_after, fault.is_global, headers)
        if fault.status != 200:
            raise Refusal(fault.status, fault.code, "An injected fault")
        return payload

    def _route(self, method, path):
        for methods, pattern, handler in ROUTES:
            if method in methods and (match := pattern.fullmatch(path)):
                return handler, match.groups()
        self.unknown.append(f"{method} {path}")
        raise Refusal(404, 0, "404: Not Found")

    def _spend(self, bucket, key, headers):
        if bucket not in self.limits:
            return
        (limit, seconds), now = self.limits[bucket], time.monotonic()
        ends, used = self._windows.get((bucket, key), (0, 0))
        if now >= ends:
            ends, used = now + seconds, 0
        self._windows[bucket, key] = (ends, used + 1)
        if bucket != "global":
            headers |= {
                "X-RateLimit-Bucket": bucket,
                "X-RateLimit-Limit": str(limit),
                "X-RateLimit-Remaining": str(max(0, limit - used - 1)),
                "X-RateLimit-Reset": f"{time.time() + ends - now:.3f}",
                "X-RateLimit-Reset-After": f"{ends - now:.3f}",
            }
        if used >= limit:
            raise self._too_many(ends - now, bucket == "global", headers)

    def _too_many(self, wait, is_global, headers):
        self.calls["429"] += 1
        headers["Retry-After"] = str(int(wait) + 1)
        refusal = Refusal(429, 0, "You are being rate limited.")
        refusal.body |= {"retry_after": round(wait, 3), "global": is_global}
        return refusal
