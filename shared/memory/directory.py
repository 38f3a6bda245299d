"""What memory needs to ask Discord."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from shared.memory.permissions import Member, Server
from shared.records import Conversation, Message


class Directory(Protocol):
    """No method raises for a fault at Discord. What cannot be found out counts as no."""

    def servers(self) -> Mapping[str, Server]:
        """The served servers as they stand now, with the channels that the team can read."""

    def conversation(self, id: str) -> Conversation | None:
        """A channel or open thread that the team can read."""

    async def member(self, server: str, person: str) -> Member | None: ...

    async def in_thread(self, thread: Conversation, person: str) -> bool: ...

    async def unchecked(self, messages: Sequence[Message]) -> list[Message]:
        """Those that may have been edited or deleted while the team was not listening."""

    async def check(self, messages: Sequence[Message]) -> None:
        """Bring these messages, and their pages, up to date in the ledger."""

    async def look_up(self, conversation: Conversation, message: str) -> Message | None:
        """A message that the ledger never held."""


class NoDiscord:
    def servers(self) -> Mapping[str, Server]:
        return {}

    def conversation(self, id: str) -> Conversation | None:
        return None

    async def member(self, server: str, person: str) -> Member | None:
        return None

    async def in_thread(self, thread: Conversation, person: str) -> bool:
        return False

    async def unchecked(self, messages: Sequence[Message]) -> list[Message]:
        return []

    async def check(self, messages: Sequence[Message]) -> None:
        return None

    async def look_up(self, conversation: Conversation, message: str) -> Message | None:
        return None
