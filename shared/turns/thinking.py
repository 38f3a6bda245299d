"""From a prompt to an answer: the model's stream, rounds of tools, and a context too small."""

import re
import time
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from shared.model.calls import Completion, Json
from shared.model.client import Call
from shared.model.endpoint import Endpoint
from shared.model.faults import OVERFLOW, ModelError
from shared.prompt.compose import system_message, task_for, user_message
from shared.records import Author, Conversation, Reader, Voice
from shared.souls.roster import Roster
from shared.surface import Post, Surface
from shared.text.cut import cut_middle
from shared.text.names import Names
from shared.text.polish import closes_unopened_reasoning, polish
from shared.text.tags import without_reasoning
from shared.tools.toolbox import Errand, Kit
from shared.turns import notices
from shared.turns.answer import Answer
from shared.turns.records import Job
from shared.turns.screen import Screen

if TYPE_CHECKING:
    from shared.team import Team

TOOL_ROUNDS = 12
_SMALLEST_SHARE = 1 / 32
_SILENCE = re.compile(r"no\W?_?reply", re.IGNORECASE)
_CUT = dict.fromkeys(("length", "model_length"), notices.CUT_BY_CAP)
_CUT |= dict.fromkeys(("content_filter", "sensitive"), notices.CUT_BY_FILTER)
_LAST_ROUND = "\n(No more tools in this turn. Answer now.)"


@dataclass
class Trace:
    """For /why: seconds since the turn began, and ids. Never text."""

    began: float = field(default_factory=time.monotonic)
    steps: dict[str, float] = field(default_factory=dict)
    recalled: list[str] = field(default_factory=list)

    def mark(self, step: str) -> None:
        if step not in self.steps:
            self.steps[step] = round(time.monotonic() - self.began, 3)


