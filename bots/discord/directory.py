"""Today's permissions, from the clients' caches, as memory's plain records."""

import asyncio
import time
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

import discord
from discord.ext import commands

from bots.discord.pages import FAULTS, Pages
from cogs.convert import conversation_of, is_speech, message_of
from cogs.fleet import Fleet, own_permissions
from shared.memory.directory import Directory
from shared.memory.permissions import (
    CONNECT,
    HISTORY,
    RELEVANT,
    VIEW,
    Access,
    Member,
    Overwrite,
    Server,
)
from shared.records import Conversation, Message
from shared.store.ledger import Ledger

T = TypeVar("T")

_PATIENCE = 2  # seconds that a turn waits for Discord, before it goes on without
_SAME_MOMENT = 0.25  # seconds for which a fetched member's roles count as today's
_CHANGES = (
    "on_guild_channel_create", "on_guild_channel_update", "on_guild_channel_delete",
    "on_guild_role_create", "on_guild_role_update", "on_guild_role_delete",
    "on_guild_update", "on_guild_available", "on_member_update",
)  # fmt: skip


class DiscordDirectory(Directory):
    def __init__(self, fleet: Fleet, ledger: Ledger) -> None:
        self._fleet, self._ledger = fleet, ledger
        self._pages = Pages(fleet, ledger)
        self._watched: dict[commands.Bot, float] = {}  # when each last heard of a change
        self._views: list[discord.Guild] = []
        self._servers: dict[str, Server] | None = None
        self._unseen: set[str] = set()  # channels that none of the bots can view
        self._rebuilding: asyncio.TimerHandle | None = None
        self._calls: set[asyncio.Task[Any]] = set()

    def servers(self) -> Mapping[str, Server]:
        """Rebuilt after any change, and from connected clients only: the others hear nothing."""
        views = self._current_views()
        # A new session brings new Guild objects, which compare equal to the old ones.
        if self._servers is None or list(map(id, views)) != list(map(id, self._views)):
            bots = {int(account) for account in self._fleet.accounts.values()}
            self._views = views
            self._servers = {
                str(server): _server_of([view for view in views if view.id == server], bots)
                for server in {view.id for view in views}
            }
            seen = {channel for server in self._servers.values() for channel in server.channels}
            if seen & self._unseen:
                self._pages.regained_at = time.time()
            self._unseen = {str(each.id) for view in views for each in view.channels} - seen
        return self._servers

    def conversation(self, id: str) -> Conversation | None:
        place = self._fleet.channel(id) if id.isdecimal() else None
        return conversation_of(place, self._fleet) if place else None

    async def member(self, server: str, person: str) -> Member | None:
        guild = next((view for view in self._views if str(view.id) == server), None)
        if guild is None or not person.isdecimal():
            return None
        member = await self._briefly(self._fleet.member(guild, int(person), _SAME_MOMENT))
        return Member(person, frozenset(str(role.id) for role in member.roles)) if member else None

    async def in_thread(self, thread: Conversation, person: str) -> bool:
        asking = self._pages.ask(thread, lambda bot: bot.http.get_thread_member(thread.id, person))
        return await self._briefly(asking) is not None

    async def unchecked(self, messages: Sequence[Message]) -> list[Message]:
        return await self._pages.unchecked(messages)

    async def check(self, messages: Sequence[Message]) -> None:
        await self._briefly(self._pages.check(messages))

    async def look_up(self, conversation: Conversation, message: str) -> Message | None:
        found = await self._briefly(self._pages.fetch(conversation, int(message) + 1, limit=1))
        if found and str(found[0].id) == message and is_speech(found[0]):
            return message_of(found[0], self._fleet)
        return None

    async def compare_after_gap(self) -> None:
        self.servers()  # built now, so that no turn has to
        await self._pages.compare_after_gap()

    async def _briefly(self, call: Coroutine[Any, Any, T]) -> T | None:
        """A late call runs on, since cancelling a rate-limited request hangs its client."""

        async def attempt() -> T | None:
            try:
                return await call
            except FAULTS:
                return None

        task = asyncio.create_task(attempt())
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        await asyncio.wait([task], timeout=_PATIENCE)
        return task.result() if task.done() else None

    def _current_views(self) -> list[discord.Guild]:
        """Whoever heard of a change last comes first: a dead connection takes a while to show."""
        fleet = self._fleet
        clients = [client for agent, client in fleet.clients.items() if agent in fleet.connected]
        for client in clients:
            if client not in self._watched:
                self._watch(client)
        clients.sort(key=self._watched.__getitem__, reverse=True)
        guilds = [guild for client in clients for guild in client.guilds]
        return [guild for guild in guilds if not guild.unavailable and fleet.is_served(guild)]

    def _watch(self, client: commands.Bot) -> None:
        async def changed(*_: object) -> None:
            self._servers, self._watched[client] = None, time.monotonic()
            if self._rebuilding:
                self._rebuilding.cancel()
            self._rebuilding = asyncio.get_running_loop().call_later(0.1, self.servers)

        self._watched[client] = 0
        for event in _CHANGES:
            client.add_listener(changed, event)


def _server_of(views: list[discord.Guild], bots: set[int]) -> Server:
    """The team's own bots share one memory, so they do not count as readers."""
    guild = views[0]
    ours = bots | {role.id for role in guild.roles if role.tags and role.tags.bot_id in bots}
    roles = {str(r.id): r.permissions.value & RELEVANT for r in guild.roles if r.id not in ours}
    channels: dict[str, Access] = {}
    for view in views:
        for channel in view.channels:
            # Discord disguises the overwrites of a channel that this bot cannot view.
            if str(channel.id) not in channels and own_permissions(channel).view_channel:
                channels[str(channel.id)] = _access_of(channel, ours)
    return Server(str(guild.id), str(guild.owner_id), roles, channels)


def _access_of(channel: discord.abc.GuildChannel, ours: set[int]) -> Access:
    vocal = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    needs = VIEW | HISTORY | (CONNECT if vocal else 0)
    roles: set[tuple[str, Overwrite]] = set()
    members: set[tuple[str, Overwrite]] = set()
    # The public `overwrites` takes many times as long, which shows with 500 channels.
    for each in channel._overwrites:
        overwrite = Overwrite(each.allow & needs, each.deny & needs)
        if any(overwrite) and each.id not in ours:
            (roles if each.is_role() else members).add((str(each.id), overwrite))
    return Access(frozenset(roles), frozenset(members), needs)
