import io
import json
import random
import stat

import pytest

from shared.errors import SetupError
from shared.recall import upkeep
from shared.recall.importing import Import
from shared.recall.index import Scope
from shared.recall.lines import LINE_LIMIT, read_line
from shared.records import Attachment, Author, Conversation, Kind, Message, Voice
from shared.store.database import open_store
from tests.recall.conftest import NOW, ZONE, agenthub, line

DM = {"conversation": "9", "kind": "dm", "person": "7", "agent": "go-dev"}


async def load(store, text, *, open_to_all=False, progress=lambda _: None):
    job = Import(store, ZONE, open_to_all)
    await job.check(io.BytesIO(text.encode(errors="surrogateescape")), "f", lambda _: None)
    await job.add(progress)
    return job


async def kinds(store):
    sql = "SELECT m.id, kind FROM messages m JOIN conversations c ON c.id = conversation"
    return dict(map(tuple, await store.read(sql)))


def test_import_then_search_with_no_set_up(tmp_path):
    assert "team folder" in agenthub(tmp_path, "search", "x").stderr
    evil = "codename \x1b]0;x\x07\x9b\u202e\u2028Heron"
    (tmp_path / "in").write_text(line(1, evil, author="A\nB\x1b") + line(2, "lunch 方案"))
    assert "Added 2 of 2" in agenthub(tmp_path, "import", "in").stdout
    assert agenthub(tmp_path, "import", "--reindex").returncode == 0
    piped = agenthub(tmp_path, "search", "--limit", "1", "-", stdin="codename\n\n方案\r\n").stdout
    hits = [json.loads(each)["hits"] for each in piped.splitlines()]
    assert [[hit["text"] for hit in each] for each in hits] == [[evil], [], ["lunch 方案"]]
    shown = agenthub(tmp_path, "search", "the", "codename").stdout
    assert "#ops A B" in shown and "\n    Heron" in shown
    assert shown.replace("\n", "").isprintable()


async def test_lines_as_people_save_them(brain):
    text = "\ufeff" + line(1, at="2026-01-31 17:30", extra=[1]) + "\n \n" + line("2", at=1769851800)
    text += line(3, at="2026-01-31T17:30:00+08:00", channel="#ops") + line(1)
    job = await load(brain.store, text.replace("\n", "\r\n").strip())
    assert (job.lines, job.added) == (4, 3)
    rows = await brain.store.read("SELECT DISTINCT at, conversation FROM messages")
    assert [tuple(row) for row in rows] == [(1769851800, "import:ops")]
    assert (await load(brain.store, text)).added == 0


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("{oops\n", "not a JSON object"),
        ("[1]\n", "not a JSON object"),
        ('{"id": "\udce9"}\n', "UTF-8"),
        ('{"id": 5}\n', '"at" is missing'),
        (line(5, None), '"text" is not valid'),
        (line(5, at="01/02/2026"), '"at" is no time'),
        (line(5, at="9999-01-01"), "between the years"),
        (line(5, server="1"), 'needs both "conversation" and "kind"'),
        (line(5, conversation="import:ops", kind="open_import"), "does not fit"),
        (line(5, conversation="open-import:new", kind="channel"), "does not fit"),
        (line(1, "other"), "already in the store with other content"),
        (line(1, channel="other"), "already in the store with other content"),
        (line(3, "other"), "earlier line with other content"),
        (line(5, **DM | {"kind": "channel"}), "already in the store with another audience"),
        (
            line(5, **DM | {"conversation": "8", "person": "6"}),
            "earlier line with another audience",
        ),
        pytest.param(line(5, "x" * LINE_LIMIT), "over 4 MB", id="long"),
    ],
)
async def test_a_bad_line_is_named_and_nothing_is_added(brain, bad, cause):
    await load(brain.store, line(1) + line(2, **DM))
    with pytest.raises(SetupError, match=f"line 3: .*{cause}"):
        await load(brain.store, line(3, **DM | {"conversation": "8"}) + "\n" + bad + line(6))
    assert await kinds(brain.store) == {"1": "import", "2": "dm"}


