"""Previews can be rewritten and agents speak at once, but a stream can only grow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from bots.transcript import Speech, Transcript
from shared.phrases import Language, Phrase
from shared.souls.roster import Roster
from shared.surface import Presence
from shared.text.names import Names
from shared.text.thanks import may_become_thanks

_MENTION = re.compile("<?[@＠]")
_MENTION_REACH = 48  # characters after which a mention's spelling is settled
_WITHDRAWN = Phrase(
    "[That broke off or was taken back. Please disregard it.]", "[以上内容已中断或撤回，请忽略。]"
)


class Step(Enum):
    WORDS = auto()  # more of the speech
    WITHDRAWN = auto()  # its words so far are void, and the text says so to a reader
    FINAL = auto()  # all its words have been given, unless it is a notice


@dataclass(frozen=True, slots=True)
class Piece:
    step: Step
    speech: Speech
    text: str = ""
    opens: bool = False  # the first words of a speech, or the first since a withdrawal


class Pieces:
    """The first agent with words has the floor. The others' words wait until it has finished."""

    def __init__(self, transcript: Transcript, roster: Roster) -> None:
        self._transcript = transcript
        self._floor: Speech | None = None
        self._given = ""
        self._language: Language = "en"
        self._names = Names(roster, Presence())
        names = "|".join(re.escape(soul.name) for soul in roster.souls.values())
        self._unsettled = re.compile(rf"<?[@＠](?!(?:{names})\W.)|<\Z", re.DOTALL)

    def take(self) -> Iterator[Piece]:
        waiting = self._transcript.speeches
        while speech := self._floor or next(
            (s for s in waiting if s.final or self._words(s)), None
        ):
            self._floor, words = speech, self._words(speech)
            # A retry may well repeat the same words, so a shorter text is no reason yet.
            catching_up = not speech.final and words and self._given.startswith(words)
            if not words.startswith(self._given) and not catching_up:
                self._given = ""
                yield Piece(Step.WITHDRAWN, speech, f"\n\n{_WITHDRAWN.say(self._language)}")
            if more := words[len(self._given) :]:
                yield Piece(Step.WORDS, speech, more, opens=not self._given)
                self._given, self._language = words, speech.post.language
            if not speech.final:
                return
            yield Piece(Step.FINAL, speech)
            waiting.remove(speech)
            self._floor, self._given = None, ""

    def _words(self, speech: Speech) -> str:
        """Without a tail in which `@go d` may yet become `@Go-Dev`."""
        text = "" if speech.post.notice else speech.text
        if speech.final:
            return text
        given = len(self._given) if speech is self._floor else 0
        if tail := self._unsettled.search(text, max(len(text) - _MENTION_REACH, given)):
            text = text[: tail.start()]
        # Mere thanks hand nothing off, so their mentions go back to how they were typed.
        mention = _MENTION.search(text, given)
        if mention and may_become_thanks(self._names.without_agents(text)):
            return text[: mention.start()]
        return text
