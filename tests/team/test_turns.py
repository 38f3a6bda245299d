"""Whole turns: what reaches the screen, and what survives a restart."""

import asyncio

from shared.turns.speaker import CRASH_LIMIT
from shared.turns.thinking import TOOL_ROUNDS
from tests.loopback import Reply, until
from tests.team.room import HUB


async def test_a_loop_ends_with_one_notice_and_continues_after_a_restart(make_room):
    room = await make_room(AGENTHUB_TURN_BUDGET=3)
    room.model.script = lambda call: "@Go and you?" if call.agent == "lead" else "@Lead and you?"
    await room.ask("@lead design it")
    assert room.speakers == ["lead", "go", "lead"]
    assert ["last turn" in call.user for call in room.model.calls] == [False, False, True]
    await room.restart()
    ((notice, request),) = [(id, p.resumes) for id, (*_, p) in room.standing.items() if p.resumes]
    assert await room.team.dispatcher.resume(HUB, room, request, notice, "ann")
    await room.idle()
    assert len(room.speakers) == 6


async def test_a_restart_edits_half_an_answer_into_the_whole_one(room):
    room.model.play(Reply("First half, never the second.", hold_after=11), "Whole. @Ios next")
    await room.say("@go explain")
    await until(lambda: room.texts, "a preview")
    (preview,) = room.standing
    await room.restart()
    await room.idle()
    assert room.standing[preview][2].text == "Whole. @Ios next"
    assert room.speakers == ["go", "go", "ios"] and len(room.texts) == 2


async def test_a_turn_that_keeps_crashing_is_given_up_but_clean_exits_do_not_count(room):
    room.model.script = lambda call: Reply("Never ends.", hold_after=0)
    await room.say("@go explain")
    for starts in range(1, CRASH_LIMIT + 3):
        await until(lambda starts=starts: len(room.model.calls) == starts, "the turn to start")
        await room.restart()
    assert not room.texts
    await room.team.store.write("UPDATE turns SET attempts = ?", CRASH_LIMIT + 1)
    await room.restart()
    await room.idle()
    assert len(room.texts) == 1 and "gave this up" in room.texts[0]


async def test_stop_takes_half_an_answer_down_and_starts_nothing(room):
    room.model.play(Reply("Working on it. @Ios next", hold_after=14))
    await room.say("@go -> @lead explain")
    await until(lambda: room.texts, "a preview")
    assert await room.team.dispatcher.stop(HUB, room) == 2
    await room.idle()
    assert (room.texts, room.speakers) == ([], ["go"])


async def test_a_deleted_preview_is_replaced(room):
    room.model.play(held := Reply("First half, second half.", hold_after=11))
    await room.say("@go explain")
    await until(lambda: room.texts, "a preview")
    room.standing.clear()
    held.release()
    await room.idle()
    assert room.texts == ["First half, second half."]


async def test_an_agent_that_cannot_post_is_skipped_with_one_notice(room):
    room.muted = {"go"}
    await room.ask("@go -> @ios look")
    assert room.speakers == ["ios"]
    assert sum("Go cannot post" in text for text in room.texts) == 1


async def test_a_failed_stage_says_that_the_pipeline_stops(room):
    room.model.play(Reply("no", status=401))
    await room.ask("@go -> @ios look")
    assert room.speakers == ["go"]
    assert "pipeline stops" in room.texts[0]


async def test_a_lone_closing_tag_takes_the_reasoning_down_and_is_awaited_from_then_on(room):
    room.model.play(held := Reply("musing aloud </think>The answer.", hold_after=12))
    await room.say("@go one")
    await until(lambda: room.texts, "a preview")
    held.release()
    await room.idle()
    assert room.texts == ["The answer."]
    await room.restart()
    room.ever_shown.clear()
    room.model.play(Reply("musing aloud </think>Second.", chunk=2, pace=0.01), "No tag at all.")
    await room.ask("@go two")
    await room.ask("@go three")
    assert not any("mus" in text for text in room.ever_shown)
    assert room.texts == ["The answer.", "Second.", "No tag at all."]


async def test_only_the_token_is_silence(room):
    room.model.play("**NO_REPLY**", "", "<think>NO_REPLY? no.</think>")
    await room.ask("@go one")
    assert not room.texts
    await room.ask("@go two")
    await room.ask("@go three")
    assert ["sent no answer" in text for text in room.texts] == [True, True]


async def test_tool_rounds_end(room):
    room.soul("Go", tools=["memory"])
    room.model.script = lambda call: Reply(tools=[(call.tools[0], "{broken")])
    await room.ask("@go look it up")
    assert len(room.model.calls) == TOOL_ROUNDS + 1
    assert room.model.calls[1].tool_results[0].startswith("Error")
    assert room.model.calls[1].body["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert len(room.texts) == 1 and "rounds of tools" in room.texts[0]


async def test_a_preview_that_is_drawn_after_the_last_token_repeats_nothing(room, monkeypatch):
    async def slow_hint(*_):
        await asyncio.sleep(0.1)

    monkeypatch.setattr(room.team.memory, "first_dm_hint", slow_hint)
    room.model.play(Reply("Said just once.", chunk=3, pace=0.001))
    await room.ask("@go hello")
    assert all("Said just once.".startswith(text) for text in room.ever_shown)


async def test_a_clean_exit_waits_for_a_message_that_is_on_its_way(room):
    post = room.post

    async def slow_post(*args):
        id = await post(*args)
        await asyncio.sleep(0.2)
        return id

    room.post = slow_post
    room.model.play(Reply("First half, never the second.", hold_after=11), "Whole.")
    await room.say("@go explain")
    await until(lambda: room.texts, "a preview")
    await room.close()
    room.keys.clear()  # as Discord forgets a nonce
    await room.open()
    await room.idle()
    assert room.texts == ["Whole."]
