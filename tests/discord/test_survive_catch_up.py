"""Reading what was said while the team was away."""

from tests.loopback import DAY, DEFAULT_REPLY, FORUM, HOUR, snowflake


def set_back(stage, seconds):
    """Let the next start find that this much time has passed."""
    clocks = "key LIKE 'heard until:%' OR key LIKE 'first seen:%'"
    assert stage.sql(f"UPDATE state SET value = value - ? WHERE {clocks} RETURNING 1", seconds)


async def test_a_first_start_answers_no_old_history(stage):
    world = stage.world
    world.say(f"{stage.go.mention} from before your time", ago=HOUR)
    for _ in range(2):
        await stage.start()
        await stage.ask("@iOS-Dev hello")
        await stage.quiet()
        await stage.stop()
    assert world.speakers() == ["ios-dev"] * 2


async def test_mentions_missed_anywhere_are_answered_once(stage):
    world, go = stage.world, stage.go
    dm, old_thread = world.dm(world.colleague, go), world.thread("old")
    forum, silent = world.add_channel("bugs", type=FORUM), world.add_channel("silent")
    await stage.start()
    await stage.ask("so that you know this DM", dm, world.colleague)
    await stage.ask("@iOS-Dev hello")
    await stage.kill()

    shelved = world.thread("shelved")
    places = [old_thread, silent, shelved, world.thread("new"), world.add_channel("new")]
    places.append(world.thread("private", only=[world.owner, go]))
    for place in places:
        world.say(f"{go.mention} were you away?", place)
    world.edit_channel(shelved, archived=True)
    places.append(world.forum_post(forum, "Crash", f"{go.mention} were you away?"))
    world.say("were you away?", dm, world.colleague)
    world.say(f"{go.mention} pages ago")
    chatter = [world.say(f"chatter {number}") for number in range(250)]
    expected = {place: ["go-dev"] for place in places}
    expected |= {dm: ["go-dev"] * 2, world.hub: ["ios-dev", "go-dev"]}

    for _ in range(2):
        await stage.start()
        await stage.until(lambda: all(len(world.posts(p)) >= len(e) for p, e in expected.items()))
        await stage.recorded(chatter[-1])
        await stage.ask("@Tech-Lead all caught up?", world.add_channel("later"))
        await stage.kill()
        assert {place: world.speakers(place) for place in expected} == expected
    assert stage.sql("SELECT count(*) FROM messages WHERE text LIKE 'chatter%'") == [(250,)]


async def test_mentions_older_than_a_day_get_one_notice(stage):
    world = stage.world
    stale = world.add_channel("stale", id=snowflake(9 * DAY))
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    await stage.stop()
    set_back(stage, 3 * DAY)

    world.say("@Go-Dev long ago", stale, ago=2 * DAY)
    world.say("@Tech-Lead just too long ago", stale, ago=25 * HOUR)
    world.say("@iOS-Dev recent enough", stale, ago=23 * HOUR)
    for _ in range(2):
        await stage.start()
        await stage.until(lambda: len(world.posts(stale)) >= 2, "an answer and a notice")
        await stage.idle()
        await stage.stop()
    assert [call.agent for call in stage.model.calls] == ["ios-dev"] * 2
    assert len(world.posts(stale)) == 2 and len(world.showing("2 request", stale)) == 1


async def test_live_messages_neither_wait_for_catch_up_nor_hide_the_gap(stage):
    world, discord = stage.world, stage.discord
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    await stage.kill()
    world.say("@Go-Dev missed")

    discord.fail("history", 503, times=1000)
    await stage.start()
    world.say("@Tech-Lead live")
    await stage.see(DEFAULT_REPLY, by=stage.lead)
    await stage.idle()
    await stage.kill()  # with a later message recorded, and the gap still unread
    discord.mend()

    await stage.start()
    await stage.see(DEFAULT_REPLY, by=stage.go)
    await stage.idle()
    assert world.speakers() == ["ios-dev", "tech-lead", "go-dev"]


async def test_a_dropped_gateway_loses_nothing_whether_or_not_it_resumes(stage):
    world, gateway = stage.world, stage.gateway
    dm = world.dm(world.owner, stage.ios)
    await stage.start()
    await stage.ask("hello", dm)

    for round_, resumable in enumerate((True, False), 1):
        await gateway.drop(resumable=resumable)
        world.say("@Go-Dev during the gap")
        world.say("during the gap", dm)
        await stage.until(lambda round_=round_: len(world.posts()) >= 1 + 2 * round_)
        await stage.until(lambda: len(gateway.online()) == 3)
        await stage.idle()
        assert (len(world.posts(world.hub)), len(world.posts(dm))) == (round_, 1 + round_)
        assert gateway.identifies[stage.go] == round_


async def test_what_was_said_during_a_servers_outage_is_answered(stage):
    world = stage.world
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    with world.outage():
        world.say("@Go-Dev is anyone there?")
    await stage.see(DEFAULT_REPLY, by=stage.go)
    await stage.ask("@Tech-Lead and now?")
    assert world.speakers() == ["ios-dev", "go-dev", "tech-lead"]


async def test_a_mention_edited_in_while_the_team_was_down_counts(stage):
    world = stage.world
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    await stage.stop()
    question = world.say("who owns the pager?")
    await stage.start()
    await stage.logged("caught up")
    await stage.recorded(question)
    await stage.quiet()
    await stage.stop()

    world.edit(question, "@Go-Dev who owns the pager?")
    await stage.start()
    await stage.see(DEFAULT_REPLY, by=stage.go)
