"""Who speaks and who is served, with three real clients."""

from tests.loopback import DAY, DEFAULT_REPLY, FORUM, Reply
from tests.loopback.records import ANNOUNCEMENTS, VOICE


async def test_each_way_of_naming_an_agent_wakes_just_that_agent(stage):
    world, go, ios = stage.world, stage.go, stage.ios
    stage.soul("Go-Dev", aliases=["backend"])
    await stage.start()
    cases = {
        f"{go.mention} is the queue drained?": ["go-dev"],
        f"<@!{go.id}> is the queue drained?": ["go-dev"],
        f"{world.guild.role_of(ios).mention} does it build?": ["ios-dev"],
        "@ios dev does it build?": ["ios-dev"],
        "请@Backend看一下": ["go-dev"],
        f"{go.mention} {ios.mention} {go.mention} ship it?": ["go-dev", "ios-dev"],
        "@team stand-up": ["go-dev", "ios-dev", "tech-lead"],
        "Go-Dev knows": [],
        "`@Go-Dev` is how you ask": [],
        "@everyone @here lunch": [],
        f"{world.colleague.mention} lunch": [],
    }
    places = {text: world.add_channel(f"case-{n}") for n, text in enumerate(cases)}
    for message in [world.say(text, place) for text, place in places.items()]:
        await stage.recorded(message)
    await stage.until(lambda: len(world.posts()) >= sum(map(len, cases.values())))
    await stage.idle()

    assert {text: sorted(world.speakers(place)) for text, place in places.items()} == cases
    assert len(stage.model.calls) == len(world.posts())
    assert stage.sql("SELECT count(*) FROM messages WHERE text LIKE '%lunch'") == [(2,)]
    assert "drained" not in stage.output and go.token not in stage.output


async def test_a_reply_goes_to_its_agent_unless_it_names_someone(stage):
    world = stage.world
    await stage.start()
    await stage.ask("@Go-Dev which port?")
    answer = world.posts()[0]

    world.say(f"{world.colleague.mention} see this", reply_to=answer)
    world.say("", type=6, message_reference=world.reference_to(answer))  # a pin
    world.say("@Go-Dev", type=18)  # a new thread's name
    await stage.ask("and in staging?", reply_to=answer)
    await stage.ask("@iOS-Dev do you use that?", reply_to=answer)
    assert world.speakers() == ["go-dev", "go-dev", "ios-dev"]

    unfinished = Reply("Still typing, and done.", hold_after=14)
    stage.model.play(unfinished)
    world.say("@Tech-Lead your view?")
    await stage.recorded(world.say("be brief", reply_to=await stage.see("Still typing")))
    unfinished.release()
    await stage.see(DEFAULT_REPLY, by=stage.lead)


async def test_threads_posts_and_dms_are_conversations_of_their_own(stage):
    world, model = stage.world, stage.model
    await stage.start()
    world.say("unrelated gossip")
    thread = world.thread("migration", starter=world.say("the index is missing"))
    await stage.ask("@Go-Dev how long will that take?", thread)
    assert "the index is missing" in model.calls[-1].user
    assert "gossip" not in model.calls[-1].user

    closed = world.thread("reviews", only=[world.owner, stage.lead])
    await stage.ask(f"{stage.lead.mention} who is next?", closed)
    post = world.forum_post(world.add_channel("bugs", type=FORUM), "Blank list", "@iOS-Dev why?")
    await stage.see(DEFAULT_REPLY, post)

    dm = world.dm(world.colleague, stage.ios)
    model.play(ios_dev=["Better ask @Go-Dev."])
    await stage.ask("@Go-Dev is not here, is it?", dm, world.colleague)
    assert "Tech-Lead" not in model.calls[-1].system

    speakers = [world.speakers(place) for place in (world.hub, thread, closed, post, dm)]
    assert speakers == [[], ["go-dev"], ["tech-lead"], ["ios-dev"], ["ios-dev"]]
    assert len(model.calls) == 4


async def test_unusual_places_are_served_too(stage):
    world = stage.world
    forgetful = world.add_channel("no-history")
    world.overwrite(forgetful, world.guild.everyone, read_message_history=False)
    places = [forgetful, world.thread("dormant", archived=True)]
    places += [world.add_channel("other", type=kind) for kind in (VOICE, ANNOUNCEMENTS)]
    places.append(world.thread("invited by the mention", only=[world.owner]))
    await stage.start()
    for place in places:
        await stage.ask(f"{stage.go.mention} {'long ' * 790}", place)
    assert world.texts() == [DEFAULT_REPLY] * len(places)


