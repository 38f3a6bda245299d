"""Keeps a long run small and free of pauses."""

import asyncio
import ctypes
import gc
import platform

_M_ARENA_MAX = -8
_LOADED_AFTER = 8  # seconds, by when the SDK and the embedding model are in
_TRIM_EVERY = 60

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def prepare() -> None:
    gc.freeze()  # what is imported lives for good, so collections need not walk it
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)  # a heap for each thread would cost 40 MB


async def keep_small() -> None:
    await asyncio.sleep(_LOADED_AFTER)
    gc.freeze()  # walking the libraries loaded since would stall the loop for 50 ms
    while _glibc:
        await asyncio.to_thread(_glibc.malloc_trim, 0)  # it keeps what was freed, unless told
        await asyncio.sleep(_TRIM_EVERY)
