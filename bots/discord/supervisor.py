"""Keeps each agent connected. One that Discord refuses is away, and the rest go on."""

import asyncio
import base64
import logging
from collections.abc import Iterator
from contextlib import suppress

import discord

from bots.discord.carrier import Carrier
from bots.discord.catch_up import CatchUp
from bots.discord.client import AgentClient
from bots.discord.directory import DiscordDirectory
from cogs.fleet import Fleet, owners_of
from cogs.retry import persistently
from shared.errors import SetupError
from shared.settings import token_name
from shared.team import Team

log = logging.getLogger(__name__)

_LOGIN_PATIENCE = 10  # seconds that the others wait for one bot's id
_AUTHENTICATION_FAILED = 4004


def check_tokens(fleet: Fleet) -> None:
    settings, agents = fleet.settings, list(fleet.souls.current().souls)
    if not fleet.bots:
        raise SetupError(
            f"No agent has a token. Run `agenthub init`, or set {token_name(agents[0])} in .env."
        )
    holders: dict[str, str] = {}
    for agent in fleet.bots:
        if (other := holders.setdefault(settings.token(agent), agent)) != agent:
            raise SetupError(
                f"{token_name(other)} and {token_name(agent)} hold the same token. Give each its "
                "own, or leave one empty: an agent without a token speaks through a teammate."
            )
    for name in sorted(set(settings.token_names) - set(map(token_name, agents))):
        log.warning("%s matches no folder in souls/, so it is not used.", name)


class Supervisor:
    def __init__(self, team: Team, fleet: Fleet) -> None:
        self.team, self.fleet = team, fleet
        self.directory = team.memory.directory = DiscordDirectory(fleet, team.ledger)
        self.carrier = Carrier(team.store, fleet)
        self.catch_up = CatchUp(team, fleet, self.directory)
        self._tried = {agent: asyncio.Event() for agent in fleet.bots}

    async def run(self) -> None:
        """Ends only when no agent can run."""
        for agent in self.fleet.bots:
            known = await self.team.store.get(f"account:{agent}")
            if known := known or _account_in(self.team.settings.token(agent)):
                self.fleet.accounts[agent] = known  # so it is recognised even while it is away
        self.team.spawn(self.carrier.run())
        async with asyncio.TaskGroup() as group:
            for agent in self.fleet.bots:
                group.create_task(self._serve(agent))
        raise SetupError("No agent can run. The lines above name what to fix.")

    async def _serve(self, agent: str) -> None:
        try:
            async with await self._log_in(agent) as client:
                await self._enlist(client)
                await self._stay_connected(client)
        except (discord.LoginFailure, discord.ConnectionClosed) as error:
            if getattr(error, "code", _AUTHENTICATION_FAILED) == _AUTHENTICATION_FAILED:
                log.error(
                    "Discord rejected %s's token. Reset it on the developer portal's Bot page, "
                    "put it in %s and restart.", agent, token_name(agent),
                )  # fmt: skip
            else:
                log.error("Discord closed %s's connection for good: %s", agent, error)
        except discord.PrivilegedIntentsRequired:
            log.error(
                "%s may not read messages. Switch on Message Content Intent on the developer "
                "portal's Bot page, or run `agenthub init`, and restart.", agent,
            )  # fmt: skip
        self.fleet.clients.pop(agent, None)
        self.fleet.connected.discard(agent)
        self.fleet.away.add(agent)
        self.fleet.settled[agent].set()
        self._tried[agent].set()
        self.carrier.wake()

    async def _log_in(self, agent: str) -> AgentClient:
        pauses = _pauses()
        while True:
            client = AgentClient(self.team, self.fleet, agent)
            token = self.team.settings.token(agent)
            try:
                if not (token.isascii() and token.isprintable()):
                    raise discord.LoginFailure
                await client.login(token)
                return client
            except BaseException as error:
                await client.close()
                if isinstance(error, discord.LoginFailure) or not isinstance(error, Exception):
                    raise
                self._tried[agent].set()
                await _wait_after(error, agent, next(pauses))

    async def _enlist(self, client: AgentClient) -> None:
        assert client.user and client.application
        self.fleet.clients[client.agent] = client
        self.fleet.accounts[client.agent] = str(client.user.id)
        self.fleet.owners |= owners_of(client.application)
        await self.team.store.put(f"account:{client.agent}", str(client.user.id))
        await self.team.store.write(  # its folder may have been renamed
            "UPDATE conversations SET agent = ?1 WHERE kind = 'dm' AND agent != ?1"
            " AND (SELECT value FROM state WHERE key = 'account:' || agent) = ?2",
            client.agent, str(client.user.id),
        )  # fmt: skip
        if self.fleet.first_to_hear("trusted bots"):
            await self._name_trusted_bots(client)
        self._tried[client.agent].set()
        # Nobody listens before all are known, or a teammate would pass for a foreign bot.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOGIN_PATIENCE):
                for tried in self._tried.values():
                    await tried.wait()

    async def _name_trusted_bots(self, client: AgentClient) -> None:
        for id in self.team.settings.trusted_bots:
            with suppress(discord.HTTPException):  # a webhook is no user, and takes no hand-off
                user = await persistently(client.fetch_user, int(id))
                if user.bot and not self.fleet.agent_of(user.id):
                    self.fleet.trusted[user.display_name] = id

    async def _stay_connected(self, client: AgentClient) -> None:
        """discord.py reconnects by itself, except when its very first connection fails."""
        following = self.team.spawn(self.catch_up.follow(client, self.carrier.wake))
        pauses = _pauses()
        try:
            while True:
                try:
                    await client.wait_for_a_session(initial=True)  # inside, it would time out
                    await client.connect()
                except discord.PrivilegedIntentsRequired:
                    await self.carrier.release(client)
                    raise
                except discord.ConnectionClosed:
                    raise
                except Exception as error:
                    self.fleet.connected.discard(client.agent)
                    await _wait_after(error.__context__ or error, client.agent, next(pauses))
        finally:
            following.cancel()


def _account_in(token: str) -> str:
    """A token starts with its bot's id. Discord does not promise that, so a login overrules it."""
    with suppress(ValueError):
        if (id := base64.urlsafe_b64decode(token.partition(".")[0] + "==")).isdigit():
            return id.decode()
    return ""


def _pauses() -> Iterator[float]:
    yield from (1, 2, 5, 10, 30)
    while True:
        yield 60


async def _wait_after(error: BaseException, agent: str, pause: float) -> None:
    log.warning(
        "%s cannot reach Discord (%s). Next try in %g s. Behind a proxy, set HTTPS_PROXY.",
        agent, type(error).__name__, pause,
    )  # fmt: skip
    await asyncio.sleep(pause)
