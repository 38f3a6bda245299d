"""One turn, from its start to exactly one answer or one notice."""

import json
import logging
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from shared.errors import SetupError
from shared.model.faults import CAPPED, ModelError
from shared.prompt.files import keep_text
from shared.records import ON_DISCORD, Attachment, Author, Conversation, Message, Voice, time_of
from shared.store.database import StoreError
from shared.surface import File, Post, Surface, Unwritable
from shared.text.names import Names
from shared.turns import notices
from shared.turns.answer import Answer
from shared.turns.records import Job, State
from shared.turns.recovery import count_attempts
from shared.turns.screen import Screen
from shared.turns.thinking import Thinking, Trace

if TYPE_CHECKING:
    from shared.team import Team

log = logging.getLogger(__name__)

CRASH_LIMIT = 3


class Speaker:
    def __init__(
        self, team: "Team", surface: Surface, here: Conversation, job: Job, *, resumed: bool
    ) -> None:
        self.team, self.surface, self.here, self.job = team, surface, here, job
        self.turn, self.language = job.turn, job.request.language
        self.roster = team.souls.current()
        self.screen = Screen(team.store, surface, here, job.turn)
        self.trace = Trace()
        self.counted = not resumed  # whether the store knows of this attempt
        self._said: list[Message] = []
        self._files: tuple[File, ...] = ()  # on the last of them

    async def run(self) -> None:
        try:
            state = await self._speak(None if self.counted else await self._restore())
        except Unwritable as cause:
            log.warning(
                "unwritable agent=%s conversation=%s: %s", self.turn.agent, self.here.id, cause
            )
            state = State.SKIPPED
            if self.turn.agent in self.surface.presence(self.here).away:  # since the turn began
                with suppress(Unwritable):
                    await self._excuse()
        except StoreError:
            raise
        except Exception:
            log.exception("turn=%d could not be delivered", self.turn.id)
            state = State.FAILED
            apology = Post(notices.BROKE.say(self.language), notice=True, failure=True)
            with suppress(Exception):
                await self.screen.finish([apology])
        finally:
            self.screen.abandon()
        await self._end(state)

    async def _restore(self) -> Answer | None:
        rows = await self.team.store.read(
            "SELECT shown, answer FROM turns WHERE id = ?", self.turn.id
        )
        shown, answer = rows[0] if rows else ("", "")
        self.screen.restore(shown)
        # A stored answer could itself be what brings the process down.
        return Answer.load(answer) if answer and self.turn.attempts <= CRASH_LIMIT else None

    async def _speak(self, stored: Answer | None) -> State:
        agent = self.turn.agent
        if agent not in self.roster.souls or not await self.surface.can_post(self.here, agent):
            await self.screen.clear()
            await self._excuse()
            return State.SKIPPED
        if not self.counted:  # only now, since a start that never reached Discord is no attempt
            self.counted, self.turn.attempts = True, self.turn.attempts + 1
            await count_attempts(self.team.store, [self.turn.id], 1)
        async with self.surface.typing(self.here, agent):
            answer = stored or await self._think_and_store()
            names = Names(self.roster, self.surface.presence(self.here))
            posts = answer.posts(names, self.surface.room(self.here, agent), self.language)
            await self.screen.finish(posts, as_new=answer.calls_bot)
        self.trace.mark("delivered")
        self._said = [
            self._message(*each, names) for each in zip(self.screen.ids, posts, strict=True)
        ]
        self._files = answer.files
        if answer.failure:
            return State.FAILED
        return State.DONE if answer.text or answer.files else State.SILENT

    async def _think_and_store(self) -> Answer:
        answer, handoffs = await self._think()
        if answer.failure and answer.text and self.job.followed:
            stopped = notices.PIPELINE_STOPPED.say(self.language)
            answer = replace(answer, text=f"{answer.text} {stopped}")
        keep = ("UPDATE turns SET answer = ? WHERE id = ?", answer.dump(), self.turn.id)
        if handoffs:
            async with self.team.dispatcher.board(self.here, self.surface) as (db, board):
                await db.run(*keep)
                board.hand_off(self.turn.id, handoffs)
        else:
            await self.team.store.write(*keep)
        return answer

    async def _think(self) -> tuple[Answer, tuple[str, ...]]:
        thinking = Thinking(
            self.team, self.surface, self.here, self.job, self.roster, self.screen, self.trace
        )
        try:
            if self.turn.attempts <= CRASH_LIMIT:
                return await thinking.answer()
            reason = notices.GAVE_UP.say(self.language, crashes=CRASH_LIMIT)
        except ModelError as error:
            log.error("failed agent=%s conversation=%s: %s", self.turn.agent, self.here.id, error)
            repeated = error.phrase == CAPPED and await self._cap_was_announced()
            reason = "" if repeated else error.say(self.language)
        except (Unwritable, StoreError):
            raise
        except SetupError as error:  # an edit gave the SOUL an endpoint that cannot be used
            reason = str(error)
        except Exception:
            log.exception("turn=%d broke", self.turn.id)
            reason = notices.BROKE.say(self.language)
        return Answer(
            self.team.settings.redact(reason), "\n".join(thinking.remarks), failure=True
        ), ()

    async def _cap_was_announced(self) -> bool:
        """A channel is told once a day. A terminal or a program is told each time."""
        cap = f"{self.team.model.bill.today} {self.team.settings.daily_tokens}"
        changed = await self.team.store.write(
            "INSERT INTO state VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value"
            " WHERE value != excluded.value RETURNING 1",
            f"capped:{self.here.id}", cap,
        )  # fmt: skip
        return self.here.kind in ON_DISCORD and not changed

    async def _excuse(self) -> None:
        agent = self.turn.agent
        away = agent in self.surface.presence(self.here).away
        reason = notices.AWAY if away else notices.CANNOT_POST
        reason = reason if agent in self.roster.souls else notices.REMOVED
        text = reason.say(self.language, name=self.roster.name(agent))
        post = Post(text, notice=True, failure=True, language=self.language)
        if not await self.team.announce(self.here, self.surface, f"{self.turn.key}x", post):
            raise Unwritable("no agent may post there")

    def _message(self, id: str, post: Post, names: Names) -> Message:
        voice = Voice.SYSTEM if post.notice else Voice.AGENT
        author = Author(self.turn.agent, self.roster.name(self.turn.agent), voice)
        files = tuple(Attachment(file.name, "", len(file.text)) for file in post.files)
        text = names.readable(post.text)
        return Message(
            id, self.here.id, author, time_of(id), text, attachments=files, turn=self.turn.id
        )

    async def _end(self, state: State) -> None:
        trace = json.dumps({"steps": self.trace.steps, "recalled": self.trace.recalled})
        async with self.team.dispatcher.board(self.here, self.surface) as (db, board):
            for message in self._said:
                await self.team.ledger.record(db, self.here, message)
            for position, file in enumerate(self._files):  # so that teammates can read a patch
                await keep_text(db.run, self._said[-1], position, file.text)
            await db.run(
                "UPDATE turns SET answer = '', shown = '', trace = ? WHERE id = ?",
                trace,
                self.turn.id,
            )
            board.end(self.turn.id, state)
        self.team.ended(self.turn.agent, state, self.trace.steps)
        log.info("ended agent=%s conversation=%s state=%s", self.turn.agent, self.here.id, state)
