"""Gathering what one turn's prompt is made of."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from shared.memory.memory import Memory
from shared.prompt.files import FileReader, Files
from shared.prompt.window import Windows, shortened
from shared.records import THREADS, Conversation, Message, Passage, Reader
from shared.routing.route import Rule
from shared.store.database import Store
from shared.store.ledger import message_from
from shared.surface import Surface
from shared.turns.records import Job

CURRENT_LIMIT = 120_000  # characters in the messages that a turn answers
_LINK_LIMIT = 5
_FILES_LINGER = 6  # a file stays in the prompt while its message is among the last few
_LINK = re.compile(r"discord(?:app)?\.com/channels/(?:\d+|@me)/(\d+)/(\d+)")


@dataclass(frozen=True, slots=True)
class Material:
    notes: Sequence[Message]
    window: Sequence[Message]  # with what must stay in view, and without `current`
    recalled: Sequence[Passage]
    current: Sequence[Message]
    files: Files


class Gatherer:
    def __init__(self, store: Store, memory: Memory) -> None:
        self._store, self._memory = store, memory
        self._windows, self._files = Windows(store), FileReader(store)

    async def gather(self, job: Job, reader: Reader, surface: Surface, share: float) -> Material:
        here = reader.conversation
        window = await self._windows.read(here.id, share)
        current = await self._memory.up_to_date(await self._current(job))
        room = int(CURRENT_LIMIT * share**2)
        if sum(len(message.text) for message in current) > room:
            current = [shortened(message, max(room // len(current), 200)) for message in current]
        answering = {message.id for message in current}
        roots = await self._beside(await self._roots(job, here) - answering, reader)
        pointing = [*current, *roots]
        replied = {message.reply_to for message in pointing} - {each.id for each in pointing}
        pinned = {
            message.id: shortened(message, max(room // 2 // max(len(roots), 1), 200))
            for message in (*await self._beside(replied, reader), *roots)
        }
        recent = {message.id: pinned.get(message.id, message) for message in window}
        older = [message for message in pinned.values() if message.id not in recent]
        window = await self._memory.up_to_date(
            [message for message in (*older, *recent.values()) if message.id not in answering]
        )
        linked = await self._linked(pointing, reader)
        recalled = await self._memory.recall(reader, current, window) if current else []
        with_files = dict.fromkeys(
            [
                *reversed(current),
                *(message for message in window if message.id in pinned),
                *(message for passage in linked for message in passage.messages),
                *reversed(window[-_FILES_LINGER:]),
            ]
        )
        return Material(
            notes=await self._memory.notes.standing(here),
            window=window,
            recalled=[*recalled[: round(len(recalled) * share)], *linked],
            current=current,
            files=await self._files.read(list(with_files), surface, job.request.language, share),
        )

    async def _current(self, job: Job) -> list[Message]:
        """The messages that woke the agent: people's, or those of the turns before it."""
        messages, turns = [], []
        for call in job.calls:
            if call.rule == Rule.CLOSING:
                turns += await self._turns("request = ? AND id > ?", call.request, call.after)
            elif call.rule == Rule.HANDOFF:
                turns.append(call.after)
            elif call.stage > 1:
                where = "request = ? AND stage BETWEEN 1 AND ?"
                turns += await self._turns(where, call.request, call.stage - 1)
            else:
                messages.append(call.message)
        rows = await self._store.read(
            "SELECT * FROM messages WHERE id IN (SELECT value FROM json_each(?1)) UNION"
            " SELECT * FROM messages WHERE turn > 0 AND voice = 'agent'"
            " AND turn IN (SELECT value FROM json_each(?2)) ORDER BY at, seq",
            json.dumps(messages), json.dumps(turns),
        )  # fmt: skip
        return [message_from(row) for row in rows]

    async def _turns(self, where: str, *values: int) -> list[int]:
        rows = await self._store.read(f"SELECT id, merged_into FROM turns WHERE {where}", *values)
        return [merged_into or id for id, merged_into in rows]

    async def _roots(self, job: Job, here: Conversation) -> set[str]:
        """What the request began with, and a thread's first message, whose id is the thread's."""
        roots = {job.request.message, here.id if here.kind in THREADS else ""}
        if any(call.after for call in job.calls):  # teammates also see what merged into it
            rows = await self._store.read(
                "SELECT message FROM turns WHERE merged_into > 0"
                " AND merged_into IN (SELECT id FROM turns WHERE request = ?)"
                " ORDER BY id DESC LIMIT 10",
                job.request.id,
            )
            roots |= {message for (message,) in rows}
        return roots

    async def _beside(self, ids: set[str], reader: Reader) -> list[Message]:
        """Only this conversation's, or those of the channel that a thread grew in."""
        if not (wanted := list(ids - {""})):
            return []
        rows = await self._store.read(
            "SELECT * FROM messages WHERE id IN (SELECT value FROM json_each(?))"
            " AND +conversation IN (?, ?) ORDER BY at",
            json.dumps(wanted), reader.conversation.id, reader.conversation.parent,
        )  # fmt: skip
        return [message_from(row) for row in rows]

    async def _linked(self, current: Sequence[Message], reader: Reader) -> list[Passage]:
        links = dict.fromkeys(link for message in current for link in _LINK.findall(message.text))
        found = [await self._memory.fetch(reader, *link) for link in list(links)[:_LINK_LIMIT]]
        return [passage for passage in found if passage]
