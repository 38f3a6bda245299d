"""Finds what was edited or deleted during a gap, by comparing pages of history with the ledger."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar
from weakref import WeakValueDictionary

import aiohttp
import discord
from discord.ext import commands

from cogs.convert import message_of
from cogs.fleet import Fleet, can_read
from cogs.retry import shielded
from shared.records import ON_DISCORD, THREADS, Conversation, Kind, Message, Voice, time_of
from shared.store.ledger import Ledger, conversation_from

log = logging.getLogger(__name__)

T = TypeVar("T")

PAGE = 100
# RuntimeError: the client has just closed, since Discord refused its token.
FAULTS = (discord.HTTPException, aiohttp.ClientError, OSError, RuntimeError)
MARK_CHECKED = "INSERT OR REPLACE INTO checked VALUES (?, ?)"

_UNKNOWN_CHANNEL = 10003
_ACTIVE_SECONDS = 7 * 86400
_RETRY_SECONDS = 30
_PAUSE = 0.1  # between the calls that no turn waits for
_ON_DISCORD = str(tuple(kind.value for kind in ON_DISCORD))


class Pages:
    def __init__(self, fleet: Fleet, ledger: Ledger) -> None:
        self.regained_at = 0.0  # a channel that no bot could view has had a gap too
        self._fleet, self._ledger, self._store = fleet, ledger, ledger.store
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._retry_at: dict[str, float] = {}
        self._compared_at: dict[str, float] = {}

    @property
    def _gap(self) -> float:
        return max(self._fleet.gap_ended_at, self.regained_at)

    async def unchecked(self, messages: Sequence[Message]) -> list[Message]:
        gap = self._gap
        older = {m.id: m.conversation for m in messages if m.at < gap and m.id.isdecimal()}
        if not older:
            return []
        rows = await self._store.read(
            "SELECT j.key FROM json_each(?) j LEFT JOIN conversations c ON c.id = j.value"
            f" WHERE coalesce(kind IN {_ON_DISCORD}, 1)"
            " AND NOT EXISTS (SELECT 1 FROM checked WHERE message = j.key AND at >= ?)",
            json.dumps(older), gap,
        )  # fmt: skip
        ids = {id for (id,) in rows}
        return [message for message in messages if message.id in ids]

    async def check(self, messages: Sequence[Message]) -> None:
        places = {message.conversation for message in messages}
        await asyncio.gather(
            *(self._check(id, [m for m in messages if m.conversation == id]) for id in places)
        )

    async def compare_after_gap(self) -> None:
        rows = await self._store.read(
            "SELECT *, (SELECT max(at) FROM messages WHERE conversation = c.id AND at < ?) AS last"
            f" FROM conversations c WHERE kind IN {_ON_DISCORD} ORDER BY last DESC",
            self._gap,
        )
        active = self._gap - _ACTIVE_SECONDS
        for row in rows:
            if (row["last"] or 0) > active and self._compared_at.get(row["id"], 0) < self._gap:
                self._compared_at[row["id"]] = time.time()  # each bot's catch-up ends with this
                await self._compare(conversation_from(row), None)
                await asyncio.sleep(_PAUSE)
        await self._drop_deleted([conversation_from(row) for row in rows if row["last"]])

    async def fetch(
        self, conversation: Conversation, before: int | None, limit: int = PAGE
    ) -> list[discord.Message] | None:
        """Newest first. None if no bot can read it."""

        async def read(bot: commands.Bot) -> list[discord.Message]:
            # Archived threads and DMs are in no cache.
            channel = bot.get_partial_messageable(
                int(conversation.id), guild_id=int(conversation.server or 0) or None
            )
            end = discord.Object(before) if before else None
            return [message async for message in channel.history(limit=limit, before=end)]

        page = await self.ask(conversation, read)
        # Without the right to read history, Discord answers with an empty page.
        return page if page or self._readers(conversation) else None

    async def ask(
        self, conversation: Conversation, call: Callable[[commands.Bot], Awaitable[T]]
    ) -> T | None:
        """Through the first bot that is let in: not each is in every private thread."""
        for bot in self._readers(conversation):
            with suppress(discord.Forbidden):
                return await shielded(call(bot))
        return None

    def _readers(self, conversation: Conversation) -> list[commands.Bot]:
        clients = self._fleet.clients
        if conversation.kind is Kind.DM:
            return [clients[conversation.agent]] if conversation.agent in clients else []
        home = conversation.parent or conversation.id
        return [
            bot
            for bot in (clients.values() if home.isdecimal() else ())
            if isinstance(channel := bot.get_channel(int(home)), discord.abc.GuildChannel)
            and self._fleet.is_served(channel.guild)
            and can_read(channel)
        ]

    async def _check(self, id: str, messages: Sequence[Message]) -> None:
        conversation = await self._ledger.conversation(id)
        async with self._locks.setdefault(id, asyncio.Lock()):  # teammates ask at the same time
            left = await self.unchecked(messages)
            while conversation and left and time.monotonic() >= self._retry_at.get(id, 0):
                newest = max(int(message.id) for message in left)
                oldest = await self._compare(conversation, newest, left)
                left = [message for message in left if int(message.id) < oldest]

    async def _compare(
        self, conversation: Conversation, newest: int | None, wanted: Sequence[Message] = ()
    ) -> int:
        """Compare the page that ends at `newest`, and return the id at which it starts, or 0."""
        started = time.time()
        # What the ledger gains during the call may be missing from the page, yet not deleted.
        ((last_seq,),) = await self._store.read("SELECT max(seq) FROM messages")
        try:
            page = await self.fetch(conversation, newest and newest + 1)
        except FAULTS as fault:
            page = None
            await self._note_fault(conversation, fault)
        if page is None:
            self._retry_at[conversation.id] = time.monotonic() + _RETRY_SECONDS
            return 0
        oldest = page[-1].id if len(page) == PAGE else 0
        rows = await self._store.read(
            "SELECT id, voice, edited FROM messages WHERE seq <= ? AND (conversation = ?"
            " AND at >= ? AND at < ? OR id IN (SELECT value FROM json_each(?)))",
            last_seq, conversation.id, time_of(str(oldest)) - 1,
            min(self._gap, time_of(str(newest)) + 1) if newest else self._gap,
            json.dumps([message.id for message in wanted]),
        )  # fmt: skip
        known = {
            int(row["id"]): row
            for row in rows
            if row["id"].isdecimal() and oldest <= int(row["id"]) <= (newest or int(row["id"]))
        }
        standing = [message for message in page if message.id in known]
        await self._ledger.delete(str(id) for id in known.keys() - {each.id for each in standing})
        # Only the team edits an agent's message, and the ledger has those words already.
        edited = [
            message_of(each, self._fleet)
            for each in standing
            if each.edited_at and known[each.id]["voice"] != Voice.AGENT
        ]
        async with self._store.transaction() as db:
            for message in edited:
                if message.edited > known[int(message.id)]["edited"]:
                    await self._ledger.record(db, conversation, message)
            await db.run_many(MARK_CHECKED, [(str(each.id), started) for each in standing])
        return oldest

    async def _drop_deleted(self, conversations: list[Conversation]) -> None:
        """Only Discord's word that it is unknown counts: it may be archived, or hidden."""
        archived: dict[str, set[str]] = {}
        for each in conversations:
            guild = next((g for g in self._fleet.guilds() if str(g.id) == each.server), None)
            if not guild or not each.id.isdecimal() or guild.get_channel_or_thread(int(each.id)):
                continue
            if each.kind in THREADS and each.parent not in archived:
                archived[each.parent] = await self._archived(each.parent)
            if each.id not in archived.get(each.parent, ()):
                try:
                    await shielded(guild.fetch_channel(int(each.id)))
                except FAULTS as fault:
                    await self._note_fault(each, fault)
                await asyncio.sleep(_PAUSE)

    async def _archived(self, parent: str) -> set[str]:
        """One call lists a hundred threads, which spares asking about each."""
        channel = self._fleet.channel(parent)
        if isinstance(channel, discord.TextChannel | discord.ForumChannel):
            with suppress(*FAULTS):
                return {str(thread.id) async for thread in channel.archived_threads(limit=None)}
        return set()

    async def _note_fault(self, conversation: Conversation, fault: Exception) -> None:
        unknown = isinstance(fault, discord.NotFound) and fault.code == _UNKNOWN_CHANNEL
        if unknown and conversation.kind is not Kind.DM:
            await self._ledger.delete_conversation(conversation.id)
        elif not isinstance(fault, discord.Forbidden):
            log.warning("Cannot compare %s with Discord: %s", conversation.id, type(fault).__name__)
