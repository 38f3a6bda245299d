"""Channels, threads and DMs, and the events that changing them sends."""

from tests.loopback.payloads import channel_as_seen, channel_json, thread_json, thread_member_json
from tests.loopback.permissions import can, overwrite_for
from tests.loopback.records import (
    CATEGORY,
    DM,
    PRIVATE_THREAD,
    PUBLIC_THREAD,
    Channel,
    snowflake,
    timestamp,
)


class Channels:
    """A part of World."""

    def add_channel(self, name, *, only=None, guild=None, parent=None, **traits):
        """`only` lists the users and roles that may see it. `type=FORUM` or CATEGORY makes those.

        A channel in a category (`parent`) starts with a copy of the category's overwrites.
        """
        guild = parent.guild if parent else guild or self.guild
        channel = Channel(name, guild, parent=parent, **traits)
        if only is not None:
            channel.overwrites[guild.id] = overwrite_for(guild.everyone, view_channel=False)
            channel.overwrites |= {each.id: overwrite_for(each, view_channel=True) for each in only}
        elif parent and not channel.overwrites:
            channel.overwrites = dict(parent.overwrites)
        self.channels[channel.id] = channel
        self.tell_channel(channel, "CHANNEL_CREATE", self.bots)
        return channel

    def thread(self, name, parent=None, *, only=None, starter=None, author=None, **traits):
        """`only` makes it private to those users. `starter` is the message that it grows from."""
        parent = self.channels[starter["channel_id"]] if starter else parent or self.hub
        thread = Channel(
            name,
            parent.guild,
            PUBLIC_THREAD if only is None else PRIVATE_THREAD,
            parent,
            members=list(only or [author or self.owner]),
            **{"id": starter["id"] if starter else snowflake()} | traits,
        )
        self.channels[thread.id] = thread
        for bot in self.bots:
            if can(bot, thread) and not thread.archived:
                fresh = thread_json(thread, bot) | {"newly_created": True}
                self.dispatch("THREAD_CREATE", fresh, [bot])
        if starter:
            reference = self.reference_to(starter)
            self.say("", thread, thread.members[0], type=21, message_reference=reference)
        return thread

    def forum_post(self, forum, title, content, author=None, **more):
        """A post is a thread whose first message shares its id."""
        post = self.thread(title, forum, author=author)
        self.say(content, post, author, id=post.id, **more)
        return post

    def dm(self, person, bot):
        known = (c for c in self.channels.values() if c.type == DM and c.members == [person, bot])
        channel = next(known, None) or Channel("dm", None, DM, members=[person, bot])
        return self.channels.setdefault(channel.id, channel)

    def edit_channel(self, channel, **changes):
        """Change fields, as in `edit_channel(thread, archived=True, locked=True)`."""
        if "archived" in changes:
            changes["archive_changed_at"] = timestamp()
        if channel.is_thread:
            vars(channel).update(changes)
            self.tell(channel, "THREAD_UPDATE", channel_json(channel))
            return
        with self.access_changing(channel.guild):
            vars(channel).update(changes)
            self.tell_channel(channel, "CHANNEL_UPDATE", self.bots)

    def overwrite(self, channel, target, **choices):
        """Set a user's or role's overwrite, as in `view_channel=False`. None given removes it."""
        overwrites = {key: each for key, each in channel.overwrites.items() if key != target.id}
        if choices:
            overwrites[target.id] = overwrite_for(target, **choices)
        if channel.type == CATEGORY:
            for child in self.children(channel):
                if child.overwrites == channel.overwrites:  # in sync with its category
                    self.edit_channel(child, overwrites=dict(overwrites))
        self.edit_channel(channel, overwrites=overwrites)

    def add_to_thread(self, thread, user):
        if user not in thread.members:
            thread.members.append(user)
            self.dispatch("THREAD_CREATE", thread_json(thread, user), [user])
            self._tell_membership(thread, user, added_members=[thread_member_json(thread, user)])

    def remove_from_thread(self, thread, user):
        thread.members.remove(user)
        self._tell_membership(thread, user, removed_member_ids=[user.id])

    def delete_channel(self, channel):
        """A channel takes its threads along, with no event for them."""
        del self.channels[channel.id]
        if channel.is_thread:
            gone = {"id": channel.id, "parent_id": channel.parent.id, "type": channel.type}
            self.tell(channel, "THREAD_DELETE", gone)
            return
        for child in self.children(channel):
            if child.is_thread:
                del self.channels[child.id]
            else:
                self.edit_channel(child, parent=None)
        self.tell_channel(channel, "CHANNEL_DELETE", self.bots)

    def children(self, channel):
        return [each for each in self.channels.values() if each.parent is channel]

    def tell(self, channel, event, data):
        where = {"guild_id": channel.guild.id} if channel.guild else {}
        self.dispatch(event, data | where, [bot for bot in self.bots if can(bot, channel)])

    def tell_channel(self, channel, event, bots):
        for bot in bots:
            if bot.id in channel.guild.members:
                self.dispatch(event, channel_as_seen(channel, bot, self.channels.values()), [bot])

    def _tell_membership(self, thread, user, **change):
        # Without the members intent, a bot hears only of its own membership.
        data = {"id": thread.id, "guild_id": thread.guild.id, "member_count": len(thread.members)}
        self.dispatch("THREAD_MEMBERS_UPDATE", data | change, [user])
