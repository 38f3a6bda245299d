import time
from dataclasses import replace

import pytest

from shared.memory.forgetting import Erasure, count, erase, is_forgotten
from shared.records import Author, Conversation, Kind
from shared.store.ledger import Change
from tests.loopback import DAY
from tests.memory.conftest import ANN, ANN_DM, BOB, BOB_DM, GENERAL, LEAD, STAFF, THREAD


async def request(brain, asker, state="done"):
    """A request with one turn, which has a stored answer and a tool call. Returns the turn."""

    async def insert(table, **values):
        columns = await brain.store.read(f"SELECT name FROM pragma_table_info('{table}')")
        row = {name: 0 for (name,) in columns} | {"id": None} | values
        marks = ", ".join("?" * len(row))
        ((id,),) = await brain.store.write(
            f"INSERT INTO {table} VALUES ({marks}) RETURNING id", *row.values()
        )
        return id

    id = await insert("requests", conversation=GENERAL.id, asker=asker.id, at=time.time())
    turn = await insert("turns", request=id, state=state, answer=f"for {asker.name}")
    await insert("tool_calls", turn=turn)
    return turn


async def test_a_person_goes_with_their_dms_notes_and_records(brain):
    notes, store = brain.memory.notes, brain.store
    message = await brain.say(GENERAL, "ann speaks")
    await store.write("INSERT INTO attachment_texts VALUES (?, 0, 'her file')", message.id)
    await brain.say(ANN_DM, "to ann", LEAD)
    await notes.add(GENERAL, ANN, "by ann")
    await notes.add(GENERAL, LEAD, "for ann", await request(brain, ANN))
    await brain.memory.sharing.switch(ANN.id, on=True)
    await brain.say(GENERAL, "bob speaks", BOB)
    await brain.say(BOB_DM, "to bob", LEAD)
    await notes.add(GENERAL, LEAD, "for bob", bobs_turn := await request(brain, BOB))

    assert await count(store, Erasure(ANN.id)) == 4
    assert await erase(store, Erasure(ANN.id), time.time()) == 4

    assert await brain.texts() == {"bob speaks", "to bob", "for bob"}
    assert [tuple(row) for row in await store.read("SELECT asker FROM requests")] == [(BOB.id,)]
    for query in ("SELECT id FROM turns", "SELECT turn FROM tool_calls"):
        assert [tuple(row) for row in await store.read(query)] == [(bobs_turn,)]
    assert not await store.read("SELECT * FROM attachment_texts")
    assert not await brain.memory.sharing.is_on(ANN.id)


async def test_work_in_progress_keeps_its_rows_but_not_the_person(brain):
    await request(brain, ANN, "running")
    await erase(brain.store, Erasure(ANN.id), time.time())
    rows = await brain.store.read(
        "SELECT asker, answer FROM requests r JOIN turns ON request = r.id"
    )
    assert [tuple(row) for row in rows] == [("", "")]


@pytest.mark.parametrize(
    ("erasure", "kept"),
    [
        (Erasure(ANN.id), {"bob", "old bob"}),
        (Erasure(conversation=GENERAL.id), {"staff", "dm"}),
        (Erasure(before=time.time() - DAY), {"bob", "thread", "staff", "dm"}),
        (
            Erasure(BOB.id, GENERAL.id, time.time() - DAY),
            {"bob", "old ann", "thread", "staff", "dm"},
        ),
    ],
)
async def test_what_was_erased_cannot_be_recorded_again(brain, erasure, kept):
    said = [
        (where, await brain.say(where, text, author, ago=ago))
        for where, text, author, ago in [
            (GENERAL, "old ann", ANN, 2 * DAY),
            (GENERAL, "old bob", BOB, 2 * DAY),
            (GENERAL, "bob", BOB, 1),
            (THREAD, "thread", ANN, 1),
            (STAFF, "staff", ANN, 1),
            (ANN_DM, "dm", LEAD, 1),
        ]
    ]
    await erase(brain.store, erasure, time.time())
    assert await brain.texts() == kept

    for where, message in said:
        unread = replace(message, id=f"9{message.id}")  # as old history finds it later
        assert await is_forgotten(brain.ledger, where, unread) == (message.text not in kept)
        assert await brain.ledger.message(unread.id) is None
        assert await brain.record(where, message) is Change.NONE
        await brain.record(where, unread)
    assert await brain.texts() == kept
    await brain.say(GENERAL, "afterwards")
    assert "afterwards" in await brain.texts()


async def test_a_message_from_a_clock_that_runs_ahead_stays_erased(brain):
    message = await brain.say(GENERAL, "early", ago=-60)
    await erase(brain.store, Erasure(ANN.id), time.time())
    assert await brain.record(GENERAL, message) is Change.NONE


async def test_an_old_archive_can_still_be_imported_after_forgetting_by_age(brain):
    await erase(brain.store, Erasure(before=time.time()), time.time())
    await brain.say(Conversation("wiki", Kind.IMPORT), "archived", ago=DAY)
    assert await brain.texts() == {"archived"}


async def test_erasing_goes_in_batches(brain):
    for number in range(260):
        await brain.say(GENERAL, f"{number}", BOB if number % 26 == 0 else ANN)
    steps = []
    await erase(brain.store, Erasure(ANN.id), time.time(), steps.append)
    assert steps == [100, 100, 50]
    assert len(await brain.texts()) == 10


async def test_the_command_asks_first_and_leaves_no_trace_in_the_files(brain, stage):
    await brain.say(GENERAL, "my password is zanzibarquokka")
    await brain.say(GENERAL, "kept", BOB)
    unasked = await stage.run("forget", "--person", "@ann")
    assert unasked.code == 1 and "1 message. Add --yes" in unasked.stderr
    terminal = stage.terminal("forget", "--person", ANN.id)
    await terminal.expect("Erase 1 message")
    terminal.enter()
    assert await terminal.wait() == 1 and len(await brain.texts()) == 2

    assert "Erased 1 message." in (await stage.run("forget", "--person", "ann", "--yes")).stdout
    assert await brain.texts() == {"kept"}
    assert not any(b"zanzibar" in each.read_bytes() for each in (stage.home / "data").iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Say what to forget"),
        (["--person", "", "--older-than", "1h"], "give an id or a name"),
        (["--person", "Ann"], "More than one person"),
        (["--conversation", "#nowhere"], "knows no conversation"),
        (["--older-than", "30"], "a number and a unit"),
    ],
)
async def test_an_unclear_command_erases_nothing(brain, stage, arguments, cause):
    await brain.say(GENERAL, "one", ago=40 * DAY)
    await brain.say(GENERAL, "two", Author("3", "Ann"))
    refused = await stage.run("forget", "--yes", *arguments)
    assert refused.code != 0 and cause in refused.stderr
    assert await brain.texts() == {"one", "two"}