class Thinking:
    def __init__(
        self,
        team: "Team",
        surface: Surface,
        here: Conversation,
        job: Job,
        roster: Roster,
        screen: Screen,
        trace: Trace,
    ) -> None:
        self.team, self.surface, self.here, self.job = team, surface, here, job
        self.roster, self.screen, self.trace = roster, screen, trace
        self.soul, self.language = roster.souls[job.turn.agent], job.request.language
        self.presence = surface.presence(here)
        self.names = Names(roster, self.presence)
        self.reader = Reader(here, _sole_asker(job), job.turn.id)
        self._prompt: list[Json] = []
        self._rounds: list[Json] = []  # tool calls and their results
        self._share = 1.0  # of the usual room for what is not the system message
        self._said = ""  # in earlier rounds
        self.remarks: list[str] = []
        self._waits_for_tag: bool | None = None
        self._seen = 0  # characters of the stream searched for a closing tag

    async def answer(self) -> tuple[Answer, tuple[str, ...]]:
        """Also the teammates that it hands work to."""
        asker = Author(self.job.request.asker, "", Voice(self.job.request.voice))
        approve = partial(self.surface.approve, self.here, self.soul.id)
        kit = await self.team.toolbox.kit(
            self.soul, Errand(self.reader, asker, self.language, approve)
        )
        if not await self._build_prompt(kit):
            return Answer(), ()
        for rounds_left in reversed(range(TOOL_ROUNDS + 1)):
            completion = await self._complete(kit)
            if words := polish(completion.text, self.names, self.soul.id, done=True):
                self._said = f"{self._said}\n\n{words}".strip()
            if not completion.calls or not rounds_left or completion.finish in _CUT:
                break
            self.screen.preview(
                partial(self._preview, self._said, "", status=kit.status(completion.calls))
            )
            results = await kit.run(completion.calls)
            results[-1] += _LAST_ROUND if rounds_left == 1 else ""
            self._rounds.append(completion.message)
            self._rounds += [
                {"role": "tool", "tool_call_id": call.id, "content": result}
                for call, result in zip(completion.calls, results, strict=True)
            ]
        self.trace.mark("model")
        return await self._conclude(completion, kit)

    async def _build_prompt(self, kit: Kit) -> bool:
        """False if the question was deleted before its turn came."""
        settings = self.team.settings
        material = await self.team.gatherer.gather(self.job, self.reader, self.surface, self._share)
        self.remarks += material.files.remarks
        self.trace.recalled = [m.id for passage in material.recalled for m in passage.messages]
        system = system_message(self.soul, self.roster, self.presence, kit.briefing)
        task = task_for(self.job, self.soul)
        text = settings.redact(user_message(material, self.here, task, settings.zone))
        images = [
            {"type": "image_url", "image_url": {"url": reading.image}}
            for _, reading in material.files.readings
            if reading.image
        ]
        self._prompt = [
            {"role": "system", "content": settings.redact(system)},
            {
                "role": "user",
                "content": [{"type": "text", "text": text}, *images] if images else text,
            },
        ]
        self.trace.mark("prompt")
        still_asked = any(message.id == self.job.request.message for message in material.window)
        return bool(material.current) or still_asked

    async def _complete(self, kit: Kit) -> Completion:
        while True:
            messages = [*self._prompt, *self._rounds]
            call = Call(
                self.soul, self.here.id, self.job.turn.id, messages, kit.schemas, self._hear
            )
            try:
                return await self.team.model.complete(call)
            except ModelError as error:
                if error.phrase != OVERFLOW or self._share <= _SMALLEST_SHARE:
                    raise
            self._share /= 2
            for message in self._rounds:
                if message["role"] == "tool":
                    size = max(len(message["content"]) // 2, 500)
                    message["content"] = cut_middle(message["content"], size)
            await self._build_prompt(kit)

    def _hear(self, endpoint: Endpoint, raw: str) -> float:
        self.trace.mark("first token")
        fresh = raw[max(min(self._seen, len(raw)) - len("</thinking>"), 0) :]
        self._seen = len(raw)
        known = self.team.unopened_reasoners.holds(endpoint)
        exposed = not known and "</think" in fresh.lower() and closes_unopened_reasoning(raw)
        if exposed:
            self.team.spawn(self.team.unopened_reasoners.add(endpoint))
        # Another turn may have found it out in the meantime.
        at_once, self._waits_for_tag = exposed or (known and self._waits_for_tag is False), known
        self.screen.preview(
            partial(self._preview, self._said, raw, wait_for_tag=known), at_once=at_once
        )
        return self.screen.slack

    def _preview(
        self, said: str, raw: str, *, wait_for_tag: bool = False, status: str = ""
    ) -> list[Post]:
        """It runs when the screen is ready, by when `self._said` may hold `raw` already."""
        words = polish(raw, self.names, self.soul.id, done=False, await_think_close=wait_for_tag)
        text = self.team.settings.redact(f"{said}\n\n{words}".strip())
        repaired = self.names.repair(text, self.soul.id, ping_trusted=False, done=False)
        room = self.surface.room(self.here, self.soul.id)
        return Answer(repaired.text, status).posts(self.names, room, self.language)

    async def _conclude(self, completion: Completion, kit: Kit) -> tuple[Answer, tuple[str, ...]]:
        text = self.team.settings.redact(self._said)
        repaired = self.names.repair(text, self.soul.id)
        trouble = _CUT.get(completion.finish, notices.OUT_OF_ROUNDS if completion.calls else None)
        if not text and not kit.files:
            aloud = without_reasoning(completion.text, done=True)[0]
            if not trouble and _SILENCE.search(aloud):
                return Answer(footnote="\n".join(self.remarks)), ()
            reason = (trouble or notices.EMPTY).say(self.language, rounds=TOOL_ROUNDS)
            return Answer(reason, failure=True), ()
        phrases = [trouble, completion.blind and notices.BLIND, self._share < 1 and notices.SHRUNK]
        remarks = [each.say(self.language, rounds=TOOL_ROUNDS) for each in phrases if each]
        hint = await self.team.memory.first_dm_hint(self.here, self.language)
        footnote = "\n".join(filter(None, [*self.remarks, *remarks, hint]))
        answer = Answer(repaired.text, footnote, tuple(kit.files), calls_bot=bool(repaired.trusted))
        return answer, () if self.presence.solo else repaired.handoffs


def _sole_asker(job: Job) -> str:
    askers = {r.asker if r.alone and r.voice == Voice.PERSON else "" for r in job.requests}
    return askers.pop() if len(askers) == 1 else ""
