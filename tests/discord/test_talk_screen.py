"""What stands on screen, while an answer streams and after."""

from tests.loopback import DEFAULT_REPLY, Reply


async def test_first_words_show_at_once_and_grow_in_place(stage):
    world = stage.world
    answer = Reply("Roll back first, then read the logs.", hold_after=17)
    stage.model.play(answer)
    await stage.start()
    world.say("@Go-Dev what now?")
    preview = await stage.see("Roll back")
    answer.release()
    assert await stage.see("read the logs.") is preview
    assert world.texts() == [answer.text]
    assert [message["role"] for message in stage.model.calls[0].body["messages"]] == [
        "system",
        "user",
    ]


async def test_typing_shows_while_an_agent_thinks(stage):
    stage.model.play(Reply("Thought it over.", hold_after=0))
    await stage.start()
    stage.world.say("@Go-Dev what now?")
    events = await stage.until(lambda: stage.world.events, "a sign of life")
    assert [(event.kind, event.bot) for event in events] == [("typing", stage.go)]


async def test_long_code_is_split_with_its_fence_reopened_and_tables_are_aligned(stage):
    world = stage.world
    lines = [f"step({number}) // keep going" for number in range(200)]
    table = "| Route | p95 |\n|-|-|\n| /feed | 120 ms |"
    stage.model.play(Reply("\n".join(["```go", *lines, "```", "", table]), chunk=300, pace=0.005))
    await stage.start()
    await stage.ask("@Go-Dev show it all")

    texts = world.texts()
    assert len(texts) == 3
    assert all(text.startswith("```go\n") and text.count("```") % 2 == 0 for text in texts)
    assert [line for text in texts for line in text.splitlines() if "step(" in line] == lines
    assert "/feed" in texts[-1].split("```")[-2]


async def test_reasoning_labels_silence_and_pings_never_reach_the_screen(stage):
    world, model = stage.world, stage.model
    staff = world.add_role("staff", world.colleague)
    slowly = {"chunk": 2, "pace": 0.003}
    model.play(
        Reply("<think>musing</think>Go-Dev: Use a mutex.", reasoning="musing", **slowly),
        Reply(f"@everyone {staff.mention} {world.colleague.mention} look", **slowly),
        Reply("**NO_REPLY**", **slowly),
    )
    await stage.start()
    await stage.ask("@Go-Dev is it safe?")
    await stage.ask("@Go-Dev tell them")
    world.say("@Go-Dev nothing to add?")
    await stage.until(lambda: len(model.calls) == 3)
    await stage.idle()

    assert len(world.posts()) == 2 and world.texts()[0] == "Use a mutex."
    for hidden in ("musing", "<t", "Go-Dev:", "NO_"):
        assert hidden not in world.ever_shown()
    for event in world.events:
        assert not any(map(event.message.get, ("mentions", "mention_roles", "mention_everyone")))


async def test_reasoning_that_was_never_opened_is_taken_down_and_then_awaited(stage):
    world = stage.world
    first = Reply("Let me weigh this up. </think>Take the lock.", hold_after=22)
    stage.model.play(first, Reply("Pondering anew. </think>Drop it.", pace=0.02), "No tag at all.")
    await stage.start()
    world.say("@Go-Dev one")
    await stage.see("Let me weigh")
    first.release()
    await stage.see("Take the lock.")
    await stage.idle()
    await stage.ask("@Go-Dev two")
    await stage.ask("@Go-Dev three")

    assert world.texts() == ["Take the lock.", "Drop it.", "No tag at all."]
    assert "Pondering" not in world.ever_shown()


async def test_a_question_or_preview_deleted_in_mid_answer_breaks_nothing(stage):
    world = stage.world
    await stage.start()
    for doomed in ("question", "preview"):
        place, answer = world.add_channel(doomed), Reply("It begins, and it ends.", hold_after=11)
        stage.model.play(answer)
        shown = {"question": world.say("@Go-Dev a regretted question", place)}
        shown["preview"] = await stage.see("It begins", place)
        world.delete(shown[doomed])
        answer.release()
        await stage.idle()
        assert world.texts(place) == [answer.text]

        await stage.ask("@Go-Dev next", place)
        assert world.texts(place)[-1] == DEFAULT_REPLY
    assert "Traceback" not in stage.output


async def test_a_failed_turn_names_the_remedy_and_no_secret(stage):
    stage.model.key = "sk-the-one-that-works"  # its refusal quotes the key that was sent
    await stage.start()
    await stage.ask("@Go-Dev hello")

    (notice,) = stage.world.texts()
    assert "OPENAI_API_KEY" in notice
    assert stage.settings["OPENAI_API_KEY"] not in notice + stage.output
