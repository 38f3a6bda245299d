"""Who speaks, and which requests are taken up."""

import time

import pytest

from shared.records import Author, Conversation, Kind, Voice
from shared.routing.bindings import Choice
from shared.turns import intake
from shared.turns.intake import Fate
from tests.loopback import Reply, until
from tests.team.room import HUB

CI = Author("ci", "CI", Voice.BOT)
THREAD = Conversation("thread", Kind.THREAD, "a topic", server="server", parent=HUB.id)


@pytest.mark.parametrize(
    ("text", "heard", "speakers"),
    [
        ("good morning", {}, []),
        ("@ios a panic", {"replied_agent": "lead"}, ["ios"]),
        ("a panic", {"replied_agent": "lead"}, ["lead"]),
        ("<@123456789012345678> look at this", {"replied_agent": "lead"}, []),
        ("a PANIC again", {}, ["go"]),
        ("@everyone lunch", {}, []),
        ("@ios hello", {"allowed": False}, []),
        ("anyone?", {"direct": True}, ["lead"]),
        ("@go -> @ios -> @lead review", {}, ["go", "ios", "lead"]),
    ],
)
async def test_the_first_rule_that_matches_wins(room, text, heard, speakers):
    room.soul("Go", triggers=[r"\bpanic\b"])
    await room.ask(text, heard=heard)
    assert room.speakers == speakers


async def test_a_dm_has_one_agent_and_no_teammates(room):
    room.model.play("@Ios your turn")
    await room.ask("@lead hello", Conversation("dm", Kind.DM, person="ann", agent="go"))
    assert room.speakers == ["go"]
    assert "Ios" not in room.model.calls[0].prompt


async def test_the_narrowest_binding_wins(room):
    heard = {"category": "category", "roles": ("role",)}
    await room.team.bindings.choose("server", Choice(activation="always"))
    await room.ask("hello", THREAD, heard=heard)
    places = ["server", "role", "category", HUB.id, THREAD.id]
    bound = ["go", "ios", "go", "ios", "go"]
    for place, agent in zip(places, bound, strict=True):
        await room.team.bindings.choose(place, Choice("always", agent))
        await room.restart()
        await room.ask("hello", THREAD, heard=heard)
    await room.team.bindings.choose(THREAD.id, Choice("mention"))
    await room.ask("hello", THREAD, heard=heard)
    assert room.speakers == ["lead", *bound]


async def test_a_runaway_pattern_is_given_up_and_the_others_still_match(room, caplog):
    room.soul("Go", triggers=[r"(a|aa)+(?<!x)\1{2}$"])
    room.soul("Ios", triggers=["swift"])
    await room.ask("a" * 3000 + "! swift")
    assert room.speakers == ["ios"]
    assert "trigger 1 took too long" in caplog.text


async def test_a_mention_edited_in_counts_once(room):
    first = await room.ask("@go why?")
    for edited in (1, 2):
        await room.ask("@go @ios why?", id=first.id, edited=first.at + edited)
    assert room.speakers == ["go", "ios"]


async def test_a_broadcast_reaches_twenty_agents_on_a_budget_of_eight(room):
    for number in range(17):
        room.soul(f"Extra{number}")
    room.model.script = lambda call: "@Lead see above"
    await room.ask("@team status?")
    assert len(room.speakers) == len(set(room.speakers)) == 20


async def test_trusted_bots_share_a_budget_until_a_person_speaks_or_it_is_quiet(make_room):
    room = await make_room(AGENTHUB_TURN_BUDGET=2)
    for _ in range(5):
        await room.ask("@go the build failed", author=CI)
    assert len(room.speakers) == 2
    assert sum(bool(post.resumes) for post in room.posts) == 1
    await room.ask("seen it")
    for _ in range(3):
        await room.ask("@go the build failed", author=CI)
    assert len(room.speakers) == 4
    await room.ask("@go the build failed", author=CI, at=time.time() + 601)
    assert len(room.speakers) == 5


async def test_past_the_limit_a_request_is_refused_and_others_may_still_ask(room, monkeypatch):
    monkeypatch.setattr(intake, "WAITING_FOR_ONE", 3)
    room.model.play(held := Reply("Done.", hold_after=0))
    for _ in range(5):
        await room.say("@go more")
        await until(lambda: room.model.calls, "the first turn")
    assert room.fate == Fate.TOO_BUSY
    await room.say("@go mine", author=Author("bob", "Bob"))
    assert room.fate == Fate.WOKE
    held.release()
    await room.idle()
    assert any("Too much is waiting" in text for text in room.texts)


async def test_bots_messages_that_are_heard_late_share_a_budget_too(make_room):
    room = await make_room(AGENTHUB_TURN_BUDGET=2)
    await room.team.bindings.choose(HUB.id, Choice(threads=True))
    for second in range(5):
        await room.ask("@go the build failed", author=CI, at=time.time() - 3600 + second)
    assert len(room.speakers) == 2
