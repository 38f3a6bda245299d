"""First words off Discord, above the model's first token: python -m benchmarks.first_words [RUNS]

The real command runs against the scripted model, which streams 16 characters every 20 ms.
"After" runs from the model's first token to the first words read by the caller or from the
terminal. "Before" runs from sending the request to its arrival at the model.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time

from tests.http.conftest import Api, reserved_port
from tests.loopback import Reply, Stage

WARM_UP = 3
PROSE = "The token expires after an hour, and `refresh` returns **no body** since Tuesday. "
LONG_HISTORY = [
    {"role": role, "content": PROSE * 3} for _ in range(50) for role in ("user", "assistant")
]


async def first_and_drain(stream):
    await anext(stream)
    seen = time.monotonic()
    async for _ in stream:
        pass
    return seen


async def through_chat(api):
    return await first_and_drain(api.events("why does login fail?", sessionId="bench"))


async def through_completions(api, history=()):
    """Not through the `openai` client, whose own work would be counted."""
    messages = [*history, {"role": "user", "content": "why does login fail?"}]
    body = {"model": "go-dev", "messages": messages, "stream": True}
    async with api.http.post("/v1/chat/completions", json=body) as response:
        return await first_and_drain(aiter(response.content))


async def through_terminal(terminal, mark):
    loop, screen, pty = asyncio.get_running_loop(), bytearray(), terminal._child.child_fd
    seen = loop.create_future()

    def read():
        screen.extend(os.read(pty, 1 << 16))
        if mark.encode() in screen and not seen.done():
            seen.set_result(time.monotonic())

    loop.add_reader(pty, read)
    terminal.enter("why does login fail?")
    await seen
    await asyncio.sleep(0.3)  # the rest of the answer
    loop.remove_reader(pty)
    return seen.result()


async def measure(label, stage, runs, ask):
    before, after = [], []
    for number in range(WARM_UP + runs):
        mark = f"w{number}x"
        stage.model.play(Reply(f"{mark} {PROSE}", first_token=0.1, pace=0.02))
        sent = time.monotonic()
        seen = await ask(mark)
        call = stage.model.calls[-1]
        before.append((call.at - sent) * 1000)
        after.append((seen - call.first_token_at) * 1000)
        await asyncio.sleep(0.05)
    cells = [
        f"{statistics.median(times):.1f} ({statistics.quantiles(times, n=10)[-1]:.1f})"
        for times in (after[WARM_UP:], before[WARM_UP:])
    ]
    print(f"| {label} | {' | '.join(cells)} |")


async def main(runs):
    print("| Way in | After, ms: median (p90) | Before, ms: median (p90) |\n|-|-|-|")
    with tempfile.TemporaryDirectory() as home, reserved_port() as port:
        async with Stage(home) as stage:
            stage.cold, api = True, Api(stage, port)
            async with api.http, api.openai:
                await stage.start()
                for label, ask in {
                    "/chat": lambda mark: through_chat(api),
                    "/v1/chat/completions": lambda mark: through_completions(api),
                    "the same, after 100 messages": lambda mark: through_completions(
                        api, LONG_HISTORY
                    ),
                }.items():
                    await measure(label, stage, runs, ask)
            await stage.stop()
            terminal = stage.terminal("chat")
            await terminal.expect(r"to leave\s+>")
            await measure("terminal", stage, runs, lambda mark: through_terminal(terminal, mark))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 30))
