"""The hearing cog on dpytest, which holds one bot and has no gateway."""

import discord
import pytest
from discord.ext import commands
from discord.ext import test as dpytest

from cogs.fleet import INTENTS, Fleet
from cogs.hearing import Hearing
from tests.team.room import Room


@pytest.fixture
async def room(tmp_path, model):
    """The cog hands messages to a real team, which answers into the Room."""
    bot = commands.Bot(command_prefix=(), intents=INTENTS | discord.Intents(members=True))
    await bot._async_setup_hook()
    dpytest.configure(bot, members=2)
    room = Room(tmp_path, model, {"AGENTHUB_GUILDS": dpytest.get_config().guilds[0].id})
    await room.open()
    room.fleet = fleet = Fleet(room.team.settings, room.team.souls)
    fleet.surface, fleet.clients["go"], fleet.accounts["go"] = room, bot, str(bot.user.id)
    fleet.settled["go"].set()
    await bot.add_cog(Hearing(room.team, fleet, "go"))
    yield room
    await room.close()


async def say(room, text, **more):
    message = await dpytest.message(text, **more)
    await dpytest.run_all_events()
    await room.idle()
    return message


async def test_a_message_is_recorded_readably_and_wakes_the_agent_that_it_names(room):
    config = dpytest.get_config()
    channel, colleague = config.channels[0], config.members[1]
    message = await say(room, f"@Go ask {colleague.mention} in {channel.mention}")
    recorded = await room.team.ledger.message(str(message.id))
    assert recorded.text == f"@Go ask @{colleague.display_name} in #{channel.name}"
    assert room.speakers == ["go"]


async def test_another_bot_is_recorded_and_wakes_nobody(room):
    other = dpytest.get_config().members[1]
    other._user.bot = True
    message = await say(room, "@Go the build failed", member=other)
    assert (await room.team.ledger.message(str(message.id))).author.voice == "bot"
    assert not room.speakers


async def test_a_teammates_message_is_left_to_the_team(room):
    teammate = dpytest.get_config().members[1]
    room.fleet.accounts["lead"] = str(teammate.id)
    message = await say(room, "@Go half a preview", member=teammate)
    assert not await room.team.ledger.message(str(message.id))
    assert not room.speakers


async def test_a_members_dm_is_answered_by_that_bots_agent(room):
    await say(room, "hello", channel=await dpytest.get_config().members[0].create_dm())
    assert room.speakers == ["go"]
