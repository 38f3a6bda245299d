"""The surface off Discord: it keeps what is said until the terminal or an HTTP caller takes it."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from shared.records import Attachment, Conversation, Message
from shared.surface import Approval, Gone, Post, Presence

_PREVIEW_GAP = 0.05
_NOTHING = Post("")


@dataclass(eq=False)
class Speech:
    """One turn's message, or a notice. Until it is final, any of it may yet be rewritten."""

    agent: str
    post: Post = _NOTHING
    id: str = ""
    final: bool = False

    @property
    def text(self) -> str:
        """With its files, as there is nowhere to attach them."""
        parts = [self.post.text]
        for file in self.post.files:
            fence = "`" + max(re.findall("`+", f"`` {file.text}"), key=len)
            parts.append(f"`{file.name}`\n{fence}\n{file.text.rstrip()}\n{fence}")
        return "\n\n".join(filter(None, parts))


class Transcript:
    """Serves one conversation at a time."""

    def __init__(self, *, solo: bool = False) -> None:
        self.speeches: list[Speech] = []  # not yet taken, in the order that they began
        self.changed = asyncio.Event()
        self.offer: Speech | None = None  # the latest notice that could be continued
        self._solo = solo
        self._speaking: dict[str, Speech] = {}

    def take_final(self) -> list[Speech]:
        final = [speech for speech in self.speeches if speech.final]
        self.speeches = [speech for speech in self.speeches if not speech.final]
        return final

    def room(self, conversation: Conversation, agent: str) -> None:
        return None

    def presence(self, conversation: Conversation) -> Presence:
        return Presence(solo=self._solo)

    async def can_post(self, conversation: Conversation, agent: str) -> bool:
        return True

    @asynccontextmanager
    async def typing(self, conversation: Conversation, agent: str) -> AsyncIterator[None]:
        speech = self._speaking[agent] = Speech(agent)
        self.speeches.append(speech)
        self.changed.set()
        try:
            yield
        except BaseException:
            speech.post = _NOTHING  # half an answer must not pass for a whole one
            raise
        finally:
            speech.final = True
            self.changed.set()

    async def pace(self, conversation: Conversation, agent: str) -> None:
        await asyncio.sleep(_PREVIEW_GAP)

    async def post(self, conversation: Conversation, agent: str, key: str, post: Post) -> str:
        id, speech = f"{conversation.kind}:{key}", self._speaking.get(agent)
        if post.notice:
            self.speeches.append(notice := Speech(agent, post, id, final=True))
            self.offer = notice if post.resumes else self.offer
        elif speech and not speech.final:
            speech.id, speech.post = id, post
        self.changed.set()
        return id

    async def edit(self, conversation: Conversation, agent: str, id: str, post: Post) -> None:
        if not self._rewrite(agent, id, post):
            raise Gone

    async def delete(self, conversation: Conversation, agent: str, id: str) -> None:
        self._rewrite(agent, id, _NOTHING)

    async def approve(self, conversation: Conversation, agent: str, approval: Approval) -> bool:
        return False

    async def open_thread(self, conversation: Conversation, message: Message) -> Conversation:
        return conversation

    async def download(self, message: Message, attachment: Attachment) -> bytes:
        raise OSError("only Discord serves files")

    def _rewrite(self, agent: str, id: str, post: Post) -> bool:
        speech = self._speaking.get(agent)
        if not speech or speech.final or speech.id != id:
            return False
        speech.post = post
        self.changed.set()
        return True
