"""`POST /chat`: sessions that keep their history, streamed as events that name the speaker."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from typing import Annotated
from weakref import WeakValueDictionary

from aiohttp import web
from pydantic import AliasChoices, BaseModel, Field, StringConstraints, field_validator

from bots.http.exchange import CALLER, Exchange
from bots.http.pieces import Piece, Step
from bots.http.wire import Events, Refusal, read_body
from bots.requests import TEXT_LIMIT, asked
from shared.model.calls import Json
from shared.records import Conversation, Kind
from shared.team import Team

SessionId = Annotated[str, StringConstraints(pattern=r"^[\w.:@/+=|-]*$", max_length=200)]


class ChatBody(BaseModel, coerce_numbers_to_str=True):
    message: str = Field(max_length=TEXT_LIMIT)
    session: SessionId | None = Field(
        None, validation_alias=AliasChoices("sessionId", "sessionKey", "session_id")
    )
    images: list[object] | None = None

    @field_validator("message")
    @classmethod
    def _has_words(cls, message: str) -> str:
        if not message.strip():
            raise ValueError("it is empty")
        return message

    @field_validator("images")
    @classmethod
    def _text_only(cls, images: list[object] | None) -> None:
        if images:
            raise ValueError("this API takes text only")


class Sessions:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._in_order: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def chat(self, request: web.Request) -> web.StreamResponse:
        began, body = time.monotonic(), await read_body(request, ChatBody)
        session = body.session or secrets.token_hex(12)
        here = Conversation(f"session:{session}", Kind.HTTP)
        heard = asked(body.message, here, CALLER, self._team.settings.language)
        events, spoken = Events(request), False
        in_order = self._in_order.setdefault(session, asyncio.Lock())
        try:
            async with Exchange(self._team, heard, in_order) as exchange:
                async for piece in exchange.pieces(events):
                    for event in self._events(piece, spoken):
                        await events.send(event)
                    spoken |= piece.opens
        except Refusal as refusal:
            if not events.response.prepared:
                raise
            await events.send({"type": "error", "message": refusal.message})
        took = round((time.monotonic() - began) * 1000)
        await events.send({"type": "done", "sessionId": session, "durationMs": took})
        return events.response

    def _events(self, piece: Piece, spoken: bool) -> Iterator[Json]:
        """A caller that only joins the `text` events must get readable text too."""
        speech, post = piece.speech, piece.speech.post
        who = {"agent": speech.agent, "name": self._team.souls.known.name(speech.agent)}
        if piece.step != Step.FINAL:
            gap = "\n\n" if piece.opens and spoken else ""
            yield {"type": "text", **who, "content": gap + piece.text}
            if piece.step == Step.WITHDRAWN:
                yield {"type": "withdrawn", **who}
            return
        if post.notice:
            yield {"type": "error" if post.failure else "warning", **who, "message": post.text}
        elif speech.text:
            yield {"type": "answer", **who, "text": speech.text}
        if post.footnote:
            yield {"type": "warning", **who, "message": post.footnote}
