"""An HTTP proxy that leads to the test's own servers and nowhere else."""

import asyncio
import contextlib
import re
from urllib.parse import urlsplit


class Proxy:
    def __init__(self, *origins):
        self._ports = {urlsplit(origin).netloc: urlsplit(origin).port for origin in origins}
        self.asked = []  # the method and target of each request
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            method, target, _ = head.decode().split(" ", 2)
            self.asked.append(f"{method} {target}")
            address = target if method == "CONNECT" else urlsplit(target).netloc
            if address not in self._ports:
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            upstream, onward = await asyncio.open_connection("127.0.0.1", self._ports[address])
            self._writers += [writer, onward]
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                onward.write(head)
            await asyncio.gather(self._pipe(reader, onward), self._pipe(upstream, writer))

    async def _pipe(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                if request := re.match(rb"([A-Z]+ \S+) HTTP/1.1\r\n", data):
                    self.asked.append(request[1].decode())
                writer.write(data)
