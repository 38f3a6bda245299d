"""One turn's tools. Each call is recorded, approved if need be, run, redacted and capped."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum

from shared.model.calls import ToolCall
from shared.phrases import Phrase
from shared.store.database import Store
from shared.surface import Approval, File
from shared.text.cut import cut_middle
from shared.tools.tool import (
    RESULT_LIMIT,
    Arguments,
    Errand,
    OutcomeUnknown,
    Redact,
    Tool,
    ToolError,
)

log = logging.getLogger(__name__)

CALLS_AT_ONCE = 12
TURN_LIMIT = 160_000  # characters of results
APPROVAL_SECONDS = 300

_USING = Phrase("Using {tools}…", "正在使用 {tools}…")
_AGAIN = Phrase("{tool} (again: it may have run already)", "{tool}（再次调用：可能已经执行过）")


class Outcome(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"  # by a crash, ours or the server's


class Kit:
    def __init__(
        self,
        tools: Iterable[Tool],
        briefing: str,
        files: list[File],
        errand: Errand,
        store: Store,
        redact: Redact,
    ) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.schemas = [tool.schema for tool in self._tools.values()]
        self.briefing = briefing
        self.files = files
        self._errand, self._store, self._redact = errand, store, redact
        self._room = TURN_LIMIT
        self._in_doubt: set[str] | None = None  # tools whose effect the model has not seen

    def status(self, calls: Sequence[ToolCall]) -> str:
        labels = list(dict.fromkeys(self._label(call) for call in calls[:CALLS_AT_ONCE]))
        more = f" +{len(labels) - 3}" if len(labels) > 3 else ""
        return _USING.say(self._errand.language, tools=", ".join(labels[:3]) + more)

    async def run(self, calls: Sequence[ToolCall]) -> list[str]:
        """One result for each call, in the same order."""
        if self._in_doubt is None:
            self._in_doubt = await self._acted_before()
        taken, left = calls[:CALLS_AT_ONCE], calls[CALLS_AT_ONCE:]
        if self._room <= 0:
            return ["Error: this turn has read all it can. Answer with what you have."] * len(calls)
        limit = min(RESULT_LIMIT, max(self._room // max(len(taken), 1), 1000))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._call(call, self._in_doubt)) for call in taken]
        results = [cut_middle(task.result(), limit) for task in tasks]
        self._room -= sum(map(len, results))
        return results + [f"Error: not run. Make {CALLS_AT_ONCE} calls at a time."] * len(left)

    async def _acted_before(self) -> set[str]:
        """A turn that resumes after a crash starts over, and its model remembers no call."""
        rows = await self._store.read(
            "SELECT tool FROM tool_calls WHERE turn = ? AND acted", self._errand.reader.turn
        )
        return {row["tool"] for row in rows}

    async def _call(self, call: ToolCall, in_doubt: set[str]) -> str:
        name = self._known_name(call)
        rows = await self._store.write(
            "INSERT INTO tool_calls (turn, tool, outcome) SELECT id, ?, ? FROM turns WHERE id = ?"
            " RETURNING id",
            name, Outcome.WAITING, self._errand.reader.turn,
        )  # fmt: skip
        if not rows:
            return "Error: this request was deleted, so nothing was run."
        row, began, outcome = rows[0]["id"], time.monotonic(), Outcome.CANCELLED
        try:
            outcome, result = await self._attempt(call, row, again=name in in_doubt)
        except OutcomeUnknown as error:
            in_doubt.add(name)
            outcome, result = Outcome.INTERRUPTED, f"Error: {error}"
        except ToolError as error:
            outcome, result = Outcome.FAILED, f"Error: {error}"
        except Exception as error:
            # Only the kind, since its text may quote the arguments.
            log.error("tool=%s broke with %s", name, type(error).__name__)
            outcome, result = Outcome.FAILED, f"Error: {name} broke ({type(error).__name__})."
        finally:
            seconds = time.monotonic() - began
            log.info("tool=%s turn=%d outcome=%s", name, self._errand.reader.turn, outcome)
            await self._store.write(
                "UPDATE tool_calls SET outcome = ?, seconds = ? WHERE id = ?", outcome, seconds, row
            )
        return await asyncio.to_thread(self._redact, result or "(no output)")

    async def _attempt(self, call: ToolCall, row: int, *, again: bool) -> tuple[Outcome, str]:
        tool = self._tools.get(call.name)
        if tool is None:
            raise ToolError(f"There is no such tool. You have: {', '.join(self._tools)}.")
        arguments = tool.parse(call.arguments)
        has_effect = tool.has_effect(arguments)
        again = again and has_effect
        if (again or not tool.free) and not await self._approved(tool, arguments, again=again):
            why = "It may have run already in this turn, and a repeat" if again else "It"
            return Outcome.DENIED, f"Not run. {why} was not approved. Say so; do not try again."
        await self._store.write(
            "UPDATE tool_calls SET outcome = ?, acted = ? WHERE id = ?",
            Outcome.RUNNING, has_effect, row,
        )  # fmt: skip
        return Outcome.DONE, await tool.run(arguments)

    async def _approved(self, tool: Tool, arguments: Arguments, *, again: bool) -> bool:
        language = self._errand.language
        name = _AGAIN.say(language, tool=tool.name) if again else tool.name
        shown = await asyncio.to_thread(lambda: self._redact(_legible(arguments)))
        return await self._errand.approve(Approval(name, shown, language, APPROVAL_SECONDS))

    def _known_name(self, call: ToolCall) -> str:
        """A name that the model made up is its text, which is neither stored nor shown."""
        return call.name if call.name in self._tools else "unknown"

    def _label(self, call: ToolCall) -> str:
        found = re.search(r'"path"\s*:\s*"([\w./-]{1,200})"', call.arguments[:1000])
        path = f" {self._redact(found[1])[-60:]}" if found else ""
        return f"`{self._known_name(call)}{path}`"


def _legible(arguments: Arguments) -> str:
    """JSON in which nothing can hide from the approver: invisible characters become escapes."""
    return re.sub(
        r"[^\n -~]",
        lambda found: found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1],
        json.dumps(arguments, indent=2, ensure_ascii=False),
    )