async def test_strangers_other_servers_and_other_bots_get_no_turn(stage):
    world, go = stage.world, stage.go
    stranger = world.add_user("stranger", member=False)
    elsewhere = world.add_channel(
        "general", guild=world.add_guild("Theirs", stranger, members=[go])
    )
    await stage.start()

    world.say(f"{go.mention} free tokens?", elsewhere, stranger)
    world.say("free tokens?", world.dm(stranger, go), stranger)
    await stage.recorded(world.say(f"{go.mention} beep", author=world.add_user("other", bot=True)))
    await stage.recorded(world.say(f"{go.mention} build failed", author=world.webhook("CI")))
    await stage.logged("AGENTHUB_GUILDS")
    await stage.ask("@iOS-Dev what happened?", author=world.colleague)

    assert [call.agent for call in stage.model.calls] == ["ios-dev"]
    assert "build failed" in stage.model.calls[0].user
    assert not stage.sql("SELECT 1 FROM messages WHERE text LIKE '%free tokens%'")


async def test_a_developers_server_is_served_and_the_setting_overrides_that(stage):
    world = stage.world
    for bot in world.bots:
        bot.app.team = [world.colleague]
    theirs = world.add_guild("Side project", world.colleague)
    side = world.add_channel("general", guild=theirs)
    await stage.start()
    world.join(stage.go, theirs)  # invited while the team runs
    await stage.ask(f"{stage.go.mention} welcome", side, world.colleague)
    await stage.stop()

    stage.settings["AGENTHUB_GUILDS"] = theirs.id
    await stage.start()
    world.say(f"{stage.go.mention} still ours?")
    await stage.ask(f"{stage.go.mention} still here?", side, world.colleague)
    assert world.speakers(side) == ["go-dev"] * 2 and not world.posts(world.hub)


async def test_a_mention_edited_into_a_recent_message_counts_once(stage):
    world = stage.world
    old = world.say("an old thought", ago=3 * DAY)
    await stage.start()
    question = world.say("why is the cache cold?")
    await stage.recorded(question)

    world.edit(old, f"{stage.lead.mention} an old thought")
    world.edit(question, f"{stage.go.mention} why is the cache cold?")
    await stage.see(DEFAULT_REPLY, by=stage.go)
    world.edit(question, embeds=[{"title": "a link's preview"}])
    world.edit(question, f"{stage.go.mention} why is the cache so cold?")
    world.edit(question, f"{stage.go.mention} {stage.ios.mention} why is the cache so cold?")
    await stage.see(DEFAULT_REPLY, by=stage.ios)
    await stage.idle()

    assert world.speakers() == ["go-dev", "ios-dev"]
    assert stage.model.calls[-1].user.count("why is the cache") == 1


async def test_an_agent_that_cannot_post_is_skipped_with_one_notice(stage):
    world = stage.world
    muted = world.add_channel("muted")
    world.overwrite(muted, stage.go, send_messages=False)
    hidden = world.add_channel("hidden", only=[world.owner, stage.ios])
    await stage.start()

    for place in (muted, hidden):
        await stage.ask("@Go-Dev @iOS-Dev estimates, please", place)
        await stage.see(DEFAULT_REPLY, place, by=stage.ios)
        await stage.see("Go-Dev", place)
        assert len(world.posts(place)) == 2

    world.leave(stage.go)
    stage.model.play(ios_dev=["@Go-Dev yours."])
    await stage.ask("@iOS-Dev pass it on")
    await stage.see("Go-Dev cannot post", world.hub)
    assert len(world.posts(world.hub)) == 2 and not stage.model.calls_by("go-dev")


async def test_a_soul_edit_applies_on_the_next_turn_unless_it_is_broken(stage):
    await stage.start()
    await stage.ask("@Go-Dev one")
    stage.soul("Go-Dev", "You answer in haiku.")
    await stage.ask("@Go-Dev two")
    stage.write("souls/go-dev/SOUL.md", "---\nname: [Go-Dev\n---\nYou answer in prose.")
    await stage.ask("@Go-Dev three")

    assert ["haiku" in call.system for call in stage.model.calls] == [False, True, True]
    assert "SOUL.md, line" in stage.output
