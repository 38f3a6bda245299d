"""Each fault that `doctor` names. `run_doctor` also checks that no secret is printed."""

import re
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from bots.setup import team_checks
from shared.store.database import APPLICATION_ID, open_store
from tests.loopback import LOST, Reply, payloads

FAULTS = []


def fault(verdict, pattern):
    """The function spoils the stage, and `doctor` must then print a line like this."""

    def register(spoil):
        FAULTS.append(pytest.param(spoil, verdict, pattern, id=spoil.__name__))

    return register


def setting(verdict, pattern, **values):
    def spoil(stage):
        stage.settings |= values

    FAULTS.append(pytest.param(spoil, verdict, pattern, id=pattern[:40]))


def store_with(stage, script):
    path = stage.write("data/agenthub.db", "")
    path.chmod(0o600)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


def shut_out(stage, bot, channel, **denied):
    stage.world.overwrite(channel, bot, **(denied or {"view_channel": False}))


setting("FAIL", "Did you mean AGENTHUB_GUILDS", AGENTHUB_GUILD="1")
setting("FAIL", "cannot use SOCKS", HTTPS_PROXY="socks5://me:hunter2@127.0.0.1:1")
setting("FAIL", "needs AGENTHUB_HTTP_TOKEN", AGENTHUB_HTTP_PORT="8080")
setting("FAIL", "OPENAI_MODEL is not set", OPENAI_MODEL="")
setting("FAIL", "GO_DEV: Discord rejects.*Reset Token", DISCORD_TOKEN_GO_DEV="hunter2.b.c")
setting("FAIL", "GO_DEV: .*client secret", DISCORD_TOKEN_GO_DEV="hunter2x" * 4)
setting("FAIL", "is not in 42, which AGENTHUB_GUILDS names.*guild_id=42", AGENTHUB_GUILDS="42")
setting("warn", "QA belongs to no agent. Remove it", DISCORD_TOKEN_QA="hunter2")
setting("warn", "mean DISCORD_TOKEN_GO_DEV", DISCORD_TOKEN_GO_DEV="", DISCORD_TOKEN_GODEV="hunter2")
setting("warn", "AGENTHUB_ALLOWED_CHANNELS names 42", AGENTHUB_ALLOWED_CHANNELS="42")
setting("warn", "not downloaded yet", AGENTHUB_EMBEDDINGS="multilingual")
setting("warn", "English only", AGENTHUB_EMBEDDINGS="english", AGENTHUB_LANGUAGE="zh")


@fault("FAIL", "Run: chmod 600 .*env")
def open_env(stage):
    stage.write(".env", "".join(f"{k}={v}\n" for k, v in stage.settings.items())).chmod(0o644)
    stage.settings = None


@fault("FAIL", "holds no <agent>/SOUL.md. Run `agenthub init`")
def no_souls(stage):
    shutil.rmtree(stage.home / "souls")


@fault("FAIL", r"go-dev.SOUL.md, line 2: .*Did you mean `aliases`")
def broken_soul(stage):
    stage.soul("Go-Dev", alias="Go")


@fault("warn", "claw is no agent")
def soul_too_deep(stage):
    stage.write("souls/claw/workspace/SOUL.md", "Calm.")


@fault("FAIL", "the workspace .* is not a folder")
def missing_workspace(stage):
    stage.soul("Go-Dev", workspace="nowhere")


@fault("FAIL", "No agent has a bot token")
def no_tokens(stage):
    for bot in stage.world.bots:
        stage.remove_token(bot)


@fault("FAIL", "GO_DEV: That token is Tech-Lead's")
def one_token_twice(stage):
    stage.settings["DISCORD_TOKEN_GO_DEV"] = stage.lead.token


@fault("FAIL", "Cannot reach Discord.*HTTPS_PROXY")
def discord_out_of_reach(stage):
    stage.discord.fail("me", LOST, times=9)


@fault("FAIL", r"Discord refused a request \(503")
def discord_down(stage):
    stage.discord.fail("my_guilds", 503)


@fault("FAIL", r"Go-Dev cannot read messages. Switch on Message Content Intent at \S+/bot")
def intent_off(stage):
    stage.go.app.flags = 0


@fault("FAIL", "Go-Dev is not in Workshop .*Invite it: https://discord.com/oauth2")
def one_bot_missing(stage):
    stage.world.leave(stage.go)


@fault("FAIL", "No bot is in a server that is served")
def only_a_strangers_server(stage):
    stage.world.edit_guild(owner=stage.world.colleague)


@fault("warn", r"Elsewhere \(\d+\) is not served.*AGENTHUB_GUILDS")
def unserved_server(stage):
    stage.world.add_guild("Else\x1bwhere", stage.world.colleague, members=[stage.go])


@fault("FAIL", "#agent-hub > Edit Channel > Permissions, add Go-Dev and allow View Channel")
def hub_hidden(stage):
    stage.world.add_channel("general")
    shut_out(stage, stage.go, stage.world.hub)


@fault("warn", "#agent-hub .* allow Attach Files")
def no_attachments(stage):
    shut_out(stage, stage.go, stage.world.hub, attach_files=False)


