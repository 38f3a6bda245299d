"""The one protocol through which the team reaches people: Discord, the terminal or HTTP."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from shared.phrases import Language
from shared.records import Attachment, Conversation, Message


class Unwritable(Exception):
    """Nothing can be posted: the conversation is locked or deleted, or a permission is missing."""


class Gone(Exception):
    """The message to edit was deleted."""


@dataclass(frozen=True, slots=True)
class File:
    name: str
    text: str


@dataclass(frozen=True, slots=True)
class Post:
    """One message as it should stand on screen."""

    text: str
    footnote: str = ""  # small print below it: what the agent is doing, or what was left out
    notice: bool = False  # the product speaks, not the agent
    failure: bool = False  # a notice in place of an answer
    files: tuple[File, ...] = ()
    resumes: int = 0  # the request that its Continue button would resume
    language: Language = "en"


@dataclass(frozen=True, slots=True)
class Approval:
    """A tool call that waits for a person's yes."""

    tool: str
    arguments: str  # whole, as JSON
    language: Language
    seconds: float  # no answer by then means no


@dataclass(frozen=True, slots=True)
class Presence:
    """How the agents appear in one conversation."""

    accounts: Mapping[str, str] = field(default_factory=dict)  # agent -> its own bot's user id
    roles: Mapping[str, str] = field(default_factory=dict)  # agent -> its bot's managed role
    trusted: Mapping[str, str] = field(default_factory=dict)  # trusted bot's name -> user id
    away: frozenset[str] = frozenset()
    solo: bool = False  # no teammate can join in, as in a DM


class Surface(Protocol):
    def room(self, conversation: Conversation, agent: str) -> int | None:
        """Characters in one message. None means no limit, and Markdown tables stay as they are."""

    def presence(self, conversation: Conversation) -> Presence: ...

    async def can_post(self, conversation: Conversation, agent: str) -> bool: ...

    def typing(self, conversation: Conversation, agent: str) -> AbstractAsyncContextManager[None]:
        """Spans one whole turn. Entering must not wait for the network."""

    async def pace(self, conversation: Conversation, agent: str) -> None:
        """Wait until another preview may be shown."""

    async def post(self, conversation: Conversation, agent: str, key: str, post: Post) -> str:
        """Show a new message and return its id. The same `key` never makes a second one."""

    async def edit(self, conversation: Conversation, agent: str, id: str, post: Post) -> None: ...

    async def delete(self, conversation: Conversation, agent: str, id: str) -> None: ...

    async def approve(self, conversation: Conversation, agent: str, approval: Approval) -> bool:
        """Ask someone who may approve. With nobody to ask, the answer is no."""

    async def open_thread(self, conversation: Conversation, message: Message) -> Conversation:
        """The thread grown from `message`, or `conversation` if there can be none."""

    async def download(self, message: Message, attachment: Attachment) -> bytes:
        """Raises OSError if the file cannot be had."""
