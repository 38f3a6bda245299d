"""A Stage whose commands are watched, and whose cases print rows."""

import asyncio
import contextlib
import random
import socket
import time

import aiohttp

from benchmarks.wide import watcher
from benchmarks.wide.inputs import END, prose
from benchmarks.wide.meter import Row, Watch
from tests.loopback import Stage, process

PATIENCE = 120  # seconds
process.LAUNCHER[-1] = watcher.__file__


class Bench(Stage):
    def __init__(self, home, embeddings):
        super().__init__(home)
        self.cold = True
        self.dice = random.Random(1)
        self.discord.limits.clear()
        self.model.script = lambda call: f"{prose(self.dice, 300)} {END}"
        self.settings |= {"AGENTHUB_EMBEDDINGS": embeddings, "AGENTHUB_DAILY_TOKENS": 10**9}
        self.latest_watch = self.team_watch = None

    def _prepare(self):
        environment = super()._prepare()
        self.latest_watch = Watch(self.home / f"watch-{len(self.commands)}.jsonl")
        return environment | {"WIDE_LOG": str(self.latest_watch.path)}

    async def until(self, holds, what="the condition", seconds=PATIENCE):
        return await super().until(holds, what, seconds)

    async def start(self, online=None):
        await super().start(online)
        self.team_watch = self.latest_watch

    async def warm_up(self):
        """Start the team, and let it finish what it does only once."""
        await self.start()
        await self.answer("@Tech-Lead hello")
        await self.embedded()

    async def embedded(self):
        if self.settings["AGENTHUB_EMBEDDINGS"] != "none":
            waiting = "SELECT 1 FROM unembedded LIMIT 1"
            await self.until(lambda: not self.sql(waiting), "the embedding model", 120)

    @contextlib.asynccontextmanager
    async def row(self, case, through, size, *, watch=None):
        """Measures `watch`, or else the running team, or else the command that the body runs."""
        row = Row(case, through, size, watch=watch or (self.team and self.team_watch))
        yield row
        row.times = row.times or [row.elapsed]
        row.watch = row.watch or self.latest_watch
        await asyncio.sleep(0.03)  # a stall is written once it has ended
        print(row.render(), flush=True)
        self.model.calls.clear()

    async def answer(self, text, channel=None, answers=1, **more):
        """Say something on Discord, and return the seconds until the answers show whole."""
        channel, began = channel or self.world.hub, time.monotonic()
        ending = self.endings(answers, channel)
        self.world.say(text, channel, **more)
        return await ending - began

    def endings(self, count, channel=None):
        """An awaitable for the moment at which this many more messages have shown END."""
        seen, ended = len(self.world.events), {}

        def enough():
            nonlocal seen
            for event in self.world.events[seen:]:
                if channel in (None, event.channel) and END in event.message.get("content", ""):
                    ended.setdefault(event.message["id"], event.at)
            seen = len(self.world.events)
            return len(ended) >= count and max(ended.values())

        return self.until(enough, f"{count} whole answers")

    async def asking_meanwhile(self, row, work):
        """Await `work` while someone mentions an agent twice a second, and note the worst wait."""
        task, waits = asyncio.ensure_future(work), []
        task.add_done_callback(lambda _: row.times.append(row.elapsed))
        while not task.done():
            waits.append(await self.answer(f"@Go-Dev {prose(self.dice, 80)}"))
            await asyncio.wait([task], timeout=0.5)
        row.note = f"slowest of {len(waits)} mentions meanwhile: {max(waits) * 1000:,.0f} ms"
        return task.result()

    async def succeed(self, *arguments, stdin=""):
        command = await self.run(*arguments, stdin=stdin, seconds=PATIENCE)
        assert command.code == 0, command.stderr
        return command

    async def http_client(self):
        """Switch the API on, for the next start."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        token = self.dice.randbytes(24).hex()
        self.settings |= {"AGENTHUB_HTTP_PORT": port, "AGENTHUB_HTTP_TOKEN": token}
        client = aiohttp.ClientSession(
            f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}"},
            connector=aiohttp.TCPConnector(limit=0),
        )
        return await self._stack.enter_async_context(client)

    def grow_team(self, size, *, tokens=True):
        """Returns every agent's name."""
        added = [f"Agent-{number}" for number in range(3, size)]
        for name in added:
            self.add_agent(name, token=tokens, role=prose(self.dice, 60))
        return ["Tech-Lead", "iOS-Dev", "Go-Dev", *added]
