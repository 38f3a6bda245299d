"""Discord going out: which bot speaks for an agent, whether it may, and how often."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
import discord

from bots.discord.approvals import ask_approval
from bots.discord.messages import NotItsAuthor, Outlet
from cogs.base import MESSAGE_LIMIT
from cogs.convert import conversation_of, label
from cogs.fleet import Fleet, GuildPlace, own_permissions
from cogs.retry import persistently, shielded
from shared.records import THREADS, Attachment, Conversation, Kind, Message
from shared.surface import Approval, Gone, Post, Presence, Unwritable
from shared.text.names import Names

log = logging.getLogger(__name__)

PREVIEW_GAP = 1.2  # for one bot in one conversation, so that a slot stays spare for the last edit
PREVIEWS_A_SECOND = 15  # for one bot in all, of the 50 requests that it may make
_TYPING_DELAY, _TYPING_LASTS = 0.15, 8
_THREAD_EXISTS = 160004


class DiscordSurface:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._typing: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._next_preview: dict[tuple[str, str], float] = {}  # by bot, and conversation or ""

    def room(self, conversation: Conversation, agent: str) -> int:
        return MESSAGE_LIMIT - len(self._label(agent))

    def presence(self, conversation: Conversation) -> Presence:
        fleet = self._fleet
        if conversation.kind == Kind.DM:
            own = {agent: id for agent, id in fleet.accounts.items() if agent == conversation.agent}
            return Presence(own, solo=True)
        views = (client.get_guild(int(conversation.server)) for client in fleet.clients.values())
        guild = next((view for view in views if view and not view.unavailable), None)
        agents = {int(id): agent for agent, id in fleet.accounts.items()}
        roles = {
            agents[role.tags.bot_id]: str(role.id)
            for role in (guild.roles if guild else ())
            if role.tags and role.tags.bot_id in agents
        }
        return Presence(fleet.accounts, roles, fleet.trusted, frozenset(fleet.away))

    async def can_post(self, conversation: Conversation, agent: str) -> bool:
        fleet, bot = self._fleet, self._bot(conversation, agent)
        while bot not in fleet.away and not fleet.settled[bot].is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(fleet.settled[bot].wait(), 3)
            if bot in fleet.clients:
                break  # it can post without its gateway
            bot = self._bot(conversation, agent)
        if not (client := fleet.clients.get(bot := self._bot(conversation, agent))):
            return False
        if conversation.kind == Kind.DM or self._cached_yes(client, conversation):
            return True
        # This client may simply not have heard yet of a new channel or permission.
        try:
            channel = await persistently(client.fetch_channel, int(conversation.id))
        except discord.HTTPException:
            return False
        return isinstance(channel, GuildPlace) and (
            channel.guild.me is None or _may_send(channel, conversation)
        )

    @asynccontextmanager
    async def typing(self, conversation: Conversation, agent: str) -> AsyncIterator[None]:
        key = (conversation.id, agent)
        task = self._typing[key] = asyncio.create_task(self._keep_typing(conversation, agent))
        try:
            yield
        finally:
            task.cancel()
            if self._typing.get(key) is task:
                del self._typing[key]

    async def pace(self, conversation: Conversation, agent: str) -> None:
        bot, due = self._bot(conversation, agent), self._next_preview
        for key, gap in (((bot, conversation.id), PREVIEW_GAP), ((bot, ""), 1 / PREVIEWS_A_SECOND)):
            slot = max(due.get(key, 0), time.monotonic())
            due[key] = slot + gap
            await asyncio.sleep(slot - time.monotonic())

    async def post(self, conversation: Conversation, agent: str, key: str, post: Post) -> str:
        if typing := self._typing.get((conversation.id, agent)):
            typing.cancel()  # the message ends it on screen
        now = time.monotonic()
        self._next_preview = {key: due for key, due in self._next_preview.items() if due > now}
        self._next_preview[self._bot(conversation, agent), conversation.id] = now + PREVIEW_GAP
        return str(await self._outlet(conversation, agent).send(key, post))

    async def edit(self, conversation: Conversation, agent: str, id: str, post: Post) -> None:
        try:
            await self._outlet(conversation, agent).edit(int(id), post)
        except NotItsAuthor:
            await self._delete_through_its_author(conversation, id)
            raise

    async def delete(self, conversation: Conversation, agent: str, id: str) -> None:
        try:
            with suppress(Gone):
                await self._outlet(conversation, agent).delete(int(id))
        except Unwritable:
            await self._delete_through_its_author(conversation, id)

    async def approve(self, conversation: Conversation, agent: str, approval: Approval) -> bool:
        channel = self._outlet(conversation, agent).channel
        return await ask_approval(
            self._fleet, channel, approval, person=conversation.person, label=self._label(agent)
        )

    async def open_thread(self, conversation: Conversation, message: Message) -> Conversation:
        words = Names(self._fleet.souls.current(), Presence()).without_agents(message.text)
        name = " ".join(words.replace("->", " ").replace("→", " ").split())[:100]
        for client in list(self._fleet.clients.values()):
            channel = client.get_channel(int(conversation.id))
            if isinstance(channel, discord.TextChannel):
                granted = own_permissions(channel)
                if granted.create_public_threads and granted.send_messages_in_threads:
                    with suppress(discord.HTTPException):
                        thread = await _thread_from(channel, message, name or message.author.name)
                        return conversation_of(thread, self._fleet)
        log.warning("No thread in %s: a bot needs Create Public Threads there.", conversation.id)
        return conversation

    async def download(self, message: Message, attachment: Attachment) -> bytes:
        for client in list(self._fleet.clients.values()):
            with suppress(discord.HTTPException, aiohttp.ClientError):
                with suppress(discord.NotFound, discord.Forbidden):
                    return await client.http.get_from_cdn(attachment.url)
                # Links expire, and the message has a fresh one.
                channel = client.get_partial_messageable(int(message.conversation))
                fresh = await shielded(channel.fetch_message(int(message.id)))
                forwarded = [a for each in fresh.message_snapshots for a in each.attachments]
                for each in (*fresh.attachments, *forwarded):
                    if each.filename == attachment.name:
                        return await each.read()
        raise OSError("no bot could download it")

    async def _delete_through_its_author(self, conversation: Conversation, id: str) -> None:
        """An agent with no token may have begun its answer through another bot."""
        for client in list(self._fleet.clients.values()):
            with suppress(Gone, Unwritable):
                return await Outlet(self._fleet, client, conversation.id, "").delete(int(id))
        return None

    def _bot(self, conversation: Conversation, agent: str) -> str:
        """An agent with no token speaks through the first teammate that can post there."""
        fleet = self._fleet
        if conversation.kind == Kind.DM:
            return conversation.agent
        if agent in fleet.bots:
            return agent
        hosts = [each for each in fleet.bots if each not in fleet.away] or fleet.bots
        able = (
            h
            for h in hosts
            if h in fleet.clients and self._cached_yes(fleet.clients[h], conversation)
        )
        return next(able, hosts[0])

    def _label(self, agent: str) -> str:
        return "" if agent in self._fleet.bots else label(self._fleet.souls.known.name(agent))

    def _outlet(self, conversation: Conversation, agent: str) -> Outlet:
        if not (client := self._fleet.clients.get(self._bot(conversation, agent))):
            raise Unwritable("its bot is away")
        return Outlet(self._fleet, client, conversation.id, self._label(agent))

    def _cached_yes(self, client: discord.Client, conversation: Conversation) -> bool:
        channel = client.get_channel(int(conversation.id))
        if channel is None and conversation.kind == Kind.THREAD:  # archived, or brand new
            channel = client.get_channel(int(conversation.parent))
        return isinstance(channel, GuildPlace) and _may_send(channel, conversation)

    async def _keep_typing(self, conversation: Conversation, agent: str) -> None:
        await asyncio.sleep(_TYPING_DELAY)  # the model is asked first, and a quick one needs none
        with suppress(discord.HTTPException, aiohttp.ClientError, OSError, Unwritable):
            while True:
                await shielded(self._outlet(conversation, agent).channel.typing())
                await asyncio.sleep(_TYPING_LASTS)


def _may_send(channel: GuildPlace, conversation: Conversation) -> bool:
    granted = own_permissions(channel)
    if isinstance(channel, discord.Thread) and channel.locked and not granted.manage_threads:
        return False
    in_thread = conversation.kind in THREADS
    return granted.view_channel and (
        granted.send_messages_in_threads if in_thread else granted.send_messages
    )


async def _thread_from(channel: discord.TextChannel, message: Message, name: str) -> object:
    try:
        return await persistently(
            channel.get_partial_message(int(message.id)).create_thread, name=name
        )
    except discord.HTTPException as error:
        if error.code != _THREAD_EXISTS:
            raise
        return await persistently(channel.guild.fetch_channel, int(message.id))
