"""The talk in a pipe. What is written there cannot be taken back, so answers come whole."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator

from bots.requests import TEXT_LIMIT
from bots.terminal.talk import Talk, harmless


class Plain:
    def __init__(self, talk: Talk) -> None:
        self._talk, self._failed = talk, False

    async def run(self, text: str | None) -> int:
        """Asks `text`, or else each line of standard input in turn. Returns the exit code."""
        if text:
            await self._talk.say(text)
            await self._print_answers()
        else:
            async for line in _lines():
                try:
                    if line.strip() and (reply := await self._talk.enter(line)):
                        print(harmless(reply), file=sys.stderr)
                except EOFError:
                    break
                await self._print_answers()
        return int(self._failed)

    async def _print_answers(self) -> None:
        team, transcript = self._talk.team, self._talk.transcript
        idle = team.spawn(self._talk.idle())
        idle.add_done_callback(lambda _: transcript.changed.set())
        while not idle.done() or transcript.changed.is_set():
            await transcript.changed.wait()
            transcript.changed.clear()
            for speech in transcript.take_final():
                name, post = team.souls.known.name(speech.agent), speech.post
                self._failed |= post.failure
                if speech.text and not post.notice:
                    # A reader that is slow must not hold up a transaction, and so a running team.
                    said = harmless(f"{name}: {speech.text}\n")
                    await asyncio.to_thread(print, said, flush=True)
                for remark in filter(None, [post.notice and post.text, post.footnote]):
                    print(harmless(f"agenthub: {name}: {remark}"), file=sys.stderr)


async def _lines() -> AsyncIterator[str]:
    """Read on threads that nobody waits for at exit, since a read cannot be cancelled."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()
    # Left open: closing it would wait for a read under way.
    stdin = open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False)  # noqa: ASYNC230, SIM115

    def read() -> None:
        loop.call_soon_threadsafe(lines.put_nowait, stdin.readline(TEXT_LIMIT + 1))

    while True:
        threading.Thread(target=read, daemon=True).start()
        if not (line := await lines.get()):
            return
        yield line.removesuffix("\n")
