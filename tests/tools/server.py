"""An MCP server for the tests: `server.py JOURNAL` on stdio, `server.py JOURNAL FD` on HTTP."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("tests", log_level="CRITICAL")


def note(line):
    with Path(sys.argv[1]).open("a") as journal:
        print(line, file=journal)


@server.tool()
def echo(text: str) -> str:
    """Says it back."""
    return text


@server.tool()
def deploy(target: str) -> str:
    note(f"deploy {target}")
    return f"deployed {target}"


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")


@server.tool(name="odd.name")
def pid() -> str:
    return str(os.getpid())


@server.tool()
def fail() -> str:
    raise ToolError("the disk is full")


@server.tool()
async def hang() -> str:
    note("hanging")
    try:
        await asyncio.Event().wait()
    finally:
        note("cancelled")


meeting = asyncio.Barrier(2)


@server.tool()
async def meet() -> str:
    """Returns only when two calls run at once."""
    await meeting.wait()
    return "met"


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[2:]:
        import uvicorn

        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
    else:
        server.run()
