"""The team's Discord clients, and what they know together: who is served, and who may ask."""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Hashable

import discord
from discord.ext import commands

from cogs.retry import persistently, shielded
from shared.settings import Settings
from shared.souls.roster import SoulFolder
from shared.surface import Surface

INTENTS = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)

GuildPlace = discord.abc.GuildChannel | discord.Thread
Person = discord.User | discord.Member

_REMEMBERED = 4096
_MEMBERSHIP_SECONDS = 10


def owners_of(application: discord.AppInfo) -> set[int]:
    if team := application.team:
        accepted = discord.TeamMembershipState.accepted
        return {each.id for each in team.members if each.membership_state == accepted}
    return {application.owner.id}


class Fleet:
    surface: Surface  # through which the cogs' calls on the team are answered

    def __init__(self, settings: Settings, souls: SoulFolder) -> None:
        self.settings, self.souls = settings, souls
        self.bots = [agent for agent in souls.current().souls if settings.token(agent)]
        self.clients: dict[str, commands.Bot] = {}  # those that have logged in, by agent
        self.connected: set[str] = set()  # agents whose gateway is up
        self.away: set[str] = set()  # agents that Discord refused
        # Set while an agent's client knows its servers, or never will.
        self.settled: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.accounts: dict[str, str] = {}  # agent -> its bot's user id
        self.owners: set[int] = set()
        self.trusted: dict[str, str] = {}  # name -> user id, of the trusted bots seen so far
        self.gap_ended_at = time.time()
        self.arrivals = asyncio.Lock()
        self.echoes: dict[Hashable, asyncio.Future[discord.Message]] = {}
        self._heard: OrderedDict[Hashable, None] = OrderedDict()
        self._members: dict[tuple[int, int], tuple[float, discord.Member | None]] = {}

    def online(self) -> bool:
        return bool(self.connected)

    def agent_of(self, user_id: int) -> str:
        return next((agent for agent, id in self.accounts.items() if id == str(user_id)), "")

    def first_to_hear(self, event: Hashable) -> bool:
        """Every client hears each event. The store is the real guard; this saves it the work."""
        if event in self._heard:
            return False
        self._heard[event] = None
        if len(self._heard) > _REMEMBERED:
            self._heard.popitem(last=False)
        return True

    def is_served(self, guild: discord.Guild) -> bool:
        if self.settings.guilds:
            return str(guild.id) in self.settings.guilds
        return guild.owner_id in self.owners

    def guilds(self) -> list[discord.Guild]:
        views: dict[int, discord.Guild] = {}
        for client in self._freshest_first():
            for guild in client.guilds:
                if not guild.unavailable and self.is_served(guild):
                    views.setdefault(guild.id, guild)
        return list(views.values())

    def channel(self, id: int | str) -> GuildPlace | None:
        """From the cache, as seen by a bot that can read it."""
        for client in self._freshest_first():
            channel = client.get_channel(int(id))
            if isinstance(channel, GuildPlace) and can_read(channel):
                return channel
        return None

    def _freshest_first(self) -> list[commands.Bot]:
        agents = sorted(self.clients, key=lambda agent: agent not in self.connected)
        return [self.clients[agent] for agent in agents]

    async def member(
        self, guild: discord.Guild, user_id: int, max_age: float = _MEMBERSHIP_SECONDS
    ) -> discord.Member | None:
        """Fetched, since without the members intent Discord tells of no change to a member."""
        key, asked = (guild.id, user_id), time.monotonic()
        if key not in self._members or asked - self._members[key][0] > max_age:
            try:
                member = await shielded(guild.fetch_member(user_id))
            except (discord.NotFound, discord.Forbidden):
                member = None
            if len(self._members) > _REMEMBERED:
                self._members.clear()
            self._members[key] = (asked, member)
        return self._members[key][1]

    def known_member(self, guild: discord.Guild, user_id: int) -> discord.Member | None:
        """As last fetched. For a DM, that was to see whether its author may ask."""
        return self._members.get((guild.id, user_id), (0, None))[1]

    async def memberships(self, user: Person) -> list[discord.Member]:
        """In the served servers. None makes a stranger."""
        found = await asyncio.gather(
            *(persistently(self.member, guild, user.id) for guild in self.guilds())
        )
        return [member for member in found if member]

    async def may_ask(self, user: Person, channel: object) -> bool:
        if not isinstance(channel, GuildPlace):
            return any(self._is_allowed(member) for member in await self.memberships(user))
        places = {channel.id, getattr(channel, "parent_id", 0), category_of(channel)}
        allowed = self.settings.allowed_channels
        if not self.is_served(channel.guild) or (allowed and not _any_in(places, allowed)):
            return False
        return str(user.id) in self.settings.trusted_bots if user.bot else self._is_allowed(user)

    def _is_allowed(self, user: Person) -> bool:
        people, roles = self.settings.allowed_people, self.settings.allowed_roles
        held = {role.id for role in getattr(user, "roles", ())}
        return not (people or roles) or str(user.id) in people or _any_in(held, roles)

    def is_approver(self, user_id: int) -> bool:
        return user_id in self.owners or str(user_id) in self.settings.approvers


def _any_in(ids: set[int], listed: tuple[str, ...]) -> bool:
    return any(str(id) in listed for id in ids)


def category_of(channel: GuildPlace) -> int:
    parent = channel.parent if isinstance(channel, discord.Thread) else channel
    return (parent and parent.category_id) or 0


def own_permissions(channel: GuildPlace) -> discord.Permissions:
    """Those of the bot whose cache `channel` came from."""
    orphan = isinstance(channel, discord.Thread) and channel.parent is None
    if orphan or channel.guild.me is None:
        return discord.Permissions.none()
    return channel.permissions_for(channel.guild.me)


def can_read(channel: GuildPlace) -> bool:
    granted = own_permissions(channel)
    return granted.view_channel and granted.read_message_history
