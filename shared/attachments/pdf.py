"""Reads PDFs in a child process: a thread could not be stopped, nor its memory capped."""

import asyncio
import sys
from functools import lru_cache
from subprocess import DEVNULL, PIPE

from shared.attachments import pdf_worker

SECONDS = 20.0
AT_ONCE = 2


class Locked(Exception):
    """The PDF needs a password."""


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(AT_ONCE)


async def pdf_text(data: bytes, enough: int) -> str:
    """At least `enough` characters from each end. Raises Locked, TimeoutError or ValueError."""
    command = (sys.executable, "-P", pdf_worker.__file__, str(enough))
    async with _slots(asyncio.get_running_loop()):
        child = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
        try:
            text, _ = await asyncio.wait_for(child.communicate(data), SECONDS)
        finally:
            if child.returncode is None:
                child.kill()
                await child.wait()
    if child.returncode == pdf_worker.LOCKED:
        raise Locked
    if child.returncode:
        raise ValueError("pypdf could not parse the file")
    return text.decode()
