"""`agenthub send`, beside the real `agenthub run`."""

import signal
import time

from tests.loopback import FORUM, HOUR, Fault, text_of

REQUESTS = "SELECT count(*) FROM requests"


async def test_a_request_is_shown_recorded_and_answered(stage):
    world = stage.world
    ops = world.add_channel("ops")
    await stage.start()
    text = f"{stage.go.mention} deploy failed, tell @everyone and {world.owner.mention}"
    sent = await stage.run("send", "#OPS", text)
    assert (sent.code, sent.output) == (0, "")
    await stage.see("Understood.", ops, by=stage.go)
    shown = world.posts(ops)[0]
    assert "@Go-Dev deploy failed" in text_of(shown)
    assert not shown["mentions"] and not shown["mention_everyone"]
    recorded = stage.sql("SELECT author, voice FROM messages WHERE id = ?", shown["id"])
    assert recorded == [("operator", "person")]
    assert not stage.sql("SELECT * FROM inbox")


async def test_long_piped_text_is_attached_and_read_whole(stage):
    world, log = stage.world, "".join(f"line {number}\n" for number in range(3000))
    thread = world.thread("incident")
    await stage.start()
    sent = await stage.run(
        "send", thread.id, "why?", "-", stdin=f"\ufeff{log}".replace("\n", "\r\n")
    )
    assert sent.code == 0
    await stage.see("Understood.", thread, by=stage.lead)
    assert log.strip() in stage.model.calls[0].user
    shown, _ = world.posts(thread)
    assert log.strip() in str(world.files_of(shown)).replace("\\n", "\n")


async def test_each_refusal_names_its_cause(stage):
    world = stage.world
    twins = [world.add_channel("twin") for _ in range(2)]
    forum = world.add_channel("ideas", type=FORUM)
    world.add_channel("hidden", only=[world.owner])
    news = world.add_channel("news")
    for bot in world.bots:
        world.overwrite(news, bot, send_messages=False)
    foreign = world.add_guild("Other", world.colleague, members=world.bots)
    elsewhere = world.add_channel("elsewhere", guild=foreign)
    await stage.start()
    refusals = [
        ("agent-hb", "hi", "Did you mean #agent-hub?"),
        ("twin", "hi", twins[1].id),
        ("hidden", "hi", "let a bot view it"),
        (elsewhere.id, "hi", "no channel"),
        (forum.id, "hi", "holds no messages"),
        ("news", "hi", "No agent can post"),
        ("agent-hub", " \n", "no text"),
        ("agent-hub", b"caf\xe9", "not UTF-8"),
        ("agent-hub", "x" * 100_001, "100,000"),
    ]
    commands = [(stage.launch("send", where, stdin=text), why) for where, text, why in refusals]
    for command, cause in commands:
        assert (await command.wait(), cause in command.stderr) == (1, True), command.stderr
    assert not world.posts() and not stage.sql("SELECT * FROM inbox")


async def test_it_fails_at_once_with_no_team(stage):
    sent = await stage.run("send", "agent-hub", "hello")
    assert sent.code == 1 and "agenthub run" in sent.stderr
    assert not (stage.home / "data").exists()


async def test_what_nobody_picked_up_never_runs_later(stage):
    stage.discord.random_fault = lambda route: Fault(503)
    stage.team = stage.launch("run")
    await stage.until(lambda: stage.discord.refused)
    interrupted, waiting, killed = (stage.launch("send", "agent-hub", "hi") for _ in range(3))
    await stage.until(lambda: len(stage.sql("SELECT * FROM inbox")) == 3)
    await interrupted.signal_and_wait(signal.SIGTERM)
    await killed.signal_and_wait(signal.SIGKILL)
    await stage.kill()
    assert await waiting.wait() == 1 and "withdrawn" in waiting.stderr
    assert len(stage.sql("UPDATE inbox SET at = ? RETURNING 1", time.time() - HOUR)) == 1

    stage.discord.random_fault = lambda route: None
    await stage.start()
    await stage.until(lambda: not stage.sql("SELECT * FROM inbox"))
    assert not stage.world.posts() and stage.sql(REQUESTS) == [(0,)]


async def test_a_crash_while_posting_makes_one_message_and_one_request(stage):
    await stage.start()
    await stage.ask("@Go-Dev are you there?")
    stage.discord.hold("post_message", work_first=False)
    before = stage.discord.calls["post_message"]
    sent = stage.launch("send", "agent-hub", "@iOS-Dev run the checks")
    await stage.until(lambda: stage.discord.calls["post_message"] > before)
    await stage.kill()
    assert await sent.wait() == 0 and "taken" in sent.stderr
    stage.discord.mend()
    await stage.start()
    await stage.see("Understood.", by=stage.ios)
    (shown,) = stage.world.showing("run the checks")

    # As if the next crash came just after the request was stored, and Discord forgot the nonce.
    await stage.idle()
    await stage.kill()
    stage.discord.nonces.clear()
    assert stage.sql("UPDATE inbox SET text = '@iOS-Dev run the checks' RETURNING 1")
    await stage.start()
    await stage.until(lambda: not stage.sql("SELECT 1 FROM inbox WHERE text != ''"))
    assert stage.world.showing("run the checks") == [shown]
    assert stage.sql(REQUESTS) == [(2,)]
