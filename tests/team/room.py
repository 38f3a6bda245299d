"""A surface that keeps what the team shows, and a way to talk to the team through it."""

import asyncio
import time
from contextlib import AsyncExitStack, nullcontext
from itertools import count

import yaml

from shared.records import Author, Conversation, Heard, Kind, Message
from shared.settings import load_settings
from shared.surface import Gone, Presence
from shared.team import open_team
from tests.loopback import soul_mark

HUB = Conversation("hub", Kind.CHANNEL, "hub", server="server")
ANN = Author("ann", "Ann")


class Room:
    def __init__(self, home, model, settings):
        self.home, self.model = home, model
        self.environ = model.settings | {"AGENTHUB_EMBEDDINGS": "none"} | settings
        self.standing = {}  # id -> (conversation, agent, post)
        self.ever_shown = []
        self.muted = set()  # agents that cannot post
        self.files = {}
        self.downloads = 0
        self.keys, self._ids, self._stack = {}, count(), AsyncExitStack()
        for name in ("Lead", "Ios", "Go"):
            self.soul(name, lead=name == "Lead")

    def soul(self, name, **front_matter):
        path = self.home / "souls" / name.lower() / "SOUL.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        front = yaml.safe_dump({"name": name} | front_matter)
        path.write_text(f"---\n{front}---\n{soul_mark(name.lower())}", encoding="utf-8")

    async def open(self):
        settings = load_settings(self.home, {k: str(v) for k, v in self.environ.items()})
        self.team = await self._stack.enter_async_context(open_team(settings))
        await self.team.dispatcher.recover(self)

    async def close(self):
        await self._stack.aclose()

    async def restart(self):
        await self.close()
        await self.open()

    async def say(self, text, here=HUB, author=ANN, heard=(), **more):
        values = {"id": f"m{next(self._ids)}", "at": time.time()} | more
        message = Message(conversation=here.id, author=author, text=text, **values)
        self.fate = await self.team.hear(Heard(message, here, text, **dict(heard)), self)
        return message

    async def ask(self, *args, **kwargs):
        message = await self.say(*args, **kwargs)
        await self.idle()
        return message

    async def idle(self):
        await asyncio.wait_for(self.team.idle(), 30)

    @property
    def posts(self):
        return [post for _, _, post in self.standing.values()]

    @property
    def texts(self):
        return [post.text for post in self.posts]

    @property
    def speakers(self):
        return [call.agent for call in self.model.calls]

    # The Surface protocol

    def room(self, conversation, agent):
        return 2000

    def presence(self, conversation):
        return Presence(solo=conversation.kind == Kind.DM)

    async def can_post(self, conversation, agent):
        return agent not in self.muted

    def typing(self, conversation, agent):
        return nullcontext()

    async def pace(self, conversation, agent):
        await asyncio.sleep(0.005)

    async def post(self, conversation, agent, key, post):
        if key not in self.keys:
            self.keys[key] = f"p{next(self._ids)}"
            self.standing[self.keys[key]] = None
        await self.edit(conversation, agent, self.keys[key], post)
        return self.keys[key]

    async def edit(self, conversation, agent, id, post):
        if id not in self.standing:
            raise Gone
        self.standing[id] = (conversation.id, agent, post)
        self.ever_shown.append(post.text)

    async def delete(self, conversation, agent, id):
        self.standing.pop(id, None)

    async def approve(self, conversation, agent, approval):
        return False

    async def download(self, message, attachment):
        self.downloads += 1
        return self.files[attachment.url]
