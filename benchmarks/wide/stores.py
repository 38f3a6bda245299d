"""Large stores: starting on one, and the commands that read or change all of it."""

import contextlib
import hashlib
import itertools
import shutil
import sqlite3
import sys
import tempfile
from collections import UserDict
from pathlib import Path

from discord.utils import DISCORD_EPOCH

from benchmarks.recall import build_store, question
from benchmarks.wide.crowds import first_answer
from benchmarks.wide.talk import REPEATS, slash_commands
from tests.loopback.records import User
from tests.loopback.stage import ROOT


def cached_store(messages):
    """Built once for each schema."""
    schema = b"".join(map(Path.read_bytes, sorted(ROOT.glob("shared/store/migrations/*.sql"))))
    cache = Path(tempfile.gettempdir(), "agenthub-wide")
    path = cache / f"{messages}-{hashlib.sha256(schema).hexdigest()[:12]}.db"
    if not path.exists():
        print(f"Building a store of {messages:,} messages in {cache}.", file=sys.stderr)
        cache.mkdir(mode=0o700, exist_ok=True)
        for outdated in cache.glob(f"{messages}-*"):
            outdated.unlink()
        with tempfile.TemporaryDirectory(dir=cache) as home:
            build_store(Path(home), messages)
            built = Path(home, "data", "agenthub.db")
            with contextlib.closing(sqlite3.connect(built)) as db, db:
                # On Discord, an id tells its message's time.
                db.execute(
                    "UPDATE messages SET id = (CAST(at * 1000 AS INTEGER) - ?) << 22",
                    [DISCORD_EPOCH],
                )
            built.rename(path)
    return path


class StoredMessages(UserDict):
    """A channel's messages, composed on demand. Recall drops what Discord does not have."""

    def __init__(self, world, channel, db):
        self._world, self._channel, self._db = world, channel, db
        ids = db.execute("SELECT id FROM messages WHERE conversation = ?", [channel.id])
        self.data = dict.fromkeys(id for (id,) in ids)

    def __getitem__(self, id):
        found = "SELECT text, author, author_name FROM messages WHERE id = ?"
        text, author, name = self._db.execute(found, [id]).fetchone()
        return self._world.compose(text, self._channel, User(name, id=author), id=id)


def install_store(bench, messages):
    (bench.home / "data").mkdir(mode=0o700)
    shutil.copy(cached_store(messages), bench.home / "data" / "agenthub.db")


async def on_discord(bench, messages):
    world, label = bench.world, f"{messages:,} messages"
    install_store(bench, messages)
    bench.sql("UPDATE conversations SET server = ?", world.guild.id)
    bench.settings["AGENTHUB_HISTORY_DEPTH"] = 0  # the store has it all
    person = world.add_user("person30", id="30")  # who wrote one message in 200
    original = f"{cached_store(messages).as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(original, uri=True)) as db:
        for id, name in db.execute("SELECT id, name FROM conversations").fetchall():
            channel = world.add_channel(name, id=id)
            channel.messages = StoredMessages(world, channel, db)
        await first_answer(bench, "first start", label)
        await bench.stop()
        await first_answer(bench, "restart", label)
        async with bench.row("mention with recall", "Discord", label) as row:
            for _ in range(REPEATS):
                row.times.append(await bench.answer(f"@Go-Dev {question(bench.dice)}"))
            recalled = sum("[recall: " in call.user for call in bench.model.calls)
            row.note = f"{recalled} of {REPEATS} recalled something"
        await slash_commands(bench, label)
        asked = await bench.slash("forget", world.hub, person)
        async with bench.row("/forget", "Discord", label) as row:
            pressed = world.click(asked.answers[0], "Erase", person)
            await bench.asking_meanwhile(row, bench.until(lambda: "Done" in pressed.text))
            row.note += f". {pressed.text}"
        await _delete_channel(bench, label)
        await bench.stop()


async def _delete_channel(bench, label):
    doomed = next(each for each in bench.world.channels.values() if each.name == "room10")
    known = "SELECT 1 FROM conversations WHERE id = ?"
    async with bench.row("a channel is deleted", "Discord", label) as row:
        bench.world.delete_channel(doomed)
        await bench.asking_meanwhile(row, bench.until(lambda: not bench.sql(known, doomed.id)))
        row.note += f". It held {len(doomed.messages):,} messages"


async def on_the_command_line(bench, messages):
    install_store(bench, messages)
    for case, *arguments in (
        ("search", question(bench.dice)),
        ("export", "export.jsonl"),
        ("backup", "backup.db"),
        ("forget", "--person", "30", "--yes"),
    ):
        async with bench.row(case, "CLI", f"{messages:,} messages"):
            await bench.succeed(case, *arguments)


async def imports(bench):
    install_store(bench, 100_000)
    await bench.succeed("export", "export.jsonl")
    chosen = bench.settings["AGENTHUB_EMBEDDINGS"]
    for embeddings, count in (("none", 10_000), ("none", 100_000), (chosen, 200), (chosen, 2000)):
        shutil.rmtree(bench.home / "data")
        with (bench.home / "export.jsonl").open(encoding="utf-8") as lines:
            bench.write("part.jsonl", "".join(itertools.islice(lines, count)))
        bench.settings["AGENTHUB_EMBEDDINGS"] = embeddings
        async with bench.row("import", "CLI", f"{count:,} messages") as row:
            await bench.succeed("import", "part.jsonl")
            row.note = f"embeddings: {embeddings}"
        assert bench.sql("SELECT count(*) FROM messages") == [(count,)]
