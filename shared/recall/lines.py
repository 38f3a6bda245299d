"""The ledger as JSON Lines: what a line holds, and writing them out."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from shared.records import Kind, Voice

LINE_LIMIT = 4 << 20
CLOSED, OPENED = "import:", "open-import:"  # before a channel's name, they make a conversation's id
_PAGE = 2000
_PLACE_FIELDS = ("conversation", "kind", "server", "parent", "person", "agent")


def _time(value: object) -> object:
    """Pydantic would read 20240131 as seconds since 1970."""
    if isinstance(value, str) and len(value) == 8 and value.isdecimal():
        return datetime.fromisoformat(value)
    return value.strip() if isinstance(value, str) else value


Name = Annotated[str, Field(max_length=500)]
Moment = Annotated[datetime, BeforeValidator(_time)]


class Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Name = Field(min_length=1)
    at: Moment
    channel: Name
    author: Name
    text: str

    conversation: Name = ""
    kind: Kind | None = None
    server: Name = ""
    parent: Name = ""
    person: Name = ""
    agent: Name = ""
    author_id: Name = ""
    voice: Voice = Voice.PERSON
    reply_to: Name | None = None
    edited: Moment | None = None
    attachments: list[tuple[str, str, int, str]] = []

    @model_validator(mode="after")
    def _whole_audience(self) -> Self:
        # Read as a plain line, half an audience could be opened to all.
        given = [name for name in _PLACE_FIELDS if getattr(self, name)]
        if given and not (self.conversation and self.kind):
            raise ValueError(f'a line with "{given[0]}" needs both "conversation" and "kind"')
        for prefix, kind in ((CLOSED, Kind.IMPORT), (OPENED, Kind.OPEN_IMPORT)):
            if self.conversation.startswith(prefix) and self.kind is not kind:
                raise ValueError('its "conversation" does not fit its "kind"')
        if not 1970 <= self.at.year < 3000:
            raise ValueError('"at" must lie between the years 1970 and 3000')
        return self


def read_line(raw: bytes) -> Line:
    """Raises ValueError, which says what is wrong and quotes nothing."""
    try:
        return Line.model_validate_json(raw)
    except ValidationError as error:
        fault = error.errors()[0]
    if not fault["loc"] and fault["type"] != "value_error":
        cause = (
            "a carriage return inside it" if b"\r" in raw else fault["msg"].replace("line 1 ", "")
        )
        raise ValueError(f"it is not a JSON object in UTF-8 ({cause}). Write one on each line")
    if not fault["loc"]:
        raise ValueError(fault["msg"].removeprefix("Value error, "))
    field = fault["loc"][0]
    if fault["type"] == "missing":
        raise ValueError(f'"{field}" is missing. A line needs id, at, channel, author and text')
    if field in ("at", "edited"):
        raise ValueError(f'"{field}" is no time. Write it like 2026-01-31T09:30:00Z')
    raise ValueError(f'"{field}" is not valid: {fault["msg"]}')


def seconds(moment: datetime | None, zone: ZoneInfo) -> float:
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() if moment else 0.0


def iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()


def exported(database: Path) -> Iterator[list[str]]:
    """Every message as a line. In pages, since one long read would keep the WAL growing."""
    with closing(sqlite3.connect(database)) as db:
        db.row_factory = sqlite3.Row
        last = 0
        while rows := db.execute(
            "SELECT m.*, kind, name, server, parent, person, agent FROM messages m"
            " CROSS JOIN conversations c ON c.id = conversation WHERE seq > ? ORDER BY seq LIMIT ?",
            (last, _PAGE),
        ).fetchall():
            last = rows[-1]["seq"]
            yield [_written(row) for row in rows]


def _written(row: sqlite3.Row) -> str:
    plain = {
        "id": row["id"],
        "at": iso(row["at"]),
        "channel": row["name"],
        "author": row["author_name"],
        "text": row["text"],
        "author_id": row["author"],
    }
    more: dict[str, Any] = {name: row[name] for name in (*_PLACE_FIELDS, "voice", "reply_to")}
    more["edited"] = row["edited"] and iso(row["edited"])
    more["attachments"] = row["attachments"] and json.loads(row["attachments"])
    return json_line(plain | {name: value for name, value in more.items() if value})


# JSON allows these raw, but a terminal obeys some and many readers break lines at others.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
_encode = json.JSONEncoder(ensure_ascii=False).encode


def json_line(value: object) -> str:
    line = _encode(value)
    return line if line.isprintable() else line.translate(_ESCAPES)
