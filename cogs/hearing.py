"""Messages, edits and deletions coming in. Every client hears them; the first one acts."""

import asyncio
import time
from dataclasses import replace
from typing import cast
from weakref import WeakValueDictionary

import discord
from discord.ext import commands

from cogs.base import HubCog
from cogs.convert import heard_of, is_speech, message_of, replied_message
from cogs.fleet import Fleet
from cogs.retry import persistently, shielded
from shared.records import Heard, Voice
from shared.team import Team
from shared.turns.intake import Fate

RECENT_SECONDS = 600  # a mention that is edited into an older message wakes nobody
ANSWERED_SECONDS = 24 * 3600
_SLOW_SECONDS = 0.02

_in_order: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()  # by conversation


async def pass_on(team: Team, fleet: Fleet, message: discord.Message, *, wakes: bool) -> Fate:
    """Tell the team of a message. The team records its own, so those are left out."""
    unserved = message.guild and not fleet.is_served(message.guild)
    if unserved or not is_speech(message) or fleet.agent_of(message.author.id):
        return Fate.KNOWN
    # In order of arrival, so that a question finds what was said just before it, anywhere.
    # One that has to wait for Discord holds up only its own conversation.
    async with fleet.arrivals:
        telling = asyncio.create_task(_tell(team, fleet, message, wakes))
        await asyncio.wait([telling], timeout=_SLOW_SECONDS)
    return await shielded(telling)


async def _tell(team: Team, fleet: Fleet, message: discord.Message, wakes: bool) -> Fate:
    async with _in_order.setdefault(message.channel.id, asyncio.Lock()):
        allowed = await fleet.may_ask(message.author, message.channel)
        if not message.guild and not allowed:
            return Fate.NOT_ALLOWED  # a stranger's DM is not even recorded
        heard = heard_of(message, fleet, allowed=allowed and wakes)
        if heard.message.reply_to:
            heard = await _with_replied(team, fleet, message, heard)
        too_old = time.time() - heard.message.at > ANSWERED_SECONDS
        return await team.hear(heard, fleet.surface, too_old=too_old)


async def _with_replied(team: Team, fleet: Fleet, reply: discord.Message, heard: Heard) -> Heard:
    """The ledger knows best whom it answers: a bot's quote of an /ask is a person's words."""
    replied = await team.ledger.message(heard.message.reply_to)
    if not replied and (attached := replied_message(reply)):
        replied, server = message_of(attached, fleet), heard.conversation.server
        # It may lie deeper than old history was read. A later one must be left to catch-up.
        if server and replied.at < await team.first_seen(server):
            async with team.store.transaction() as db:
                await team.ledger.record(db, heard.conversation, replied)
    by_agent = replied and replied.author.voice in (Voice.AGENT, Voice.SYSTEM)
    return replace(heard, replied_agent=replied.author.id if replied and by_agent else "")


class Hearing(HubCog):
    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        self._echo(message.nonce, message)
        if self.fleet.first_to_hear(message.id):
            await self._hear(message, wakes=True)

    @commands.Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        message = event.message
        self._echo((message.id, message.content), message)
        # Without a time of editing it is a link's preview or a pin, and the words are the same.
        if message.edited_at and self.fleet.first_to_hear((message.id, message.edited_at)):
            age = (message.edited_at - message.created_at).total_seconds()
            await self._hear(message, wakes=age < RECENT_SECONDS)

    @commands.Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._erase(event.guild_id, {event.message_id})

    @commands.Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._erase(event.guild_id, event.message_ids)

    @commands.Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await self._erase_conversation(channel.id)

    @commands.Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await self._erase_conversation(event.thread_id)

    @commands.Cog.listener("on_guild_channel_update")
    @commands.Cog.listener("on_thread_update")
    async def on_rename(self, before: discord.Thread, after: discord.Thread) -> None:
        # A bot that cannot view a channel is not told its real name.
        if before.name != after.name and self.fleet.channel(after.id) is after:
            await self.team.store.write(
                "UPDATE conversations SET name = ? WHERE id = ? AND name != ''",
                after.name, str(after.id),
            )  # fmt: skip

    def _echo(self, key: object, message: discord.Message) -> None:
        """One of the team's own messages is on screen, perhaps before Discord has said so."""
        waiting = self.fleet.echoes.get(key)
        if waiting and not waiting.done() and self.fleet.agent_of(message.author.id):
            waiting.set_result(message)

    async def _hear(self, message: discord.Message, *, wakes: bool) -> None:
        if not message.guild:
            await self.fleet.settled[self.agent].wait()  # or every member would look a stranger
        if isinstance(message.channel, discord.PartialMessageable):  # a thread not in the cache
            client = self.fleet.clients[self.agent]
            fetched = await persistently(client.fetch_channel, message.channel.id)
            message.channel = cast(discord.Thread, fetched)
        await pass_on(self.team, self.fleet, message, wakes=wakes)

    async def _erase(self, server: int | None, ids: set[int]) -> None:
        guild = self.fleet.clients[self.agent].get_guild(server or 0)
        fresh = [str(id) for id in ids if self.fleet.first_to_hear(("deleted", id))]
        if fresh and (not guild or self.fleet.is_served(guild)):
            await self.team.ledger.delete(fresh)

    async def _erase_conversation(self, id: int) -> None:
        if self.fleet.first_to_hear(("gone", id)):
            if here := await self.team.ledger.conversation(str(id)):
                await self.team.dispatcher.stop(here, self.fleet.surface)
            await self.team.ledger.delete_conversation(str(id))
