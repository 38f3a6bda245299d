"""Broadcasts, bindings, threads, allow-lists, trusted bots, attachments and a single token."""

from tests.loopback import CATEGORY, Reply, text_of


async def test_a_broadcast_and_a_pipeline_with_twenty_agents(stage):
    names = [f"Agent{number}" for number in range(17)]
    for name in names:
        stage.add_agent(name, token=False)
    await stage.start()
    await stage.ask("@team status?")
    assert len({call.agent for call in stage.model.calls}) == len(stage.world.posts()) == 20

    stage.model.calls.clear()
    stage.model.script = lambda call: "NO_REPLY" if call.agent == "agent3" else f"By {call.agent}."
    await stage.ask(" -> ".join(f"@{name}" for name in names), stage.world.thread("relay"))
    assert [call.agent for call in stage.model.calls] == [name.lower() for name in names]
    assert "By agent2." in stage.model.calls[4].user


async def test_managers_bind_places_and_triggers_come_first(stage):
    world = stage.world
    stage.soul("iOS-Dev", triggers=["swiftui"])
    backend = world.add_channel("api", parent=world.add_channel("Backend", type=CATEGORY))
    await stage.start()
    refused = await stage.slash("bind", backend, world.colleague, activation="always")
    assert "Only the application's owner" in refused.text
    await stage.slash("bind", backend, activation="always", agent="go-dev", place="category")

    await stage.ask("the query is slow", world.thread("slow", backend))
    await stage.ask("SwiftUI redraws too often", backend)
    assert "trigger" in (await stage.slash("why", backend)).text
    stage.model.play("NO_REPLY")
    await stage.recorded(world.say("lunch?", backend))
    await stage.recorded(world.say("the query is slow"))
    await stage.idle()
    assert [call.agent for call in stage.model.calls] == ["go-dev", "ios-dev", "go-dev"]
    assert len(world.posts()) == 2


async def test_each_request_gets_one_thread_named_after_it(stage):
    world = stage.world
    await stage.start()
    await stage.slash("bind", threads="on")
    question = world.say(f"{stage.ios.mention} {stage.go.mention} why is the feed slow?")
    await stage.until(lambda: len(world.posts()) == 2, "both answers")
    (thread,) = world.children(world.hub)
    assert (thread.id, thread.name) == (question["id"], "why is the feed slow?")
    assert len(world.posts(thread)) == 2
    await stage.ask(f"{stage.lead.mention} your view?", thread)
    assert "why is the feed slow?" in stage.model.calls[-1].user


async def test_allow_lists_hold_for_messages_commands_and_buttons(stage):
    world = stage.world
    insider, elsewhere = world.add_user("insider"), world.add_channel("elsewhere")
    stage.settings |= {
        "AGENTHUB_ALLOWED_ROLES": world.add_role("staff", insider).id,
        "AGENTHUB_ALLOWED_PEOPLE": world.owner.id,
        "AGENTHUB_ALLOWED_CHANNELS": world.hub.id,
        "AGENTHUB_TURN_BUDGET": 1,
    }
    stage.model.play("@iOS-Dev over to you")
    await stage.start()
    world.say("hello", world.dm(world.colleague, stage.go), world.colleague)
    world.say("@Go-Dev hello", author=world.colleague)
    world.say("@Go-Dev hello", elsewhere)
    thread = world.thread("inside")
    await stage.ask("@Go-Dev hello", thread, insider)
    notice = await stage.see("still waiting")
    assert "may not ask" in (await stage.click(notice, "Continue", world.colleague)).text
    assert "may not ask" in (await stage.slash("status", elsewhere)).text
    assert len(stage.model.calls) == 1


async def test_trusted_bots_wake_agents_and_take_hand_offs_as_new_messages(stage):
    world = stage.world
    alerts, deployer = world.webhook("Alerts"), world.add_user("Deployer", bot=True)
    stage.settings["AGENTHUB_TRUSTED_BOTS"] = f"{alerts.id},{deployer.id}"
    stage.soul("Go-Dev", triggers=["disk is full"])
    stage.model.play(Reply("I see the cause now. @Deployer roll back.", chunk=4, pace=0.02))
    await stage.start()
    embed = {"title": "Disk is full", "fields": [{"name": "host", "value": "db-7"}]}
    world.say("", author=world.webhook("Other"), embeds=[embed])
    await stage.ask("", author=alerts, embeds=[embed])
    (call,) = stage.model.calls
    assert "host: db-7" in call.user and "@Deployer" in call.system
    (answer,) = world.posts()
    assert not answer["edited_timestamp"]
    assert [each["id"] for each in answer["mentions"]] == [deployer.id]


async def test_files_images_forwards_and_links_reach_the_prompt(stage):
    world = stage.world
    ops = world.add_channel("ops")
    board = world.add_channel("board", only=[world.owner, *world.bots])
    await stage.start()
    public, private = world.say("kumquat", ops), world.say("persimmon", board)
    await stage.recorded(private)
    world.forward(world.say("tamarind", world.dm(world.owner, world.colleague)))
    links = " ".join(
        f"https://discord.com/channels/{world.guild.id}/{each['channel_id']}/{each['id']}"
        for each in (public, private)
    )
    files = [
        world.attachment("message.txt", "panic: lychee"),
        world.attachment("shot.png", b"\x89PNG\r\n\x1a\n" + bytes(9), "image/png"),
        world.attachment("dump.zip", b"PK", "application/zip"),
    ]
    await stage.ask(f"@Go-Dev see {links}", attachments=files)
    (call,) = stage.model.calls
    assert all(word in call.user for word in ("kumquat", "tamarind", "lychee"))
    assert "persimmon" not in call.user and len(call.images) == 1
    assert "`dump.zip` was not read" in text_of(world.posts()[0])


async def test_one_token_is_enough_and_a_later_one_gives_an_account(stage):
    world = stage.world
    stage.remove_token(stage.ios)
    stage.remove_token(stage.go)
    stage.model.play("@iOS Dev your turn", Reply("word " * 500), "As I said.")
    await stage.start()
    await stage.ask("@go-dev start")
    first, *long = world.posts(by=stage.lead)
    assert text_of(first) == "**[Go-Dev]**\n@iOS-Dev your turn"
    assert [text_of(each).split("\n")[0] for each in long] == ["**[iOS-Dev]**"] * 2
    await stage.ask("why?", reply_to=first)
    assert [call.agent for call in stage.model.calls] == ["go-dev", "ios-dev", "go-dev"]

    await stage.stop()
    stage.settings["DISCORD_TOKEN_GO_DEV"] = stage.go.token
    await stage.start()
    await stage.ask("and now?", reply_to=first)
    assert world.texts(by=stage.go) == ["Understood."]


async def test_a_private_channels_name_reaches_only_those_who_can_view_it(stage):
    world = stage.world
    layoffs = world.add_channel("layoffs", only=[world.owner, *world.bots])
    question = f"@Go-Dev compare <#{layoffs.id}> and <#{world.hub.id}>"
    await stage.start()
    await stage.ask(question, world.add_channel("lobby"))
    for person in (world.colleague, world.owner):
        await stage.ask(question, world.dm(person, stage.go), person)
    assert ["#layoffs" in call.user for call in stage.model.calls] == [False, False, True]
    assert all("and #agent-hub" in call.user for call in stage.model.calls)
