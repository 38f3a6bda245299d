"""The channel that the operator means, in a schedule or in `agenthub send`."""

import asyncio
import re
from contextlib import suppress

import discord

from cogs.fleet import Fleet, GuildPlace, can_read
from shared.errors import SetupError, closest

_SETTLING_SECONDS = 5


async def servers_known(fleet: Fleet) -> bool:
    """Waits briefly for bots that are still connecting, as each may see other channels."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_SETTLING_SECONDS):
            for agent in fleet.bots:
                await fleet.settled[agent].wait()
    return fleet.online()


def find_channel(fleet: Fleet, written: str) -> GuildPlace:
    """Only text channels go by name: any member could give a thread the same one."""
    name = written.strip().lstrip("#＃").casefold()
    id = re.fullmatch(r"(?:<#)?([0-9]{15,20})>?", name)
    if id and (place := fleet.channel(id[1])) and fleet.is_served(place.guild):
        if not isinstance(place, discord.abc.Messageable):
            raise SetupError(f"{written} holds no messages. Give a channel, thread or post in it.")
        return place
    visible = {
        channel.id: channel
        for client in fleet.clients.values()
        for guild in client.guilds
        if not guild.unavailable and fleet.is_served(guild)
        for channel in guild.text_channels
        if can_read(channel)
    }.values()
    found = [channel for channel in visible if channel.name.casefold() == name]
    if len(found) > 1:
        ids = ", ".join(f"{each.id} in {each.guild.name}" for each in found)
        raise SetupError(f"Several channels are called #{name}. Give an id instead: {ids}.")
    if not found:
        meant = closest(name, (channel.name for channel in visible))
        remedy = "Check the name, and let a bot view it. A thread must be open, and goes by id."
        raise SetupError(
            f"The team sees no channel #{name}. {f'Did you mean #{meant}?' if meant else remedy}"
        )
    return found[0]
