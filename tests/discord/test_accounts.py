"""Agents and their bots, when the two change apart: late, refused, renamed, or given a token."""

from tests.loopback import DEFAULT_REPLY, Reply, token_name


async def test_the_role_of_a_bot_that_connects_late_still_wakes_it(stage):
    world = stage.world
    (role,) = world.guild.members[stage.go.id].roles
    stage.gateway.barred.add(stage.go)
    await stage.start(online=[stage.lead, stage.ios])
    await stage.recorded(world.say(f"<@&{role.id}> is it safe?"))
    stage.gateway.barred.clear()
    await stage.see(DEFAULT_REPLY, by=stage.go)


async def test_half_an_answer_through_a_teammate_goes_when_the_agent_has_its_own_bot(stage):
    world = stage.world
    stage.remove_token(stage.go)
    stage.model.play("**[Go-Dev]**\nI approve.", Reply("First, last", hold_after=6), "First, last")
    await stage.start()
    await stage.ask("@Tech-Lead hello")
    assert world.texts() == ["**Go-Dev**\nI approve."], "a model wrote a label"
    world.say("@Go-Dev explain")
    await stage.see("First")
    await stage.stop()
    stage.settings[token_name(stage.go)] = stage.go.token
    await stage.start()
    await stage.see("last", by=stage.go)
    assert len(world.showing("First")) == 1


async def test_a_renamed_folder_is_said_and_keeps_its_dms_after_a_restart(stage):
    world = stage.world
    dm = world.dm(world.owner, stage.go)
    await stage.start()
    await stage.ask("hello", dm)
    (stage.home / "souls/go-dev").rename(stage.home / "souls/backend")
    await stage.ask("@iOS-Dev are you there?", dm)
    await stage.ask(f"{stage.go.mention} hello")
    assert len(world.showing("has no SOUL")) == 2 and len(stage.model.calls) == 1
    await stage.stop()
    stage.settings["DISCORD_TOKEN_BACKEND"] = stage.settings.pop(token_name(stage.go))
    world.say("while you were down", dm)
    await stage.start()
    await stage.until(lambda: len(world.showing(DEFAULT_REPLY, dm)) == 2, "the missed answer")


async def test_a_teammate_says_when_a_bot_is_refused_in_mid_turn(stage):
    stage.model.play(held := Reply("Too late.", hold_after=0))
    await stage.start()
    stage.world.say("@Go-Dev explain")
    await stage.until(lambda: stage.model.calls, "the turn")
    await stage.gateway.drop(stage.go, resumable=False, code=4004)
    await stage.logged("rejected")
    held.release()
    await stage.see("Go-Dev is away")
