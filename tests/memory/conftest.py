import itertools
import time

import pytest

from shared.memory.directory import Directory
from shared.memory.memory import Memory
from shared.memory.permissions import Member
from shared.records import Author, Conversation, Kind, Message, Reader, Voice
from shared.settings import load_settings
from shared.store.database import open_store
from shared.store.ledger import Ledger
from tests.memory.test_audience import OFFICE

ANN, BOB = Author("1", "Ann"), Author("2", "Bob")
LEAD = Author("lead", "Lead", Voice.AGENT)
GENERAL = Conversation("general", Kind.CHANNEL, "general", "s")
STAFF = Conversation("staff", Kind.CHANNEL, "staff", "s")
THREAD = Conversation("thread", Kind.THREAD, "a thread", "s", "general")
ANN_DM = Conversation("ann-lead", Kind.DM, person=ANN.id, agent="lead")
ANN_OTHER_DM = Conversation("ann-go", Kind.DM, person=ANN.id, agent="go")
BOB_DM = Conversation("bob-lead", Kind.DM, person=BOB.id, agent="lead")


class Office(Directory):
    """Ann is on the staff and Bob is not."""

    def __init__(self):
        self.server = OFFICE
        self.roles = {ANN.id: {"r1"}, BOB.id: set()}
        self.thread_members, self.thread_questions = set(), []

    def servers(self):
        return {"s": self.server}

    async def member(self, server, person):
        return Member(person, frozenset(self.roles[person])) if person in self.roles else None

    async def in_thread(self, thread, person):
        self.thread_questions.append(thread.id)
        return (thread.id, person) in self.thread_members


class Brain:
    def __init__(self, settings, store):
        self.store, self.ledger = store, Ledger(store)
        self.memory = Memory(settings, store, self.ledger, None)
        self.office = self.memory.directory = Office()
        self._ids = itertools.count(1000)

    async def say(self, where, text, author=ANN, *, ago=0, **more):
        turn = int(author.voice is Voice.AGENT)
        message = Message(
            str(next(self._ids)), where.id, author, time.time() - ago, text, **{"turn": turn} | more
        )
        await self.record(where, message)
        return message

    async def record(self, where, message):
        async with self.store.transaction() as db:
            return await self.ledger.record(db, where, message)

    async def recall(self, where, question, asker=""):
        asked = Message("asked", where.id, ANN, time.time(), question)
        passages = await self.memory.recall(Reader(where, asker), [asked], [])
        return " ".join(message.text for each in passages for message in each.messages)

    async def texts(self):
        return {text for (text,) in await self.store.read("SELECT text FROM messages")}


@pytest.fixture
async def brain(tmp_path):
    settings = load_settings(tmp_path / "team", {"AGENTHUB_EMBEDDINGS": "none"})
    async with open_store(settings.database) as store:
        yield Brain(settings, store)
