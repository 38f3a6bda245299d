"""`init` as a person runs it, in a pseudo-terminal."""

import shutil

import pytest

from shared.settings import load_settings
from tests.loopback import can, soul_mark

CTRL_C, CTRL_U = "\x03", "\x15"


@pytest.fixture
def empty(stage):
    """An empty folder, and a server with no bot and no #agent-hub."""
    shutil.rmtree(stage.home)
    stage.settings = None
    del stage.world.channels[stage.world.hub.id]
    for bot in stage.world.bots:
        stage.world.leave(bot)
        bot.app.flags = 0
    stage.model.key = "sk-the-right-key-0123"


async def answer(terminal, question, line=""):
    await terminal.expect(question)
    terminal.enter(line)


async def accept_invite(stage, terminal, bot):
    link = await terminal.expect(rf"client_id={bot.id}\S*permissions=(\d+)\s")
    stage.world.join(bot, permissions=int(link[1]))


async def test_from_an_empty_folder_to_a_first_answer(stage, empty):
    world, terminal = stage.world, stage.terminal("init")
    stage.model.models = ["big", "small"]
    stage.lead.name = "my-first-app"
    await answer(terminal, "Who runs the model", "Another")
    await answer(terminal, "Type its URL", "localhost")
    await terminal.expect("starts with http")
    await answer(terminal, "Type its URL", stage.model.url)
    await answer(terminal, "Paste its API key", stage.model.key)
    await answer(terminal, "Which model", "sma")
    await answer(terminal, "What will the team speak")
    await answer(terminal, "Time zone")
    for name, bot in {"Tech-Lead": stage.lead, "Go-Dev": stage.go, "iOS-Dev": stage.ios}.items():
        await answer(terminal, f"Paste {name}'s token", bot.token)
    await answer(terminal, "Create a private #agent-hub", "y")
    for bot in (stage.lead, stage.go, stage.ios):
        await accept_invite(stage, terminal, bot)
    await answer(terminal, "Which server")
    await terminal.expect("Ready. Start `agenthub run`, and write @Tech-Lead in #agent-hub")
    assert await terminal.wait() == 0

    assert not any(secret in terminal.raw for secret in (stage.model.key, stage.lead.token))
    assert (stage.home / ".env").stat().st_mode & 0o777 == 0o600
    (hub,) = world.channels.values()
    assert len(world.posts(hub)) == 3 and not can(world.colleague, hub)
    assert world.guild.members[stage.lead.id].nick == "Tech-Lead"

    with (stage.home / "souls/tech-lead/SOUL.md").open("a") as soul:
        soul.write(soul_mark("tech-lead"))
    stage.model.play(tech_lead=["Sounds like token expiry."])
    await stage.start()
    world.say(f"{stage.lead.mention} login crashes after an hour", hub)
    await stage.see("Sounds like token expiry.", hub, by=stage.lead)
    # The wizard's call and this turn: the hellos woke nobody.
    assert [call.body["model"] for call in stage.model.calls] == ["small", "small"]


async def test_mistakes_are_asked_again_and_ctrl_c_loses_nothing(stage, empty):
    terminal = stage.terminal("init", "--base-url", stage.model.url, "--language", "en")
    await answer(terminal, "Paste its API key", "sk-a-wrong-key")
    await terminal.expect("refused the key")
    await answer(terminal, "What next")
    await answer(terminal, "Paste its API key", stage.model.key)
    await answer(terminal, "Which model")
    await answer(terminal, "Time zone", CTRL_U + "Mars")
    await terminal.expect("such as Europe/Berlin")
    await answer(terminal, "Time zone", CTRL_U + "europe/paris")
    await answer(terminal, "Paste Tech-Lead's token", "aB3_" * 8)
    await terminal.expect("client secret")
    await answer(terminal, "Paste Tech-Lead's token", stage.lead.token * 2)
    await answer(terminal, "Paste Go-Dev's token", stage.lead.token)
    await terminal.expect("That token is Tech-Lead's")
    await terminal.expect("Paste Go-Dev's token")
    terminal.press(CTRL_C)
    assert await terminal.wait() == 130

    terminal = stage.terminal("init")
    await answer(terminal, "Paste Go-Dev's token")
    await answer(terminal, "Paste iOS-Dev's token")
    await answer(terminal, "Create a private")
    await terminal.expect("Waiting for a bot to join")
    terminal.press(CTRL_C)
    assert await terminal.wait() == 130

    assert "Traceback" not in stage.output and "Unclosed" not in stage.output
    settings = load_settings(stage.home, {})
    assert (settings.model, settings.timezone) == ("scripted", "Europe/Paris")
    assert [settings.token(agent) for agent in ("tech-lead", "go-dev")] == [stage.lead.token, ""]


async def test_without_a_terminal_it_asks_nothing(stage, empty):
    ended = await stage.run("init")
    assert ended.code == 1
    assert "--provider or --base-url" in ended.stderr
