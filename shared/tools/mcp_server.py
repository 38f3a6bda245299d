"""Keeping one MCP server alive, and offering its tools."""

import asyncio
import importlib
import logging
import re
import time
import zlib
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from shared.settings import Settings
from shared.tools.mcp_config import ServerConfig
from shared.tools.tool import Arguments, NotSent, Redact, Tool, ToolError

if TYPE_CHECKING:
    from shared.tools.mcp_client import Connection

log = logging.getLogger(__name__)

WAIT_SECONDS = 20  # how long a turn waits for a server that is starting
LONGEST_PAUSE = 300


class Server:
    def __init__(self, name: str, config: ServerConfig, settings: Settings, redact: Redact) -> None:
        self.name, self._config, self._settings, self._redact = name, config, settings, redact
        self._tools: dict[str, Tool] = {}  # kept across restarts, so that prompts stay the same
        self._connection: Connection | None = None
        self._settled = asyncio.Event()  # the latest attempt to connect has succeeded or failed
        self._wanted = asyncio.Event()
        self._stopping = False
        self._patience_ends = time.monotonic() + WAIT_SECONDS
        self._task = asyncio.create_task(self._keep_alive())

    async def tools(self) -> dict[str, Tool]:
        """By the server's own names. Empty until it has started once."""
        if not self._tools:
            await _wait(self._settled, self._patience_ends - time.monotonic())
        return self._tools

    async def stop(self) -> None:
        self._stopping = True
        self._wanted.set()
        if self._connection:
            self._connection.close()
        await self._task

    async def _call(self, tool: str, arguments: Arguments) -> str:
        with suppress(NotSent):
            return await (await self._connected()).call(tool, arguments)
        return await (await self._connected()).call(tool, arguments)

    async def _connected(self) -> "Connection":
        if not (self._connection and self._connection.is_open):
            self._settled.clear()
            self._wanted.set()
            await _wait(self._settled, WAIT_SECONDS)
        if not (self._connection and self._connection.is_open):
            raise ToolError(f"The server {self.name} is down, so the call did not run.")
        return self._connection

    async def _keep_alive(self) -> None:
        client = await asyncio.to_thread(importlib.import_module, "shared.tools.mcp_client")
        pause = 1
        while not self._stopping:
            connection = self._connection = client.Connection(self._config, self._settings)
            fault = "no answer"
            try:
                await connection.serve(partial(self._on_ready, connection))
            except Exception as error:
                fault = _innermost(error)
            connection.close()
            if self._stopping:
                break
            if connection.has_started:
                log.warning("MCP server %s hung or stopped. Restarting it.", self.name)
                pause = 1
            else:
                # It has seen no call, so its words quote no conversation.
                said = self._redact(" | ".join([fault, *connection.last_words]))[:600]
                log.error("MCP server %s did not start (%r). Check mcp.json.", self.name, said)
                pause = min(pause * 2, LONGEST_PAUSE)
                self._wanted.clear()
                self._settled.set()
            await _wait(self._wanted, pause)
        self._settled.set()

    def _on_ready(self, connection: "Connection") -> None:
        self._tools = {
            each.name: Tool(
                _tool_name(self.name, each.name),
                self._redact(each.description or each.name),
                {"type": "object", "properties": {}} | each.input_schema,
                partial(self._call, each.name),
                free=self._config.is_free(each.name),
                has_effect=lambda _: True,  # a server's word that a tool only reads is just a hint
            )
            for each in sorted(connection.tools, key=lambda each: each.name)
        }
        log.info("MCP server %s offers %d tools", self.name, len(self._tools))
        self._wanted.clear()
        self._settled.set()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


def _tool_name(server: str, tool: str) -> str:
    """Providers take 64 letters, digits, dashes and underscores. A checksum keeps others apart."""
    name = f"{server}__{tool}"
    if re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) and "__" not in server:
        return name
    plain = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    return f"_{plain[-54:]}_{zlib.crc32(f'{server}/{tool}'.encode()):08x}"


def _innermost(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}"
