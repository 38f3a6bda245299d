"""One agent's discord.py client."""

import asyncio
import json
import logging
import random
import sys
import time
from typing import Literal

import aiohttp
import discord
from discord import app_commands
from discord.ext import commands

from bots.discord.approvals import hear_approvals
from cogs.base import Translator, send_privately
from cogs.convert import language_for
from cogs.fleet import INTENTS, Fleet
from cogs.hearing import Hearing
from cogs.insight import InsightCommands
from cogs.managing import ManagingCommands
from cogs.memory import MemoryCommands
from cogs.requests import RequestCommands
from shared.phrases import Phrase
from shared.proxy import proxy_for
from shared.records import time_of
from shared.store.database import StoreError
from shared.team import Team

log = logging.getLogger(__name__)

COGS = (Hearing, RequestCommands, InsightCommands, ManagingCommands, MemoryCommands)

# Discord resets a token after 1,000 new sessions in a day. These allow fewer than 500.
_FREE_SESSIONS, _SESSION_GAP, _SLOW_SESSION_GAP, _DAY = 200, 5, 300, 24 * 3600
_BROKE = Phrase(
    "That command broke. The team's log has the details.", "命令出错了，详情见团队日志。"
)

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # no agent uses voice


class _Backoff(discord.backoff.ExponentialBackoff[Literal[False]]):
    """discord.py's own grows to 17 minutes, long after a laptop's Wi-Fi is back."""

    def delay(self) -> float:
        return min(super().delay(), random.uniform(15, 30))


vars(discord.client)["ExponentialBackoff"] = _Backoff


class _Tree(app_commands.CommandTree[commands.Bot]):
    async def on_error(
        self, interaction: discord.Interaction, error: app_commands.AppCommandError, /
    ) -> None:
        if isinstance(error, app_commands.CheckFailure):
            return  # the check has answered
        log.error("A slash command broke.", exc_info=error)
        await send_privately(interaction, _BROKE.say(language_for(interaction.locale, "en")))


class AgentClient(commands.Bot):
    def __init__(self, team: Team, fleet: Fleet, agent: str) -> None:
        super().__init__(
            command_prefix=(),
            help_command=None,
            tree_cls=_Tree,
            intents=INTENTS,
            max_messages=None,
            allowed_mentions=discord.AllowedMentions.none(),
            proxy=proxy_for(discord.http.Route.BASE, team.settings),
        )
        self.team, self.fleet, self.agent = team, fleet, agent
        self.news = asyncio.Event()  # a new session or server: there may be something to catch up

    async def setup_hook(self) -> None:
        # discord.py has no option for this, and would wait on a dead socket beyond a nonce's life.
        session = vars(self.http)["_HTTPClient__session"]
        session._timeout = aiohttp.ClientTimeout(total=300, sock_connect=20, sock_read=20)
        for cog in COGS:
            await self.add_cog(cog(self.team, self.fleet, self.agent))
        hear_approvals(self, self.fleet)
        await self.tree.set_translator(Translator())

    async def on_message(self, message: discord.Message, /) -> None:
        """There are no prefix commands to look for."""

    async def on_error(self, event: str, /, *args: object, **kwargs: object) -> None:
        if not isinstance(sys.exception(), StoreError):  # that one ends the program, and says why
            log.exception("Handling %s broke.", event)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Counted in the store, so that a restart loop is held back too."""
        await self.wait_for_a_session(initial=initial)
        await self.team.store.put(
            f"sessions:{self.application_id}",
            json.dumps([*await self._sessions(), int(time.time())]),
        )

    async def _sessions(self) -> list[int]:
        key = f"sessions:{self.application_id}"
        stored = json.loads(await self.team.store.get(key) or "[]")
        return [at for at in stored if 0 <= time.time() - at < _DAY]

    async def wait_for_a_session(self, *, initial: bool) -> None:
        recent = await self._sessions()
        gap = _SLOW_SESSION_GAP if len(recent) >= _FREE_SESSIONS else 0 if initial else _SESSION_GAP
        if recent and (wait := recent[-1] + gap - time.time()) > 0:
            log.info("%s waits %.0f s before it opens another session.", self.agent, wait)
            await asyncio.sleep(wait)

    async def on_connect(self) -> None:
        """A new session, which replays nothing that was missed."""
        self.fleet.gap_ended_at = time.time()
        self.fleet.settled[self.agent].clear()
        self._settle_if_complete()

    async def on_guild_available(self, guild: discord.Guild) -> None:
        if self.fleet.is_served(guild):
            self.fleet.gap_ended_at = time.time()  # a server's own outage is a gap too
            # Our clock may be behind Discord's, and no old message must count as new.
            newest = max((getattr(c, "last_message_id", 0) or 0 for c in guild.channels), default=0)
            last_said = time_of(str(newest))
            await self.team.first_seen(str(guild.id), max(time.time(), last_said + 0.001))
        elif self.fleet.first_to_hear(("unserved", guild.id)):
            log.warning(
                "The server %r is not served. To serve it, add %d to AGENTHUB_GUILDS in .env.",
                guild.name, guild.id,
            )  # fmt: skip
        self._settle_if_complete()

    on_guild_join = on_guild_available

    async def on_ready(self) -> None:
        if not self.fleet.settled[self.agent].is_set():  # some server is having an outage
            self._settle()
        if not self.guilds:
            log.warning("%s is in no server yet. `agenthub doctor` shows its invite.", self.agent)

    async def on_resumed(self) -> None:
        self.fleet.connected.add(self.agent)

    async def on_disconnect(self) -> None:
        self.fleet.connected.discard(self.agent)

    def _settle_if_complete(self) -> None:
        """Sooner than `on_ready`, which always waits two seconds."""
        if not any(guild.unavailable for guild in self.guilds):
            self._settle()

    def _settle(self) -> None:
        if not self.fleet.settled[self.agent].is_set():
            log.info("online agent=%s account=%s", self.agent, self.user)
        self.fleet.connected.add(self.agent)
        self.fleet.settled[self.agent].set()
        self.news.set()
