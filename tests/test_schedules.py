"""The timetable, on a real team and a clock that the test turns."""

import logging
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from bots.discord.scheduler import _places
from bots.transcript import Transcript
from shared.records import Conversation, Kind
from shared.schedules import Timetable, next_run, upcoming
from shared.settings import load_settings
from shared.team import open_team

BERLIN = ZoneInfo("Europe/Berlin")
HERE = Conversation("ops", Kind.TERMINAL)
NINE = {"cron": "0 9 * * *", "channel": "ops", "prompt": "Report."}


def at(moment):
    return datetime.fromisoformat(moment).replace(tzinfo=BERLIN).timestamp()


@pytest.fixture
async def team(stage):
    more = {"AGENTHUB_TIMEZONE": BERLIN.key, "AGENTHUB_TURN_BUDGET": "2"}
    stage.soul("Go-Dev", schedules=[NINE])
    async with open_team(
        load_settings(stage.home, stage.model.settings | stage.environ | more)
    ) as team:
        yield team


async def look(team, timetable, moment):
    """Returns how many requests there have been."""
    for entry in await timetable.due(at(moment)):
        await timetable.start(entry, HERE, Transcript(), at(moment))
        await team.idle()
    return await team.store.count("requests")


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 9 * * *", "2027-03-27T09:00+01:00", "2027-03-28T09:00+02:00"),
        ("30 2 * * *", "2027-03-28T01:00+01:00", "2027-03-28T03:00+02:00"),  # no 2:30 that night
        ("30 2 * * *", "2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"),  # two of them
        ("30 2 * * *", "2027-10-31T02:10+01:00", "2027-11-01T02:30+01:00"),
        ("*/30 * * * *", "2027-10-31T02:30+02:00", "2027-10-31T02:00+01:00"),
    ],
)
def test_daylight_saving(cron, after, expected):
    run = next_run(cron, datetime.fromisoformat(after).timestamp(), BERLIN)
    assert run.isoformat(timespec="minutes") == expected


async def test_it_runs_on_time_and_once_after_downtime(team):
    timetable = Timetable(team)
    assert await look(team, timetable, "2027-01-04 09:00:30") == 0
    assert await look(team, timetable, "2027-01-05 08:59:59") == 0
    assert await look(team, timetable, "2027-01-05 09:00") == 1
    assert await look(team, timetable, "2027-01-05 09:01") == 1
    restarted = Timetable(team)
    assert await look(team, restarted, "2027-02-01 15:00") == 2
    assert await look(team, restarted, "2027-02-01 15:01") == 2


async def test_a_lost_mark_or_a_clock_set_back_repeats_no_run(team):
    timetable = Timetable(team)
    await look(team, timetable, "2027-01-04 08:00")
    before = await team.store.get("schedules")
    assert await look(team, timetable, "2027-01-04 09:00") == 1
    await team.store.put("schedules", before)
    restarted = Timetable(team)
    assert await look(team, restarted, "2027-01-04 09:05") == 1
    assert await look(team, restarted, "2027-01-04 08:30") == 1
    assert await look(team, restarted, "2027-01-04 09:00") == 1
    assert await look(team, restarted, "2027-01-05 09:00") == 2


async def test_edits_apply_without_a_restart(stage, team):
    timetable = Timetable(team)
    await look(team, timetable, "2027-01-04 08:59")
    stage.soul("Go-Dev", schedules=[NINE | {"prompt": "Reworded."}, NINE | {"prompt": "Added."}])
    stage.soul("iOS-Dev", schedules=[NINE | {"cron": "0 8 * * *"}])
    assert await look(team, timetable, "2027-01-04 09:00") == 2
    assert ["Reworded." in call.user for call in stage.model.calls] == [True, False]
    stage.soul("Go-Dev")
    assert await look(team, timetable, "2027-01-05 09:00") == 3
    assert stage.model.calls[-1].agent == "ios-dev"


async def test_each_run_has_its_budget_and_retires_the_last_ones_leftovers(stage, team):
    stage.model.script = lambda call: "@Go-Dev @iOS-Dev your turn"
    timetable = Timetable(team)
    for day in (3, 4, 5):
        await look(team, timetable, f"2027-01-0{day} 10:00")
    assert len(stage.model.calls) == 4
    assert len(stage.sql("SELECT 1 FROM turns WHERE state = 'parked'")) == 1


async def test_upcoming_is_soonest_first(stage, team):
    stage.soul("iOS-Dev", schedules=[NINE | {"cron": "* * * * *"}])
    stage.soul("Go-Dev", schedules=[NINE | {"cron": "0 0 29 2 *"}])
    runs = upcoming(team.souls.current(), BERLIN)
    assert [soul.id for _, soul, _ in runs] == ["ios-dev", "go-dev"]
    assert (runs[1][0].month, runs[1][0].day) == (2, 29)


async def test_an_unknown_channel_is_logged_once(team, caplog):
    fleet, faults = SimpleNamespace(clients={}), {}
    with caplog.at_level(logging.ERROR):
        assert _places(team, fleet, faults) == _places(team, fleet, faults) == {}
    assert caplog.text.count("no channel #ops") == 1
