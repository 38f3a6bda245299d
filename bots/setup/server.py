"""The step that brings the bots into a server, gives them a channel, and has them say hello."""

import asyncio
import time
from contextlib import suppress

import discord

from bots.setup.accounts import (
    HUB,
    TO_TALK,
    TO_WORK,
    Account,
    Seat,
    channel_remedy,
    find_hub,
    reaching_discord,
)
from bots.setup.terminal import say
from bots.setup.wizard import Wizard
from cogs.fleet import owners_of
from shared.errors import SetupError
from shared.phrases import Phrase

POLL_SECONDS = 2.0
_HELLO = Phrase(
    "Hello, I'm {name}{role}. Mention me once `agenthub run` is going.",
    "你好，我是 {name}{role}。运行 `agenthub run` 之后，提及我即可。",
)
_HUB_QUESTION = (
    f"Create a private #{HUB} for the team? If not, they say hello in your first channel."
)


async def set_up_server(wizard: Wizard, accounts: list[Account]) -> discord.TextChannel | None:
    """The channel in which the team can be asked, if one is known."""
    wizard.heading("Server")
    served = wizard.settings.guilds
    server = wizard.flags.server or (int(served[0]) if served else None)
    present = [each for each in accounts if server in await each.servers()]
    hub = find_hub([await each.seat(server) for each in present]) if server else None
    wants_hub = not hub and not wizard.flags.no_hub and await wizard.confirm(_HUB_QUESTION)
    if absent := [each for each in accounts if each not in present]:
        say("Invite each bot that is not there yet: open its link, and press Authorize.")
        say("No server yet? Press + in Discord's server list first.")
    for account in absent:
        link = account.invite(server, to_create_hub=wants_hub and account is absent[0])
        say(f"  {account.soul.name}: {link}")
    patience = wizard.flags.wait or (float("inf") if wizard.interactive else 0)
    deadline = time.monotonic() + patience
    if not server:
        server = await _choose_server(wizard, accounts, deadline)
        _serve(wizard, server)
    await _wait_for_all(wizard, absent, server, deadline)
    _serve(wizard, server)  # an id from a flag is saved only now, as it may be mistyped

    seats = [await account.seat(server) for account in accounts]
    hub = find_hub(seats)
    if wants_hub and not hub and (hub := await _create_hub(wizard, seats)):
        seats = [await account.seat(server) for account in accounts]
    channel = hub or (None if wants_hub or str(server) in served else _first_channel(seats))
    for seat in seats:
        async with reaching_discord():
            await _set_nickname(seat)
            if channel:
                await _say_hello(wizard, seat, channel)
    wizard.done(f"The team serves {seats[0].guild.name}.")
    return channel


def _serve(wizard: Wizard, server: int) -> None:
    served = wizard.settings.guilds
    if str(server) not in served:
        wizard.save({"AGENTHUB_GUILDS": ",".join([str(server), *served])})


async def _pause(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise SetupError("Not every bot has joined. Open the links above, then run this again.")
    await asyncio.sleep(POLL_SECONDS)


async def _choose_server(wizard: Wizard, accounts: list[Account], deadline: float) -> int:
    say("Waiting for a bot to join. Ctrl-C stops, and loses nothing.")
    declined: set[int] = set()
    while True:
        joined = {
            id: (name, each) for each in accounts for id, name in (await each.servers()).items()
        }
        if joined.keys() - declined:
            # Anyone can add a public bot to their own server, so none is served unconfirmed.
            if not wizard.interactive and len(joined) == 1:
                ((id, (_, account)),) = joined.items()
                owner = (await account.seat(id)).guild.owner_id
                if owner in owners_of(account.application):
                    return id
            choices: dict[str, int | None] = {
                f"{name} ({id})": id for id, (name, _) in joined.items()
            }
            flag = f"--server and the id of: {', '.join(map(ascii, choices))}"
            choices["Another one: wait for the bots to join it"] = None
            if chosen := await wizard.choose("Which server is to be served?", choices, flag=flag):
                return chosen
            declined.update(joined)
        await _pause(deadline)


async def _wait_for_all(
    wizard: Wizard, absent: list[Account], server: int, deadline: float
) -> None:
    for account in absent:
        if server not in await account.servers():
            say(f"Waiting for {account.soul.name}: open its link above. Ctrl-C loses nothing.")
            while server not in await account.servers():
                await _pause(deadline)
        wizard.done(f"{account.soul.name} has joined.")


async def _create_hub(wizard: Wizard, seats: list[Seat]) -> discord.TextChannel | None:
    maker = next((seat for seat in seats if seat.member.guild_permissions.manage_channels), None)
    if maker is None:
        link = seats[0].account.invite(seats[0].guild.id, to_create_hub=True)
        wizard.unfinished.append(f"Let a bot create #{HUB}: open {link}")
        return None
    # A bot can grant only what it holds itself.
    allowed = TO_WORK & maker.member.guild_permissions
    let_in = discord.PermissionOverwrite.from_pair(allowed, discord.Permissions.none())
    overwrites: dict[discord.Role | discord.Member | discord.Object, discord.PermissionOverwrite]
    overwrites = {seat.member: let_in for seat in seats}
    overwrites[maker.guild.default_role] = discord.PermissionOverwrite(view_channel=False)
    async with reaching_discord():
        for owner in {id for seat in seats for id in owners_of(seat.account.application)}:
            with suppress(discord.NotFound):
                overwrites[await maker.guild.fetch_member(int(owner))] = let_in
        hub = await maker.guild.create_text_channel(HUB, overwrites=overwrites)
    wizard.done(f"Created #{HUB}. Let others in with Edit Channel > Permissions.")
    return hub


def _first_channel(seats: list[Seat]) -> discord.TextChannel | None:
    for channel in seats[0].text_channels():
        if not any(seat.lacks(channel.id, TO_TALK) for seat in seats):
            return channel
    return None


async def _set_nickname(seat: Seat) -> None:
    name = seat.account.soul.name
    if not seat.member.nick and seat.member.display_name != name:
        try:
            await seat.member.edit(nick=name)
        except discord.Forbidden:
            say(f"{seat.member.name} may not rename itself. Give it the nickname {name} by hand.")


async def _say_hello(wizard: Wizard, seat: Seat, channel: discord.TextChannel) -> None:
    if missing := seat.lacks(channel.id, TO_TALK):
        wizard.unfinished.append(channel_remedy(channel.name, seat, missing))
        return
    soul = seat.account.soul
    own_view = seat.account.client.get_partial_messageable(channel.id)
    if seat.member.id not in {message.author.id async for message in own_view.history()}:
        role = f" ({soul.role})" if soul.role else ""
        hello = _HELLO.say(wizard.settings.language, name=soul.name, role=role)
        await own_view.send(hello.replace("@", ""))  # so that it can never be read as a hand-off
        wizard.done(f"{soul.name} said hello in #{channel.name}.")
