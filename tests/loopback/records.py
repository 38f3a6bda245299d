"""The things that Discord is made of. Messages stay plain JSON, as on the wire."""

from __future__ import annotations

import base64
import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

TEXT, DM, VOICE, CATEGORY, ANNOUNCEMENTS = 0, 1, 2, 4, 5
PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 11, 12, 15
CONTENT_FLAG, LIMITED_CONTENT_FLAG = 1 << 18, 1 << 19
HOUR, DAY = 3600, 86400

_EPOCH_MS = 1_420_070_400_000
_serial = itertools.count()


def snowflake(ago=0.0):
    milliseconds = int((time.time() - ago) * 1000) - _EPOCH_MS
    return str(milliseconds << 22 | next(_serial) % (1 << 22))


def timestamp(ago=0.0):
    return datetime.fromtimestamp(time.time() - ago, UTC).isoformat()


@dataclass(eq=False)
class Application:
    owner: User
    team: list[User] = field(default_factory=list)  # a developer team, which `owner` leads
    flags: int = LIMITED_CONTENT_FLAG
    may_set_flags: bool = True
    public: bool = False
    commands: dict[str | None, list[Json]] = field(default_factory=dict)  # by guild id


@dataclass(eq=False)
class User:
    name: str
    bot: bool = False
    global_name: str | None = None
    locale: str = "en-US"
    accepts_dms: bool = True
    app: Application | None = field(default=None, repr=False)
    id: str = field(default_factory=snowflake)

    @property
    def mention(self):
        return f"<@{self.id}>"

    @property
    def token(self):
        return base64.b64encode(self.id.encode()).decode().rstrip("=") + ".loopbk." + "x" * 38

    @property
    def agent(self):
        """The id of the agent that speaks through this bot."""
        return self.name.lower().replace(" ", "-")


@dataclass(eq=False)
class Role:
    name: str
    guild: Guild = field(repr=False)
    permissions: int = 0
    bot: User | None = None  # set for the managed role that a bot joins with
    id: str = field(default_factory=snowflake)

    @property
    def mention(self):
        return f"<@&{self.id}>"


@dataclass(eq=False)
class Member:
    user: User
    roles: list[Role] = field(default_factory=list)
    nick: str | None = None
    joined_at: str = field(default_factory=timestamp)


@dataclass(eq=False)
class Guild:
    name: str
    owner: User
    locale: str = "en-US"
    id: str = field(default_factory=lambda: snowflake(365 * DAY))
    roles: dict[str, Role] = field(default_factory=dict, repr=False)
    members: dict[str, Member] = field(default_factory=dict, repr=False)

    @property
    def everyone(self):
        return self.roles[self.id]

    def role_of(self, bot):
        return next(role for role in self.roles.values() if role.bot is bot)


@dataclass(frozen=True)
class Overwrite:
    for_member: bool
    allow: int = 0
    deny: int = 0


@dataclass(eq=False)
class Channel:
    name: str
    guild: Guild | None
    type: int = TEXT
    parent: Channel | None = None  # a thread's channel, or a channel's category
    overwrites: dict[str, Overwrite] = field(default_factory=dict, repr=False)
    members: list[User] = field(default_factory=list)  # of a thread, or a DM's person and bot
    topic: str | None = None
    archived: bool = False
    locked: bool = False
    archive_changed_at: str = field(default_factory=timestamp)
    id: str = field(default_factory=snowflake)
    last_message_id: str | None = None  # stays when that message is deleted
    messages: dict[str, Json] = field(default_factory=dict, repr=False)

    @property
    def is_thread(self):
        return self.type in (PUBLIC_THREAD, PRIVATE_THREAD)

    @property
    def mention(self):
        return f"<#{self.id}>"


@dataclass(frozen=True)
class Event:
    """Something that a bot did, with the message as it stood at that moment."""

    kind: str  # create, edit, delete, typing, react or answer
    bot: User
    channel: Channel
    message: Json
    at: float = field(default_factory=time.monotonic)


def components_of(message):
    """Every component of a message or a modal, at any depth."""
    inner = [message[key] for key in ("component", "accessory") if key in message]
    tops = [*(message.get("components") or []), *inner]
    return [each for top in tops for each in (top, *components_of(top))]


def buttons_of(message):
    """The labels of the buttons that can be pressed."""
    found = [each for each in components_of(message) if each["type"] == 2]
    return [button.get("label") or "" for button in found if not button.get("disabled")]


def text_of(message):
    """Everything a reader sees: content, embeds and text components."""
    parts = [message.get("content")]
    for embed in message.get("embeds") or []:
        parts += [embed.get("title"), embed.get("description")]
        parts += [f"{each['name']} {each['value']}" for each in embed.get("fields", [])]
    parts += [each.get("content") for each in components_of(message)]
    return "\n".join(filter(None, parts))
