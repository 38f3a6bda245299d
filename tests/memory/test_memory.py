import time
from dataclasses import replace

import pytest

from shared.memory.audience import alone
from shared.memory.forgetting import Erasure, erase
from shared.memory.notes import NOTES_LIMIT, NoteRefused
from shared.records import Attachment, Conversation, Kind, Reader
from tests.memory.conftest import (
    ANN,
    ANN_DM,
    ANN_OTHER_DM,
    BOB,
    BOB_DM,
    GENERAL,
    LEAD,
    STAFF,
    THREAD,
)

PRICE = "The acquisition price is 42 million."
QUESTION = "what is the acquisition price?"


async def by_recall(brain, reader, message):
    return message.text in await brain.recall(reader.conversation, QUESTION, reader.asker)


async def by_search(brain, reader, message):
    return any(message in each.messages for each in await brain.memory.search(reader, QUESTION))


async def by_hits(brain, reader, message):
    return any(message in each.messages for each in await brain.memory.hits(reader, QUESTION, 5))


async def by_link(brain, reader, message):
    return bool(await brain.memory.fetch(reader, message.conversation, message.id))


async def by_why(brain, reader, message):
    return bool(await brain.memory.visible(reader, [message.id]))


async def by_place(brain, reader, message):
    place = await brain.ledger.conversation(message.conversation)
    return await brain.memory.may_draw(reader, place)


def private_thread(id):
    return Conversation(id, Kind.PRIVATE_THREAD, id, "s", "general")


@pytest.mark.parametrize("finds", [by_recall, by_search, by_hits, by_link, by_why, by_place])
@pytest.mark.parametrize("place", [STAFF, private_thread("secret"), ANN_OTHER_DM])
async def test_every_path_obeys_the_rule(brain, finds, place):
    brain.office.thread_members.add(("secret", ANN.id))
    message = await brain.say(place, PRICE)
    for reader in (Reader(ANN_DM), alone(ANN.id)):
        assert await finds(brain, reader, message)
    terminal = Conversation("terminal", Kind.TERMINAL)
    for where in (GENERAL, THREAD, BOB_DM, terminal, private_thread("another")):
        assert not await finds(brain, Reader(where, ANN.id), message)


async def test_a_link_cannot_borrow_an_open_channel(brain):
    await brain.say(GENERAL, "Good morning.")
    message = await brain.say(STAFF, PRICE)
    assert await brain.memory.fetch(Reader(THREAD), GENERAL.id, message.id) is None


async def test_permissions_are_todays(brain):
    await brain.say(STAFF, PRICE)
    assert PRICE in await brain.recall(ANN_DM, QUESTION)
    brain.office.roles[ANN.id] = set()
    assert not await brain.recall(ANN_DM, QUESTION)

    closed = brain.office.server
    opened = {**closed.channels, "staff": closed.channels["general"]}
    brain.office.server = replace(closed, channels=opened)
    assert PRICE in await brain.recall(GENERAL, QUESTION)
    brain.office.server = replace(closed)
    assert not await brain.recall(GENERAL, QUESTION)


async def test_a_new_conversation_is_recalled_at_once(brain):
    assert not await brain.recall(STAFF, QUESTION)
    await brain.say(THREAD, PRICE)
    assert PRICE in await brain.recall(STAFF, QUESTION)


async def test_private_hits_do_not_crowd_out_allowed_ones(brain):
    await brain.say(GENERAL, "Rumour has it that the acquisition price is on the high side.")
    for number in range(40):
        await brain.say(private_thread(f"secret{number}"), PRICE)
        await brain.say(STAFF, PRICE)
    recalled = await brain.recall(BOB_DM, QUESTION)
    assert "Rumour" in recalled and PRICE not in recalled


async def test_membership_is_asked_only_about_threads_that_turn_up(brain):
    await brain.say(private_thread("lunch"), "Noodles on Friday.")
    await brain.say(private_thread("deal"), PRICE)
    await brain.recall(GENERAL, QUESTION)
    await brain.recall(BOB_DM, QUESTION)
    assert brain.office.thread_questions == ["deal"]


async def test_shared_dms_serve_only_what_that_person_alone_asked(brain):
    await brain.say(ANN_DM, PRICE)
    await brain.memory.sharing.switch(ANN.id, on=True)
    await brain.memory.sharing.switch(BOB.id, on=True)
    assert PRICE in await brain.recall(GENERAL, QUESTION, ANN.id)
    assert not await brain.recall(GENERAL, QUESTION, BOB.id)
    assert not await brain.recall(GENERAL, QUESTION)
    assert not await brain.recall(Conversation("session", Kind.HTTP), QUESTION, ANN.id)
    await brain.memory.sharing.switch(ANN.id, on=False)
    assert not await brain.recall(GENERAL, QUESTION, ANN.id)


