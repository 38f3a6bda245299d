"""Every message, word for word: who, when, where, what."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from enum import Enum, auto
from typing import Any

from shared.records import Attachment, Author, Conversation, Kind, Message, Voice
from shared.store.database import Row, Session, Store

_BATCH = 200


class Change(Enum):
    NONE = auto()  # known, stale or erased
    NEW = auto()
    EDITED = auto()


def message_from(row: Row) -> Message:
    return Message(
        id=row["id"],
        conversation=row["conversation"],
        author=Author(row["author"], row["author_name"], Voice(row["voice"])),
        at=row["at"],
        text=row["text"],
        reply_to=row["reply_to"],
        edited=row["edited"],
        attachments=tuple(Attachment(*each) for each in json.loads(row["attachments"] or "[]")),
        turn=row["turn"],
    )


def conversation_from(row: Row | Mapping[str, Any]) -> Conversation:
    return Conversation(
        row["id"], Kind(row["kind"]), row["name"], row["server"], row["parent"], row["person"],
        row["agent"],
    )  # fmt: skip


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store

    async def record(self, db: Session, conversation: Conversation, message: Message) -> Change:
        """Add a message, or bring it up to a later `edited`, inside the caller's transaction."""
        await self.place(db, conversation)
        attachments = [astuple(each) for each in message.attachments]
        encoded = json.dumps(attachments) if attachments else ""
        text = message.text.encode(errors="replace").decode()  # SQLite refuses half an emoji
        added = await db.run(
            "INSERT OR IGNORE INTO messages SELECT NULL, ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
            " WHERE NOT EXISTS (SELECT 1 FROM erased WHERE id = ?1) RETURNING seq",
            message.id, message.conversation, *astuple(message.author), message.at, text,
            message.reply_to, message.edited, encoded, message.turn,
        )  # fmt: skip
        if added:
            return Change.NEW
        edited = await db.run(
            "UPDATE messages SET text = ?, attachments = ?, edited = ?3"
            " WHERE id = ? AND edited < ?3 RETURNING seq",
            text, encoded, message.edited, message.id,
        )  # fmt: skip
        return Change.EDITED if edited else Change.NONE

    async def place(self, db: Session, conversation: Conversation) -> None:
        """Add a conversation, or rename it."""
        await db.run(
            "INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, 0)"
            " ON CONFLICT DO UPDATE SET name = excluded.name WHERE name != excluded.name",
            *astuple(conversation),
        )

    async def delete(self, ids: Iterable[str]) -> None:
        rows = [(id,) for id in ids]
        async with self.store.transaction() as db:
            await db.run_many("INSERT OR IGNORE INTO erased VALUES (?)", rows)
            await db.run_many("DELETE FROM messages WHERE id = ?", rows)

    async def delete_conversation(self, id: str) -> None:
        """Its threads go with it."""
        doomed = "SELECT id FROM conversations WHERE id = ?1 OR parent = ?1"
        some = f"SELECT seq FROM messages WHERE conversation IN ({doomed}) LIMIT {_BATCH}"
        while True:  # in steps, so that live messages get in between
            async with self.store.transaction() as db:
                gone = await db.run(f"DELETE FROM messages WHERE seq IN ({some}) RETURNING 1", id)
                if len(gone) < _BATCH:
                    await db.run(f"DELETE FROM conversations WHERE id IN ({doomed})", id)
                    return

    async def conversation(self, id: str) -> Conversation | None:
        rows = await self.store.read("SELECT * FROM conversations WHERE id = ?", id)
        return conversation_from(rows[0]) if rows else None

    async def message(self, id: str) -> Message | None:
        rows = await self.store.read("SELECT * FROM messages WHERE id = ?", id)
        return message_from(rows[0]) if rows else None
