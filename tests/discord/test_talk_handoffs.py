"""Hand-offs, merging, the closing turn, the budget and /stop, with three real clients."""

from tests.loopback import DEFAULT_REPLY, Reply, buttons_of


def agents(stage):
    return [call.agent for call in stage.model.calls]


def ping_pong(call):
    return "@iOS-Dev your move." if call.agent == "go-dev" else "@Go-Dev your move."


def open_offers(stage):
    return [post for post in stage.world.posts() if "Continue" in buttons_of(post)]


async def test_three_clients_pass_work_along_by_native_mentions(stage):
    world, model = stage.world, stage.model
    model.play(
        tech_lead=["Uploads stall. **@ios dev** what does the client see?"],
        ios_dev=[Reply("A timeout after 30 s. 请＠go_dev查一下", chunk=3, pace=0.005)],
        go_dev=["The proxy buffers the body. `@Tech-Lead` need not act."],
    )
    await stage.start()
    await stage.ask(f"{stage.lead.mention} uploads stall on cellular")

    assert agents(stage) == world.speakers() == ["tech-lead", "ios-dev", "go-dev"]
    pinged = [[user["id"] for user in post["mentions"]] for post in world.posts()]
    assert pinged == [[stage.ios.id], [stage.go.id], []]
    for said in ("on cellular", "what does the client see?", "查一下"):
        assert model.calls[-1].user.count(said) == 1


async def test_a_hand_off_starts_once_with_the_whole_of_a_streamed_and_split_answer(stage):
    world = stage.world
    brief = "@Go-Dev read all of this.\n" + "A line of the brief.\n" * 130 + "@Go-Dev the end."
    slow = Reply(brief, chunk=200, hold_after=60)
    stage.model.play(tech_lead=[slow])
    await stage.start()
    world.say("@Tech-Lead write the brief")
    await stage.see("read all of this")
    world.say("@iOS-Dev are you free?")
    await stage.see(DEFAULT_REPLY, by=stage.ios)
    assert not stage.model.calls_by("go-dev")

    slow.release()
    await stage.see(DEFAULT_REPLY, by=stage.go)
    await stage.idle()
    (call,) = stage.model.calls_by("go-dev")
    assert call.user.count("A line of the brief.") == 130 and "the end." in call.user
    assert len(world.posts(by=stage.lead)) == 2


async def test_what_arrives_during_a_turn_merges_into_the_next(stage):
    world, busy = stage.world, Reply("Working on it", hold_after=0)
    stage.model.play(go_dev=[busy])
    await stage.start()
    world.say("@Go-Dev first")
    await stage.until(lambda: stage.model.calls)
    world.say("@Go-Dev second")
    world.say("@Go-Dev third", author=world.colleague)
    other = world.add_channel("other")
    world.say("@Go-Dev meanwhile", other)
    await stage.see(DEFAULT_REPLY, other)
    await stage.until(lambda: len(stage.sql("SELECT 1 FROM requests")) == 4)

    busy.release()
    await stage.see(DEFAULT_REPLY, world.hub)
    await stage.idle()
    assert world.texts(world.hub) == ["Working on it", DEFAULT_REPLY]
    assert len(stage.model.calls) == 3
    assert "second" in stage.model.calls[-1].user and "third" in stage.model.calls[-1].user


async def test_the_agent_that_split_the_work_gets_one_closing_turn(stage):
    world, slow = stage.world, Reply("Server: two days.", hold_after=0)
    stage.model.play(
        tech_lead=["@iOS-Dev @Go-Dev estimate it.", "Five days in all."],
        ios_dev=["@Tech-Lead app: three days."],
        go_dev=[slow],
    )
    await stage.start()
    world.say("@Tech-Lead how long for offline mode?")
    await stage.see("three days")
    await stage.until(lambda: stage.model.calls_by("go-dev"))
    slow.release()
    await stage.see("Five days")
    await stage.idle()

    _, closing = stage.model.calls_by("tech-lead")
    assert "three days" in closing.user and "two days" in closing.user
    assert world.speakers() == ["tech-lead", "ios-dev", "go-dev", "tech-lead"]


async def test_the_budget_ends_a_loop_and_continue_works_once_after_a_restart(stage):
    stage.settings["AGENTHUB_TURN_BUDGET"] = 3
    stage.model.script = ping_pong
    await stage.start()
    await stage.ask("@Go-Dev begin")
    (offer,) = await stage.until(lambda: open_offers(stage))
    assert agents(stage) == ["go-dev", "ios-dev", "go-dev"]

    await stage.stop()
    await stage.start()
    as_first_seen = dict(offer)
    await stage.click(offer, "Continue", stage.world.colleague)
    await stage.click(as_first_seen, "Continue")  # a second person, whose screen lags
    await stage.until(lambda: [each for each in open_offers(stage) if each is not offer])
    await stage.idle()
    assert agents(stage) == ["go-dev", "ios-dev"] * 3
    assert len(open_offers(stage)) == 1


async def test_a_new_request_or_stop_retires_the_continue_button(stage):
    world = stage.world
    stage.settings["AGENTHUB_TURN_BUDGET"] = 1
    stage.model.script = lambda call: "Fine." if call.agent == "tech-lead" else ping_pong(call)
    await stage.start()

    for retire in (lambda: stage.ask("@Tech-Lead something else"), lambda: stage.slash("stop")):
        await stage.ask("@Go-Dev begin")
        (offer,) = await stage.until(lambda: open_offers(stage))
        as_first_seen = dict(offer)
        await retire()
        await stage.until(lambda: not open_offers(stage), "the button to go")
        await stage.click(as_first_seen, "Continue")
    await stage.idle()
    assert not world.posts(by=stage.ios)


async def test_agents_that_a_person_names_outnumber_the_budget(stage):
    stage.settings["AGENTHUB_TURN_BUDGET"] = 2
    stage.model.script = ping_pong
    await stage.start()
    await stage.ask("@Tech-Lead @iOS-Dev @Go-Dev go")
    await stage.until(lambda: open_offers(stage))
    assert sorted(agents(stage)) == ["go-dev", "ios-dev", "tech-lead"]
    assert len(open_offers(stage)) == 1


async def test_stop_ends_what_runs_or_waits_in_its_conversation_only(stage):
    world, model = stage.world, stage.model
    endless = Reply("Here is a start. @iOS-Dev and so on, for ever", hold_after=30)
    spared = Reply("Spared, and finished.", hold_after=0)
    model.play(go_dev=[endless], tech_lead=[spared])
    await stage.start()
    world.say("@Go-Dev list everything")
    world.say("@Tech-Lead carry on", world.add_channel("other"))
    await stage.see("Here is a start")
    world.say("@Go-Dev and more")
    await stage.until(lambda: len(stage.sql("SELECT 1 FROM requests")) == 3)

    await stage.slash("stop", world.hub, world.colleague)
    await stage.until(lambda: model.calls_by("go-dev")[0].hung_up, "the call to be dropped")
    spared.release()
    await stage.see("Spared, and finished.")
    await stage.idle()
    await stage.kill()
    await stage.start()
    await stage.ask("@Tech-Lead anything left?")
    assert sorted(agents(stage)) == ["go-dev", "tech-lead", "tech-lead"]

    for place in (world.hub, *(world.dm(world.owner, bot) for bot in world.bots)):
        assert [command["name"] for _, command in world.commands(place)].count("stop") == 1
