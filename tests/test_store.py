import asyncio
import itertools
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import pytest

from shared.errors import SetupError
from shared.records import Author, Conversation, Kind, Message
from shared.store import database
from shared.store.database import MIGRATIONS, StoreError, is_running, open_store, sole_runner
from shared.store.ledger import Change, Ledger
from tests.recall.conftest import agenthub

PLACE = Conversation("c", Kind.CHANNEL, "general", "1")
MESSAGE = Message("1", "c", Author("7", "Ana"), 1000.0, "hello")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "agenthub.db"


async def record(store, *messages):
    async with store.transaction() as db:
        return [await Ledger(store).record(db, PLACE, message) for message in messages]


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


async def refused_untouched(path, cause):
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause):
        async with open_store(path) as store:
            await store.read("SELECT * FROM messages")
    assert path.read_bytes() == before


def test_migrations_are_numbered_without_gaps():
    assert [int(step.name[:3]) for step in MIGRATIONS] == list(range(1, len(MIGRATIONS) + 1))


@pytest.mark.parametrize("applied", range(1, len(MIGRATIONS)))
async def test_an_older_store_is_brought_up_to_date(path, tmp_path, monkeypatch, applied):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", MIGRATIONS[:applied])
        async with open_store(path) as store:
            await record(store, MESSAGE)
    async with open_store(path) as store, open_store(tmp_path / "fresh.db") as fresh:
        assert await Ledger(store).message("1") == MESSAGE
        assert await store.read("SELECT 1 FROM words WHERE words MATCH 'hello'")
        schema = "SELECT sql FROM sqlite_schema ORDER BY name"
        assert await store.read(schema) == await fresh.read(schema)


async def test_a_failed_migration_changes_nothing(path, tmp_path, monkeypatch):
    (step := tmp_path / "bad.sql").write_text("CREATE TABLE half (x); SELECT * FROM missing")
    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, step])
    with pytest.raises(sqlite3.OperationalError):
        async with open_store(path):
            pass
    assert query(path, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert not query(path, "SELECT 1 FROM sqlite_schema WHERE name = 'half'")


async def test_commands_that_start_together_share_one_new_store(path):
    async def start(number):
        async with open_store(path) as store:
            await record(store, replace(MESSAGE, id=str(number)))

    await asyncio.gather(*map(start, range(4)))
    assert query(path, "SELECT count(*) FROM messages") == [(4,)]


async def test_a_newer_store_is_refused_untouched(path):
    async with open_store(path) as store:
        await store.write(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    await refused_untouched(path, "newer release")


async def test_other_files_are_refused_untouched(path):
    path.parent.mkdir()
    query(path, "CREATE TABLE recipes (name)")
    await refused_untouched(path, "another program's")
    path.write_bytes(b"not a database " * 100)
    await refused_untouched(path, "damaged")


@pytest.mark.parametrize("damage", [lambda rest: b"", lambda rest: b"\xff" * len(rest)])
async def test_a_damaged_store_is_refused_untouched(path, tmp_path, damage):
    async with open_store(path) as store:
        await record(store, MESSAGE)
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + damage(whole[4096:]))
    await refused_untouched(path, "damaged")
    assert "damaged" in agenthub(tmp_path, "backup", "copy.db").stderr
    assert not (tmp_path / "copy.db").exists()


async def test_a_full_disk_is_named_and_loses_nothing(path):
    async with open_store(path) as store:
        await record(store, MESSAGE)
        await store.write("PRAGMA max_page_count = 1")  # SQLite then answers as for a full disk
        with pytest.raises(StoreError, match="disk is full"):
            await record(
                store, replace(MESSAGE, id="2"), replace(MESSAGE, id="3", text="x" * 10**6)
            )
        assert store.failure.done()
    assert query(path, "SELECT id FROM messages") == [("1",)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


async def test_a_cancelled_transaction_is_rolled_back(path):
    async with open_store(path) as store:
        for steps in range(12):
            task = asyncio.create_task(
                record(store, replace(MESSAGE, id="a"), replace(MESSAGE, id="b"))
            )
            for _ in range(steps):
                await store.get("")
            task.cancel()
            await asyncio.wait([task])
            assert len(await store.write("DELETE FROM messages RETURNING id")) in (0, 2)


async def test_only_the_owner_can_read_the_store(path):
    async with open_store(path) as store:
        await record(store, MESSAGE)
        assert {stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir()} == {0o600}
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_one_runner_at_a_time(path):
    with sole_runner(path):
        assert is_running(path)
        with pytest.raises(SetupError, match="Another `agenthub run`"), sole_runner(path, wait=0):
            pass
    assert not is_running(path)


async def test_the_ledger_takes_each_version_once(path):
    async with open_store(path) as store:
        edit = replace(MESSAGE, text="bye", edited=2.0)
        changes = await record(store, MESSAGE, MESSAGE, edit, replace(MESSAGE, edited=1.0))
        assert changes == [Change.NEW, Change.NONE, Change.EDITED, Change.NONE]
        assert await Ledger(store).message("1") == edit
        await record(store, replace(MESSAGE, text="cut \ud83d", edited=3.0))
        assert (await Ledger(store).message("1")).text == "cut ?"
        await Ledger(store).delete(["1"])
        assert await record(store, MESSAGE) == [Change.NONE]


async def test_a_backup_made_during_writes_is_consistent(path, tmp_path):
    async with open_store(path) as store:
        with sole_runner(path):
            backup = asyncio.create_task(asyncio.to_thread(agenthub, tmp_path, "backup", "copy.db"))
            for number in itertools.takewhile(lambda _: not backup.done(), itertools.count()):
                await record(store, *(replace(MESSAGE, id=f"{number}{half}") for half in "ab"))
    assert backup.result().returncode == 0
    assert stat.S_IMODE((tmp_path / "copy.db").stat().st_mode) == 0o600
    async with open_store(tmp_path / "copy.db") as copy:
        count = await copy.count("messages")
        assert count and count % 2 == 0 and await copy.count("words") == count
        assert (await copy.read("PRAGMA integrity_check"))[0][0] == "ok"
    assert "exists already" in agenthub(tmp_path, "backup", "copy.db").stderr
