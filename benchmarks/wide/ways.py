"""The ways in besides Discord: the terminal, a pipe, HTTP and `send`."""

import asyncio
import time

from benchmarks.wide.bench import PATIENCE
from benchmarks.wide.inputs import END, long_answer, prose
from benchmarks.wide.talk import REPEATS, streaming_time
from tests.loopback import Reply

AGENTS = 20


async def terminal(bench):
    bench.grow_team(AGENTS, tokens=False)
    async with bench.row("start", "terminal", f"{AGENTS} agents") as row:
        chat = bench.terminal("chat")
        await chat.expect(r"to leave\s+>")
        await _enter(chat, "hello", END)
        row.times.append(row.elapsed)
        await bench.embedded()
    watch = bench.latest_watch

    async def ask(text, turns):
        """Previews repeat the words, so a command that follows shows that all is printed."""
        ended = "SELECT count(*) FROM turns WHERE state NOT IN ('queued', 'running')"
        began, wanted = time.monotonic(), [(bench.sql(ended)[0][0] + turns,)]
        await _type(chat, f"\x1b[200~{text}\x1b[201~\r")
        await _reading(chat, lambda: bench.sql(ended) == wanted)
        await _enter(chat, "/continue", "nothing to continue")
        return time.monotonic() - began

    async with bench.row("hand-off", "terminal", "200 characters", watch=watch) as row:
        for _ in range(REPEATS):
            bench.model.play(tech_lead=[f"{prose(bench.dice, 200)} @Go-Dev why?"])
            row.times.append(await ask(prose(bench.dice, 200), 2))
    async with bench.row("broadcast", "terminal", f"{AGENTS} agents", watch=watch):
        await ask("@team your view?", AGENTS)
    for size in (10, 100):
        bench.model.play(long_answer(bench.dice, size))
        async with bench.row("long answer", "terminal", f"{size} KB", watch=watch) as row:
            await ask("explain", 1)
            row.note = streaming_time(bench)
    for size in (10, 100):
        async with bench.row("long paste", "terminal", f"{size} KB", watch=watch):
            await ask(prose(bench.dice, size * 990), 1)


async def _type(chat, keys):
    """In a thread, since a terminal takes in little until its output is read."""
    typing = asyncio.create_task(asyncio.to_thread(chat.press, keys))
    await _reading(chat, typing.done)


async def _enter(chat, line, expected):
    shown = len(chat.raw)
    chat.enter(line)
    await _reading(chat, lambda: expected in chat.raw[shown:])


async def _reading(chat, done):
    """Read as promptly as a terminal does, or the command's writes would wait."""
    async with asyncio.timeout(PATIENCE):
        while chat.raw and not done():
            await asyncio.sleep(0.002)


async def pipe(bench):
    for size in (10, 100):
        async with bench.row("long question", "pipe", f"{size} KB"):
            await bench.succeed("chat", stdin=prose(bench.dice, size * 990))
    for size in (10, 100):
        bench.model.play(long_answer(bench.dice, size, pace=0))
        async with bench.row("long answer in one burst", "pipe", f"{size} KB"):
            assert END in (await bench.succeed("chat", "explain")).stdout


async def http(bench):
    dice, client = bench.dice, await bench.http_client()
    bench.grow_team(AGENTS, tokens=False)
    await bench.warm_up()

    async def post(path, **body):
        began = time.monotonic()
        async with client.post(path, json=body) as response:
            text = await response.text()
        assert response.status == 200 and END[:2] in text, text[-300:]
        return time.monotonic() - began

    async with bench.row("hand-off", "HTTP", "200 characters") as row:
        for _ in range(REPEATS):
            bench.model.play(tech_lead=[f"{prose(dice, 200)} @Go-Dev why?"])
            row.times.append(await post("/chat", message=prose(dice, 200), sessionId="one"))
    async with bench.row("broadcast", "HTTP", f"{AGENTS} agents"):
        await post("/chat", message="@team your view?")
    for count in (100, 1000):
        said = [{"role": "user", "content": prose(dice, 900)} for _ in range(count)]
        async with bench.row("completion", "HTTP", f"{count:,} messages of history"):
            await post("/v1/chat/completions", model="go-dev", messages=said)
    for size in (10, 100):
        bench.model.play(long_answer(dice, size))
        async with bench.row("long answer", "HTTP", f"{size} KB") as row:
            await post("/chat", message="explain")
            row.note = streaming_time(bench)
    async with bench.row("/metrics", "HTTP", f"{AGENTS} agents"), client.get("/metrics") as reply:
        reply.raise_for_status()
    bench.model.script = lambda call: Reply(f"{prose(dice, 320)} {END}", 0.2, pace=0.04)
    for count in (20, 200):
        async with bench.row("conversations at once", "HTTP", count) as row:
            await asyncio.gather(*(post("/chat", message=prose(dice, 100)) for _ in range(count)))
            row.note = "an answer takes the model 1 s"


async def send(bench):
    await bench.warm_up()
    for size in (10, 100):
        async with bench.row("send, until answered", "CLI", f"{size} KB") as row:
            ending = bench.endings(1)
            text = f"@Go-Dev {prose(bench.dice, size * 990)}"
            await bench.succeed("send", "agent-hub", stdin=text)
            await ending
            row.note = "the figures besides time are the team's"
