"""Registers the slash commands: on one bot in each server, and on every bot for its DMs."""

import asyncio
import hashlib
import json
import logging
import time
from contextlib import suppress

import discord
from discord.ext import commands

from cogs.base import Translator
from cogs.fleet import Fleet
from cogs.retry import persistently
from shared.model.calls import Json
from shared.store.database import Store

log = logging.getLogger(__name__)

_GRACE = 60  # seconds for which a disconnected bot keeps a server's commands
_BOT_DM = 1  # an interaction context


class Carrier:
    def __init__(self, store: Store, fleet: Fleet) -> None:
        self._store, self._fleet = store, fleet
        self._due = asyncio.Event()
        self._last_up = dict.fromkeys(fleet.bots, time.monotonic())
        self._commands: list[Json] = []

    def wake(self) -> None:
        self._due.set()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), _GRACE / 2)
            with suppress(TimeoutError):  # or whichever bot was quickest would be elected
                async with asyncio.timeout(1):
                    await self._fleet.settled[self._fleet.bots[0]].wait()
            self._due.clear()
            await self._register_all()

    async def release(self, client: commands.Bot) -> None:
        """A bot that cannot connect could not answer its commands."""
        prefix = f"commands:{client.application_id}:"
        for (key,) in await self._store.read(
            "SELECT key FROM state WHERE key GLOB ?", f"{prefix}?*"
        ):
            await self._register(client, int(key.removeprefix(prefix)), [])

    async def _register_all(self) -> None:
        fleet = self._fleet
        up = {agent: fleet.clients[agent] for agent in fleet.bots if agent in fleet.connected}
        self._last_up |= dict.fromkeys(up, time.monotonic())
        if up and not self._commands:
            tree = next(iter(up.values())).tree
            for command in tree.get_commands():
                self._commands.append(await command.get_translated_payload(tree, Translator()))
        for guild in fleet.guilds():
            clients = dict(fleet.clients)
            views = {a: view for a, each in clients.items() if (view := each.get_guild(guild.id))}
            carrier = await self._elect(guild.id, [agent for agent in up if agent in views])
            for agent, view in views.items():
                joined = str(view.me and view.me.joined_at)  # leaving a server drops its commands
                await self._register(
                    clients[agent], guild.id, self._commands * (agent == carrier), joined
                )
        for client in up.values():
            await self._register(client, 0, [c | {"contexts": [_BOT_DM]} for c in self._commands])

    async def _elect(self, server: int, candidates: list[str]) -> str:
        """The same as before if it can be, since Discord limits new commands to 200 a day."""
        fleet, key = self._fleet, f"carrier:{server}"
        current = await self._store.get(key)
        coming_back = (
            current in fleet.bots
            and current not in fleet.away | fleet.connected
            and time.monotonic() - self._last_up[current] < _GRACE
        )
        if current in candidates or coming_back or not candidates:
            return current
        await self._store.put(key, candidates[0])
        return candidates[0]

    async def _register(
        self, client: commands.Bot, server: int, wanted: list[Json], version: str = ""
    ) -> None:
        application, http = client.application_id or 0, client.http
        key = f"commands:{application}:{server or ''}"
        digest = hashlib.sha256(json.dumps([wanted, version]).encode()).hexdigest()
        if await self._store.get(key) == digest:
            return
        try:
            if server:
                await persistently(http.bulk_upsert_guild_commands, application, server, wanted)
            else:
                await persistently(http.bulk_upsert_global_commands, application, wanted)
        except (discord.HTTPException, RuntimeError) as error:  # or its client has just closed
            if self._fleet.first_to_hear(key):
                log.warning("Discord refused %s's slash commands: %s", client.user, error)
        else:
            await self._store.put(key, digest)
