"""Providers' faults and differences, and the bill."""

import asyncio

import pytest

from shared.errors import SetupError
from shared.model.slots import Slots
from shared.records import Conversation, Kind
from tests.loopback import ModelServer, Reply, until

TEXT = "A whole answer."
OVERFLOW = Reply("too much", status=400, code="context_length_exceeded")


@pytest.mark.parametrize(
    "fault",
    [
        Reply("slow down", status=429, headers={"Retry-After": "0.05"}),
        Reply("oops", status=503),
        Reply(TEXT, cut_after=7),
        Reply(TEXT, error_after=7),
        Reply("A who", finish=None),
        Reply("A who", finish="insufficient_system_resource"),
        Reply("A who", finish="abort"),
        Reply("Allocated quota exceeded", status=429, code="insufficient_quota"),
        Reply(raw="<html>Sign in</html>"),
        Reply(raw="data: {not json\n\n"),
        Reply(raw="data: [1]\n\n"),
        Reply(TEXT, hold_after=7, keep_alive=0.05),
    ],
)
async def test_a_passing_fault_is_tried_again(make_room, fault):
    room = await make_room(AGENTHUB_MODEL_TIMEOUT=3)
    room.model.play(fault, TEXT)
    await room.ask("@go hello")
    assert room.texts == [TEXT]


@pytest.mark.parametrize(
    ("fault", "remedy", "calls"),
    [
        (Reply("bad key", status=401), "OPENAI_API_KEY", 1),
        (Reply("no such model", status=404), "OPENAI_MODEL", 1),
        (Reply("pay", status=429, code="insufficient_quota"), "out of credit", 1),
        (Reply("later", status=429, headers={"Retry-After": "3600"}), "overloaded", 1),
        (Reply("no", status=400, code="data_inspection_failed"), "content filter", 1),
        (Reply("oops", status=500), "AGENTHUB_FALLBACK_MODEL", 6),
        (OVERFLOW, "context", 6),
        (Reply(reasoning="hm", finish="length"), "AGENTHUB_MAX_OUTPUT_TOKENS", 1),
    ],
)
async def test_a_lasting_fault_is_one_notice_with_its_remedy(room, fault, remedy, calls):
    room.model.script = lambda call: fault
    await room.ask("@go hello")
    assert len(room.texts) == 1 and remedy in room.texts[0]
    assert len(room.model.calls) == calls


async def test_the_fallback_takes_over(make_room):
    room = await make_room(AGENTHUB_FALLBACK_MODEL="spare")
    room.model.script = lambda call: TEXT if call.body["model"] == "spare" else Reply(status=502)
    await room.ask("@go hello")
    assert room.texts == [TEXT]


async def test_an_overflow_shrinks_the_window_and_keeps_the_question(room):
    for line in range(60):
        await room.say(f"line {line} " + "filler " * 30)
    room.model.script = lambda call: OVERFLOW if len(call.prompt) > 4000 else TEXT
    await room.ask("@go the question")
    assert room.texts == [TEXT] and "the question" in room.model.calls[-1].user


async def test_an_answer_cut_by_the_cap_says_so(room):
    room.model.play(Reply(TEXT, finish="length"))
    await room.ask("@go hello")
    assert room.texts == [TEXT] and "cut at the output limit" in room.posts[0].footnote
    assert room.model.calls[0].body["max_tokens"] == 8192


