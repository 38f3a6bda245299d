"""The one door to what the team remembers. Every path through it obeys the audience rule."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from shared.memory.atlas import Atlas
from shared.memory.audience import Audience, audience_of, may_draw
from shared.memory.directory import Directory
from shared.memory.forgetting import OPEN_REQUESTS, is_forgotten
from shared.memory.notes import Notes
from shared.memory.sharing import Sharing
from shared.phrases import Language, Phrase
from shared.recall.index import Index, Query, Scope
from shared.records import THREADS, Conversation, Kind, Message, Passage, Reader, time_of
from shared.settings import Settings
from shared.souls.roster import SoulFolder
from shared.store.database import Store
from shared.store.ledger import Ledger

RECALLED = 6  # hits in one prompt
_CONTEXT_MESSAGES = 3
_ROUNDS = 3  # of searching, and asking Discord about what turned up
# The messages of unfinished requests: the questions, and the answers so far.
_AT_WORK = f"""
    WITH work AS (SELECT id, message FROM turns WHERE request IN ({OPEN_REQUESTS}))
    SELECT message FROM work
    UNION SELECT id FROM messages WHERE turn > 0 AND turn IN (SELECT id FROM work)"""

_HINT = Phrase(
    "-# What you say here stays out of the server. To let me use it when you ask there:"
    " `/share-dms setting:on`",
    "-# 你在这里说的话不会带到服务器里。想让我在你于服务器提问时也能用上：`/share-dms setting:on`",
)

Finder = Callable[[Scope], Awaitable[list[Passage]]]


class Memory:
    def __init__(
        self, settings: Settings, store: Store, ledger: Ledger, souls: SoulFolder | None
    ) -> None:
        self.directory = Directory()
        self.index = Index(settings, store, souls)
        self.notes = Notes(ledger)
        self.sharing = Sharing(store)
        self._store, self._ledger = store, ledger
        self._atlas = Atlas(store)
        self._without_starter: set[str] = set()  # old threads

    async def run(self) -> None:
        await self._atlas.refresh()
        await self.index.run()

    async def recall(
        self, reader: Reader, current: Sequence[Message], window: Sequence[Message]
    ) -> list[Passage]:
        """What bears on the current messages and is not in the prompt already."""
        notes = await self.notes.standing(reader.conversation)
        shown = frozenset(message.id for message in (*current, *window, *notes))
        asked = {message.id for message in current}
        before = [message.text for message in window if message.id not in asked]
        query = Query(
            "\n".join(message.text for message in current),
            now=time.time(),
            context="\n".join(before[-_CONTEXT_MESSAGES:]),
            asker=current[-1].author.name if current else "",
        )
        found = await self._draw(reader, self._searching(query, RECALLED, shown))
        return found if reader.conversation.id in shown else [*await self._starter(reader), *found]

    async def search(
        self,
        reader: Reader,
        text: str,
        *,
        speaker: str = "",
        since: float = 0.0,
        until: float = 0.0,
        limit: int = 8,
    ) -> list[Passage]:
        query = Query(text, now=time.time(), speaker=speaker, since=since, until=until)
        return await self._draw(reader, self._searching(query, limit, frozenset()))

    async def hits(self, reader: Reader, text: str, limit: int) -> list[Passage]:
        """For people, who can jump to the surroundings: one message each, best first."""

        async def find(scope: Scope) -> list[Passage]:
            return [
                Passage(conversation, (hit,))
                for hit in await self.index.search(Query(text, now=time.time()), scope, limit)
                if (conversation := await self._ledger.conversation(hit.conversation))
            ]

        return await self._draw(reader, find)

    async def fetch(self, reader: Reader, conversation_id: str, message_id: str) -> Passage | None:
        """A linked message. The link's own word on where it stands proves nothing."""
        if not await self._ledger.message(message_id):
            return await self._look_up(reader, conversation_id, message_id)
        passages = await self._draw(reader, lambda scope: self._load([message_id], scope))
        return next((each for each in passages if each.conversation.id == conversation_id), None)

    async def visible(self, reader: Reader, message_ids: Iterable[str]) -> list[Passage]:
        ids = list(message_ids)
        return await self._find(reader, lambda scope: self._load(ids, scope))

    async def may_draw(self, reader: Reader, conversation: Conversation) -> bool:
        """On the whole of it, which a shared DM never allows. A yes counts as drawing on it."""
        here = reader.conversation
        audience = await self._audience(here)
        if here.kind is Kind.DM and conversation.kind is Kind.PRIVATE_THREAD:
            audience = replace(audience, private_threads=await self._joined([conversation], here))
        if allowed := may_draw(audience, conversation):
            await self.sharing.note_drawn(here, [Passage(conversation, ())])
        return allowed

    async def up_to_date(self, window: Sequence[Message]) -> list[Message]:
        """A window without what was deleted, and with what was edited, during a gap."""
        if not (unchecked := await self.directory.unchecked(window)):
            return list(window)
        await self.directory.check(unchecked)
        # What Discord has not confirmed stays out, unless a request cannot go on without it.
        doubted = {message.id for message in await self.directory.unchecked(unchecked)}
        doubted -= {id for (id,) in await self._store.read(_AT_WORK)}
        kept = [message.id for message in window if message.id not in doubted]
        return [message for id in kept if (message := await self._ledger.message(id))]

    async def first_dm_hint(self, conversation: Conversation, language: Language) -> str:
        first = conversation.kind is Kind.DM and await self.sharing.introduce(conversation.person)
        return _HINT.say(language) if first else ""

    def _searching(self, query: Query, limit: int, shown: frozenset[str]) -> Finder:
        async def find(scope: Scope) -> list[Passage]:
            hits = await self.index.search(query, scope, limit, exclude=shown)
            return await self.index.passages(hits, scope, shown) if hits else []

        return find

    async def _load(self, ids: Sequence[str], scope: Scope) -> list[Passage]:
        found = [await self._ledger.message(id) for id in ids if id not in scope.hidden]
        allowed = [m for m in found if m and m.conversation in (scope.conversations or ())]
        allowed.sort(key=lambda message: (message.conversation, message.at))
        return [
            Passage(conversation, tuple(messages))
            for id, messages in groupby(allowed, key=lambda message: message.conversation)
            if (conversation := await self._ledger.conversation(id))
        ]

    async def _starter(self, reader: Reader) -> list[Passage]:
        """What a thread grew from, if that was said before the team came and never read."""
        here = reader.conversation
        if here.kind is not Kind.THREAD or here.id in self._without_starter:
            return []
        came = float(await self._store.get(f"first seen:{here.server}") or 0)
        if time_of(here.id) >= came or await self._ledger.message(here.id):
            return []
        if starter := await self._look_up(reader, here.parent, here.id):
            return [starter]
        self._without_starter.add(here.id)
        return []

    async def _look_up(self, reader: Reader, conversation_id: str, id: str) -> Passage | None:
        """From beyond the depth to which old history was read."""
        known = await self._ledger.conversation(conversation_id)
        conversation = known or self.directory.conversation(conversation_id)
        if not conversation or not conversation.server or not id.isdecimal():
            return None
        if not await self.may_draw(reader, conversation):
            return None
        message = await self.directory.look_up(conversation, id)
        if not message or await is_forgotten(self._ledger, conversation, message):
            return None
        return Passage(conversation, (message,))

    async def _draw(self, reader: Reader, find: Finder) -> list[Passage]:
        passages = await self._find(reader, find)
        await self.sharing.note_drawn(reader.conversation, passages)
        return passages

    async def _find(self, reader: Reader, find: Finder) -> list[Passage]:
        """Find inside the rule's scope, and again whenever Discord has to settle a doubt.

        Private threads and messages from before a gap cost a call each, so they are asked about
        only once they turn up. The last round leaves out whatever is still in doubt.
        """
        here = reader.conversation
        joined: frozenset[str] = frozenset()
        refused: frozenset[str] = frozenset()
        doubted: frozenset[str] = frozenset()
        for rounds_left in reversed(range(_ROUNDS)):
            await self._atlas.refresh()
            hopeful = here.kind is Kind.DM and rounds_left
            threads = self._atlas.private_threads - refused if hopeful else joined
            passages = await find(await self._scope(reader, threads, doubted))
            unasked = {
                each.conversation
                for each in passages
                if each.conversation.kind is Kind.PRIVATE_THREAD
                and each.conversation.id not in {here.id, *joined}
            }
            joined |= await self._joined(unasked, here)
            strangers = {each.id for each in unasked} - joined
            refused |= strangers
            passages = [each for each in passages if each.conversation.id not in strangers]
            unchecked = await self.directory.unchecked([m for p in passages for m in p.messages])
            if not rounds_left or not (strangers or unchecked):
                break
            await self.directory.check(unchecked)
            doubted |= {message.id for message in await self.directory.unchecked(unchecked)}
        return _without(passages, unchecked)

    async def _scope(
        self, reader: Reader, private_threads: frozenset[str], hidden: frozenset[str]
    ) -> Scope:
        here = reader.conversation
        in_server = here.kind in (Kind.CHANNEL, *THREADS)
        shares = in_server and reader.asker and await self.sharing.is_on(reader.asker)
        audience = replace(await self._audience(here), private_threads=private_threads)
        if not shares:
            return Scope(self._atlas.open_to(audience), hidden)
        allowed = self._atlas.open_to(replace(audience, person=reader.asker))
        return Scope(allowed, hidden | await self.sharing.withheld(reader.asker, allowed))

    async def _audience(self, here: Conversation) -> Audience:
        members = {}
        if here.kind is Kind.DM:
            ids = list(self.directory.servers())
            found = await asyncio.gather(*(self.directory.member(id, here.person) for id in ids))
            members = {id: member for id, member in zip(ids, found, strict=True) if member}
        return audience_of(here, self.directory.servers(), members)

    async def _joined(self, threads: Iterable[Conversation], dm: Conversation) -> frozenset[str]:
        asked = {each.id: self.directory.in_thread(each, dm.person) for each in threads}
        answers = await asyncio.gather(*asked.values())
        return frozenset(id for id, inside in zip(asked, answers, strict=True) if inside)


def _without(passages: list[Passage], unwanted: Sequence[Message]) -> list[Passage]:
    ids = {message.id for message in unwanted}
    return [
        Passage(each.conversation, kept)
        for each in passages
        if (kept := tuple(message for message in each.messages if message.id not in ids))
    ]
