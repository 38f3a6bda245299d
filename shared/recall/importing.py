"""Import, all or nothing: every line is checked in a scratch table before the first is added."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import IO
from zoneinfo import ZoneInfo

from filelock import Timeout

from shared.errors import SetupError
from shared.recall.lines import CLOSED, LINE_LIMIT, OPENED, Line, read_line, seconds
from shared.recall.upkeep import BATCH, Progress, brief_transaction, import_lock, take_back
from shared.records import Kind
from shared.store.database import Store

_BATCH_CHARACTERS = 40_000
_STAGED = """
    CREATE TEMP TABLE staged (
        line INTEGER PRIMARY KEY, batch, plain, id TEXT, conversation TEXT, author, author_name,
        voice, at, text, reply_to, edited, attachments, kind, name, server, parent, person, agent
    )"""
_DIFFERENT = "(s.text != o.text OR s.author_name != o.author_name OR abs(s.at - o.at) > 0.001"
_ELSEWHERE = "(s.kind, s.server, s.parent, s.person) != (o.kind, o.server, o.parent, o.person)"
_CLASHES = {
    "its id is already in the store with other content. Give it another id": f"""
        CROSS JOIN messages o USING (id) CROSS JOIN conversations c ON c.id = o.conversation
        WHERE {_DIFFERENT} OR iif(s.plain, s.name != c.name, s.conversation != c.id))""",
    "its id is on an earlier line with other content. Give it another id": f"""
        JOIN staged o ON o.line = (SELECT min(line) FROM staged WHERE id = s.id)
        WHERE {_DIFFERENT} OR s.conversation != o.conversation)""",
    "its conversation is already in the store with another audience": f"""
        CROSS JOIN conversations o ON o.id = s.conversation WHERE {_ELSEWHERE}""",
    "its conversation is on an earlier line with another audience": f"""
        JOIN staged o ON o.line = (SELECT min(line) FROM staged WHERE conversation = s.conversation)
        WHERE {_ELSEWHERE}""",
}
_NEW = """FROM staged s WHERE batch = ? AND NOT EXISTS (SELECT 1 FROM erased WHERE id = s.id)
    AND NOT EXISTS (SELECT 1 FROM messages WHERE id = s.id)"""


@dataclass
class Import:
    store: Store
    zone: ZoneInfo
    open_to_all: bool
    lines: int = 0
    plain: int = 0  # lines with no audience of their own
    added: int = 0
    opened: int = 0
    _batches: int = 0
    _name: str = ""

    async def check(self, file: IO[bytes], name: str, progress: Progress) -> None:
        """`progress` counts bytes. The scratch table is outside the store, so nobody waits."""
        self._name = name
        await self.store.write("DROP TABLE IF EXISTS temp.staged")
        await self.store.write(_STAGED)
        for _, batch in groupby(self._rows(file, progress), key=itemgetter(1)):
            rows = list(batch)
            async with self.store.transaction(locking=False) as db:
                await db.run_many(
                    f"INSERT INTO staged VALUES (?{', ?' * (len(rows[0]) - 1)})", rows
                )
        for column in ("id", "conversation", "batch"):
            await self.store.write(f"CREATE INDEX temp.staged_{column} ON staged ({column})")
        for fault, source in _CLASHES.items():
            if found := await self.store.write(f"SELECT s.line FROM staged s {source} LIMIT 1"):
                raise self._refusal(found[0][0], fault)

    async def add(self, progress: Progress) -> None:
        """`progress` counts lines."""
        try:
            lock = import_lock(self.store).acquire(blocking=False)
        except Timeout:
            raise SetupError("Another import is running. Try again when it has ended.") from None
        with lock:
            await take_back(self.store)
            try:
                for batch in range(self._batches + 1):
                    progress(await self._add(batch))
                await self.store.write("DELETE FROM importing")
            finally:
                await take_back(self.store)
            for batch in range(self._batches + 1) if self.open_to_all else ():
                await self._open(batch)

    def _rows(self, file: IO[bytes], progress: Progress) -> Iterator[tuple[object, ...]]:
        weight = 0
        for number, raw in enumerate(iter(lambda: file.readline(LINE_LIMIT + 1), b""), 1):
            progress(len(raw))
            if len(raw) > LINE_LIMIT:
                raise self._refusal(
                    number, f"it is over {LINE_LIMIT >> 20} MB. Write a message a line"
                )
            if not (raw := raw.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            try:
                line = read_line(raw)
            except ValueError as error:
                raise self._refusal(number, str(error)) from None
            self.lines += 1
            self.plain += not line.kind
            # Long messages make smaller batches, so that each holds the lock about as long.
            weight += max(len(line.text), _BATCH_CHARACTERS // BATCH)
            if weight > _BATCH_CHARACTERS:
                self._batches, weight = self._batches + 1, 0
            yield number, self._batches, not line.kind, *self._columns(line)

    def _columns(self, line: Line) -> tuple[object, ...]:
        prefix, kind = (OPENED, Kind.OPEN_IMPORT) if self.open_to_all else (CLOSED, Kind.IMPORT)
        channel = line.channel if line.kind else line.channel.strip().removeprefix("#")
        return (
            line.id, line.conversation or prefix + channel,
            line.author_id or CLOSED + line.author, line.author, line.voice,
            seconds(line.at, self.zone), line.text, line.reply_to or "",
            seconds(line.edited, self.zone),
            json.dumps(line.attachments) if line.attachments else "",
            line.kind or kind, channel, line.server, line.parent, line.person, line.agent,
        )  # fmt: skip

    async def _add(self, batch: int) -> int:
        async with brief_transaction(self.store) as db:
            await db.run(_places(_NEW), batch)
            added = await db.run(
                "INSERT OR IGNORE INTO messages SELECT NULL, id, conversation, author, author_name,"
                f" voice, at, text, reply_to, edited, attachments, 0 {_NEW}"
                " ORDER BY line RETURNING seq",
                batch,
            )
            if seqs := [seq for (seq,) in added]:
                await db.run("INSERT INTO importing VALUES (?, ?)", min(seqs), max(seqs))
        self.added += len(added)
        ((lines,),) = await self.store.write("SELECT count(*) FROM staged WHERE batch = ?", batch)
        return int(lines)

    async def _open(self, batch: int) -> None:
        """Plain lines that were imported before, closed, move to their opened channel."""
        closed = f"""FROM staged s WHERE batch = ?1 AND plain
            AND (SELECT conversation FROM messages WHERE id = s.id) = '{CLOSED}' || s.name"""
        if not await self.store.write(f"SELECT 1 {closed} LIMIT 1", batch):
            return
        async with brief_transaction(self.store) as db:
            await db.run(_places(closed), batch)
            moved = await db.run(
                f"UPDATE messages SET conversation = '{OPENED}' || substr(conversation, ?2)"
                f" WHERE id IN (SELECT id {closed}) RETURNING seq",
                batch, len(CLOSED) + 1,
            )  # fmt: skip
        self.opened += len(moved)

    def _refusal(self, number: int, fault: str) -> SetupError:
        return SetupError(f"{self._name}, line {number}: {fault}. Nothing was imported.")


def _places(source: str) -> str:
    return (
        "INSERT OR IGNORE INTO conversations"
        f" SELECT DISTINCT conversation, kind, name, server, parent, person, agent, 0 {source}"
    )
