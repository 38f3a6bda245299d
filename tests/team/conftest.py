from contextlib import AsyncExitStack

import pytest

from shared.model import client
from tests.team.room import Room


@pytest.fixture
async def make_room(tmp_path, model, monkeypatch):
    """A team on the scripted model and real SQLite, with no Discord."""
    monkeypatch.setattr(client, "RETRY_PAUSES", (0.01,) * len(client.RETRY_PAUSES))
    async with AsyncExitStack() as stack:

        async def make(**settings):
            room = Room(tmp_path, model, settings)
            stack.push_async_callback(room.close)
            await room.open()
            return room

        yield make


@pytest.fixture
async def room(make_room):
    return await make_room()
