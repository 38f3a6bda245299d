"""What memory needs to ask Discord."""

from collections.abc import Mapping, Sequence

from shared.memory.permissions import Member, Server
from shared.records import Conversation, Message


class Directory:
    """This one has no Discord. No method raises: what cannot be found out counts as no."""

    def servers(self) -> Mapping[str, Server]:
        """The served servers as they stand now, with the channels that the team can read."""
        return {}

    def conversation(self, id: str) -> Conversation | None:
        """A channel or open thread that the team can read."""
        return None

    async def member(self, server: str, person: str) -> Member | None:
        return None

    async def in_thread(self, thread: Conversation, person: str) -> bool:
        return False

    async def unchecked(self, messages: Sequence[Message]) -> list[Message]:
        """Those that may have been edited or deleted while the team was not listening."""
        return []

    async def check(self, messages: Sequence[Message]) -> None:
        """Bring these messages, and their pages, up to date in the ledger."""

    async def look_up(self, conversation: Conversation, message: str) -> Message | None:
        """A message that the ledger never held."""
        return None