def test_a_damaged_line_never_crashes_the_reader():
    rng, sound = random.Random(3), line(1, **DM, edited=5, attachments=[["a", "u", 1, ""]]).encode()
    refused = 0
    for _ in range(2000):
        at = rng.randrange(len(sound))
        try:
            read_line(sound[:at] + rng.randbytes(rng.randrange(2)) + sound[at + rng.randrange(3) :])
        except ValueError as error:
            refused += 1
            assert "hello" not in str(error)
    assert 500 < refused < 2000


@pytest.mark.parametrize("killed", [False, True])
async def test_an_import_that_is_cut_short_is_taken_back(brain, monkeypatch, killed):
    def interrupt(_):
        raise OSError

    kept = await brain.say("kept")
    with monkeypatch.context() as patch, pytest.raises(OSError):
        if killed:
            patch.setattr("shared.recall.importing.take_back", lambda store: store.get(""))
        await load(brain.store, "".join(line(f"x{n}") for n in range(600)), progress=interrupt)
    if killed:
        assert await brain.store.count("messages") > 1
        with upkeep.import_lock(brain.store):  # as while it still runs
            await upkeep.settle(brain.store)
        assert await brain.store.count("messages") > 1
        assert len(agenthub(brain.store.path.parents[1], "export").stdout.splitlines()) == 1
    assert await kinds(brain.store) == {kept.id: "channel"}
    assert await brain.store.count("conversations") == 1


async def test_only_plain_lines_can_be_opened(brain):
    text = line(1) + line(2, **DM) + line(3, conversation="import:ops", kind="import")
    await load(brain.store, text)
    job = await load(brain.store, text + line(4), open_to_all=True)
    await load(brain.store, line(2), open_to_all=True)
    assert (job.added, job.opened) == (1, 1)
    opened = {"1": "open_import", "2": "dm", "3": "import", "4": "open_import"}
    assert await kinds(brain.store) == opened
    hits = await brain.hits("hello", weak=True, scope=Scope(frozenset({"open-import:ops"})))
    assert {hit.id for hit in hits} == {"1", "4"}


async def test_what_was_erased_does_not_come_back(brain):
    await load(brain.store, line(1))
    await brain.ledger.delete(["1"])
    assert (await load(brain.store, line(1))).added == 0


async def test_another_process_is_found_at_once(brain, tmp_path):
    await brain.say("lunch")
    assert await brain.hits("codename") == []
    agenthub(tmp_path, "import", "-", stdin=line("x", "The codename is Heron"))
    assert [hit.id for hit in await brain.hits("what did Ana call the codename?")] == ["x"]


async def test_export_then_import_restores_every_audience(brain, tmp_path):
    for number, kind in enumerate(Kind):
        prefix = {Kind.IMPORT: "import:", Kind.OPEN_IMPORT: "open-import:"}.get(kind, "")
        place = Conversation(f"{prefix}{number}", kind, "#名", "1", "2", "3", "go-dev")
        message = Message(
            f"m{number}", place.id, Author("7", "Ana", list(Voice)[number % 4]), NOW + 0.125,
            " two\nlines \u2028😀\0 ", "m0", NOW + 9, (Attachment("a", "url", 3, "text/plain"),),
        )  # fmt: skip
        async with brain.store.transaction() as db:
            await brain.ledger.record(db, place, message)
    assert agenthub(tmp_path, "export", "out").returncode == 0
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600
    assert "exists already" in agenthub(tmp_path, "export", "out").stderr
    assert "Added 8 of 8" in agenthub(tmp_path / "new", "import", "--open", "../out").stdout
    assert "Added 0 of 8" in agenthub(tmp_path, "import", "--open", "out").stdout
    async with open_store(tmp_path / "new/data/agenthub.db") as copy:
        for sql in ("SELECT * FROM messages", "SELECT * FROM conversations"):
            assert await copy.read(sql) == await brain.store.read(sql)
