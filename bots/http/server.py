"""The listener, its routes, and the gate before them."""

import hmac
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bots.http.chat import Sessions
from bots.http.completions import Completions, erase_completions
from bots.http.metrics import Metrics
from bots.http.wire import BODY_LIMIT, Refusal
from cogs.fleet import Fleet
from shared.errors import SetupError
from shared.team import Team

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 200
_ROUTES = "POST /chat, POST /v1/chat/completions, GET /v1/models, GET /health or GET /metrics"


@asynccontextmanager
async def serve_http(team: Team, fleet: Fleet) -> AsyncIterator[None]:
    host, port = team.settings.http_host, team.settings.http_port
    if not (token := team.settings.http_token.get_secret_value()):
        raise SetupError(
            "AGENTHUB_HTTP_PORT is set, but AGENTHUB_HTTP_TOKEN is not. "
            "Put a long random one in .env, such as `openssl rand -hex 24` prints."
        )
    await erase_completions(team.store)
    completions, metrics = Completions(team), Metrics(team, fleet)
    app = web.Application(middlewares=[_gate(token)], client_max_size=BODY_LIMIT)
    app.router.add_post("/chat", Sessions(team).chat)
    app.router.add_post("/v1/chat/completions", completions.complete)
    app.router.add_get("/v1/models", completions.models)
    app.router.add_get("/v1/models/{model}", completions.model)
    app.router.add_get("/health", metrics.health)
    app.router.add_get("/metrics", metrics.metrics)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise SetupError(
                f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. "
                "Change AGENTHUB_HTTP_PORT or AGENTHUB_HTTP_HOST in .env."
            ) from None
        log.info("The HTTP API listens on %s, port %d.", host, port)
        yield
    finally:
        await runner.cleanup()


def _gate(token: str) -> Middleware:
    working = 0

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        nonlocal working
        if request.path != "/health" and not _bears(request, token):
            remedy = "Send the header `Authorization: Bearer` with AGENTHUB_HTTP_TOKEN's value."
            return Refusal(401, "invalid_api_key", remedy).response()
        if error := request.match_info.http_exception:
            return Refusal(error.status, "no_such_route", f"Use {_ROUTES}.").response()
        if request.method == "POST" and working >= REQUESTS_AT_ONCE:
            cause = f"{REQUESTS_AT_ONCE} requests are open already. Ask again later."
            return Refusal(429, "too_busy", cause).response()
        working += 1
        try:
            return await handler(request)
        except Refusal as refusal:
            return refusal.response()
        except ConnectionError:
            return web.Response(status=499)  # the caller hung up, so nobody reads this
        finally:
            working -= 1

    return gate


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    offered = given.strip().encode(errors="surrogateescape")
    return hmac.compare_digest(offered, token.encode()) and scheme.lower() == "bearer"
