"""The tools that a SOUL switches on with `tools:`. Memory applies the audience rule."""

import re
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from shared.memory.memory import Memory
from shared.memory.notes import PREFIX, NoteRefused
from shared.prompt.frames import frame, render_passages
from shared.records import Author, Message, Voice
from shared.souls.soul import Soul
from shared.surface import File
from shared.tools.tool import Errand, Redact, Tool, ToolError, tool_of

FILES_LIMIT = 5
FILE_LIMIT = 500_000  # bytes
QUERY_LIMIT = 1000


class TeamTools:
    def __init__(
        self, memory: Memory, soul: Soul, errand: Errand, zone: ZoneInfo, redact: Redact
    ) -> None:
        self._memory, self._reader, self._zone, self._redact = memory, errand.reader, zone, redact
        self._author = Author(soul.id, soul.name, Voice.AGENT)
        self.files: list[File] = []

    def tools(self, wanted: Collection[str]) -> list[Tool]:
        tools = []
        if "memory" in wanted:
            tools.append(tool_of(self.search_memory, "Search past talk. Dates: YYYY-MM-DD"))
        if "notes" in wanted:
            about = "List shared notes, add one, or remove one by id"
            tools.append(tool_of(self.notes, about, has_effect=lambda given: any(given.values())))
        if "attach" in wanted:
            tools.append(tool_of(self.attach_file, "Attach a file to your answer"))
        return tools

    async def search_memory(
        self, query: str, speaker: str = "", since: str = "", until: str = ""
    ) -> str:
        passages = await self._memory.search(
            self._reader,
            query[:QUERY_LIMIT],
            speaker=speaker.strip().lstrip("@"),
            since=self._midnight(since),
            until=self._midnight(until, days_later=1),
        )
        return render_passages(passages, self._zone) or "Nothing found."

    async def notes(self, add: str = "", remove: str = "") -> str:
        here, notes = self._reader.conversation, self._memory.notes
        doomed = await self._own_note(remove) if remove else None
        added = None
        if add.strip():  # before removing, so that a refusal loses nothing
            try:
                added = await notes.add(here, self._author, self._redact(add), self._reader.turn)
            except NoteRefused as refusal:
                raise ToolError(str(refusal)) from None
        if doomed and doomed != added:
            await notes.remove(here, doomed.id)
        lines = [
            frame(note.author.voice, note.text, note.author.name, f"id {note.id[len(PREFIX) :]}")
            for note in await notes.standing(here)
        ]
        return "\n".join(["The notes here now:", *lines]) if lines else "There are no notes here."

    async def attach_file(self, name: str, text: str) -> str:
        last_part = re.split(r"[/\\]", self._redact(name))[-1]
        name = re.sub(r"[^\w.-]+", "_", last_part)[-80:].strip("._-") or "file.txt"
        if not text.strip() or len(text.encode()) > FILE_LIMIT:
            raise ToolError(f"`text` must hold the file's content, {FILE_LIMIT:,} bytes at most.")
        if name.endswith((".patch", ".diff")) and not text.endswith("\n"):
            text += "\n"  # git calls a patch without it corrupt
        others = [file for file in self.files if file.name != name]
        if len(others) >= FILES_LIMIT:
            raise ToolError(f"An answer carries {FILES_LIMIT} files at most.")
        self.files[:] = [*others, File(name, self._redact(text))]
        return f"{name} will go with your answer. Do not repeat its text."

    async def _own_note(self, id: str) -> Message:
        here = self._reader.conversation
        for note in await self._memory.notes.standing(here):
            if note.id in (id, PREFIX + id):
                if note.author.voice != Voice.AGENT or note.conversation != here.id:
                    raise ToolError("You may remove only notes that an agent wrote right here.")
                return note
        raise ToolError("No note has that id. Call notes with no arguments to list them.")

    def _midnight(self, written: str, days_later: int = 0) -> float:
        if not written.strip():
            return 0.0
        try:
            day = date.fromisoformat(written.strip()[:10]) + timedelta(days_later)
            return datetime.combine(day, time(), self._zone).timestamp()
        except (ValueError, OverflowError):
            raise ToolError("Write dates as YYYY-MM-DD.") from None
