"""The recent part of a conversation."""

from collections import OrderedDict
from dataclasses import replace

from shared.records import Message
from shared.store.database import Store
from shared.store.ledger import message_from
from shared.text.cut import cut_middle

MESSAGE_LIMIT = 100
CHARACTER_LIMIT = 24_000
_REMEMBERED = 2000


class Windows:
    """A full window drops its older half at once, so that providers' prefix caches keep hitting."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._starts: OrderedDict[str, float] = OrderedDict()

    async def read(self, conversation: str, share: float = 1) -> list[Message]:
        """Oldest first. `share` shrinks it, for a model with a small context."""
        rows = await self._store.read(
            "SELECT * FROM messages WHERE conversation = ?1"
            " AND at >= max(?, (SELECT fresh_at FROM conversations WHERE id = ?1))"
            " AND voice != 'system' AND id NOT GLOB 'note:*' ORDER BY at DESC, seq DESC LIMIT ?",
            conversation, self._starts.get(conversation, 0), MESSAGE_LIMIT + 1,
        )  # fmt: skip
        room = int(CHARACTER_LIMIT * share)
        newest_first = [shortened(message_from(row), room // 2) for row in rows]
        if _fitting(newest_first, MESSAGE_LIMIT * share, room) < len(newest_first):
            kept = max(_fitting(newest_first, MESSAGE_LIMIT * share / 2, room // 2), 1)
            del newest_first[kept:]
            if share == 1:  # teammates may have larger contexts
                self._start_at(conversation, newest_first[-1].at)
        return newest_first[::-1]

    def _start_at(self, conversation: str, moment: float) -> None:
        self._starts[conversation] = moment
        self._starts.move_to_end(conversation)
        if len(self._starts) > _REMEMBERED:
            self._starts.popitem(last=False)


def shortened(message: Message, limit: int) -> Message:
    if len(message.text) <= limit:
        return message
    return replace(message, text=cut_middle(message.text, limit))


def _fitting(messages: list[Message], most: float, room: int) -> int:
    for number, message in enumerate(messages):
        room -= len(message.text)
        if room < 0 or number >= most:
            return number
    return len(messages)
