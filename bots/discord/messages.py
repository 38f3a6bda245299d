"""Sending, editing and deleting one message, exactly once, through rate limits and outages."""

import asyncio
import io
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import discord

from cogs.base import MESSAGE_LIMIT
from cogs.convert import defused
from cogs.fleet import Fleet
from cogs.requests import continue_button
from cogs.retry import persistently
from shared.phrases import Phrase
from shared.surface import Gone, Post, Unwritable

T = TypeVar("T")

_WARNING = "⚠️ "
_UNKNOWN_MESSAGE, _NOT_ITS_AUTHOR, _ARCHIVED, _LOCKED = 10008, 50005, 50083, 160005
_NO_FILES = Phrase(
    "My files could not be attached. Give my bot the Attach Files permission.",
    "无法附上文件。请给我的机器人“添加附件”权限。",
)

# By nonce or message: when discord.py repeats a request, that must not land after a later one.
_in_order: WeakValueDictionary[int | str, asyncio.Lock] = WeakValueDictionary()


class NotItsAuthor(Gone):
    """Another bot wrote it."""


class Outlet:
    """One bot's voice in one conversation."""

    def __init__(self, fleet: Fleet, client: discord.Client, conversation: str, label: str) -> None:
        self._fleet, self._client, self._label = fleet, client, label
        self.channel = client.get_partial_messageable(int(conversation))

    async def send(self, nonce: str, post: Post) -> int:
        async def request() -> discord.Message:
            async with _in_order.setdefault(nonce, asyncio.Lock()):
                parts = self._parts(post, files="files")
                return await self.channel.send(nonce=nonce, suppress_embeds=True, **parts)

        try:
            sent = await self._confirmed(nonce, request)
        except Unwritable:
            if not post.files:
                raise
            return await self.send(nonce, _without_files(post))
        # A nonce that was used before brings back the earlier message, as it stood.
        if sent.content != self._content(post) or len(sent.attachments) != len(post.files):
            await self.edit(sent.id, post)
        return sent.id

    async def edit(self, id: int, post: Post) -> None:
        async def request() -> discord.Message:
            async with _in_order.setdefault(id, asyncio.Lock()):
                parts = self._parts(post, files="attachments")
                return await self.channel.get_partial_message(id).edit(**parts)

        try:
            await self._confirmed(object() if post.files else (id, self._content(post)), request)
        except Unwritable:
            if not post.files:
                raise
            await self.edit(id, _without_files(post))

    async def delete(self, id: int) -> None:
        await self._request(self.channel.get_partial_message(id).delete)

    def _content(self, post: Post) -> str:
        small_print = [f"-# {line.removeprefix('-# ')}" for line in post.footnote.splitlines()]
        lines = [_WARNING * post.failure + post.text, *small_print]
        text = "\n".join(filter(None, lines))
        # Only code may write a label, or a model could pose as an agent that has no token.
        return (self._label + (text if self._label else defused(text)))[:MESSAGE_LIMIT].strip()

    def _parts(self, post: Post, files: str) -> dict[str, Any]:
        content = self._content(post)
        ours = [*self._fleet.accounts.values(), *self._fleet.trusted.values()]
        pinged = [discord.Object(int(id)) for id in ours if f"<@{id}>" in content]
        parts = {
            "content": content,
            "view": continue_button(post.resumes, post.language) if post.resumes else None,
            "allowed_mentions": discord.AllowedMentions(
                everyone=False, roles=False, replied_user=False, users=pinged[:100]
            ),
        }
        uploads = [discord.File(io.BytesIO(each.text.encode()), each.name) for each in post.files]
        return parts | ({files: uploads} if uploads else {})

    async def _confirmed(
        self, key: Hashable, request: Callable[[], Awaitable[discord.Message]]
    ) -> discord.Message:
        """By Discord's reply, or by any client hearing it: a reply can be seconds late."""
        echo = self._fleet.echoes[key] = asyncio.get_running_loop().create_future()
        reply = asyncio.ensure_future(self._request(request))
        try:
            await asyncio.wait([echo, reply], return_when=asyncio.FIRST_COMPLETED)
            return reply.result() if reply.done() else echo.result()
        finally:
            self._fleet.echoes.pop(key, None)
            reply.cancel()

    async def _request(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            try:
                return await persistently(request)
            except discord.HTTPException as error:
                if error.code != _ARCHIVED:
                    raise
            await persistently(self._client.http.edit_channel, self.channel.id, archived=False)
            return await persistently(request)
        except discord.HTTPException as error:
            if error.code in (_UNKNOWN_MESSAGE, _NOT_ITS_AUTHOR):
                raise (Gone if error.code == _UNKNOWN_MESSAGE else NotItsAuthor) from None
            if error.status == 401 and self._client.user:  # its gateway will be closed too
                self._fleet.away.add(self._fleet.agent_of(self._client.user.id))
            if error.status in (401, 403, 404) or error.code in (_ARCHIVED, _LOCKED):
                raise Unwritable(error.text) from None
            raise
        except RuntimeError:
            if self._client.is_closed():
                raise Unwritable("its bot is away") from None
            raise


def _without_files(post: Post) -> Post:
    return replace(
        post, files=(), footnote=f"{post.footnote}\n{_NO_FILES.say(post.language)}".strip()
    )
