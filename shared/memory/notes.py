"""Standing notes: ledger messages that are always in the prompt of a channel and its threads."""

import secrets
import time

from shared.phrases import Language, Phrase
from shared.records import Author, Conversation, Message
from shared.store.ledger import Ledger, message_from

NOTES_LIMIT = 2048  # bytes of UTF-8
PREFIX = "note:"

_STANDING = (
    "SELECT * FROM messages INDEXED BY notes"
    " WHERE conversation IN (?, ?) AND id GLOB 'note:*' ORDER BY at, seq"
)
_EMPTY = Phrase("The note is empty. Write what to remember.", "备忘是空的。请写下要记住的内容。")
_FULL = Phrase(
    "Notes here may take {limit} bytes in all. This one takes {size}, and {free} are free."
    " Shorten it, or remove another.",
    "这里的备忘总共最多 {limit} 字节。这一条需要 {size} 字节，只剩 {free} 字节。"
    "请缩短它，或删除另一条。",
)


class NoteRefused(Exception):
    def __init__(self, reason: Phrase, **values: object) -> None:
        self._reason, self._values = reason, values
        super().__init__(self.say("en"))

    def say(self, language: Language) -> str:
        return self._reason.say(language, **self._values)


class Notes:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def standing(self, conversation: Conversation) -> list[Message]:
        """Oldest first. A thread has its channel's notes too."""
        rows = await self._ledger.store.read(_STANDING, conversation.id, conversation.parent)
        return [message_from(row) for row in rows]

    async def add(
        self, conversation: Conversation, author: Author, text: str, turn: int = 0
    ) -> Message:
        """An agent passes its `turn`, which ties the note to the request. Raises NoteRefused."""
        text = text.strip()
        if not text:
            raise NoteRefused(_EMPTY)
        id = PREFIX + secrets.token_hex(6)
        note = Message(id, conversation.id, author, time.time(), text, turn=turn)
        async with self._ledger.store.transaction() as db:
            rows = await db.run(_STANDING, conversation.id, conversation.parent)
            if same := [row for row in rows if row["text"] == text]:
                return message_from(same[0])
            free = max(0, NOTES_LIMIT - sum(len(row["text"].encode()) for row in rows))
            if (size := len(text.encode())) > free:
                raise NoteRefused(_FULL, limit=NOTES_LIMIT, size=size, free=free)
            await self._ledger.record(db, conversation, note)
        return note

    async def remove(self, conversation: Conversation, id: str) -> bool:
        """Only where it was written: who may write in a thread may not in its channel."""
        note = await self._ledger.message(id) if id.startswith(PREFIX) else None
        if note is None or note.conversation != conversation.id:
            return False
        await self._ledger.delete([id])
        return True
