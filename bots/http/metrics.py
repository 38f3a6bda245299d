"""`/health` and `/metrics`."""

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from cogs.fleet import Fleet
from shared.team import Team
from shared.turns.records import State

_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self, team: Team, fleet: Fleet) -> None:
        self._team, self._fleet = team, fleet
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._turns = Counter(
            "agenthub_turns", "Turns that ended", ["agent", "state"], registry=registry
        )
        self._seconds = Histogram(
            "agenthub_turn_seconds", "From a turn's start to the end of each step", ["step"],
            buckets=_BUCKETS, registry=registry,
        )  # fmt: skip
        self._connected = Gauge(
            "agenthub_connected", "1 while its bot is connected", ["agent"], registry=registry
        )
        self._tokens = Gauge("agenthub_tokens_today", "Spent today", ["agent"], registry=registry)
        running = Gauge("agenthub_turns_running", "Turns under way", registry=registry)
        running.set_function(lambda: len(team.dispatcher.running))
        team.observers.append(self._observe)

    async def health(self, request: web.Request) -> web.Response:
        """It needs no token, so it names nobody."""
        connected, bots = len(self._fleet.connected), len(self._fleet.bots)
        status = "down" if not connected else "ok" if connected == bots else "degraded"
        body = {"status": status, "connected": connected, "bots": bots}
        return web.json_response(body, status=200 if connected else 503)

    async def metrics(self, request: web.Request) -> web.Response:
        today = await self._team.store.read(
            "SELECT agent, prompt_tokens + output_tokens FROM usage WHERE day = ?",
            self._team.model.bill.today,
        )
        self._tokens.clear()
        for agent, tokens in today:
            self._tokens.labels(agent).set(tokens)
        for agent in self._fleet.bots:
            self._connected.labels(agent).set(agent in self._fleet.connected)
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(self._registry), headers={"Content-Type": content_type})

    def _observe(self, agent: str, state: State, steps: dict[str, float]) -> None:
        self._turns.labels(agent, state).inc()
        for step, seconds in steps.items():
            self._seconds.labels(step).observe(seconds)
