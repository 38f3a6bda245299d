import itertools
import json
import os
import subprocess
import sys
from contextlib import AsyncExitStack
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from shared.recall.index import Index, Query, Scope
from shared.records import Author, Conversation, Kind, Message, Voice
from shared.settings import load_settings
from shared.souls.roster import BUNDLED_SOULS, SoulFolder
from shared.store.database import open_store
from shared.store.ledger import Ledger

ZONE = ZoneInfo("Asia/Shanghai")
NOW = datetime(2026, 3, 18, 1, 30, tzinfo=ZONE).timestamp()  # a Wednesday; Tuesday still in UTC
DAY = 86400
EVERYWHERE = Scope()


class Brain:
    """A real store with its index."""

    def __init__(self, settings, store):
        self.store, self.ledger = store, Ledger(store)
        self.index = Index(settings, store, SoulFolder(BUNDLED_SOULS))
        self._numbers = itertools.count(1)

    async def say(self, text, *, by="ana", where="general", days=None, voice=Voice.PERSON, **more):
        """Without `days`, each message is a sitting of its own."""
        number = next(self._numbers)
        at = NOW - 400 * DAY + number * 7200 if days is None else NOW - days * DAY
        message = Message(str(number), where, Author(by.lower(), by, voice), at, text, **more)
        await self.record(message)
        return message

    async def record(self, message):
        place = Conversation(message.conversation, Kind.CHANNEL, message.conversation, "1")
        async with self.store.transaction() as db:
            await self.ledger.record(db, place, message)

    async def embed(self):
        meaning = await self.index.load()
        await meaning.adopt()
        await meaning.catch_up()

    async def hits(self, text, *, scope=EVERYWHERE, limit=5, exclude=(), weak=False, **more):
        query = Query(text, NOW, **more)
        return await self.index.search(
            query, scope, limit, exclude=frozenset(exclude), relevant_only=not weak
        )

    async def passages(self, text, scope=EVERYWHERE):
        return await self.index.passages(await self.hits(text, scope=scope, limit=6), scope)

    def files(self):
        """Read by another process, as closing a file here would drop SQLite's locks on it."""
        paths = list(self.store.path.parent.iterdir())
        return subprocess.run(["cat", *paths], capture_output=True, check=True).stdout.lower()


@pytest.fixture
async def open_brain(tmp_path):
    async with AsyncExitStack() as stack:

        async def opened(embeddings="none", **variables):
            variables |= {"AGENTHUB_EMBEDDINGS": embeddings, "AGENTHUB_TIMEZONE": ZONE.key}
            settings = load_settings(tmp_path, variables)
            return Brain(settings, await stack.enter_async_context(open_store(settings.database)))

        yield opened


@pytest.fixture
async def brain(open_brain):
    return await open_brain()


def agenthub(home, *arguments, stdin=""):
    home.mkdir(exist_ok=True)
    return subprocess.run(
        [Path(sys.executable).with_name("agenthub"), *arguments],
        cwd=home,
        env=os.environ | {"AGENTHUB_EMBEDDINGS": "none"},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )


def line(id, text="hello", **more):
    plain = {"id": id, "at": "2026-01-31T09:30:00Z", "channel": "ops", "author": "Ana"}
    return json.dumps(plain | {"text": text} | more) + "\n"