@fault("warn", "Go-Dev lacks permissions in 2 more channels")
def many_channels_fall_short(stage):
    for number in range(7):
        shut_out(stage, stage.go, stage.world.add_channel(f"c{number}"), send_messages=False)


@fault("FAIL", "can talk in no channel of Workshop")
def no_channel(stage):
    del stage.world.channels[stage.world.hub.id]


@fault("warn", "SOUL.md names standup, which is no channel")
def schedule_without_channel(stage):
    stage.soul("Go-Dev", schedules={"cron": "0 9 * * *", "channel": "standup", "prompt": "Well?"})


@fault("FAIL", "refused the key. Check OPENAI_API_KEY")
def wrong_key(stage):
    stage.model.key = "another"


@fault("FAIL", "does not offer the model spare")
def unknown_fallback(stage):
    stage.settings["AGENTHUB_FALLBACK_MODEL"] = "spare"
    stage.model.script = lambda call: Reply(status=404) if call.body["model"] == "spare" else "Hi."


@fault("FAIL", "`api_key_env` names is not in .env")
def own_key_missing(stage):
    stage.soul("Go-Dev", base_url=stage.model.url, api_key_env="GO_KEY")


@fault("FAIL", "HTTP 404.*Check AGENTHUB_EMBEDDINGS")
def embeddings_endpoint_missing(stage):
    stage.settings["AGENTHUB_EMBEDDINGS"] = f"small@{stage.model.origin}/v2"


@fault("FAIL", "is damaged")
def not_a_database(stage):
    stage.write("data/agenthub.db", "not SQLite " * 100).chmod(0o600)


@fault("FAIL", "is damaged")
def damaged_page(stage):
    path = store_with(stage, f"PRAGMA application_id = {APPLICATION_ID}; CREATE TABLE t (x)")
    path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 4096)


@fault("FAIL", "newer release. Upgrade")
def newer_store(stage):
    store_with(stage, "PRAGMA user_version = 999")


@fault("FAIL", "another program's database")
def foreign_store(stage):
    store_with(stage, "CREATE TABLE theirs (x)")


@fault("FAIL", "Run: chmod 600 .*agenthub.db")
def open_store_file(stage):
    store_with(stage, "").chmod(0o644)


@pytest.fixture(autouse=True)
def no_model_downloaded(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.mark.parametrize(("spoil", "verdict", "pattern"), FAULTS)
async def test_a_fault_is_named_with_its_remedy(stage, run_doctor, spoil, verdict, pattern):
    stage.settings["AGENTHUB_EMBEDDINGS"] = "none"
    spoil(stage)
    code, output = await run_doctor()
    assert re.search(f"(?m)^{verdict} .*{pattern}", output), output
    assert code == (verdict == "FAIL"), output


async def test_faults_outside_the_team_folder_are_named(stage, run_doctor, monkeypatch):
    plain, access = payloads.application_json, team_checks.os.access
    elsewhere = {"interactions_endpoint_url": "https://example.com"}
    monkeypatch.setattr(payloads, "application_json", lambda bot: plain(bot) | elsewhere)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1))
    _, output = await run_doctor(OPENAI_MODEL="other")
    assert "The environment overrides OPENAI_MODEL" in output
    assert "Clear Interactions Endpoint URL" in output
    assert "Free some space" in output
    # File modes do not stop root, who may be running the tests.
    monkeypatch.setattr("os.access", lambda path, mode, **_: not mode and access(path, mode))
    assert "Give this user write access" in (await run_doctor())[1]


async def test_a_damaged_embedding_model_is_named(stage, run_doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for repository, name in team_checks.MODELS["english"]:
        folder = f"../hub/models--{repository.replace('/', '--')}"
        stage.write(f"{folder}/refs/main", "abc")
        stage.write(f"{folder}/snapshots/abc/{name}", "cut short")
    stage.settings["AGENTHUB_EMBEDDINGS"] = "english"
    code, output = await run_doctor()
    assert (code, "cannot be loaded" in output) == (1, True)


async def test_a_sound_team_passes_and_nothing_changes(stage, run_doctor):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in stage.home.rglob("*")}

    stage.remove_token(stage.ios)
    stage.world.add_channel("people-only", only=[stage.world.owner])
    stage.soul("Go-Dev", schedules={"cron": "0 9 * * *", "channel": "#Agent-Hub", "prompt": "?"})
    stage.settings["AGENTHUB_EMBEDDINGS"] = f"small@{stage.model.url}"
    code, output = await run_doctor()
    assert (code, "Failures: 0. Warnings: 0." in output) == (0, True), output
    assert not (stage.home / "data").exists()

    async with open_store(stage.home / "data" / "agenthub.db"):
        pass
    before = files()
    assert "is sound" in (await run_doctor())[1]
    assert files() == before
    assert not stage.world.events and not stage.gateway.identifies


async def test_it_works_beside_a_running_team(stage, run_doctor):
    await stage.start()
    code, output = await run_doctor()
    assert (code, "is sound" in output) == (0, True), output
    stage.model.play(go_dev=["Still here."])
    stage.world.say(f"{stage.go.mention} are you there?", stage.world.hub)
    await stage.see("Still here.")
