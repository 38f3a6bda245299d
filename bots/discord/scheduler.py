"""Runs the SOULs' schedules in their channels."""

import asyncio
import logging
import time

from bots.discord.channels import find_channel, servers_known
from cogs.convert import conversation_of
from cogs.fleet import Fleet
from shared.errors import SetupError
from shared.records import Conversation
from shared.schedules import Timetable, entries
from shared.team import Team

log = logging.getLogger(__name__)


async def run_schedules(team: Team, fleet: Fleet) -> None:
    timetable = Timetable(team)
    faults: dict[str, str] = {}
    while True:
        # While Discord is out of reach, what is due stays due.
        online = await servers_known(fleet)
        due = await timetable.due(now := time.time())
        if online:
            places = _places(team, fleet, faults)
            for entry in due:
                if here := places.get(entry.key):
                    await timetable.start(entry, here, fleet.surface, now)
                else:
                    await timetable.skip(entry, now)
        next_minute = (now // 60 + 1) * 60
        await asyncio.sleep(next_minute - time.time() if online else 1)


def _places(team: Team, fleet: Fleet, faults: dict[str, str]) -> dict[str, Conversation]:
    """Of every schedule, due or not, so that a wrong channel is reported at once, and once."""
    places = {}
    for entry in entries(team.souls.current()):
        try:
            places[entry.key] = conversation_of(find_channel(fleet, entry.schedule.channel), fleet)
            faults.pop(entry.key, None)
        except SetupError as error:
            if faults.get(entry.key) != str(error):
                log.error("%s: a schedule cannot run. %s", entry.soul.path, error)
            faults[entry.key] = str(error)
    return places
