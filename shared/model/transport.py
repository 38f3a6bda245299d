"""The SDK's requests on aiohttp, with a stream that can be read in batches.

Waking every layer for each token is most of a turn's CPU time, though the screen takes a preview
only now and then. The SDK's own aiohttp transport cannot rest between reads and yet see the end.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import aiohttp
import httpx2

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 55  # a follow-up question finds the connection still open


class Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.rest = 0.0  # seconds before the next read, unless the stream ends sooner

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        with _as_the_sdk_expects():
            async for data in content.iter_any():
                yield data
                if self.rest:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(self.rest):
                            await content.wait_eof()

    async def aclose(self) -> None:
        self._response.release()


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, proxy: str | None) -> None:
        self._proxy, self._certificates = proxy, _certificates()
        self._session: aiohttp.ClientSession | None = None  # it can be made only on the loop

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._certificates, keepalive_timeout=_IDLE_SECONDS),
            auto_decompress=False,
            read_bufsize=1 << 20,  # so that a fast model never has to wait for a rest to end
        )
        patience = request.extensions.get("timeout", {}).get("read")
        with _as_the_sdk_expects():
            response = await self._session.request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                data=await request.aread() or None,
                proxy=self._proxy,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=patience),
            )
        body = Body(response)
        return httpx2.Response(
            response.status, headers=response.raw_headers, stream=body, extensions={"body": body}
        )

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


@contextmanager
def _as_the_sdk_expects() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientError as error:
        raise httpx2.NetworkError(type(error).__name__) from None


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()
