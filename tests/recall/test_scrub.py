import asyncio
import random
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

from shared.recall import index, scrub
from tests.recall.test_meaning import until


async def test_deleted_and_replaced_text_leaves_every_file(brain):
    rng, live, gone = random.Random(2), {}, set()
    for number in range(600):
        mark = f"zq{rng.randrange(10**9):09}qz"
        text = f"{mark} {'filler ' * rng.choice([1, 5, 30, 200, 900])}{mark}"
        if live and rng.random() < 0.2:
            gone.add(old := rng.choice(list(live)))
            live[mark] = replace(live.pop(old), text=text, edited=number)
            await brain.record(live[mark])
        else:
            live[mark] = await brain.say(text, by=mark if number % 50 == 0 else "ana")
        if rng.random() < 0.4:
            gone.add(old := rng.choice(list(live)))
            await brain.ledger.delete([live.pop(old).id])
    gone -= {message.author.name for message in live.values()}
    assert await brain.index.scrub()
    # The index stores a term without the start that it shares with the one before.
    found = set(re.findall(r"(?=(\d{6}qz))", brain.files().decode("latin-1")))
    assert not found & {mark[5:] for mark in gone}
    assert found >= {mark[5:] for mark in live}
    await brain.store.write("INSERT INTO words (words) VALUES ('integrity-check')")


async def test_a_running_index_scrubs_by_itself(brain, monkeypatch):
    monkeypatch.setattr(index, "LOAD_AFTER", 0)
    monkeypatch.setattr(index, "SCRUB_EVERY", 0.01)
    running = asyncio.create_task(brain.index.run())
    message = await brain.say("xylophone")
    assert b"xylophon" in brain.files()
    await brain.ledger.delete([message.id])

    async def scrubbed():
        return not await brain.store.get("unscrubbed")

    await until(scrubbed)
    running.cancel()
    assert b"xylophon" not in brain.files()


async def test_a_scrub_that_a_reader_blocks_says_so_and_stays_due(brain, monkeypatch):
    monkeypatch.setattr(scrub, "_WAL_ATTEMPTS", 1)
    message = await brain.say("xylophone")
    with closing(sqlite3.connect(brain.store.path)) as reader:
        reader.executescript("BEGIN; SELECT * FROM messages")
        await brain.ledger.delete([message.id])
        assert not await brain.index.scrub()
    assert await brain.store.get("unscrubbed")
    assert await brain.index.scrub() and b"xylophon" not in brain.files()


async def test_an_emptied_conversation_leaves_nothing_and_can_come_back(brain):
    await brain.say("xylophone", where="gone")
    kept = await brain.say("xylophone")
    assert len(await brain.hits("xylophone")) == 2
    await brain.ledger.delete_conversation("gone")
    await scrub.scrub(brain.store)  # as by another process
    assert await brain.store.count("places") == 1
    again = await brain.say("xylophone", where="gone")
    assert await brain.hits("xylophone") == [again, kept]
    await brain.index.scrub()
    assert await brain.hits("xylophone") == [again, kept]
