"""Reads what was said while a bot was not listening."""

import asyncio
import json
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

import discord

from bots.discord.client import AgentClient
from bots.discord.directory import DiscordDirectory
from bots.discord.pages import MARK_CHECKED, PAGE
from cogs.convert import conversation_of, language_in
from cogs.fleet import Fleet, can_read
from cogs.hearing import RECENT_SECONDS, pass_on
from cogs.retry import persistently
from shared.records import time_of
from shared.store.database import StoreError
from shared.surface import Post
from shared.team import Team
from shared.turns import notices
from shared.turns.intake import Fate

log = logging.getLogger(__name__)

_TICK, _TICKS_BEHIND = 30, 6
_PAUSE = 0.05  # between the calls that seldom find anything
_SHORTEST_ARCHIVING = 3600
_ROLES_SECONDS = 300

InServer = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread
Place = InServer | discord.DMChannel
Threaded = discord.TextChannel | discord.ForumChannel


class CatchUp:
    def __init__(self, team: Team, fleet: Fleet, directory: DiscordDirectory) -> None:
        self._team, self._fleet, self._directory = team, fleet, directory
        self._store = team.store
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._done_at: dict[int, float] = {}  # by conversation; negative for a channel's archive
        self._behind: set[str] = set()

    async def follow(self, client: AgentClient, on_news: Callable[[], None]) -> None:
        """Catch up after each new session, and keep a mark up to which all has been heard.

        The mark trails by minutes, since a dead connection, or a laptop's sleep, shows late.
        """
        key = f"heard until:{client.application_id}"
        if not await self._store.get(key):
            await self._store.put(key, str(time.time()))
        ticks: deque[float] = deque(maxlen=_TICKS_BEHIND)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(client.news.wait(), _TICK)
            hearing = client.agent in self._fleet.connected
            if client.news.is_set():
                client.news.clear()
                ticks.clear()
                on_news()
                await self._catch_up(client, float(await self._store.get(key)))
            elif not hearing or any(guild.unavailable for guild in client.guilds):
                ticks.clear()
            else:
                ticks.append(time.time())
                if len(ticks) == _TICKS_BEHIND:
                    await self._store.put(key, str(ticks[0]))

    async def _catch_up(self, client: AgentClient, since: float) -> None:
        self._behind.add(client.agent)
        try:
            async for place, floor in self._places(client, since):
                with suppress(discord.HTTPException):  # it was deleted or closed meanwhile
                    await self._once(place.id, partial(self._read, place, floor))
        finally:
            self._behind.discard(client.agent)
        if not self._behind:
            self._team.spawn(self._directory.compare_after_gap())

    async def _places(
        self, client: AgentClient, since: float
    ) -> AsyncIterator[tuple[Place, float]]:
        """Each with the time from which it is read. The archives come last."""
        floors = {
            guild: max(since, await self._team.first_seen(str(guild.id)))
            for guild in client.guilds
            if not guild.unavailable and self._fleet.is_served(guild)
        }
        for guild, floor in floors.items():
            for place in _talkative(guild):
                if _has_news(place, floor - RECENT_SECONDS) and can_read(place):
                    yield place, floor
        dms = "SELECT id FROM conversations WHERE kind = 'dm' AND agent = ?"
        for (id,) in await self._store.read(dms, client.agent):
            with suppress(discord.HTTPException, ValueError):
                if isinstance(dm := await persistently(client.fetch_channel, int(id)), Place):
                    yield dm, since
        for guild, floor in floors.items():
            for channel in guild.channels:
                missed = floor < self._fleet.gap_ended_at
                if missed and isinstance(channel, Threaded) and can_read(channel):
                    with suppress(discord.HTTPException):
                        for thread in await persistently(self._archived_since, channel, floor):
                            yield thread, floor

    async def _archived_since(self, channel: Threaded, floor: float) -> list[discord.Thread]:
        found = []

        async def list_public() -> None:
            async for thread in channel.archived_threads(limit=None):  # latest first
                if thread.archive_timestamp.timestamp() < floor:
                    break
                found.append(thread)
            await asyncio.sleep(_PAUSE)

        await self._once(-channel.id, list_public)
        if isinstance(channel, discord.TextChannel) and time.time() - floor > _SHORTEST_ARCHIVING:
            found += [each async for each in channel.archived_threads(private=True, joined=True)]
        return [thread for thread in found if _has_news(thread, floor)]

    async def _once(self, key: int, work: Callable[[], Awaitable[None]]) -> None:
        """One bot does for all, unless another gap has ended since."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            if self._done_at.get(key, 0) < self._fleet.gap_ended_at:
                began = time.time()
                await work()
                self._done_at[key] = began

    async def _read(self, place: Place, floor: float) -> None:
        """A bookmark after each page spares the next start the same work."""
        key, too_old, count = f"caught up:{place.id}", 0, 0
        start = max(time_of(await self._store.get(key) or "0"), floor)
        start -= RECENT_SECONDS  # a mention may have been edited into the last messages heard
        if place.guild:
            start = max(start, await self._team.first_seen(str(place.guild.id)))
        after = _first_id_at(start) - 1
        while True:
            fetched_at, page = time.time(), await persistently(_page, place, after)
            unknown = await self._unknown(page)
            async with self._store.transaction() as db:  # or recall would fetch them once more
                fresh = [(str(each.id), fetched_at) for each in unknown if not each.edited_at]
                await db.run_many(MARK_CHECKED, fresh)
            for message in unknown:
                too_old += await self._try_to_hear(message) == Fate.TOO_OLD
                count += 1
            if page:
                await self._store.put(key, str(after := page[-1].id))
            if len(page) < PAGE:
                break
        if count:
            log.info("caught up conversation=%d messages=%d", place.id, count)
        if too_old:
            language = language_in(place.guild, self._fleet)
            post = Post(notices.TOO_OLD.say(language, count=too_old), notice=True)
            here = conversation_of(place, self._fleet)
            await self._team.announce(here, self._fleet.surface, f"o{after}", post, here.agent)

    async def _unknown(self, page: list[discord.Message]) -> list[discord.Message]:
        rows = await self._store.read(
            "SELECT id, edited FROM messages WHERE id IN (SELECT value FROM json_each(?))",
            json.dumps([str(message.id) for message in page]),
        )
        known = {int(id): edited for id, edited in rows}
        return [
            message
            for message in page
            if not self._fleet.agent_of(message.author.id)
            and known.get(message.id, -1)
            < (message.edited_at.timestamp() if message.edited_at else 0)
        ]

    async def _try_to_hear(self, message: discord.Message) -> Fate:
        """One message that cannot be handled must not hold up the rest, at every start."""
        try:
            return await self._hear(message)
        except StoreError:
            raise
        except Exception:
            log.exception("Catch-up passes over message %d.", message.id)
            return Fate.KNOWN

    async def _hear(self, message: discord.Message) -> Fate:
        wakes = True
        if message.guild and not message.author.bot:  # history tells no roles, nor who has left
            member = await persistently(
                self._fleet.member, message.guild, message.author.id, _ROLES_SECONDS
            )
            message.author, wakes = member or message.author, member is not None
        if message.edited_at and await self._team.ledger.message(str(message.id)):
            wakes &= (message.edited_at - message.created_at).total_seconds() < RECENT_SECONDS
        return await pass_on(self._team, self._fleet, message, wakes=wakes)


def _talkative(guild: discord.Guild) -> list[InServer]:
    return [*guild.text_channels, *guild.threads, *guild.voice_channels, *guild.stage_channels]


async def _page(place: Place, after: int) -> list[discord.Message]:
    return [each async for each in place.history(limit=PAGE, after=discord.Object(after))]


def _first_id_at(moment: float) -> int:
    return (int(moment * 1000) - discord.utils.DISCORD_EPOCH) << 22


def _has_news(place: Place, floor: float) -> bool:
    return (getattr(place, "last_message_id", None) or 0) >= _first_id_at(floor)
