"""Tokens, intents, outages and proxies."""

import json
import time

from tests.loopback import DEFAULT_REPLY, token_name
from tests.loopback.proxy import Proxy


def spoil_token(stage, bot):
    stage.settings[token_name(bot)] = bot.token[:-4] + "yyyy"
    return stage.settings[token_name(bot)]


def withhold_intent(bot):
    bot.app.flags, bot.app.may_set_flags = 0, False


async def test_a_bad_token_or_missing_intent_stops_only_that_agent(stage):
    bad_token = spoil_token(stage, stage.go)
    withhold_intent(stage.ios)
    await stage.start(online=[stage.lead])
    await stage.logged("DISCORD_TOKEN_GO_DEV")
    await stage.logged("Message Content")
    await stage.ask("@Tech-Lead who is in?")

    assert stage.world.texts() == [DEFAULT_REPLY]
    assert "away" in stage.model.calls[0].prompt
    assert stage.discord.calls["me"] == 3 and stage.gateway.identifies[stage.ios] <= 1
    assert bad_token not in stage.output and "Traceback" not in stage.output

    await stage.ask(f"{stage.go.mention} and you?")
    assert "Go-Dev" in stage.world.texts()[-1] and len(stage.model.calls) == 1


async def test_it_exits_when_no_agent_can_run(stage):
    spoil_token(stage, stage.lead)
    spoil_token(stage, stage.go)
    withhold_intent(stage.ios)
    ended = await stage.run("run")
    assert ended.code == 1 and "DISCORD_TOKEN_TECH_LEAD" in ended.stderr
    assert "Traceback" not in ended.stderr


async def test_a_token_reset_while_running_stops_only_that_agent(stage):
    await stage.start()
    await stage.gateway.drop(stage.go, resumable=False, code=4004)
    await stage.logged("DISCORD_TOKEN_GO_DEV")
    await stage.ask("@iOS-Dev carry on")
    assert stage.world.speakers() == ["ios-dev"] and stage.gateway.identifies[stage.go] == 1


async def test_a_start_during_an_outage_connects_when_it_ends(stage):
    stage.discord.fail("me", 503, times=1)
    stage.gateway.accepting = False
    stage.team = stage.launch("run")
    await stage.until(lambda: stage.gateway.turned_away >= 2)
    stage.gateway.accepting = True
    await stage.until(lambda: len(stage.gateway.online()) == 3, "every bot to connect")
    await stage.ask("@Go-Dev back?")
    assert stage.world.texts() == [DEFAULT_REPLY] and "Traceback" not in stage.output


async def test_a_restart_loop_is_held_far_below_the_daily_cap_on_sessions(stage):
    await stage.start()
    await stage.kill()
    many = json.dumps([int(time.time())] * 400)
    stage.sql("UPDATE state SET value = ? WHERE key = ?", many, f"sessions:{stage.go.id}")
    await stage.start(online=[stage.lead, stage.ios])
    await stage.logged("before it opens another session")
    await stage.ask("@Go-Dev can you still answer?")
    assert stage.world.speakers() == ["go-dev"] and stage.gateway.identifies[stage.go] == 1


async def test_the_proxy_carries_discord_and_a_remote_model_but_not_a_local_one(stage):
    discord = stage.discord.origin.replace("127.0.0.1", "discord.test")
    remote = stage.model.origin.replace("127.0.0.1", "model.test")
    stage.discord.origin = stage.world.origin = discord
    stage.soul("iOS-Dev", base_url=f"{remote}/v1", model="scripted")

    async def proxied(*questions):
        proxy.asked.clear()
        await stage.start()
        for question in questions:
            await stage.ask(question)
        await stage.stop()
        return "\n".join(proxy.asked)

    async with Proxy(discord, remote, stage.model.origin) as proxy:
        stage.settings["HTTPS_PROXY"] = stage.environ["HTTP_PROXY"] = proxy.url
        asked = await proxied("@Go-Dev local?", "@iOS-Dev remote?")
        assert asked.count("/gateway") == 3 and "/api/v10" in asked
        assert remote in asked and "127.0.0.1" not in asked

        stage.settings["NO_PROXY"] = "discord.test"
        asked = await proxied("@iOS-Dev and now?")
        assert remote in asked and "discord.test" not in asked
    assert stage.world.texts() == [DEFAULT_REPLY] * 3
