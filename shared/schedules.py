"""When the SOULs' schedules are due, and starting each run once."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from shared.phrases import language_of
from shared.records import Author, Conversation, Heard, Message, Voice
from shared.souls.roster import Roster
from shared.souls.soul import Schedule, Soul
from shared.surface import Surface
from shared.turns.records import State
from shared.turns.rows import OPEN

if TYPE_CHECKING:
    from shared.team import Team

log = logging.getLogger(__name__)

_AUTHOR = Author("schedule", "Schedule", Voice.SYSTEM)
_MARKS = "schedules"


@dataclass(frozen=True, slots=True)
class Entry:
    key: str  # stays the same when the prompt is reworded or the list is reordered
    soul: Soul
    schedule: Schedule


def entries(roster: Roster) -> Iterator[Entry]:
    alike: Counter[str] = Counter()
    for soul in roster.souls.values():
        for schedule in soul.schedules:
            what = f"{soul.id} {schedule.cron} {schedule.channel}"
            alike[what] += 1
            key = hashlib.sha256(f"{what} {alike[what]}".encode()).hexdigest()[:16]
            yield Entry(key, soul, schedule)


@lru_cache(maxsize=8192)
def next_run(cron: str, after: float, zone: ZoneInfo) -> datetime | None:
    from cronsim import CronSim  # only teams with schedules pay for the import

    runs = CronSim(cron, datetime.fromtimestamp(after, zone))
    # In the hour that repeats when summer time ends, a later clock time can be an earlier moment.
    return next((run for run in runs if run.timestamp() > after), None)


def upcoming(roster: Roster, zone: ZoneInfo) -> list[tuple[datetime, Soul, Schedule]]:
    """Each schedule's next run, soonest first."""
    minute = datetime.now(zone).timestamp() // 60 * 60
    runs = [
        (at, entry.soul, entry.schedule)
        for entry in entries(roster)
        if (at := next_run(entry.schedule.cron, minute, zone))
    ]
    return sorted(runs, key=lambda run: run[0].timestamp())


class Timetable:
    """Keeps a mark for each schedule: every run up to that moment is dealt with."""

    def __init__(self, team: "Team") -> None:
        self._team = team
        self._marks: dict[str, float] = {}
        self._looked_at = 0.0

    async def due(self, now: float) -> list[Entry]:
        """However many of its runs were missed, a schedule is due once."""
        if not self._looked_at:
            self._marks = json.loads(await self._team.store.get(_MARKS) or "{}")
        current = list(entries(self._team.souls.current()))
        # A new schedule was written since the last look. A mark ahead means the clock was set back.
        marks = {e.key: min(self._marks.get(e.key, self._looked_at or now), now) for e in current}
        self._looked_at = now
        await self._keep(marks)
        return [e for e in current if (at := self._next(e)) and at.timestamp() <= now]

    async def start(self, entry: Entry, here: Conversation, surface: Surface, now: float) -> None:
        team, prompt, stem = self._team, entry.schedule.prompt, f"schedule:{entry.key}:"
        earlier = await team.store.read(
            "SELECT DISTINCT r.id, state FROM turns t INDEXED BY open_turns"
            f" CROSS JOIN requests r ON r.id = request WHERE {OPEN} AND r.message GLOB ?",
            f"{stem}*",
        )
        if any(state != State.PARKED for _, state in earlier):
            log.info("passed over schedule agent=%s reason='its last run goes on'", entry.soul.id)
        elif at := self._next(entry):
            for request, _ in earlier:  # or its Continue button could start it beside this run
                async with team.dispatcher.board(here, surface) as (_, board):
                    board.drop_parked(request)
            # The id names the run, so a crash before the mark moves cannot start it again.
            message = Message(f"{stem}{at.timestamp():.0f}", here.id, _AUTHOR, now, prompt)
            language = language_of(prompt, team.settings.language)
            await team.hear(Heard(message, here, "", language, agents=(entry.soul.id,)), surface)
        await self.skip(entry, now)

    async def skip(self, entry: Entry, now: float) -> None:
        await self._keep(self._marks | {entry.key: now})

    def _next(self, entry: Entry) -> datetime | None:
        return next_run(entry.schedule.cron, self._marks[entry.key], self._team.settings.zone)

    async def _keep(self, marks: dict[str, float]) -> None:
        if marks != self._marks:
            self._marks = marks
            await self._team.store.put(_MARKS, json.dumps(marks))
