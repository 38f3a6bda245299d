"""Schedules on the real command. Their marks are set back in place of waiting for the clock."""

import json
from datetime import UTC, datetime

from tests.loopback import DAY, Reply

MARKS = "SELECT value FROM state WHERE key = 'schedules'"


def daily(channel, prompt="List the open questions."):
    far_from_now = (datetime.now(UTC).hour + 12) % 24
    return {"cron": f"0 {far_from_now} * * *", "channel": channel, "prompt": prompt}


async def start(stage):
    stage.settings["AGENTHUB_TIMEZONE"] = "UTC"
    await stage.start()
    await stage.until(lambda: stage.sql(MARKS))


def marks(stage):
    return json.loads(stage.sql(MARKS)[0][0])


async def downtime(stage, days):
    await stage.stop()
    earlier = {key: at - days * DAY for key, at in marks(stage).items()}
    stage.sql("UPDATE state SET value = ? WHERE key = 'schedules'", json.dumps(earlier))
    await stage.start()
    await stage.until(lambda: all(at > earlier[key] for key, at in marks(stage).items()))


async def test_after_downtime_it_runs_once_and_its_prompt_stays_unseen(stage):
    world = stage.world
    ops = world.add_channel("ops")
    stage.soul("Go-Dev", schedules=[daily("ops", "Count the walruses.")])
    stage.model.play(go_dev=["Two are open."])
    await start(stage)
    assert not stage.sql("SELECT 1 FROM requests")

    await downtime(stage, days=5)
    await stage.see("Two are open.", ops, by=stage.go)
    await stage.idle()
    (call,) = stage.model.calls
    assert "Count the walruses." in call.user
    assert stage.sql("SELECT rule FROM turns") == [("schedule",)]
    await stage.ask("@Go-Dev what did you count?", ops)
    assert "walruses" not in stage.model.calls[-1].prompt + world.ever_shown()
    assert "Go-Dev `0 " in (await stage.slash("status", ops)).text


async def test_a_run_with_nothing_to_say_posts_nothing(stage):
    stage.soul("Go-Dev", schedules=[daily(stage.world.hub.id)])
    stage.model.play("NO_REPLY")
    await start(stage)
    await downtime(stage, days=1)
    await stage.idle()
    assert stage.sql("SELECT state FROM turns") == [("silent",)]
    assert not stage.world.posts()


async def test_a_run_that_a_restart_resumes_is_not_overlapped(stage):
    stage.soul("Go-Dev", schedules=[daily("agent-hub")])
    held = Reply("Done at last.", hold_after=0)
    stage.model.script = lambda call: held
    await start(stage)
    await downtime(stage, days=1)
    await stage.until(lambda: stage.model.calls)
    await downtime(stage, days=3)
    await stage.logged("its last run goes on")
    held.release()
    await stage.see("Done at last.")
    assert len(stage.sql("SELECT 1 FROM requests")) == 1


async def test_an_unknown_channel_is_logged_with_the_remedy(stage):
    stage.soul("Go-Dev", schedules=[daily("agenthub")])
    await start(stage)
    await stage.logged("go-dev/SOUL.md: a schedule cannot run.")
    assert "Did you mean #agent-hub?" in stage.output
