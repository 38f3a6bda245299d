"""Recall on a large store: search times, memory, and the rates of import and export.

    python -m benchmarks.recall --messages 1000000 --home million

The text is made up, with word frequencies after Zipf's law, and the stored vectors are random.
Each question is embedded by the real model. A `--home` that holds a store is used as it is.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from shared.recall.index import Index, Query, Scope
from shared.settings import load_settings
from shared.store.database import open_store

CHANNELS, PEOPLE, DAYS = 200, 300, 730
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_WORDS = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)][::3]
# From rank 50 on, as the commonest words are stop words. The first is in 3% of all messages.
_FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(50, 50 + len(_WORDS))))


def words(rng, count):
    return " ".join(rng.choices(_WORDS, cum_weights=_FREQUENCIES, k=count))


def agenthub(home, *arguments):
    """Run a command without embeddings, and return its seconds."""
    began = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("agenthub"), *arguments],
        cwd=home,
        env=os.environ | {"AGENTHUB_EMBEDDINGS": "none"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - began


def build_store(home, messages, *, server="1", channels=None):
    """Fill the store of the team folder `home`, and return the seconds that the import took.

    `channels` are conversation ids. Every message gets a random vector, as if by the default model.
    """
    rng, now = random.Random(messages), time.time()
    channels = list(channels or map(str, range(1000, 1000 + CHANNELS)))
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".jsonl") as file:
        for number in range(messages):
            if number % 20 == 0:
                channel = int(len(channels) * rng.random() ** 2)
            person = int(PEOPLE * rng.random() ** 2)
            line = {
                "id": str(10**6 + number),
                "at": now - DAYS * 86400 * (1 - number / messages),
                "channel": f"room{channel}",
                "author": f"person{person}",
                "text": f"I think the {words(rng, 1 + int(rng.expovariate(1 / 12)))} is in there",
                "conversation": channels[channel],
                "kind": "channel",
                "server": server,
                "author_id": str(person),
            }
            file.write(json.dumps(line) + "\n")
        file.flush()
        seconds = agenthub(home, "import", file.name)
    with closing(sqlite3.connect(home / "data" / "agenthub.db")) as db, db:
        db.executescript(
            """INSERT INTO vectors SELECT NULL, rowid, randomblob(48), randomblob(384) FROM words;
            DELETE FROM unembedded;
            INSERT OR REPLACE INTO state VALUES ('embeddings', 'english');"""
        )
    return seconds


def question(rng):
    """Half of them name a speaker, a time or a channel."""
    named = [
        f"did person{rng.randrange(30)} say",
        rng.choice(["was said last week", "was said last year"]),
        f"in #room{rng.randrange(30)}",
    ]
    return f"what {rng.choice([*named, '', '', ''])} about the {words(rng, rng.randint(2, 8))}?"


async def time_searches(index, scope, rng):
    clocks = {"": time.perf_counter, "CPU ": time.process_time}
    times = {label: [] for label in clocks}
    for _ in range(300):
        began = {label: clock() for label, clock in clocks.items()}
        hits = await index.search(Query(question(rng), time.time()), scope, 6)
        await index.passages(hits, scope)
        for label, clock in clocks.items():
            times[label].append(1000 * (clock() - began[label]))
    cuts = {label: statistics.quantiles(each, n=20) for label, each in times.items()}
    return "; ".join(
        f"{label}median {c[9]:.1f} ms, p95 {c[18]:.1f} ms" for label, c in cuts.items()
    )


async def measure(home, embeddings):
    settings, rng = load_settings(home, {"AGENTHUB_EMBEDDINGS": embeddings}), random.Random(1)
    process = psutil.Process()
    before = process.memory_info().rss
    async with open_store(settings.database) as store:
        index, began = Index(settings, store), time.perf_counter()
        if embeddings != "none":
            await (await index.load()).open()
            print(f"load the model and the vectors: {time.perf_counter() - began:.1f} s")
        ids = [id for (id,) in await store.read("SELECT id FROM conversations")]
        for label, chosen in (("nine in ten channels", ids[len(ids) // 10 :]), ("one", ids[-1:])):
            print(f"search {label}: {await time_searches(index, Scope(frozenset(chosen)), rng)}")
        print(f"memory that recall adds: {(process.memory_info().rss - before) >> 20} MB")
        return await store.count("messages")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--home", type=Path, help="keep the store in this folder")
    parser.add_argument("--embeddings", choices=["english", "none"], default="english")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = args.home or Path(scratch)
        database = home / "data" / "agenthub.db"
        if not database.exists():
            rate = args.messages / build_store(home, args.messages)
            print(f"import, words only: {rate:,.0f} messages a second")
        count = asyncio.run(measure(home, args.embeddings))
        print(f"export: {count / agenthub(home, 'export'):,.0f} messages a second")
        print(f"store: {count:,} messages in {database.stat().st_size >> 20} MB")


if __name__ == "__main__":
    main()
