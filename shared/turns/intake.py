"""A message on its way in: recorded and, in the same transaction, made a request if it is one."""

import logging
from collections import OrderedDict
from enum import StrEnum
from typing import TYPE_CHECKING

from shared.records import Conversation, Heard, Kind, Voice
from shared.routing.bindings import places_of
from shared.routing.route import Route, Rule, keep, route
from shared.routing.triggers import triggered
from shared.store.database import Session
from shared.store.ledger import Change
from shared.surface import Post, Surface
from shared.text.names import Names
from shared.turns import notices
from shared.turns.board import Board
from shared.turns.rows import already_asked, open_turns, shared_request

if TYPE_CHECKING:
    from shared.team import Team

log = logging.getLogger(__name__)

WAITING_FOR_ONE = 300
WAITING_FOR_ALL = 1000
_REMEMBERED = 1000


class Fate(StrEnum):
    WOKE = "woke"
    KNOWN = "known"  # heard before
    NO_RULE = "no rule"
    NOT_ALLOWED = "not allowed"
    TOO_OLD = "too old"
    TOO_BUSY = "too busy"


class Intake:
    def __init__(self, team: "Team") -> None:
        self.team = team
        self.fates: OrderedDict[str, Fate] = OrderedDict()  # of the latest messages, for /why
        self._refusing: set[tuple[str, str]] = set()

    async def hear(self, heard: Heard, surface: Surface, *, too_old: bool) -> Fate:
        found = await self._route(heard, surface)
        if found and heard.allowed and not too_old:
            fate = await self._ask(heard, found, surface)
        else:
            async with self.team.store.transaction() as db:
                change = await self.team.ledger.record(db, heard.conversation, heard.message)
            fate = Fate.TOO_OLD if heard.allowed else Fate.NOT_ALLOWED
            fate = Fate.KNOWN if change != Change.NEW else fate if found else Fate.NO_RULE
        if fate != Fate.KNOWN:
            self.fates[heard.message.id] = fate
            if len(self.fates) > _REMEMBERED:
                self.fates.popitem(last=False)
        if fate not in (Fate.WOKE, Fate.KNOWN, Fate.NO_RULE):
            log.info("passed over conversation=%s reason=%r", heard.conversation.id, str(fate))
        if fate == Fate.TOO_BUSY:
            self.team.spawn(self._refuse(heard, surface), heard.conversation)
        return fate

    async def _route(self, heard: Heard, surface: Surface) -> Route | None:
        roster = self.team.souls.current()
        presence = surface.presence(heard.conversation)
        addressed = Names(roster, presence).addressed(heard.raw)
        for agent in presence.accounts.keys() - roster.souls.keys():
            if f"<@{presence.accounts[agent]}>" in heard.raw and not addressed.stages:
                return Route(Rule.NAMED, ((agent,),))  # its turn will say that its SOUL is gone
        matched = await triggered(roster, heard.raw) if heard.allowed else ()
        return route(heard, roster, addressed, matched, self.team.bindings.at(places_of(heard)))

    async def _ask(self, heard: Heard, found: Route, surface: Surface) -> Fate:
        here = await self._where_to_answer(heard, found, surface)
        async with self.team.dispatcher.board(here, surface) as (db, board):
            change = await self.team.ledger.record(db, heard.conversation, heard.message)
            if change == Change.EDITED and found.rule == Rule.NAMED:
                added = set(found.agents) - await already_asked(db, heard.message)
                found = Route(found.rule, keep(found.stages, added))
            elif change != Change.NEW:
                return Fate.KNOWN
            if here != heard.conversation:
                await self.team.ledger.place(db, here)
            return await self._queue(heard, found, here, db, board) if found.stages else Fate.KNOWN

    async def _where_to_answer(self, heard: Heard, found: Route, surface: Surface) -> Conversation:
        here, message = heard.conversation, heard.message
        threads = self.team.bindings.at(places_of(heard)).threads
        # A schedule has no message on screen, and trusted bots share one request where they are.
        if not threads or here.kind != Kind.CHANNEL or message.author.voice != Voice.PERSON:
            return here
        known = await self.team.ledger.message(message.id)
        if known and (found.rule != Rule.NAMED or known.edited >= message.edited):
            return here
        return await surface.open_thread(here, message)

    async def _queue(
        self, heard: Heard, found: Route, here: Conversation, db: Session, board: Board
    ) -> Fate:
        author, served = heard.message.author, self.team.model.slots.busy
        theirs, everybodys = await open_turns(db, author.id)
        if theirs - served >= WAITING_FOR_ONE or everybodys - served >= WAITING_FOR_ALL:
            return Fate.TOO_BUSY
        is_bot = author.voice == Voice.BOT
        shared = await shared_request(db, here.id, heard.message) if is_bot else None
        board.ask(heard, found, here.id, self.team.settings.turn_budget, shared)
        return Fate.WOKE

    async def _refuse(self, heard: Heard, surface: Surface) -> None:
        """One at a time for each person, or refusals would crowd the answers out."""
        who = (heard.conversation.id, heard.message.author.id)
        if who not in self._refusing:
            self._refusing.add(who)
            post = Post(notices.TOO_BUSY.say(heard.language), notice=True, failure=True)
            try:
                await self.team.announce(
                    heard.conversation, surface, f"b{heard.message.id[-20:]}", post
                )
            finally:
                self._refusing.discard(who)
