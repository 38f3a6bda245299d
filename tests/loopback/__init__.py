"""A Discord and a model on 127.0.0.1, for testing the real command from outside.

    async def test_a_hand_off(stage):  # Tech-Lead, iOS-Dev and Go-Dev: stage.lead, .ios, .go
        world = stage.world
        stage.settings["AGENTHUB_TURN_BUDGET"] = 4  # goes into .env
        stage.soul("Go-Dev", tools=["memory"])  # front matter
        stage.model.play(tech_lead=["@Go-Dev why?"], go_dev=[Reply("A lock.", pace=0.01)])
        await stage.start()

        ops = world.add_channel("ops", only=[world.owner, *world.bots])
        world.say(f"{stage.lead.mention} the API is slow", ops)
        await stage.see("A lock.", ops, by=stage.go)
        assert "the API is slow" in stage.model.calls[-1].user

        status = await stage.slash("status", ops, world.colleague)  # then options, by keyword
        assert status.private and "Go-Dev" in status.text
        assert (await stage.run("export")).code == 0  # or stage.terminal("init")

| To | See |
|-|-|
| change people, servers and roles | guilds.py |
| change channels, overwrites, threads, forums and DMs | channels.py |
| write, edit, delete, forward and attach | messages.py |
| use commands, buttons and modals | interactions.py |
| read what the bots did | world.py |
| spoil requests, or drop connections | rest.py (`stage.discord`), gateway.py (`stage.gateway`) |
| script the model, and read its prompts | script.py, model.py |
| run commands, and wait | stage.py, process.py |

For discord.py clients in the test's own process, call `redirect(stage.discord.origin)`.
This is a reading of Discord's documentation; it has not been compared with live Discord.
It leaves out the three seconds in which an interaction must be answered, so that a busy machine
fails no test. It needs `fork`, so Windows cannot run it.
"""

from tests.loopback.launcher import redirect
from tests.loopback.model import DEFAULT_REPLY, ModelServer
from tests.loopback.permissions import TALKING, bits, can
from tests.loopback.records import CATEGORY, DAY, FORUM, HOUR, buttons_of, snowflake, text_of
from tests.loopback.rest import LOST, DiscordServer, Fault
from tests.loopback.script import Call, Reply, soul_mark
from tests.loopback.serving import until
from tests.loopback.stage import Stage, token_name
from tests.loopback.world import World

__all__ = [
    "CATEGORY",
    "DAY",
    "DEFAULT_REPLY",
    "FORUM",
    "HOUR",
    "LOST",
    "TALKING",
    "Call",
    "DiscordServer",
    "Fault",
    "ModelServer",
    "Reply",
    "Stage",
    "World",
    "bits",
    "buttons_of",
    "can",
    "redirect",
    "snowflake",
    "soul_mark",
    "text_of",
    "token_name",
    "until",
]
