"""Being killed, stopped, or started twice."""

import resource
import signal

import pytest

from tests.loopback import DEFAULT_REPLY, Reply, buttons_of


async def restart(stage):
    await stage.kill()
    await stage.start()


async def test_a_half_streamed_answer_is_edited_into_the_whole_one(stage):
    world = stage.world
    long_start = Reply("A false start.\n" * 200, chunk=3000, hold_after=2900)
    stage.model.play(go_dev=[long_start, "The whole answer. @iOS-Dev yours."])
    await stage.start()
    world.say("@Go-Dev explain the outage")
    preview = await stage.see("A false start")
    await stage.until(lambda: stage.sql("SELECT 1 FROM turns WHERE instr(shown, ?)", preview["id"]))
    stage.discord.nonces.clear()  # the team stays down for longer than Discord keeps them
    await restart(stage)

    await stage.see(DEFAULT_REPLY, by=stage.ios)
    await stage.idle()
    assert world.texts(by=stage.go) == [f"The whole answer. {stage.ios.mention} yours."]
    assert world.posts()[0] is preview and len(world.posts()) == 2


@pytest.mark.parametrize("arrived", [True, False])
async def test_a_kill_during_a_send_loses_and_doubles_nothing(stage, arrived):
    world, discord = stage.world, stage.discord
    stage.model.play(go_dev=[Reply("A first draft, cut off", hold_after=15)])
    stage.model.script = lambda call: "@iOS-Dev over to you." if call.agent == "go-dev" else "Done."
    await stage.start()
    discord.hold("post_message", work_first=arrived)
    question = world.say("@Go-Dev plan the release")
    stage.gateway.deaf = set(world.bots)  # nor does an echo tell that the send arrived
    await stage.until(lambda: discord.calls["post_message"])
    await stage.kill()
    stage.gateway.deaf = set()
    await stage.start()
    world.announce(question)

    await stage.see("Done.")
    await stage.idle()
    assert world.texts() == [f"{stage.ios.mention} over to you.", "Done."]


async def test_a_kill_during_the_last_edit_does_not_ask_the_model_again(stage):
    world = stage.world
    answer = Reply("Half of it, and the rest. @iOS-Dev yours.", hold_after=12)
    stage.model.play(go_dev=[answer])
    await stage.start()
    world.say("@Go-Dev sum up")
    await stage.see("Half of it")
    stage.discord.hold("edit_message", work_first=False)
    answer.release()
    await stage.until(lambda: stage.discord.calls["edit_message"])
    await restart(stage)

    await stage.see(DEFAULT_REPLY, by=stage.ios)
    await stage.idle()
    assert world.speakers() == [call.agent for call in stage.model.calls] == ["go-dev", "ios-dev"]
    assert "and the rest." in world.texts()[0]


async def test_a_restart_does_not_refill_the_budget(stage):
    world, model = stage.world, stage.model
    stage.settings["AGENTHUB_TURN_BUDGET"] = 4
    model.script = lambda call: "@iOS-Dev again" if call.agent == "go-dev" else "@Go-Dev again"
    model.play(model.script, model.script, Reply(hold_after=0))
    await stage.start()
    world.say("@Go-Dev begin")
    await stage.until(lambda: len(model.calls) == 3)
    await restart(stage)

    await stage.until(lambda: any(map(buttons_of, world.posts())), "the budget's notice")
    await stage.idle()
    assert len(world.showing(" again")) == 4 and len(world.posts()) == 5


async def test_a_turn_that_keeps_dying_with_the_process_is_given_up(stage):
    world, model = stage.world, stage.model
    model.script = lambda call: Reply(hold_after=0)
    await stage.start()
    world.say("@Go-Dev a poisonous question")
    for kills in range(10):
        await stage.until(lambda kills=kills: len(model.calls) > kills or world.posts())
        if world.posts():
            break
        await restart(stage)
    assert len(world.posts()) == 1 and 2 <= len(model.calls) < 10

    model.play("Healthy again.")
    await restart(stage)
    await stage.ask("@Go-Dev a plain question")
    assert world.texts()[1:] == ["Healthy again."]


async def test_starts_that_never_reach_discord_count_against_no_turn(stage):
    stage.model.play(Reply(hold_after=0))
    await stage.start()
    stage.world.say("@Go-Dev an innocent question")
    await stage.until(lambda: stage.model.calls)
    await stage.kill()
    stage.discord.fail("me", 503, times=1000)
    for _ in range(3):
        stage.team = stage.launch("run")
        await stage.until(lambda: "cannot reach Discord" in stage.team.output)
        await stage.kill()

    stage.discord.mend()
    await stage.start()
    await stage.until(stage.world.posts)
    assert stage.world.texts() == [DEFAULT_REPLY]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_ends_it_cleanly_and_the_answer_is_finished_later(stage, how):
    stage.model.play(Reply("It begins, and hangs", hold_after=11), "It begins, and it ends.")
    await stage.start()
    stage.world.say("@Go-Dev take your time")
    await stage.see("It begins")
    assert await stage.stop(how) == 0
    assert "Traceback" not in stage.output and "Unclosed" not in stage.output

    await stage.start()
    await stage.see("it ends.")
    assert len(stage.world.posts()) == 1


async def test_a_second_copy_is_refused_while_other_commands_work(stage):
    await stage.start()
    await stage.ask("@Go-Dev remember the walrus")
    second = await stage.run("run")
    assert second.code == 1 and "Another `agenthub run`" in second.stderr
    assert sum(stage.gateway.identifies.values()) == 3

    assert DEFAULT_REPLY in (await stage.run("chat", stdin="@Go-Dev hello\n")).stdout
    assert "walrus" in (await stage.run("search", "walrus")).stdout
    await stage.ask("@Go-Dev still there?")
    assert stage.world.texts() == [DEFAULT_REPLY] * 2


async def test_a_damaged_or_newer_store_is_refused_untouched(stage):
    await stage.start()
    await stage.stop()
    store = stage.home / "data" / "agenthub.db"
    stage.sql("PRAGMA user_version = 999")
    for content, cause in ((store.read_bytes(), "newer release"), (b"rubble" * 999, "damaged")):
        store.write_bytes(content)
        refused = await stage.run("run")
        assert refused.code == 1 and cause in refused.stderr and "Traceback" not in refused.stderr
        assert store.read_bytes() == content


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs a limit on another process")
async def test_a_full_disk_stops_it_with_the_cause_and_the_mention_is_answered_later(stage):
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    team, stage.team = stage.team, None
    log_size = (stage.home / "data" / "agenthub.db-wal").stat().st_size
    resource.prlimit(team.pid, resource.RLIMIT_FSIZE, (log_size, log_size))
    stage.world.say("@Go-Dev no room for this")
    assert await team.wait() == 1
    assert "disk" in team.stderr and "Traceback" not in team.stderr

    await stage.start()
    await stage.see(DEFAULT_REPLY, by=stage.go)
    assert stage.world.speakers() == ["ios-dev", "go-dev"]


async def test_a_kill_just_after_stop_leaves_no_half_answer(stage):
    stage.model.play(Reply("Half of an answer", hold_after=12))
    await stage.start()
    stage.world.say("@Go-Dev go")
    await stage.see("Half of")
    stage.discord.hold("delete_message", work_first=False)
    await stage.slash("stop")
    await stage.until(lambda: stage.discord.calls["delete_message"])
    await restart(stage)
    await stage.until(lambda: not stage.world.showing("Half of"), "the half answer to go")
    assert len(stage.model.calls) == 1
