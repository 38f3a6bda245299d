"""Who a text names. People's messages and agents' hand-offs are read by the same rules."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from shared.souls.roster import Roster
from shared.souls.soul import EVERYONE
from shared.surface import Presence
from shared.text.code import CODE, MASK, mask_code
from shared.text.spelling import SPACED_LETTER, spellings
from shared.text.thanks import is_stock_thanks, may_become_thanks

# Whom a mention means, besides an agent. No folder's name holds a slash.
_TEAM, _OTHER, _TRUSTED = "/team", "/other", "/trusted/"

_TOKEN = re.compile(r"<@[!&]?(\d+)>")
_MENTION = re.compile(
    r"<@[!&]?(?P<token>\d+)>"
    r"|(?P<opener><[@＠]!? ?|[@＠](?:\*\*|[<\[{])?)(?=\w)"
    # An id without `@`, unless it is part of a path, a value or a longer word.
    r"|(?<![A-Za-z0-9/=#:&.\"'-])(?<!\w_)(?P<id>\d{15,20})(?![._-]?[A-Za-z0-9]|/)"
)
_CLOSERS = {"<": ">", "**": "**", "[": "]", "{": "}"}
# An e-mail address, a path or an escape.
_JOINED = re.compile(rf"(?<={SPACED_LETTER})@|(?<={SPACED_LETTER}/)@|(?<=\\)")
_QUOTE_OR_LINK = re.compile(
    r"^[ \t]*+(?:>>> (?s:.*)|>(?![_=.:]).*)"
    r"|(?:://|www\.|mailto:)[^\s<>\u3000-\u303f\uff00-\uffef]+"
    r"|\[[^\[\]\n]*+\]\(<?(?:https?:|mailto:)[^()\s]*+\)",
    re.MULTILINE,
)
_ARROW = re.compile(r"[\s*_]*+(?:-+>|=>|－＞|[→⟶➡]\ufe0f?)[\s*_]*+")
_BESIDE = re.compile(r"(?:[ \t*_,，、&+/和与]|and)*+")


@dataclass(frozen=True, slots=True)
class Addressed:
    stages: tuple[tuple[str, ...], ...]  # one, unless arrows make a pipeline
    everyone: bool
    others: bool  # it mentions some other person or role


@dataclass(frozen=True, slots=True)
class Repaired:
    text: str
    handoffs: tuple[str, ...]
    trusted: tuple[str, ...]  # user ids


@dataclass(frozen=True, slots=True)
class _Mention:
    start: int
    end: int
    who: str
    quoted: bool  # in a quote, a link or unclosed code, where Discord still renders a token


class Names:
    def __init__(self, roster: Roster, presence: Presence) -> None:
        self._roster = roster
        self._accounts = {a: id for a, id in presence.accounts.items() if a in roster.souls}
        self._trusted = {_TRUSTED + id: name for name, id in presence.trusted.items()}
        self._ids = {who.removeprefix(_TRUSTED): who for who in self._trusted}
        for ids in (presence.roles, self._accounts):
            self._ids |= {id: agent for agent, id in ids.items() if agent in roster.souls}
        souls = roster.souls.values()
        proper = (*((name, s.id) for s in souls for name in (s.name, s.id)), *self._ids.items())
        # Without aliases: "iOS:" or "Backend:" at the start of a line is a heading, not a speaker.
        self.speakers = spellings(tuple(pair for pair in proper if pair[1] in roster.souls))
        self._spellings = spellings(
            (
                *proper,
                *((alias, soul.id) for soul in souls for alias in soul.aliases),
                *((word, _TEAM) for word in EVERYONE),
                *((word, _OTHER) for word in ("everyone", "here")),
                *((name, who) for who, name in self._trusted.items()),
            )
        )

    def addressed(self, raw: str) -> Addressed:
        """Read the words of a person or a trusted bot."""
        mentions = [mention for mention in self._mentions(raw) if not mention.quoted]
        ours = [mention for mention in mentions if self._is_ours(mention)]
        everyone = any(mention.who == _TEAM for mention in ours)
        return Addressed(self._stages(raw, ours), everyone, len(ours) < len(mentions))

    def repair(
        self, text: str, speaker: str, *, ping_trusted: bool = True, done: bool = True
    ) -> Repaired:
        """Make each hand-off a native mention, and every other mention of the team plain text.

        A preview (`done=False`) leaves plain what the next words may yet make no hand-off.
        """
        mentions = list(self._mentions(text))
        words = _replace(text, mentions, lambda _: " ") if mentions else ""
        courtesy = is_stock_thanks(words) if done else may_become_thanks(words)
        called: dict[str, None] = {}

        def write(mention: _Mention) -> str:
            who, written = mention.who, text[mention.start : mention.end]
            if who in (_TEAM, _OTHER):
                return written
            idle = courtesy or mention.quoted or who == speaker
            growing = not done and self._may_go_on(text, mention)
            if idle or growing or (who in self._trusted and not ping_trusted):
                typed = written[0] in "@＠" and not written[1:].strip("<>").isdigit()
                return written if typed else self._plain(who)
            called[who] = None
            id = who.removeprefix(_TRUSTED) if who in self._trusted else self._accounts.get(who)
            return f"<@{id}>" if id else self._plain(who)

        return Repaired(
            _replace(text, mentions, write),
            tuple(who for who in called if who not in self._trusted),
            tuple(who.removeprefix(_TRUSTED) for who in called if who in self._trusted),
        )

    def readable(self, text: str) -> str:
        """Tokens of agents and trusted bots become `@Name`, except in code."""
        if "<@" not in text:
            return text
        masked = mask_code(text)

        def write(token: re.Match[str]) -> str:
            who = self._ids.get(token[1])
            return self._plain(who) if who and masked[token.start()] != MASK else token[0]

        return _TOKEN.sub(write, text)

    def without_agents(self, text: str) -> str:
        ours = [mention for mention in self._mentions(text) if self._is_ours(mention)]
        return _replace(text, ours, lambda _: " ").strip()

    def _is_ours(self, mention: _Mention) -> bool:
        return mention.who == _TEAM or mention.who in self._roster.souls

    def _may_go_on(self, text: str, mention: _Mention) -> bool:
        """Whether the text ends in what may yet become a longer name."""
        tail = text[mention.start + 1 : mention.end + 80]
        return len(text) - mention.end < 2 or self._spellings.starts_with(tail)

    def _plain(self, who: str) -> str:
        return "@" + (self._trusted.get(who) or self._roster.name(who))

    def _mentions(self, text: str) -> Iterator[_Mention]:
        if not _MENTION.search(text):
            return
        prose = _QUOTE_OR_LINK.sub(lambda found: MASK * len(found[0]), mask_code(text))
        rendered = CODE.sub(lambda code: code["unclosed"] or MASK * len(code[0]), text)
        last = -2
        for found in _MENTION.finditer(rendered):
            start, quoted = found.start(), prose[found.start()] == MASK
            if found["token"]:
                who, end = self._ids.get(found["token"], _OTHER), found.end()
            elif quoted or start < last or (start > last + 1 and _JOINED.match(text, start)):
                continue
            elif found["id"]:
                who, end = self._ids.get(found["id"], ""), found.end()
            else:
                who, start, end = self._typed(prose, found)
            if who:
                last = end
                yield _Mention(start, end, who, quoted)

    def _typed(self, text: str, found: re.Match[str]) -> tuple[str, int, int]:
        who, end = self._spellings.read(text, found.end())
        closer = _CLOSERS.get(found["opener"].strip("@＠! "), "")
        if text.startswith(closer, end):
            return who, found.start(), end + len(closer)
        # `<@Go-Dev please` still names someone; `@**Go team**` does not.
        return who if found["opener"][0] == "<" else "", found.start(), end

    def _stages(self, raw: str, mentions: Sequence[_Mention]) -> tuple[tuple[str, ...], ...]:
        chains: list[list[list[str]]] = []  # names that stand together, stage by stage
        end = 0
        for mention in mentions:
            if chains and _ARROW.fullmatch(raw, end, mention.start):
                chains[-1].append([])
            elif not (chains and _BESIDE.fullmatch(raw, end, mention.start)):
                chains.append([[]])
            chains[-1][-1] += self._roster.souls if mention.who == _TEAM else [mention.who]
            end = mention.end
        stages: list[list[str]] = [[]]
        for chain in (chain for chain in chains if len(chain) > 1):
            stages += [[] for _ in range(len(chain) - len(stages))]
            for stage, agents in zip(stages, chain, strict=False):
                stage += agents
        # Whoever is named only outside the pipeline starts at once.
        piped = {agent for stage in stages for agent in stage}
        stages[0] += [agent for chain in chains for agent in chain[0] if agent not in piped]
        return tuple(tuple(dict.fromkeys(stage)) for stage in stages if stage)


def _replace(text: str, mentions: Sequence[_Mention], write: Callable[[_Mention], str]) -> str:
    parts, end = [], 0
    for mention in mentions:
        parts += [text[end : mention.start], write(mention)]
        end = mention.end
    return "".join(parts) + text[end:]
