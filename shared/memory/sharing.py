"""/share-dms: a person's DMs serve their own turns in a server, less what others may not read."""

import json
from collections.abc import Sequence

from shared.records import Conversation, Kind, Passage, Voice
from shared.store.database import Store

_LAST_SEQ = "(SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'messages')"


class Sharing:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def is_on(self, person: str) -> bool:
        query = "SELECT 1 FROM sharing WHERE person = ? AND shares"
        return bool(await self._store.read(query, person))

    async def switch(self, person: str, *, on: bool) -> None:
        await self._store.write("INSERT OR REPLACE INTO sharing VALUES (?, ?)", person, on)

    async def introduce(self, person: str) -> bool:
        """True just once, for a person who has not met the setting."""
        query = "INSERT OR IGNORE INTO sharing VALUES (?, 0) RETURNING person"
        return bool(await self._store.write(query, person))

    async def note_drawn(self, here: Conversation, passages: Sequence[Passage]) -> None:
        """From now on, replies in this DM may quote these passages."""
        farther = [each for each in passages if each.conversation.id != here.id]
        if here.kind is not Kind.DM or not here.id or not farther:
            return
        places = [each.conversation.id for each in farther if each.conversation.kind is not Kind.DM]
        # A reply from another DM passes on whatever that DM had drawn on by then.
        replies = [
            message.id
            for each in farther
            for message in each.messages
            if each.conversation.kind is Kind.DM
            and (message.author.voice is Voice.AGENT or message.turn)
        ]
        await self._store.write(
            f"INSERT OR IGNORE INTO drawn SELECT ?, value, {_LAST_SEQ} FROM ("
            " SELECT value FROM json_each(?) UNION"
            " SELECT source FROM json_each(?) j JOIN messages m ON m.id = j.value"
            " JOIN drawn ON dm = m.conversation AND after < m.seq)",
            here.id, json.dumps(places), json.dumps(replies),
        )  # fmt: skip

    async def withheld(self, person: str, allowed: frozenset[str]) -> frozenset[str]:
        """The replies in this person's DMs that may quote a place outside `allowed`."""
        drawn = await self._store.read(
            "SELECT dm, source, after FROM conversations JOIN drawn ON dm = id"
            " WHERE person = ? AND kind = 'dm' ORDER BY after DESC",
            person,
        )
        earliest = {dm: after for dm, source, after in drawn if source not in allowed}
        rows = await self._store.read(
            "SELECT m.id FROM json_each(?) j JOIN messages m ON conversation = j.key"
            " WHERE seq > j.value AND (voice = 'agent' OR turn > 0)",
            json.dumps(earliest),
        )
        return frozenset(id for (id,) in rows)
