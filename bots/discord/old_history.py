"""Reads what a server said before the team came. It only records, so nothing is answered."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import astuple, dataclass
from datetime import UTC, datetime

import discord

from bots.discord.pages import FAULTS, MARK_CHECKED, PAGE, Pages
from cogs.convert import conversation_of, is_speech, message_of
from cogs.fleet import Fleet
from shared.records import Conversation
from shared.team import Team

log = logging.getLogger(__name__)

PAUSE = 0.5  # seconds between two calls, of the 50 a second that a bot may make
LOOK_AGAIN = 30  # seconds, for channels that have become readable and for what failed
_BATCH = 10  # messages in one transaction, for which a live message may have to wait


@dataclass
class Bookmark:
    before: int  # the next page ends here; 0 once the first message is read
    read: int = 0


async def read_old_history(team: Team, fleet: Fleet) -> None:
    history = OldHistory(team, fleet)
    while team.settings.history_depth:
        guilds = fleet.guilds()
        for guild in guilds:
            await history.read(guild)
        for _ in range(LOOK_AGAIN):
            if set(fleet.guilds()) - set(guilds):
                break
            await asyncio.sleep(1)


class OldHistory:
    def __init__(self, team: Team, fleet: Fleet) -> None:
        self._team, self._fleet, self._store = team, fleet, team.store
        self._pages = Pages(fleet, team.ledger)
        self._depth = team.settings.history_depth
        self._finished: set[int] = set()
        self._listed: set[int] = set()  # channels whose archived threads are finished too

    async def read(self, guild: discord.Guild) -> None:
        """Everyone's newest page first, then a page deeper each round, and last the archives."""
        first_seen = datetime.fromtimestamp(await self._team.first_seen(str(guild.id)), UTC)
        start = discord.utils.time_snowflake(first_seen)
        views = [view for bot in self._fleet.clients.values() if (view := bot.get_guild(guild.id))]
        ids = {each.id for view in views for each in (*view.channels, *view.threads)}
        unread = (id for id in ids - (self._finished & self._listed) if id < start)
        places = [place for id in sorted(unread) if (place := self._fleet.channel(id))]
        reading = [place for place in places if isinstance(place, discord.abc.Messageable)]
        while reading:
            reading = [place for place in reading if await self._turn_page(place, start)]
        for place in places:
            if not isinstance(place, discord.TextChannel | discord.ForumChannel):
                self._listed.add(place.id)
            elif place.id not in self._listed:
                await self._read_archive(place, start)

    async def _read_archive(
        self, channel: discord.TextChannel | discord.ForumChannel, start: int
    ) -> None:
        key = f"old-threads:{channel.id}"
        if int(await self._store.get(key) or 0) < self._depth:
            threads = []
            try:
                async for thread in _archived_threads(channel):
                    threads += [thread.id] if thread.id < start else []
                    while thread.id < start and await self._turn_page(thread, start):
                        pass
            except FAULTS as fault:
                log.warning("Cannot list the threads of %s: %s", channel.id, type(fault).__name__)
                return
            finally:
                await asyncio.sleep(PAUSE)
            if not self._finished.issuperset(threads):
                return
            await self._store.put(key, str(self._depth))
        self._listed.add(channel.id)

    async def _turn_page(self, place: object, start: int) -> bool:
        """Record one more page. False when there is no more to read for now."""
        conversation = conversation_of(place, self._fleet)
        key = f"old-history:{conversation.id}"
        mark = Bookmark(*json.loads(await self._store.get(key) or f"[{start}]"))
        limit = min(PAGE, self._depth - mark.read)
        if limit <= 0 or not mark.before:
            self._finished.add(int(conversation.id))
            return False
        started = time.time()
        try:
            page = await self._pages.fetch(conversation, mark.before, limit)
        except FAULTS as fault:
            log.warning("Cannot read the history of %s: %s", conversation.id, type(fault).__name__)
            page = None
        if page is not None:
            await self._record(conversation, page, started)
            mark = Bookmark(page[-1].id if len(page) == limit else 0, mark.read + len(page))
            await self._store.put(key, json.dumps(astuple(mark)))
        await asyncio.sleep(PAUSE)
        return page is not None

    async def _record(
        self, conversation: Conversation, page: list[discord.Message], fetched: float
    ) -> None:
        messages = [message_of(each, self._fleet) for each in reversed(page) if is_speech(each)]
        for first in range(0, len(messages), _BATCH):
            batch = messages[first : first + _BATCH]
            async with self._store.transaction() as db:
                for message in batch:
                    await self._team.ledger.record(db, conversation, message)
                await db.run_many(MARK_CHECKED, [(message.id, fetched) for message in batch])


async def _archived_threads(
    channel: discord.TextChannel | discord.ForumChannel,
) -> AsyncIterator[discord.Thread]:
    async for thread in channel.archived_threads(limit=None):
        yield thread
    if channel.type is discord.ChannelType.text:
        async for thread in channel.archived_threads(limit=None, private=True, joined=True):
            yield thread
