"""`init` from flags, as a script runs it."""

import asyncio
import re

import pytest

from bots.setup import model as model_step
from shared.errors import SetupError
from shared.settings import load_settings, read_env_file
from shared.souls.roster import SoulFolder
from tests.loopback import LOST, TALKING, Reply, bits, can, token_name, until


@pytest.fixture
def environ(stage):
    """Everything that `init` needs, with the bots already in the server."""
    return stage.settings


def forget_hub(world):
    del world.channels[world.hub.id]


def hub_of(world):
    (hub,) = [each for each in world.channels.values() if each.name == "agent-hub"]
    return hub


def files_in(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


async def test_flags_set_everything_up_and_a_second_run_changes_nothing(stage, run_init):
    world = stage.world
    flags = ["--base-url", stage.model.url + "/", "--model", "scripted", "--language", "zh"]
    flags += ["--timezone", "asia/shanghai", "--token", f"Go-Dev=Bot {stage.go.token}"]
    secrets = {"OPENAI_API_KEY": "sk-from-the-shell", "DISCORD_TOKEN_TECH_LEAD": stage.lead.token}
    assert await run_init(*flags, **secrets) == 0
    assert read_env_file(run_init.home / ".env") == secrets | {
        "OPENAI_BASE_URL": stage.model.url,
        "OPENAI_MODEL": "scripted",
        "AGENTHUB_LANGUAGE": "zh",
        "AGENTHUB_EMBEDDINGS": "multilingual",
        "AGENTHUB_TIMEZONE": "Asia/Shanghai",
        "DISCORD_TOKEN_GO_DEV": stage.go.token,
        "AGENTHUB_GUILDS": world.guild.id,
    }
    assert [call.key for call in stage.model.calls] == ["sk-from-the-shell"]
    assert [text[:10] for text in world.texts(world.hub)] == ["你好，我是 Tech", "你好，我是 Go-D"]

    (run_init.home / "souls/go-dev/SOUL.md").write_text("Mine.")
    (run_init.home / "souls/ios-dev/SOUL.md").unlink()
    before = files_in(run_init.home)
    assert await run_init() == 0
    assert (files_in(run_init.home), len(world.posts())) == (before, 2)
    assert not stage.gateway.identifies


async def test_the_hub_lets_in_the_bots_and_their_owner_only(stage, run_init, environ):
    world = stage.world
    forget_hub(world)
    world.edit_guild(owner=world.add_user("landlord"))
    world.edit_role(world.guild.role_of(stage.ios), manage_channels=True)
    assert await run_init("--server", world.guild.id, **environ) == 0
    hub = hub_of(world)
    assert all(can(user, hub, "send_messages") for user in (world.owner, *world.bots))
    assert not can(world.colleague, hub)
    assert len(world.posts(hub)) == 3


async def test_a_hub_that_no_bot_may_create_is_left_to_do(stage, run_init, environ, capsys):
    forget_hub(stage.world)
    stage.world.add_channel("general")
    assert await run_init(**environ) == 1
    (permissions,) = re.findall(r"Let a bot create.*permissions=(\d+)", capsys.readouterr().out)
    assert int(permissions) & bits("manage_channels")
    assert stage.world.posts() == []


async def test_without_a_hub_hello_goes_to_the_first_open_channel(stage, run_init, environ):
    world = stage.world
    forget_hub(world)
    world.add_channel("secret", only=[stage.lead])
    general = world.add_channel("general")
    assert await run_init("--no-hub", **environ) == 0
    assert len(world.posts(general)) == len(world.posts()) == 3


async def test_links_ask_for_no_more_than_is_needed(stage, run_init, environ, capsys):
    for bot in stage.world.bots:
        stage.world.leave(bot)
    with pytest.raises(SetupError, match="Open the links above"):
        await run_init(**environ)
    asked = [int(each) for each in re.findall(r"permissions=(\d+)", capsys.readouterr().out)]
    needed = TALKING & ~bits("add_reactions", "embed_links")
    assert asked == [needed | bits("manage_channels"), needed, needed]
    assert load_settings(run_init.home, {}).token("go-dev") == stage.go.token


async def test_it_waits_for_a_late_bot_when_told_to(stage, run_init, environ):
    stage.world.leave(stage.go)
    running = asyncio.create_task(run_init("--wait", 30, **environ))
    await until(lambda: "AGENTHUB_GUILDS" in read_env_file(run_init.home / ".env"))
    stage.world.join(stage.go)
    assert await running == 0
    assert stage.world.posts(by=stage.go)


async def test_a_strangers_server_is_never_served_unconfirmed(stage, run_init, environ, capsys):
    stage.world.edit_guild(owner=stage.world.colleague, name="Mine\x1b[2J")
    with pytest.raises(SetupError, match=f"--server .*{stage.world.guild.id}") as raised:
        await run_init(**environ)
    with pytest.raises(SetupError, match="Not every bot has joined"):
        await run_init("--server", 42)
    assert load_settings(run_init.home, {}).guilds == ()
    assert await run_init("--server", stage.world.guild.id) == 0
    assert "\x1b" not in capsys.readouterr().out + str(raised.value)


async def test_an_added_agent_gets_its_soul_nickname_and_way_in(stage, run_init, environ, capsys):
    world = stage.world
    forget_hub(world)
    hub = world.add_channel("agent-hub", only=world.bots)
    world.set_nick(stage.go, "Gopher")
    assert await run_init(**environ) == 0
    bot = world.add_bot("my-app-4")
    assert await run_init(
        "--add", "QA", "--role", "tests: asks @Go-Dev", DISCORD_TOKEN_QA=bot.token
    )
    assert "Permissions, add my-app-4 and allow View Channel" in capsys.readouterr().out
    assert SoulFolder(run_init.home / "souls").current().souls["qa"].role == "tests: asks @Go-Dev"
    assert [world.guild.members[each.id].nick for each in (bot, stage.go)] == ["QA", "Gopher"]

    world.edit_channel(hub, overwrites=hub.overwrites | {bot.id: hub.overwrites[stage.go.id]})
    assert await run_init() == 0
    assert len(world.posts(hub)) == 4
    assert "@" not in world.ever_shown()


@pytest.mark.parametrize("name", ["backend", "team", "../..", "x" * 33])
async def test_a_name_that_cannot_work_adds_nothing(run_init, environ, name):
    with pytest.raises(SetupError, match=r"Cannot add|was not added"):
        await run_init("--add", name, **environ)
    assert len(SoulFolder(run_init.home / "souls").current().souls) == 3


async def test_the_intent_is_switched_on_or_its_switch_is_named(stage, run_init, environ, capsys):
    stage.lead.app.flags = 1 << 15
    stage.go.app.flags, stage.go.app.may_set_flags = 0, False
    assert await run_init(**environ) == 1
    assert stage.lead.app.flags == 1 << 15 | 1 << 19
    remedy = f"Message Content Intent at https://discord.com/developers/applications/{stage.go.id}"
    assert remedy in capsys.readouterr().out


@pytest.mark.parametrize(
    ("pasted", "complaint"),
    [
        ("aB3_" * 8, "the client secret"),
        ("1" * 19, "the application's id"),
        ("af" * 32, "public key"),
        ("sk-0123456789abcdef", "API key"),
        ("two words.b.c", "holds a space"),
        ("reset.long.ago", "Discord rejects"),
        (None, "That token is Tech-Lead's"),
    ],
)
async def test_a_wrong_token_is_named_and_replaces_nothing(
    stage, run_init, environ, pasted, complaint
):
    pasted = pasted or stage.lead.token
    env = run_init.home / ".env"
    env.write_text(f"DISCORD_TOKEN_GO_DEV={environ.pop(token_name(stage.go))}\n")
    with pytest.raises(SetupError, match=complaint) as raised:
        await run_init("--token", f"go-dev={pasted}", **environ)
    assert pasted not in str(raised.value)
    assert read_env_file(env)["DISCORD_TOKEN_GO_DEV"] == stage.go.token


async def test_a_token_is_kept_when_discord_is_out_of_reach(stage, run_init, environ):
    stage.discord.fail("me", LOST, times=9)
    with pytest.raises(SetupError, match=r"Cannot reach Discord.*HTTPS_PROXY"):
        await run_init(**environ)
    assert load_settings(run_init.home, {}).token("tech-lead") == stage.lead.token


async def test_a_missing_answer_names_its_flag(stage, run_init):
    stage.model.models = ["text-embedding-3", "big", "small"]
    for flags, complaint in [
        ([], "--provider or --base-url"),
        (["--base-url", "models.example"], "starts with http"),
        (["--base-url", stage.model.url], "--model, such as: big, small"),
        (["--model", "big", "--timezone", "Mars"], "such as Europe/Berlin"),
        (["--token", "a.secret.token"], "the agents are tech-lead"),
    ]:
        with pytest.raises(SetupError, match=complaint):
            await run_init(*flags)
    assert await run_init() == 0


async def test_a_failing_model_does_not_replace_one_that_works(stage, run_init):
    await run_init(**stage.model.settings)
    stage.model.play(Reply(status=404))
    with pytest.raises(SetupError, match="does not offer the model typo"):
        await run_init("--model", "typo")
    assert load_settings(run_init.home, {}).model == "scripted"


async def test_a_key_never_follows_to_another_endpoint(stage, run_init, model, monkeypatch):
    preset = model_step.Provider("DeepSeek", model.url, "DEEPSEEK_API_KEY")
    monkeypatch.setitem(model_step.PROVIDERS, "deepseek", preset)
    await run_init(**stage.model.settings)
    with pytest.raises(SetupError, match="set DEEPSEEK_API_KEY"):
        await run_init("--provider", "deepseek", "--model", "m", OPENAI_API_KEY="for-openai")
    await run_init("--base-url", model.url, "--model", "m", DEEPSEEK_API_KEY="its-own")
    await run_init("--base-url", stage.model.url, "--model", "m")
    assert [call.key for call in model.calls] == ["its-own"]
    assert stage.model.calls[-1].key == "none"


async def test_the_shell_overwrites_nothing_in_the_file(stage, run_init, environ, capsys):
    await run_init(**environ)
    before = files_in(run_init.home)
    await run_init(OPENAI_MODEL="other", DISCORD_TOKEN_GO_DEV=stage.world.add_bot("Spare").token)
    assert files_in(run_init.home) == before
    assert "Your shell sets OPENAI_MODEL too" in capsys.readouterr().out
