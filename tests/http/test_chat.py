"""`POST /chat`, on the real command."""

import asyncio

from tests.loopback import Reply


def joined(events):
    return "".join(event["content"] for event in events if event["type"] == "text")


def answers(events):
    return [(event["agent"], event["text"]) for event in events if event["type"] == "answer"]


async def test_words_stream_and_name_their_speaker(stage, api):
    held = Reply("Sounds like a lock. @go dev what holds it?", hold_after=19, chunk=3, pace=0.01)
    stage.model.play(tech_lead=[held], go_dev=["The cache does."])
    await stage.start()
    events = []
    async for event in api.events("the API is slow", sessionId="s1"):
        events.append(event)
        held.release()
    assert (events[0]["type"], events[0]["name"]) == ("text", "Tech-Lead")
    assert answers(events) == [
        ("tech-lead", "Sounds like a lock. @Go-Dev what holds it?"),
        ("go-dev", "The cache does."),
    ]
    assert joined(events) == "Sounds like a lock. @Go-Dev what holds it?\n\nThe cache does."
    assert (events[-1]["type"], events[-1]["sessionId"]) == ("done", "s1")
    assert not stage.world.posts()


async def test_a_session_keeps_its_history_to_itself(stage, api):
    await stage.start()
    session = (await api.chat("the vault code word is pelican"))[-1]["sessionId"]
    question = "what is the vault code word?"
    await api.chat(question, sessionKey=session)
    assert "pelican" in stage.model.calls[-1].prompt
    await api.chat(question)
    await api.chat(question, sessionId=stage.world.hub.id)
    await stage.ask(f"@Tech-Lead {question}")
    assert [("pelican" in call.prompt) for call in stage.model.calls[2:]] == [False] * 3


async def test_a_caller_reads_as_everyone(stage, api):
    world = stage.world
    closed = world.add_channel("closed", only=[world.owner, *world.bots])
    await stage.start()
    await stage.recorded(world.say("the staging database listens on port 6543"))
    await stage.recorded(world.say("the staging database password is heron", closed))
    await api.chat("what do we know of the staging database?")
    assert "6543" in stage.model.calls[-1].prompt
    assert "heron" not in stage.model.calls[-1].prompt


async def test_messages_of_one_session_are_answered_in_order(stage, api):
    held = Reply("First answer.", hold_after=0)
    stage.model.play(held, "Second answer.")
    await stage.start()
    first = asyncio.create_task(api.chat("one", sessionId=7))
    await stage.until(lambda: stage.model.calls)
    second = asyncio.create_task(api.chat("two", sessionId=7))
    await api.http.get("/health")
    held.release()
    assert (joined(await first), joined(await second)) == ("First answer.", "Second answer.")
    assert "First answer." in stage.model.calls[1].user


async def test_words_that_a_retry_replaces_are_withdrawn(stage, api):
    broken = Reply("Half an idea and more", hold_after=12, cut_after=12)
    stage.model.play(broken, "A whole answer.")
    await stage.start()
    events = []
    async for event in api.events("hello"):
        events.append(event)
        broken.release()
    kinds = [event["type"] for event in events]
    assert joined(events[kinds.index("withdrawn") :]).strip() == "A whole answer."
    assert "disregard it.]\n\nA whole answer." in joined(events)
    assert answers(events) == [("tech-lead", "A whole answer.")]


async def test_a_failure_and_a_spent_budget_are_events(stage, api):
    stage.settings["AGENTHUB_TURN_BUDGET"] = 2
    stage.model.play(tech_lead=[Reply(status=401), "@Go-Dev look"], go_dev=["@Tech-Lead you look"])
    await stage.start()
    error, _ = await api.chat("hello")
    assert error["type"] == "error" and "OPENAI_API_KEY" in error["message"]
    *_, warning, _ = await api.chat("hello")
    assert warning["type"] == "warning" and "2 turns" in warning["message"]
    assert not stage.sql("SELECT 1 FROM turns WHERE state = 'parked'")


async def test_hanging_up_stops_the_turns(stage, api):
    stage.model.play(Reply("Working on it, @Go-Dev please help", hold_after=13))
    await stage.start()
    response = await api.http.post("/chat", json={"message": "hello", "sessionId": "s"})
    await response.content.readline()
    response.close()
    await stage.until(lambda: stage.model.calls[0].hung_up)
    assert stage.sql("SELECT state FROM turns") == [("stopped",)]
    assert joined(await api.chat("again", sessionId="s")) == "Understood."


async def test_a_caller_is_told_when_the_team_stops(stage, api):
    stage.model.play(Reply("Working on it still", hold_after=13))
    await stage.start()
    events = api.events("hello")
    await anext(events)
    assert await stage.stop() == 0
    rest = [event async for event in events]
    assert any("stopping" in event.get("message", "") for event in rest)
    assert not answers(rest)
