"""`/v1/models` and `/v1/chat/completions`: each agent, and the whole team, as a model."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import get_args

from aiohttp import web

from bots.http.completion_body import CompletionBody
from bots.http.exchange import CALLER, Exchange
from bots.http.pieces import Piece, Step
from bots.http.wire import Events, Refusal, read_body
from bots.requests import asked, said
from shared.memory.notes import PREFIX as NOTE
from shared.model.calls import Json
from shared.model.faults import CAPPED, FILTERED, OVERFLOW
from shared.phrases import Language
from shared.records import Author, Conversation, Kind, Voice
from shared.souls.soul import Soul
from shared.store.database import Store
from shared.team import Team
from shared.turns.notices import CUT_BY_CAP

TEAM = "team"
_PREFIX = "chatcmpl-"
_BATCH = 25  # messages in one transaction, as all other writes wait for it
_INSTRUCTOR = Author("http", "Instructions")
# They would be deleted before their vectors were of any use.
_LEAVE_UNEMBEDDED = (
    "DELETE FROM unembedded WHERE seq IN (SELECT seq FROM messages WHERE conversation = ?)"
)
_FAULTS = {
    CAPPED: (429, "insufficient_quota"),
    OVERFLOW: (400, "context_length_exceeded"),
    FILTERED: (400, "content_filter"),
}


class Completions:
    def __init__(self, team: Team) -> None:
        self._team = team

    async def models(self, request: web.Request) -> web.Response:
        ids = [TEAM, *self._team.souls.current().souls]
        return web.json_response({"object": "list", "data": [_model(id) for id in ids]})

    async def model(self, request: web.Request) -> web.Response:
        soul = self._soul(request.match_info["model"])
        return web.json_response(_model(soul.id if soul else TEAM))

    async def complete(self, request: web.Request) -> web.StreamResponse:
        body = await read_body(request, CompletionBody)
        completion = Completion(self._team, body, self._soul(body.model))
        return await (completion.streamed(Events(request)) if body.stream else completion.whole())

    def _soul(self, model: str) -> Soul | None:
        """None is the whole team."""
        souls, wanted = self._team.souls.current().souls, model.casefold()
        soul = next((s for s in souls.values() if wanted in (s.id, s.name.casefold())), None)
        if not soul and wanted != TEAM:
            known = ", ".join([TEAM, *souls])
            raise Refusal(404, "model_not_found", f"No such model. Choose from: {known}.", "model")
        return soul


class Completion:
    """A conversation that lasts for one request."""

    def __init__(self, team: Team, body: CompletionBody, soul: Soul | None) -> None:
        self._team, self._body, self._soul = team, body, soul
        self._here = Conversation(_PREFIX + secrets.token_hex(12), Kind.HTTP)
        model = soul.id if soul else TEAM
        self._head = {"id": self._here.id, "created": int(time.time()), "model": model}
        self._usage: dict[str, int] = {}
        self._finish = "stop"

    async def whole(self) -> web.Response:
        async with self._exchange() as exchange:
            pieces = [piece async for piece in exchange.pieces(None)]
        # Nothing has gone out yet, so what was withdrawn need never show.
        answers = [
            self._heading(piece) + piece.speech.text
            for piece in pieces
            if piece.step == Step.FINAL and _is_answer(piece)
        ]
        content = "\n\n".join([*answers, *self._conclude(pieces)])
        message = {"role": "assistant", "content": content}
        choices = [{"index": 0, "message": message, "finish_reason": self._finish}]
        return web.json_response(
            self._head | {"object": "chat.completion", "choices": choices, "usage": self._usage}
        )

    async def streamed(self, events: Events) -> web.StreamResponse:
        head, begun = self._head | {"object": "chat.completion.chunk"}, False

        async def send(text: str, *, opens: bool = False, finish: str | None = None) -> None:
            nonlocal begun
            gap = "\n\n" if opens and begun else ""
            delta = {"content": gap + text} | ({} if begun else {"role": "assistant"})
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            await events.send(head | {"choices": [choice]})
            begun = True

        try:
            finals = []
            async with self._exchange() as exchange:
                async for piece in exchange.pieces(events):
                    if piece.step == Step.FINAL:
                        finals.append(piece)
                    else:
                        heading = self._heading(piece) if piece.opens else ""
                        await send(heading + piece.text, opens=piece.opens)
            for remark in self._conclude(finals):
                await send(remark, opens=True)
        except Refusal as refusal:
            if not events.response.prepared:
                raise
            await events.send(refusal.body)
            return events.response
        await send("", finish=self._finish)
        if self._body.stream_options and self._body.stream_options.include_usage:
            await events.send(head | {"choices": [], "usage": self._usage})
        await events.send("[DONE]")
        return events.response

    def _heading(self, piece: Piece) -> str:
        name = self._team.souls.known.name(piece.speech.agent)
        return "" if self._soul else f"**{name}**\n\n"

    def _conclude(self, pieces: list[Piece]) -> list[str]:
        """What the product has to add to the answers. With no answer, a failure is an error."""
        finals, remarks = [piece for piece in pieces if piece.step == Step.FINAL], []
        for piece in finals:
            post = piece.speech.post
            if post.failure and not any(map(_is_answer, finals)):
                raise _refusal(post.text)
            cut = CUT_BY_CAP.say(post.language)
            self._finish = "length" if cut in post.footnote else self._finish
            if post.notice:
                remarks.append(f"{self._heading(piece) if post.failure else ''}[{post.text}]")
            remarks += [f"[{line}]" for line in post.footnote.splitlines() if line != cut]
        return remarks

    def _exchange(self) -> Exchange:
        agents, language = (self._soul.id,) if self._soul else (), self._team.settings.language
        heard = asked(self._body.question, self._here, CALLER, language, agents)
        return Exchange(self._team, heard, self._history())

    @asynccontextmanager
    async def _history(self) -> AsyncIterator[None]:
        """The caller's earlier messages are the window. Its instructions are standing notes."""
        team, here = self._team, self._here
        soul = self._soul or team.souls.current().lead
        authors = {"user": CALLER, "assistant": Author(soul.id, soul.name, Voice.AGENT)}
        history = [
            said(each.text, here, authors.get(each.role, _INSTRUCTOR))
            for each in self._body.history
        ]
        history = [replace(m, id=NOTE + m.id) if m.author == _INSTRUCTOR else m for m in history]
        try:
            for start in range(0, len(history), _BATCH):
                async with team.store.transaction() as db:
                    for message in history[start : start + _BATCH]:
                        await team.ledger.record(db, here, message)
                    await db.run(_LEAVE_UNEMBEDDED, here.id)
            yield
            ((prompt, output),) = await team.store.read(
                "SELECT total(prompt_tokens), total(output_tokens) FROM turns"
                " WHERE request IN (SELECT id FROM requests WHERE conversation = ?)",
                here.id,
            )
            self._usage = {"prompt_tokens": int(prompt), "completion_tokens": int(output)}
            self._usage["total_tokens"] = int(prompt + output)
        finally:
            await erase_completions(team.store, here.id)


async def erase_completions(store: Store, pattern: str = f"{_PREFIX}*") -> None:
    """One completion's conversation or, after a crash, all that are left."""
    async with store.transaction() as db:
        found = "SELECT id FROM conversations WHERE id GLOB ? AND kind = ?"
        ids = [tuple(row) for row in await db.run(found, pattern, Kind.HTTP)]
        await db.run_many("DELETE FROM messages WHERE conversation = ?", ids)
        await db.run_many("DELETE FROM requests WHERE conversation = ?", ids)
        await db.run_many("DELETE FROM state WHERE key = 'capped:' || ?", ids)
        await db.run_many("DELETE FROM conversations WHERE id = ?", ids)


def _model(id: str) -> Json:
    return {"id": id, "object": "model", "created": 0, "owned_by": "agenthub"}


def _is_answer(piece: Piece) -> bool:
    return bool(piece.speech.text) and not piece.speech.post.notice


def _refusal(notice: str) -> Refusal:
    for phrase, (status, code) in _FAULTS.items():
        if any(notice.startswith(phrase.say(language)) for language in get_args(Language)):
            return Refusal(status, code, notice)
    return Refusal(502, "model_failed", notice)
