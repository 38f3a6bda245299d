"""The slash commands that show and steer the team."""

from tests.loopback import Reply


def listed(world, channel=None):
    return sorted(command["name"] for _, command in world.commands(channel))


async def test_commands_are_listed_once_in_both_languages_and_synced_only_on_change(stage):
    world = stage.world
    await stage.start()
    shown = await stage.slash("help")
    dms = [world.dm(world.owner, bot) for bot in world.bots]
    await stage.until(lambda: all(listed(world, dm) == listed(world) for dm in dms), "DM commands")
    assert len(set(listed(world))) == len(listed(world))
    assert shown.private and all(f"/{name}" in shown.text for name in listed(world))
    assert all(each["description_localizations"]["zh-CN"] for _, each in world.commands())
    assert "提问" in (await stage.slash("help", None, world.add_user("li", locale="zh-CN"))).text

    await stage.quiet()
    await stage.stop()
    before = [each["id"] for _, each in world.commands()]
    await stage.start()
    await stage.ask("@Go-Dev hello")
    assert [each["id"] for _, each in world.commands()] == before


async def test_ask_status_and_usage(stage):
    world = stage.world
    stage.soul("iOS-Dev", schedules=[{"cron": "0 9 * * *", "channel": "agent-hub", "prompt": "Hi"}])
    stage.model.play(held := Reply("Use a pool.", hold_after=0))
    await stage.start()
    offered = await stage.autocomplete("ask", agent="go")
    assert [choice["value"] for choice in offered.choices] == ["go-dev"]
    assert "Choose one agent" in (await stage.slash("ask", agent="nobody", question="x")).text

    asked = await stage.slash("ask", agent="Go Dev", question="how many connections?")
    assert not asked.private and "how many connections?" in asked.text
    await stage.until(lambda: stage.model.calls, "the turn")
    status = (await stage.slash("status")).text
    assert "**Go-Dev**: online, 1 busy" in status and "0 9 * * *" in status
    held.release()
    await stage.see("Use a pool.", by=stage.go)
    await stage.idle()
    assert "how many connections?" in stage.model.calls[0].user
    ((spent,),) = stage.sql("SELECT prompt_tokens + output_tokens FROM usage")
    usage = (await stage.slash("usage")).text
    assert f"Today: {spent} of 5,000,000" in usage and "Go-Dev" in usage
    in_dm = await stage.slash("ask", world.dm(world.owner, stage.ios), agent="go-dev", question="x")
    assert "only iOS-Dev" in in_dm.text


async def test_why_explains_only_what_the_person_may_read(stage):
    world = stage.world
    board = world.add_channel("board", only=[world.owner, *world.bots])
    stage.model.play("@Go-Dev your view?")
    await stage.start()
    fact = world.say("The zeppelin budget is nine thousand.")
    await stage.recorded(fact)
    assert "woke nobody: it names no agent" in (await stage.slash("why")).text

    question = await stage.ask("@Tech-Lead what is the zeppelin budget?", board)
    told = (await stage.slash("why", board)).text
    for part in ("2 of 8 turns", "named in the message", "hand-off", "first token", fact["id"]):
        assert part in told
    link = f"https://discord.com/channels/{world.guild.id}/{board.id}/{question['id']}"
    assert "no such message" in (await stage.slash("why", None, world.colleague, message=link)).text


async def test_managers_edit_a_souls_body_and_never_its_front_matter(stage):
    world = stage.world
    path = stage.write("souls/go-dev/SOUL.md", "You like Go.\n")
    stage.soul("iOS-Dev", body="x" * 4001)
    await stage.start()
    assert "You like Go." in (await stage.slash("soul", None, world.colleague, agent="go-dev")).text
    assert not (await stage.slash("soul", None, world.colleague, agent="go-dev", edit=True)).modal
    assert "longer than" in (await stage.slash("soul", agent="ios-dev", edit=True)).text

    opened, stale = [await stage.slash("soul", agent="go-dev", edit=True) for _ in range(2)]
    saved = await stage.submit(opened, "---\nmodel: costly\n---\nYou love Rust.")
    assert "Saved" in saved.text
    assert "Nothing was saved" in (await stage.submit(stale, "Late.")).text
    assert [each.read_text() for each in path.parent.glob("*.bak")] == ["You like Go.\n"]
    await stage.ask("@Go-Dev hello")
    call = stage.model.calls[0]
    assert "You love Rust." in call.system and call.body["model"] == "scripted"
