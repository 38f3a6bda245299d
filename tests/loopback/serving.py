"""Listening on loopback, and waiting for conditions."""

import asyncio
import time

from aiohttp import web

PATIENCE = 30  # seconds; long, because only a failing test waits it out


class Server:
    """`async with` serves `self.app` on a free port of 127.0.0.1."""

    cancel_on_hang_up = False

    def __init__(self):
        self.app = web.Application(client_max_size=64 << 20)
        self.origin = ""

    async def __aenter__(self):
        self._runner = web.AppRunner(
            self.app,
            shutdown_timeout=0.01,
            access_log=None,
            handler_cancellation=self.cancel_on_hang_up,
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()


async def until(holds, what="the condition", seconds=PATIENCE):
    """Wait until `holds()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain for {what}"
        await asyncio.sleep(0.01)
    return value
