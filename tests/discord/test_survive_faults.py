"""Discord and the model failing in the middle of a turn."""

from tests.loopback import DEFAULT_REPLY, LOST, Reply


async def test_repeated_events_start_nothing(stage):
    world = stage.world
    stage.model.play(go_dev=["@iOS-Dev over to you."])
    await stage.start()
    question = await stage.ask("@Go-Dev once only")
    for _ in range(2):
        for message in (question, *world.posts(world.hub)):
            world.announce(message)
            world.announce(message, "MESSAGE_UPDATE")
        await stage.ask("@Tech-Lead anything new?", world.add_channel("aside"))
        await stage.kill()
        await stage.start()
    assert world.speakers(world.hub) == ["go-dev", "ios-dev"]


async def test_events_out_of_order_leave_the_latest_state(stage):
    world = stage.world
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    stage.gateway.deaf = set(world.bots)
    edited, deleted = world.say("@Go-Dev first wording"), world.say("@Tech-Lead never mind")
    as_first_sent = dict(edited)
    stage.gateway.deaf = set()
    world.edit(edited, "@Go-Dev second wording")
    world.delete(deleted)
    await stage.see(DEFAULT_REPLY, by=stage.go)
    world.announce(as_first_sent)
    world.announce(deleted)

    await stage.ask("@iOS-Dev what was said?")
    prompt = stage.model.calls[-1].user
    assert "second wording" in prompt and "first wording" not in prompt
    assert "never mind" not in prompt and world.speakers() == ["ios-dev", "go-dev", "ios-dev"]


async def test_a_failed_send_is_repeated_and_never_doubled(stage):
    world, discord = stage.world, stage.discord
    await stage.start()
    faults = [
        {"status": 503},
        {"status": 503, "work_first": True},
        {"status": 502, "work_first": True},
        {"status": LOST, "work_first": True},
        {"status": 429, "times": 2},
        {"status": 429, "is_global": True},
    ]
    for fault in faults:
        place, answer = world.add_channel("faulty"), Reply("One part, two parts.", hold_after=10)
        stage.model.play(answer)
        discord.fail("post_message", **fault)
        world.say("@Go-Dev count", place)
        await stage.see("One part", place)
        discord.fail("edit_message", **fault | {"status": fault["status"] or 503})
        answer.release()
        await stage.see("two parts.", place)
    await stage.idle()
    assert world.texts() == ["One part, two parts."] * len(faults)
    assert len(stage.model.calls) == len(faults)
    await stage.stop()
    assert "Traceback" not in stage.output


async def test_tight_rate_limits_lose_no_text(stage):
    stage.discord.limits |= dict.fromkeys(("post_message", "edit_message"), (1, 0.3))
    words = [f"word{number}" for number in range(900)]
    stage.model.play(Reply(" ".join(words), chunk=100, pace=0.005))
    await stage.start()
    await stage.ask("@Go-Dev talk at length")
    assert " ".join(stage.world.texts()).split() == words


async def test_a_hand_off_reaches_a_teammate_whose_gateway_is_down(stage):
    stage.model.play(tech_lead=["@Go-Dev yours."])
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    stage.gateway.barred.add(stage.go)
    await stage.gateway.drop(stage.go, resumable=False)
    place = stage.world.thread("made while it is down")
    stage.world.say("@Tech-Lead delegate this", place)
    await stage.see(DEFAULT_REPLY, place, by=stage.go)


async def test_a_thread_archived_in_mid_answer_is_reopened(stage):
    world, answer = stage.world, Reply("Before, and after.", hold_after=8)
    stage.model.play(answer)
    await stage.start()
    thread = world.thread("sleepy")
    world.say("@Go-Dev go on", thread)
    await stage.see("Before")
    world.edit_channel(thread, archived=True)
    answer.release()
    await stage.idle()
    assert world.texts() == [answer.text] and not thread.archived


async def test_a_place_that_closes_ends_its_turn_with_a_log_line(stage):
    world = stage.world
    closings = {
        world.thread("locked"): lambda place: world.edit_channel(place, archived=True, locked=True),
        world.thread("deleted"): world.delete_channel,
        world.add_channel("deleted"): world.delete_channel,
        world.add_channel("muted"): lambda p: world.overwrite(p, stage.go, send_messages=False),
        world.add_channel("hidden"): lambda p: world.overwrite(p, stage.go, view_channel=False),
    }
    await stage.start()
    for number, (place, close) in enumerate(closings.items(), 1):
        answer = Reply("Too late. @iOS-Dev yours.", hold_after=0)
        stage.model.play(answer)
        world.say("@Go-Dev hurry", place)
        await stage.until(lambda number=number: len(stage.model.calls) == number)
        close(place)
        answer.release()
        await stage.idle()
    await stage.kill()
    await stage.start()
    await stage.ask("@Go-Dev are you well?")

    assert world.texts() == [DEFAULT_REPLY] and len(stage.model.calls) == len(closings) + 1
    assert "Traceback" not in stage.output
    refusals = [line for line in stage.discord.refused if "/messages " in line and "POST" in line]
    assert len(refusals) <= 2 * len(closings)  # the preview and the answer; neither is retried


async def test_a_broken_stream_is_replaced_on_screen_by_its_retry(stage):
    world = stage.world
    faults = [
        Reply("busy", status=429),
        Reply("down", status=500),
        Reply("Broken. @iOS-Dev half a thought", cut_after=20, pace=0.02),
        Reply("Broken. @iOS-Dev half a thought", error_after=20, pace=0.02),
        Reply("Broken. @iOS-Dev half a thought", finish=None, pace=0.02),
    ]
    await stage.start()
    for fault in faults:
        stage.model.play(fault, "Whole.")
        await stage.ask("@Go-Dev try", world.add_channel("flaky"))
    assert world.texts() == ["Whole."] * len(faults)


async def test_the_daily_cap_is_told_once_a_conversation_and_outlasts_a_restart(stage):
    world, other = stage.world, stage.world.add_channel("other")
    stage.settings["AGENTHUB_DAILY_TOKENS"] = 50_000
    stage.model.play(Reply("Costly.", usage={"prompt_tokens": 49_000, "completion_tokens": 1000}))
    await stage.start()
    await stage.ask("@Go-Dev spend it all")
    await stage.ask("@Go-Dev more")
    await stage.kill()
    await stage.start()
    await stage.recorded(world.say("@iOS-Dev and more"))
    await stage.ask("@Go-Dev elsewhere", other)

    assert len(stage.model.calls) == 1 and len(world.posts()) == 3
    assert [len(world.showing("AGENTHUB_DAILY_TOKENS", p)) for p in (world.hub, other)] == [1, 1]


async def test_calls_and_waiting_turns_are_capped_and_others_are_still_served(stage):
    world, model, held = stage.world, stage.model, Reply("NO_REPLY", hold_after=0)
    stage.discord.limits.clear()
    rooms = [world.add_channel(f"room-{number}") for number in range(25)]
    model.script = lambda call: held
    await stage.start()
    for room in rooms:
        last = world.say("@team think hard", room)
    await stage.recorded(last)
    await stage.until(lambda: len(model.calls) >= 64)
    for number in range(320):
        last = world.say(f"@Go-Dev and number {number}", rooms[0])
    await stage.recorded(last)
    await stage.see("Too much is waiting", rooms[0])
    assert len(model.calls) == 64

    model.script = lambda call: "Yours is in." if "fair share" in call.user else "NO_REPLY"
    await stage.recorded(world.say("@iOS-Dev my fair share?", author=world.colleague))
    held.release()
    await stage.see("Yours is in.", world.hub)
