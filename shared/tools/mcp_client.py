"""One connection to an MCP server. The only module that imports the SDK, which is slow to load."""

import asyncio
import json
import logging
import math
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from shared.proxy import proxy_for
from shared.settings import Settings
from shared.tools.mcp_config import ServerConfig
from shared.tools.tool import Arguments, NotSent, OutcomeUnknown, ToolError

START_SECONDS = 120  # npx and uvx download the server first
TOOL_LIMIT = 500
MESSAGE_LIMIT = 32 << 20

# These loggers quote what a server sent, and addresses with their keys.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Connection:
    def __init__(self, config: ServerConfig, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._scope = anyio.CancelScope()
        self._client: Client | None = None
        self.has_started = False
        self.tools: list[types.Tool] = []
        self.last_words: deque[str] = deque(maxlen=3)  # from its standard error

    async def serve(self, on_ready: Callable[[], None]) -> None:
        """Returns after `close`, once the SDK has ended the server's processes."""
        with self._scope:
            self._scope.deadline = anyio.current_time() + START_SECONDS
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack), validate_tool_results=False)
                await self._list_tools(await stack.enter_async_context(client))
                self._client, self.has_started = client, True
                self._scope.deadline = math.inf
                on_ready()
                await anyio.sleep_forever()

    def close(self) -> None:
        self._client = None
        self._scope.cancel()

    @property
    def is_open(self) -> bool:
        return self._client is not None

    async def call(self, tool: str, arguments: Arguments) -> str:
        assert self._client
        try:
            async with asyncio.timeout(self._config.timeout_seconds):
                result = await self._client.call_tool(tool, arguments)
        except (TimeoutError, ConnectionClosedError, SessionNotFoundError) as error:
            self.close()
            if isinstance(error.__cause__ or error, SessionNotFoundError | httpx2.ConnectError):
                raise NotSent("The server is down, so the call did not run.") from None
            fault = "did not answer in time" if isinstance(error, TimeoutError) else "stopped"
            raise OutcomeUnknown(
                f"The server {fault} and is being restarted. The call may or may not have run."
            ) from None
        except MCPError as error:
            raise ToolError(error.message) from None
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolError(text or "The tool failed and gave no reason.")
        return text

    async def _list_tools(self, client: Client) -> None:
        cursor = None
        while len(self.tools) < TOOL_LIMIT:
            page = await client.list_tools(cursor=cursor)
            self.tools += page.tools
            if not (cursor := page.next_cursor) or not page.tools:
                return

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self._config
        if config.url:
            http = await asyncio.to_thread(
                httpx2.AsyncClient,
                headers=config.headers,
                proxy=proxy_for(config.url, self._settings),
                trust_env=False,
                timeout=httpx2.Timeout(30, read=None),
            )
            await stack.enter_async_context(http)
            return streamable_http_client(
                config.url,
                http_client=http,
                max_sse_event_size=MESSAGE_LIMIT,
                keep_open_on_network_error=True,
            )
        return self._program(stack)

    def _program(self, stack: AsyncExitStack) -> Any:
        config = self._config
        # The SDK adds HOME, PATH and a few more to `env`, and nothing else of ours.
        parameters = StdioServerParameters(
            command=os.path.expanduser(config.command),  # noqa: PTH111 (Path would drop a "./")
            args=list(config.args),
            env=config.env,
            cwd=self._settings.home / Path(config.cwd).expanduser(),
        )
        reading, writing = os.pipe()
        threading.Thread(target=self._keep_last_words, args=(reading,), daemon=True).start()
        return stdio_client(parameters, stack.enter_context(os.fdopen(writing, "w")))

    def _keep_last_words(self, pipe: int) -> None:
        with os.fdopen(pipe, encoding="utf-8", errors="replace") as lines:
            self.last_words.extend(filter(None, map(str.strip, lines)))


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"[{block.type} left out: only text can be shown]"
