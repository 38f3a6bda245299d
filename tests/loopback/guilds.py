"""Accounts, servers, members and roles, and the events that changing them sends."""

from contextlib import contextmanager

from tests.loopback import payloads
from tests.loopback.permissions import EVERYDAY, TALKING, bits
from tests.loopback.records import Application, Guild, Member, Role, User


class Guilds:
    """A part of World. Where a method takes `guild`, the default is `world.guild`."""

    def add_user(self, name, *, member=True, **traits):
        """A person, or with `bot=True` someone else's bot. `member=False` makes a stranger."""
        user = User(name, **traits)
        self.users[user.id] = user
        if member:
            self.join(user)
        return user

    def add_bot(self, name, *, member=True, **app):
        """A bot that can log in. `app` sets the fields of its Application."""
        bot = self.add_user(name, member=False, bot=True)
        bot.app = Application(**{"owner": self.owner} | app)
        self.bots.append(bot)
        if member:
            self.join(bot)
        return bot

    def add_guild(self, name, owner=None, *, members=(), **traits):
        guild = Guild(name, owner or self.owner, **traits)
        guild.roles[guild.id] = Role("@everyone", guild, EVERYDAY, id=guild.id)
        self.guilds[guild.id] = guild
        for user in (guild.owner, *members):
            self.join(user, guild)
        return guild

    def edit_guild(self, guild=None, **changes):
        guild = guild or self.guild
        vars(guild).update(changes)
        self.tell_guild(guild, "GUILD_UPDATE", payloads.guild_json(guild))

    def join(self, user, guild=None, *, permissions=TALKING):
        """`permissions` are those of a bot's invite link, which its managed role gets."""
        guild = guild or self.guild
        member = Member(user)
        if user.bot:
            member.roles.append(self._create_role(Role(user.name, guild, permissions, bot=user)))
        guild.members[user.id] = member
        if user.app:
            self.dispatch("GUILD_CREATE", self.guild_as_seen(guild, user), [user])

    def leave(self, user, guild=None):
        """Without the members intent, no other bot hears of it."""
        guild = guild or self.guild
        del guild.members[user.id]
        self.dispatch("GUILD_DELETE", {"id": guild.id}, [user])

    @contextmanager
    def outage(self, guild=None):
        """The server is unavailable to the bots, which hear nothing of what happens meanwhile."""
        guild, dispatch = guild or self.guild, self.dispatch
        self.tell_guild(guild, "GUILD_DELETE", {"id": guild.id, "unavailable": True})
        self.dispatch = lambda *_: None
        yield
        self.dispatch = dispatch
        for bot in self.bots:
            if bot.id in guild.members:
                back = self.guild_as_seen(guild, bot) | {"unavailable": False}
                dispatch("GUILD_CREATE", back, [bot])

    def set_nick(self, user, nick, guild=None):
        guild = guild or self.guild
        guild.members[user.id].nick = nick
        self._tell_member(guild, user)

    def add_role(self, name, *holders, permissions=(), guild=None):
        role = self._create_role(Role(name, guild or self.guild, bits(*permissions)))
        for holder in holders:
            self.give_role(holder, role)
        return role

    def edit_role(self, role, **choices):
        """Switch permissions, as in `edit_role(guild.everyone, view_channel=False)`."""
        with self.access_changing(role.guild):
            for name, allowed in choices.items():
                role.permissions = role.permissions & ~bits(name) | bits(name) * allowed
            self.tell_guild(role.guild, "GUILD_ROLE_UPDATE", {"role": payloads.role_json(role)})

    def delete_role(self, role):
        del role.guild.roles[role.id]
        for member in role.guild.members.values():
            member.roles = [each for each in member.roles if each is not role]
        for channel in self.channels_of(role.guild):
            channel.overwrites.pop(role.id, None)
        self.tell_guild(role.guild, "GUILD_ROLE_DELETE", {"role_id": role.id})

    def give_role(self, user, role):
        with self.access_changing(role.guild):
            role.guild.members[user.id].roles.append(role)
            self._tell_member(role.guild, user)

    def take_role(self, user, role):
        with self.access_changing(role.guild):
            role.guild.members[user.id].roles.remove(role)
            self._tell_member(role.guild, user)

    def channels_of(self, guild):
        return [channel for channel in self.channels.values() if channel.guild is guild]

    def guilds_of(self, user):
        return [guild for guild in self.guilds.values() if user.id in guild.members]

    def guild_as_seen(self, guild, bot):
        return payloads.guild_create_json(guild, self.channels_of(guild), bot)

    def tell_guild(self, guild, event, data):
        present = [bot for bot in self.bots if bot.id in guild.members]
        self.dispatch(event, data | {"guild_id": guild.id}, present)

    @contextmanager
    def access_changing(self, guild):
        """A bot is sent each channel that it gains or loses sight of, and the threads it gains."""
        channels = [each for each in self.channels_of(guild) if not each.archived]

        def shown_to(bot):
            return {each for each in channels if payloads.is_shown(each, bot, channels)}

        before = {bot: shown_to(bot) for bot in self.bots}
        yield
        for bot, former in before.items():
            shown = shown_to(bot)
            for channel in former ^ shown:
                if not channel.is_thread:
                    self.tell_channel(channel, "CHANNEL_UPDATE", [bot])
            if parents := {each.parent.id for each in shown - former if each.is_thread}:
                threads = [each for each in shown if each.is_thread and each.parent.id in parents]
                listing = {"threads": [payloads.thread_json(each, bot) for each in threads]}
                where = {"guild_id": guild.id, "channel_ids": list(parents), "members": []}
                self.dispatch("THREAD_LIST_SYNC", listing | where, [bot])

    def _create_role(self, role):
        role.guild.roles[role.id] = role
        self.tell_guild(role.guild, "GUILD_ROLE_CREATE", {"role": payloads.role_json(role)})
        return role

    def _tell_member(self, guild, user):
        # Without the members intent, a bot hears only of changes to itself.
        data = payloads.member_json(guild.members[user.id]) | {"guild_id": guild.id}
        self.dispatch("GUILD_MEMBER_UPDATE", data, [user])
