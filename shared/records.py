"""The small frozen records that every step passes on. Ids are strings; "" means none."""

import time
from dataclasses import dataclass
from enum import StrEnum

from shared.phrases import Language

_DISCORD_EPOCH_MS = 1_420_070_400_000


class Kind(StrEnum):
    CHANNEL = "channel"
    THREAD = "thread"  # forum posts too
    PRIVATE_THREAD = "private_thread"
    DM = "dm"
    TERMINAL = "terminal"
    HTTP = "http"
    IMPORT = "import"  # no known audience
    OPEN_IMPORT = "open_import"  # opened to all by the operator


THREADS = (Kind.THREAD, Kind.PRIVATE_THREAD)
ON_DISCORD = (Kind.CHANNEL, *THREADS, Kind.DM)


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    kind: Kind
    name: str = ""
    server: str = ""
    parent: str = ""  # a thread's channel
    person: str = ""  # a DM's two sides
    agent: str = ""


class Voice(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    BOT = "bot"  # somebody else's bot or webhook
    SYSTEM = "system"  # notices and scheduled prompts: in the ledger, but in no window or index


@dataclass(frozen=True, slots=True)
class Author:
    id: str  # for an agent, its folder's name
    name: str
    voice: Voice = Voice.PERSON


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    url: str
    size: int
    media_type: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    id: str  # all digits only if Discord (or an import) issued it
    conversation: str
    author: Author
    at: float  # Unix time
    text: str  # as a reader sees it: `@Name` and `#channel`, not Discord's tokens
    reply_to: str = ""
    edited: float = 0.0
    attachments: tuple[Attachment, ...] = ()
    turn: int = 0  # the turn that wrote it


def time_of(id: str) -> float:
    """A Discord id tells when it was issued, by Discord's clock. Any other is taken to be new."""
    return ((int(id) >> 22) + _DISCORD_EPOCH_MS) / 1000 if id.isdecimal() else time.time()


@dataclass(frozen=True, slots=True)
class Heard:
    """A message on its way in, with what routing needs and the ledger does not keep."""

    message: Message
    conversation: Conversation
    raw: str  # the author's own words, with native mention tokens
    language: Language = "en"
    roles: tuple[str, ...] = ()  # the author's, highest first
    category: str = ""
    replied_agent: str = ""  # whose account wrote the message that it replies to
    agents: tuple[str, ...] = ()  # chosen outside the text: by /ask, a schedule or a model name
    direct: bool = False  # meant for the team, so the lead answers if no rule matches
    allowed: bool = True  # whether the author may ask the team here


@dataclass(frozen=True, slots=True)
class Reader:
    """Who will read an answer, and so what it may draw on."""

    conversation: Conversation
    asker: str = ""  # the person who alone asked for this turn
    turn: int = 0


@dataclass(frozen=True, slots=True)
class Passage:
    """Messages from one conversation, oldest first: a hit and its surroundings."""

    conversation: Conversation
    messages: tuple[Message, ...]
