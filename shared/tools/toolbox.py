"""Everything that the team can use, and the kit that one turn gets from it."""

import asyncio
import json
import logging
import os
import shutil
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from shared.errors import SetupError
from shared.memory.memory import Memory
from shared.settings import Settings
from shared.souls.roster import Roster
from shared.souls.soul import Soul
from shared.store.database import Store
from shared.tools.fence import Fence
from shared.tools.kit import Kit, Outcome
from shared.tools.mcp_config import McpConfig
from shared.tools.mcp_server import Server
from shared.tools.skills import Skills, SkillShelf, read_skill_file, skill_files
from shared.tools.team_tools import TeamTools
from shared.tools.tool import Errand, Tool
from shared.tools.workspace import Workspace

__all__ = ["CallRecord", "Errand", "Kit", "Toolbox"]

log = logging.getLogger(__name__)

TOOLS_LIMIT = 128  # in one prompt: OpenAI refuses more

_WORKSPACE = "If you have the file tools, look in your workspace before you guess about its code."
_UNAVAILABLE = "{} cannot be reached right now. Say so if you need it."


@dataclass(frozen=True, slots=True)
class CallRecord:
    tool: str
    outcome: str
    seconds: float


class Toolbox:
    def __init__(self, settings: Settings, store: Store, memory: Memory) -> None:
        self._settings, self._store, self._memory = settings, store, memory
        self._shelf = SkillShelf()
        self._servers: dict[str, Server] = {}
        self._secrets: set[str] = set()
        self._reported: set[str] = set()

    def check(self, roster: Roster) -> None:
        """Raises SetupError for a bad workspace, skill or MCP server."""
        for soul in roster.souls.values():
            if soul.workspace:
                self._fence(soul)
            for file in skill_files(soul):
                read_skill_file(file)
            for name in _wishes(soul):
                self._mcp.server(name, soul.path)

    async def run(self, roster: Roster) -> None:
        """The MCP servers live until this is cancelled."""
        try:
            for soul in roster.souls.values():
                for name in _wishes(soul):
                    self._server(name, soul)
            await asyncio.Event().wait()
        finally:
            await asyncio.gather(*(server.stop() for server in self._servers.values()))

    async def kit(self, soul: Soul, errand: Errand) -> Kit:
        team = TeamTools(self._memory, soul, errand, self._settings.zone, self._redact)
        tools, briefing = team.tools(soul.tools), []
        if soul.workspace:
            try:
                tools += Workspace(self._fence(soul), self._redact).tools
                briefing.append(_WORKSPACE)
            except SetupError as error:
                self._report(str(error))
                briefing.append(_UNAVAILABLE.format("Your workspace"))
        if found := self._shelf.current(soul):
            skills = Skills(found, self._redact)
            tools.append(skills.tool)
            briefing.append(skills.briefing)
        for name, patterns in _wishes(soul).items():
            offered = await self._mcp_tools(name, patterns, soul)
            tools += offered
            briefing += [] if offered else [_UNAVAILABLE.format(f"The tool server {name}")]
        if len(tools) > TOOLS_LIMIT:
            self._report(f"{soul.path}: only {TOOLS_LIMIT} tools fit. List fewer, as server/tool.")
        text = self._redact("\n".join(briefing))
        return Kit(tools[:TOOLS_LIMIT], text, team.files, errand, self._store, self._redact)

    async def calls(self, turn: int) -> list[CallRecord]:
        rows = await self._store.read(
            "SELECT tool, iif(outcome IN (?, ?) AND state != 'running', ?, outcome), seconds"
            " FROM tool_calls JOIN turns ON turns.id = turn WHERE turn = ? ORDER BY tool_calls.id",
            Outcome.WAITING, Outcome.RUNNING, Outcome.INTERRUPTED, turn,
        )  # fmt: skip
        return [CallRecord(*row) for row in rows]

    @cached_property
    def _mcp(self) -> McpConfig:
        return McpConfig(self._settings, self._secrets)

    def _fence(self, soul: Soul) -> Fence:
        folder = self._settings.home / os.path.expanduser(soul.workspace)  # noqa: PTH111 (never raises)
        if not os.path.isdir(folder):  # noqa: PTH112
            raise SetupError(
                f"{soul.path}: the workspace {folder.absolute()} is not a folder. "
                "Write its path from the team folder, or in full."
            )
        if not shutil.which("git"):
            raise SetupError(f"{soul.path}: a workspace needs git, to search it. Install git.")
        return Fence(Path(folder), self._settings)

    def _server(self, name: str, soul: Soul) -> Server | None:
        if name not in self._servers:
            try:
                config = self._mcp.server(name, soul.path)
            except SetupError as error:
                self._report(f"{error} Then start again.")
                return None
            if not config.disabled:
                self._servers[name] = Server(name, config, self._settings, self._redact)
        return self._servers.get(name)

    async def _mcp_tools(self, name: str, patterns: list[str], soul: Soul) -> list[Tool]:
        server = self._server(name, soul)
        offered = await server.tools() if server else {}
        for pattern in patterns:
            if offered and not any(fnmatchcase(tool, pattern) for tool in offered):
                self._report(f"{soul.path}: {name} has no `{pattern}`, only {', '.join(offered)}.")
        return [t for key, t in offered.items() if any(fnmatchcase(key, p) for p in patterns)]

    def _redact(self, text: str) -> str:
        # Longest first, as one may hold another. Servers often answer in JSON, which escapes them.
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]").replace(json.dumps(secret)[1:-1], "[secret]")
        return self._settings.redact(text)

    def _report(self, fault: str) -> None:
        if fault not in self._reported:
            self._reported.add(fault)
            log.error("%s", fault)


def _wishes(soul: Soul) -> dict[str, list[str]]:
    """Patterns of tool names by server, from entries such as `git` and `github/get_*`."""
    wishes: dict[str, list[str]] = {}
    for entry in filter(None, soul.mcp):
        server, _, pattern = entry.partition("/")
        wishes.setdefault(server.strip().lower(), []).append(pattern.strip() or "*")
    return wishes
