"""An agent's bot, seen over Discord's REST API.

No gateway is opened, so a running team is not disturbed and no identify is spent.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import aiohttp
import discord

from shared.errors import SetupError
from shared.proxy import proxy_for
from shared.settings import Settings
from shared.souls.soul import Soul

PORTAL = "https://discord.com/developers/applications"
HUB = "agent-hub"
TO_TALK = discord.Permissions(view_channel=True, send_messages=True, read_message_history=True)
TO_WORK = TO_TALK | discord.Permissions(
    send_messages_in_threads=True, create_public_threads=True, attach_files=True
)
_PATIENCE = 30  # seconds; discord.py spends 25 of them on its own retries
_LOOKALIKES = {
    r"\d{17,20}": "the application's id",
    r"[0-9a-f]{64}": "the application's public key",
    r"sk-.*": "a model's API key",
    r"[\w-]{32}": "the client secret from the OAuth2 page",
}


class TokenError(SetupError):
    """This token will never work, whereas Discord may just be out of reach."""


@dataclass(frozen=True)
class Account:
    soul: Soul
    client: discord.Client
    user: discord.ClientUser
    application: discord.AppInfo

    @property
    def page(self) -> str:
        return f"{PORTAL}/{self.application.id}/bot"

    @property
    def reads_messages(self) -> bool:
        flags = self.application.flags
        return flags.gateway_message_content or flags.gateway_message_content_limited

    @property
    def intent_remedy(self) -> str:
        return f"Switch on Message Content Intent at {self.page} and save."

    def invite(self, server: int | None = None, *, to_create_hub: bool = False) -> str:
        extras = discord.Permissions(change_nickname=True, manage_channels=to_create_hub)
        return discord.utils.oauth_url(
            self.application.id,
            permissions=TO_WORK | extras,
            scopes=["bot"],
            guild=discord.Object(server) if server else discord.utils.MISSING,
        )

    async def servers(self) -> dict[int, str]:
        async with reaching_discord():
            return {guild.id: guild.name async for guild in self.client.fetch_guilds(limit=None)}

    async def seat(self, server: int) -> "Seat":
        async with reaching_discord():
            guild = await self.client.fetch_guild(server, with_counts=False)
            member = await guild.fetch_member(self.user.id)
            channels = {each.id: each for each in await guild.fetch_channels()}
        return Seat(self, guild, member, channels)


@dataclass(frozen=True)
class Seat:
    """One bot in one server. Discord leaves out the channels that it cannot view."""

    account: Account
    guild: discord.Guild
    member: discord.Member
    channels: Mapping[int, discord.abc.GuildChannel]

    def lacks(self, channel_id: int, wanted: discord.Permissions) -> list[str]:
        """The missing permissions, by their names in Discord's settings."""
        channel = self.channels.get(channel_id)
        held = channel.permissions_for(self.member) if channel else discord.Permissions.none()
        if not held.view_channel:
            return ["View Channel"]
        return [name.replace("_", " ").title() for name, missing in wanted & ~held if missing]

    def text_channels(self) -> list[discord.TextChannel]:
        texts = [each for each in self.channels.values() if isinstance(each, discord.TextChannel)]
        return sorted(texts, key=lambda channel: channel.position)


def find_hub(seats: Sequence[Seat]) -> discord.TextChannel | None:
    return discord.utils.get((each for seat in seats for each in seat.text_channels()), name=HUB)


def channel_remedy(channel: str, seat: Seat, missing: list[str]) -> str:
    return (
        f"In Discord, open #{channel} > Edit Channel > Permissions, "
        f"add {seat.member.display_name} and allow {', '.join(missing)}."
    )


@asynccontextmanager
async def reaching_discord() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_PATIENCE):
            yield
    except discord.HTTPException as error:
        reason = f"{error.status} {error.text[:100]}".strip()
        raise SetupError(f"Discord refused a request ({reason}). Try again in a minute.") from None
    except (OSError, aiohttp.ClientError) as error:
        # The error's text may hold the proxy's password.
        raise SetupError(
            f"Cannot reach Discord ({type(error).__name__}). "
            "Check the network; if you need a proxy, set HTTPS_PROXY in .env."
        ) from None


async def log_in(
    soul: Soul, token: str, settings: Settings, others: Sequence[Account], clients: AsyncExitStack
) -> Account:
    """The client stays open until `clients` closes."""
    for pattern, thing in _LOOKALIKES.items():
        if re.fullmatch(pattern, token):
            raise TokenError(f"That looks like {thing}, not a bot token.")
    if not re.fullmatch("[!-~]+", token):
        raise TokenError("That holds a space or a character that no token has.")
    client = discord.Client(
        intents=discord.Intents.none(),
        allowed_mentions=discord.AllowedMentions.none(),
        proxy=proxy_for(discord.http.Route.BASE, settings),
    )
    await clients.enter_async_context(client)
    try:
        async with reaching_discord():
            await client.login(token)
    except discord.LoginFailure:
        raise TokenError("Discord rejects that token; it may have been reset.") from None
    assert client.user and client.application
    for other in others:
        if other.user.id == client.user.id:
            raise TokenError(
                f"That token is {other.soul.name}'s. Each agent needs an application of its own."
            )
    return Account(soul, client, client.user, client.application)
