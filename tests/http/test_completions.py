"""The OpenAI-compatible routes, through the real `openai` client."""

import asyncio

import openai
import pytest

from tests.loopback import Reply

LEFT = "SELECT 1 FROM messages UNION SELECT 1 FROM turns UNION SELECT 1 FROM words"


def joined(chunks):
    return "".join(chunk.choices[0].delta.content for chunk in chunks if chunk.choices)


async def test_each_agent_and_the_team_are_models(stage, api):
    await stage.start()
    listed = [model.id async for model in api.openai.models.list()]
    assert listed == ["team", "tech-lead", "go-dev", "ios-dev"]
    assert (await api.openai.models.retrieve("Go-Dev")).id == "go-dev"
    with pytest.raises(openai.NotFoundError, match="go-dev") as refused:
        await api.complete("gpt-4o", "hello")
    assert refused.value.code == "model_not_found"


async def test_an_agent_answers_alone_from_the_callers_history(stage, api):
    stage.model.play(go_dev=["Use a mutex. @iOS-Dev agreed?"])
    await stage.start()
    completion = await api.complete(
        "go-dev",
        {"role": "system", "content": "Answer like a pirate."},
        "my map races",
        {"role": "assistant", "content": "Which map?"},
        {"role": "user", "content": [{"type": "text", "text": "@team the session cache"}]},
        temperature=0.2,
    )
    (call,), (choice,) = stage.model.calls, completion.choices
    assert (choice.message.content, choice.finish_reason) == (
        "Use a mutex. @iOS-Dev agreed?",
        "stop",
    )
    order = [call.user.index(text) for text in ("pirate", "races", "Which map?", "session cache")]
    assert order == sorted(order)
    assert "@iOS-Dev" not in call.system
    assert completion.usage.prompt_tokens == len(call.prompt) // 4
    assert not stage.sql(LEFT)


@pytest.mark.parametrize("stream", [False, True])
async def test_the_team_speaks_one_after_another(stage, api, stream):
    slowly = {"chunk": 2, "pace": 0.005}
    stage.model.play(
        tech_lead=["@Go-Dev @iOS-Dev @Go-Dev check", "Ship it."],
        go_dev=[Reply("The back end is fine.", **slowly)],
        ios_dev=[Reply("The app is fine too.", **slowly)],
    )
    await stage.start()
    reply = await api.complete("team", "ready?", stream=stream)
    text = joined([c async for c in reply]) if stream else reply.choices[0].message.content
    assert text.startswith("**Tech-Lead**\n\n@Go-Dev")
    assert "\n\n**Go-Dev**\n\nThe back end is fine.\n\n" in text
    assert "\n\n**iOS-Dev**\n\nThe app is fine too.\n\n" in text
    assert text.endswith("**Tech-Lead**\n\nShip it.")


async def test_a_stream_has_a_role_a_reason_and_usage(stage, api):
    held = Reply("First words, then the rest", hold_after=11, finish="length")
    stage.model.play(held)
    await stage.start()
    chunks, usage = [], {"include_usage": True}
    async for chunk in await api.complete("go-dev", "hi", stream=True, stream_options=usage):
        chunks.append(chunk)
        held.release()
    assert joined(chunks) == held.text
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == "length"
    assert chunks[-1].usage.total_tokens > 0


async def test_a_whole_reply_holds_nothing_that_was_taken_back(stage, api):
    stage.model.play(Reply("secret musings</think>The answer.", chunk=4, pace=0.02))
    await stage.start()
    assert (await api.complete("go-dev", "hi")).choices[0].message.content == "The answer."


@pytest.mark.parametrize("stream", [False, True])
async def test_failures_have_a_fitting_status_and_are_not_retried(stage, api, stream):
    stage.model.play(Reply(status=401), Reply(status=400, code="content_filter"))
    await stage.start()
    with pytest.raises(openai.InternalServerError, match="OPENAI_API_KEY") as failed:
        await api.complete("go-dev", "hi", stream=stream)
    assert (failed.value.status_code, len(stage.model.calls)) == (502, 1)
    with pytest.raises(openai.BadRequestError, match="content filter"):
        await api.complete("go-dev", "hi", stream=stream)
    assert not stage.sql(LEFT)


async def test_a_failure_in_mid_stream_raises(stage, api):
    broken = Reply("Half an idea and more", hold_after=12, cut_after=12)
    stage.model.play(broken, Reply(status=401))
    await stage.start()
    with pytest.raises(openai.APIError, match="OPENAI_API_KEY"):
        async for _ in await api.complete("go-dev", "hi", stream=True):
            broken.release()


async def test_one_agents_failure_does_not_lose_the_others_answers(stage, api):
    stage.model.play(go_dev=[Reply(status=401)])
    await stage.start()
    text = (await api.complete("team", "@Go-Dev @iOS-Dev hi")).choices[0].message.content
    assert text.startswith("**iOS-Dev**\n\nUnderstood.\n\n**Go-Dev**\n\n[The model's endpoint")


async def test_neither_a_hang_up_nor_a_crash_leaves_anything(stage, api):
    stage.model.script = lambda call: Reply("Never.", hold_after=0)
    await stage.start()
    asking = asyncio.create_task(api.complete("go-dev", "earlier", "hi"))
    await stage.until(lambda: stage.model.calls)
    asking.cancel()
    await stage.until(lambda: stage.model.calls[0].hung_up and not stage.sql(LEFT))

    asking = asyncio.create_task(api.complete("go-dev", "earlier", "hi"))
    await stage.until(lambda: stage.model.calls[1:])
    await stage.kill()
    asking.cancel()
    assert stage.sql(LEFT)
    await stage.start()
    assert not stage.sql(LEFT)