@pytest.mark.parametrize("draws", [by_recall, by_search, by_link, by_place])
async def test_replies_that_may_quote_a_closed_place_are_not_shared(brain, draws):
    await brain.memory.sharing.switch(ANN.id, on=True)
    source = await brain.say(STAFF, PRICE)
    await brain.say(ANN_DM, "I know no acquisition price yet.", LEAD)
    assert await draws(brain, Reader(ANN_DM), source)
    await brain.say(ANN_DM, "The acquisition price? Forty-two.", LEAD)
    await brain.memory.notes.add(ANN_DM, LEAD, "Acquisition price: forty-two.", turn=1)
    await brain.say(ANN_DM, "That acquisition price worries me.")

    in_general = await brain.recall(GENERAL, QUESTION, ANN.id)
    assert "yet" in in_general and "worries" in in_general and "orty-two" not in in_general
    assert "Forty-two" in await brain.recall(STAFF, QUESTION, ANN.id)


async def test_a_quote_stays_withheld_when_it_travels_to_another_dm(brain):
    await brain.memory.sharing.switch(ANN.id, on=True)
    source = await brain.say(STAFF, PRICE)
    assert await by_link(brain, Reader(ANN_DM), source)
    quote = await brain.say(ANN_DM, "Forty-two.", LEAD)
    assert await by_link(brain, Reader(ANN_OTHER_DM), quote)
    echo = await brain.say(ANN_OTHER_DM, "I heard forty-two.", LEAD)
    assert not await by_link(brain, Reader(GENERAL, ANN.id), echo)
    assert await by_link(brain, Reader(STAFF, ANN.id), echo)


async def test_a_reply_of_unknown_origin_is_not_shared(brain):
    await brain.memory.sharing.switch(ANN.id, on=True)
    imported = await brain.say(ANN_DM, PRICE, LEAD, turn=0)
    assert not await by_link(brain, Reader(STAFF, ANN.id), imported)


async def test_the_hint_comes_once_for_each_person(brain):
    hint = brain.memory.first_dm_hint
    assert "/share-dms" in await hint(ANN_DM, "en")
    assert "/share-dms" in await hint(BOB_DM, "zh")
    assert [await hint(each, "en") for each in (ANN_DM, ANN_OTHER_DM, GENERAL)] == [""] * 3


async def test_a_note_stands_in_its_channel_and_threads_and_is_recalled_elsewhere(brain):
    notes = brain.memory.notes
    note = await notes.add(GENERAL, ANN, PRICE)
    own = await notes.add(THREAD, BOB, "Be brief.")
    assert await notes.add(GENERAL, BOB, f" {PRICE}\n") == note
    assert await notes.standing(GENERAL) == [note]
    assert await notes.standing(THREAD) == [note, own]
    assert await notes.standing(STAFF) == []
    assert PRICE in await brain.recall(STAFF, QUESTION)
    assert PRICE not in await brain.recall(THREAD, QUESTION)  # it is in that prompt already

    assert not await notes.remove(THREAD, note.id)
    assert not await notes.remove(GENERAL, (await brain.say(GENERAL, "Hello.")).id)
    assert await notes.remove(GENERAL, note.id)
    assert PRICE not in await brain.recall(STAFF, QUESTION)


async def test_notes_fit_in_two_kilobytes(brain):
    notes = brain.memory.notes
    await notes.add(GENERAL, ANN, "x" * (NOTES_LIMIT - 5))
    with pytest.raises(NoteRefused, match="takes 6, and 5 are free"):
        await notes.add(THREAD, ANN, "方案")
    with pytest.raises(NoteRefused, match="empty"):
        await notes.add(GENERAL, ANN, " \n")
    await notes.add(GENERAL, ANN, "fits!")
    assert len(await notes.standing(THREAD)) == 2


async def test_text_read_from_an_attachment_goes_when_the_attachment_does(brain):
    log = Attachment("log.txt", "https://example.com/log.txt", 9)
    message = await brain.say(GENERAL, "See the log.", attachments=(log,))
    await brain.store.write("INSERT INTO attachment_texts VALUES (?, 0, 'hunter2')", message.id)
    await brain.record(GENERAL, replace(message, attachments=(), edited=message.at + 1))
    assert not await brain.store.read("SELECT * FROM attachment_texts")


async def test_an_import_that_comes_again_unopened_is_closed(brain):
    opened = Conversation("wiki", Kind.OPEN_IMPORT)
    await brain.say(opened, PRICE)
    assert PRICE in await brain.recall(GENERAL, QUESTION)
    await erase(brain.store, Erasure(conversation=opened.id), time.time())
    await brain.say(replace(opened, kind=Kind.IMPORT), PRICE)
    assert not await brain.recall(GENERAL, QUESTION)


async def test_conversations_that_serve_only_themselves_are_not_kept_in_memory(brain):
    for number in range(5):
        here = Conversation(f"chatcmpl-{number}", Kind.HTTP)
        await brain.say(here, "The codename is Heron")
        assert "Heron" in await brain.recall(here, "what is the codename?")
    assert not brain.memory._atlas._conversations