@pytest.mark.parametrize(
    ("refusal", "refused", "kept"),
    [
        (
            "Unsupported parameter: 'max_tokens'",
            lambda b: "max_tokens" in b,
            "max_completion_tokens",
        ),
        ("Extra inputs: stream_options", lambda b: "stream_options" in b, "tools"),
        ("This model does not support tools", lambda b: "tools" in b, "stream_options"),
        ("Set reasoning_effort to 'none'", lambda b: "reasoning_effort" not in b, "tools"),
        ("Tools need reasoning_effort off", lambda b: "tools" in b, "stream_options"),
        ("max_tokens is too large: 4096 at most", lambda b: b["max_tokens"] > 4096, "tools"),
    ],
)
async def test_a_difference_is_learned_once(room, refusal, refused, kept):
    room.soul("Go", tools=["memory"])
    room.model.script = lambda call: Reply(refusal, status=400) if refused(call.body) else TEXT
    await room.ask("@go hello")
    learning = len(room.model.calls)
    await room.ask("@go again")
    assert room.texts == [TEXT, TEXT]
    assert len(room.model.calls) == learning + 1 and kept in room.model.calls[-1].body


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("index", [True, False])
async def test_tool_calls_and_their_reasoning_go_back_as_they_came(room, ids, index):
    room.soul("Go", tools=["memory"])
    signed = {"extra_content": {"signature": "s"}}
    asked = [("one", {"a": 1}), ("two", {"b": 2})]
    room.model.play(
        Reply(tools=asked, tool_ids=ids, tool_index=index, tool_extra=signed, reasoning="because",
              finish="stop", chunk=3, extra={"reasoning_details": [{"text": "r"}]}),
    )  # fmt: skip
    await room.ask("@go hello")
    said, *results = room.model.calls[1].body["messages"][2:]
    assert [(c["function"]["name"], c["function"]["arguments"]) for c in said["tool_calls"]] == [
        ("one", '{"a": 1}'),
        ("two", '{"b": 2}'),
    ]
    assert [call["id"] for call in said["tool_calls"]] == [r["tool_call_id"] for r in results]
    assert said["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert (said["reasoning_content"], said["reasoning_details"]) == ("because", [{"text": "r"}])


async def test_another_endpoint_never_gets_the_default_key(make_room):
    room = await make_room(OTHER_KEY="other-key")
    async with ModelServer() as other:
        room.soul("Go", base_url=other.url, model="own")
        room.soul("Ios", base_url=other.url, api_key_env="OTHER_KEY")
        await room.ask("@go -> @ios hello")
        assert [(c.key, c.body["model"]) for c in other.calls] == [
            ("none", "own"),
            ("other-key", "scripted"),
        ]
        room.soul("Go", base_url=other.url, api_key_env="openai_api_key")
        with pytest.raises(SetupError, match="another service"):
            await room.restart()


async def test_tokens_are_recorded_as_told_or_estimated(room):
    told = {"prompt_tokens": 70, "completion_tokens": 5}
    room.model.play(Reply(status=503), Reply(TEXT, usage=told), Reply("x" * 400, usage=False))
    await room.ask("@go -> @ios hello")
    turns = await room.team.store.read("SELECT prompt_tokens, output_tokens FROM turns ORDER BY id")
    days = await room.team.store.read(
        "SELECT prompt_tokens, output_tokens FROM usage ORDER BY agent"
    )
    assert list(map(tuple, turns)) == list(map(tuple, days))
    assert tuple(turns[0]) == (70, 5) and turns[1][0] > 100 and turns[1][1] == 100


async def test_calls_at_once_stay_under_the_daily_cap_with_one_notice_a_conversation(make_room):
    room = await make_room(AGENTHUB_DAILY_TOKENS=5000, AGENTHUB_MAX_OUTPUT_TOKENS=1000)
    room.model.script = lambda call: Reply(
        TEXT, usage={"prompt_tokens": 100, "completion_tokens": call.body["max_tokens"]}
    )
    places = [Conversation(f"c{number}", Kind.CHANNEL) for number in range(4)]
    for _ in range(3):
        for here in places:
            await room.say("@team hello", here)
        await room.idle()
    ((spent,),) = await room.team.store.read("SELECT sum(prompt_tokens + output_tokens) FROM usage")
    assert 4000 < spent <= 5000
    told = [here for here, _, post in room.standing.values() if "DAILY_TOKENS" in post.text]
    assert sorted(told) == [here.id for here in places]


async def test_a_freed_slot_goes_to_the_conversation_that_holds_fewest():
    slots, order, release = Slots(2), [], asyncio.Semaphore(0)

    async def call(conversation):
        async with slots.take(conversation):
            order.append(conversation)
            await release.acquire()

    tasks = [asyncio.create_task(call(each)) for each in ["loud"] * 5 + ["gone", "quiet"]]
    await until(lambda: slots.busy == 2, "the slots to fill")
    tasks.pop(5).cancel()
    for _ in tasks:
        release.release()
    await asyncio.gather(*tasks)
    assert order[:3] == ["loud", "loud", "quiet"] and slots.busy == 0


async def test_calls_refused_at_once_all_adapt(room):
    refusal = Reply("Unsupported parameter: 'max_tokens'", status=400, first_token=0.1)
    room.model.script = lambda call: refusal if "max_tokens" in call.body else TEXT
    await room.ask("@team hello")
    assert room.texts == [TEXT] * 3


async def test_one_botched_tool_call_does_not_switch_tools_off(room):
    room.soul("Go", tools=["memory"])
    room.model.play(Reply("error parsing tool call: unexpected end of JSON", status=500))
    await room.ask("@go hello")
    assert [bool(call.tools) for call in room.model.calls] == [True, True]


async def test_one_agents_overflow_leaves_its_teammates_their_window(room):
    for line in range(30):
        await room.say(f"line {line} " + "filler " * 15)
    room.model.script = lambda call: OVERFLOW if call.agent == "go" else TEXT
    await room.ask("@go hello")
    await room.ask("@lead hello")
    assert room.model.calls[-1].user.count("\nline ") == 30


async def test_a_raised_cap_is_announced_again(make_room):
    room = await make_room(AGENTHUB_DAILY_TOKENS=1000)
    room.model.script = lambda call: Reply(TEXT, usage={"prompt_tokens": 1500})
    for cap in (1000, 2500):
        room.environ["AGENTHUB_DAILY_TOKENS"] = cap
        await room.restart()
        for _ in range(3):
            await room.ask("@go hello")
    assert [text == TEXT for text in room.texts] == [True, False, True, False]
