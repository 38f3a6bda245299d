"""One run's conversation with the team, and the commands that steer it."""

import re
import secrets

from bots.requests import asked, checked
from bots.transcript import Transcript
from shared.errors import SetupError
from shared.records import Author, Conversation, Kind
from shared.team import Team

_PERSON = Author("terminal", "User")
_COMMAND = re.compile(r"/[A-Za-z]+")
# Controls, which a terminal obeys, and the marks that turn the text after them around.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_HELP = """{team}

Name an agent with @, or just write, and {lead} answers.
@team asks everyone, and @A -> @B runs them in order.

/stop      end all work (or Ctrl-C)
/continue  grant another {budget} turns, once a request has used its budget
/new       start a new conversation
/quit      leave (or Ctrl-D)
Alt-Enter starts a new line, and a paste keeps its lines."""


def harmless(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text)


class Talk:
    def __init__(self, team: Team, transcript: Transcript) -> None:
        self.team, self.transcript = team, transcript
        self.here = _new_conversation()

    async def enter(self, line: str) -> str:
        """A command or a message. Returns what to tell the person; /quit raises EOFError."""
        if not _COMMAND.fullmatch(line.strip()):
            await self.say(checked(line))
            return ""
        match line.strip().lower():
            case "/stop":
                return await self.stop()
            case "/continue":
                return await self._continue()
            case "/new":
                await self.stop()
                self.here = _new_conversation()
                return "A new conversation. The team sees nothing of the last one."
            case "/help":
                return self._help()
            case "/quit" | "/exit":
                raise EOFError
        raise SetupError(f"{line.strip()} is no command. /help lists them.")

    async def say(self, text: str) -> None:
        heard = asked(text, self.here, _PERSON, self.team.settings.language)
        await self.team.hear(heard, self.transcript)

    async def idle(self) -> None:
        await self.team.idle(self.here.id)

    async def stop(self) -> str:
        count = await self.team.dispatcher.stop(self.here, self.transcript)
        await self.idle()
        return f"Stopped {count} turn(s)." if count else "Nothing is running. Ctrl-D leaves."

    async def _continue(self) -> str:
        offer, dispatcher = self.transcript.offer, self.team.dispatcher
        if offer and await dispatcher.resume(
            self.here, self.transcript, offer.post.resumes, offer.id, _PERSON.id
        ):
            return f"Granted {self.team.settings.turn_budget} more turns."
        return "There is nothing to continue."

    def _help(self) -> str:
        roster = self.team.souls.current()
        team = "\n".join(f"@{soul.name}  {soul.role}".strip() for soul in roster.souls.values())
        return _HELP.format(team=team, lead=roster.lead.name, budget=self.team.settings.turn_budget)


def _new_conversation() -> Conversation:
    return Conversation(f"terminal:{secrets.token_hex(8)}", Kind.TERMINAL)
