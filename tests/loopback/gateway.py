"""Discord's gateway: sessions that identify, resume, lag and drop."""

import asyncio
import contextlib
import json
import time
from collections import Counter, deque
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.loopback.payloads import user_json
from tests.loopback.records import CONTENT_FLAG, LIMITED_CONTENT_FLAG, User, snowflake

HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, ACK = 1, 2, 6, 9, 10, 11
GUILD_MESSAGES, DIRECT_MESSAGES = 1 << 9, 1 << 12
# The application flags, either of which allows each privileged intent.
PRIVILEGED = {1 << 1: 3 << 14, 1 << 8: 3 << 12, 1 << 15: CONTENT_FLAG | LIMITED_CONTENT_FLAG}


@dataclass(eq=False)
class Session:
    bot: User
    intents: int
    id: str = field(default_factory=snowflake)
    sequence: int = 0
    replay: deque = field(default_factory=lambda: deque(maxlen=10_000))  # (sequence, frame)
    socket: web.WebSocketResponse | None = None
    outbox: asyncio.Queue | None = None


class Gateway:
    def __init__(self, world, lag):
        self.world, self.lag = world, lag
        self.sessions = {}
        self.identifies = Counter()  # by bot
        self.accepting, self.turned_away = True, 0
        self.barred = set()  # bots whose connections are cut before they get a session
        self.deaf = set()  # bots whose events are lost
        world.dispatch = self._dispatch

    @property
    def url(self):
        return self.world.origin.replace("http", "ws") + "/gateway"

    def online(self):
        return {session.bot for session in self.sessions.values() if session.socket is not None}

    async def drop(self, bot=None, *, resumable, code=4000):
        """Close one bot's connection, or everyone's."""
        sessions = [each for each in self.sessions.values() if bot in (None, each.bot)]
        sockets = [each.socket for each in sessions if each.socket is not None]
        for session in sessions:
            session.socket = session.outbox = None
            if not resumable:
                del self.sessions[session.id]
        await asyncio.gather(*(socket.close(code=code) for socket in sockets))

    async def serve(self, request):
        if not self.accepting:
            self.turned_away += 1
            return web.Response(status=503)
        socket, outbox = web.WebSocketResponse(timeout=1), asyncio.Queue()
        pump = asyncio.create_task(self._pump(socket, outbox))
        try:
            with contextlib.suppress(ConnectionError):
                await socket.prepare(request)
                await socket.send_json({"op": HELLO, "d": {"heartbeat_interval": 41250}})
                async for frame in socket:
                    if frame.type == WSMsgType.TEXT:
                        await self._receive(socket, outbox, json.loads(frame.data))
        finally:
            pump.cancel()
            for session in self.sessions.values():
                if session.socket is socket:
                    session.socket = session.outbox = None
        return socket if socket.prepared else web.Response()

    async def _receive(self, socket, outbox, packet):
        if packet["op"] == HEARTBEAT:
            await socket.send_json({"op": ACK})
        elif packet["op"] in (IDENTIFY, RESUME):
            bot = bot_with_token(self.world, packet["d"]["token"])
            if bot is None or bot in self.barred:
                await socket.close(code=4004 if bot is None else 4000)
            elif packet["op"] == IDENTIFY:
                await self._identify(socket, outbox, bot, packet["d"]["intents"])
            else:
                await self._resume(socket, outbox, packet["d"])

    async def _identify(self, socket, outbox, bot, intents):
        self.identifies[bot] += 1
        if any(intents & bit and not bot.app.flags & flags for bit, flags in PRIVILEGED.items()):
            await socket.close(code=4014)
            return
        for old in list(self.sessions.values()):
            if old.bot is bot and old.socket is None:
                del self.sessions[old.id]
        session = Session(bot, intents, socket=socket, outbox=outbox)
        self.sessions[session.id] = session
        guilds = self.world.guilds_of(bot)
        ready = {
            "v": 10,
            "user": user_json(bot),
            "session_id": session.id,
            "resume_gateway_url": self.url,
            "guilds": [{"id": guild.id, "unavailable": True} for guild in guilds],
            "application": {"id": bot.id, "flags": bot.app.flags},
        }
        self._send(session, "READY", ready)
        for guild in guilds:
            seen = self.world.guild_as_seen(guild, bot)
            self._send(session, "GUILD_CREATE", seen | {"unavailable": False})

    async def _resume(self, socket, outbox, data):
        session = self.sessions.get(data["session_id"])
        if session is None:
            await socket.send_json({"op": INVALID_SESSION, "d": False})
            return
        session.socket, session.outbox = socket, outbox
        for sequence, frame in session.replay:
            if sequence > (data["seq"] or 0):
                outbox.put_nowait((0, frame))
        self._send(session, "RESUMED", {})

    def _dispatch(self, event, data, bots):
        needed = GUILD_MESSAGES if "guild_id" in data else DIRECT_MESSAGES
        for session in self.sessions.values():
            wanted = session.intents & needed or not event.startswith("MESSAGE_")
            if wanted and session.bot in bots and session.bot not in self.deaf:
                self._send(session, event, data)

    def _send(self, session, event, data):
        session.sequence += 1
        frame = json.dumps({"op": 0, "t": event, "s": session.sequence, "d": data})
        session.replay.append((session.sequence, frame))
        if session.outbox:
            session.outbox.put_nowait((time.monotonic() + self.lag, frame))

    async def _pump(self, socket, outbox):
        with contextlib.suppress(ConnectionError):
            while True:
                due, frame = await outbox.get()
                await asyncio.sleep(max(0, due - time.monotonic()))
                await socket.send_str(frame)


def bot_with_token(world, token):
    return next((bot for bot in world.bots if bot.token == token.removeprefix("Bot ")), None)
