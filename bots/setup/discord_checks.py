"""The checks against Discord: tokens, intents, servers and channel permissions."""

from contextlib import AsyncExitStack

from bots.setup.accounts import (
    HUB,
    PORTAL,
    TO_TALK,
    TO_WORK,
    Account,
    Seat,
    TokenError,
    channel_remedy,
    log_in,
)
from bots.setup.report import Report
from cogs.fleet import owners_of
from shared.settings import Settings, token_name
from shared.souls.roster import Roster

_CHANNELS_NAMED = 5  # for each bot; a large server may have hundreds that fall short


async def check_discord(report: Report, settings: Settings, roster: Roster) -> None:
    async with AsyncExitStack() as clients:
        accounts = await _check_tokens(report, settings, roster, clients)
        for account in accounts:
            _check_application(report, account)
        if not accounts:
            return
        servers = await _check_servers(report, settings, accounts)
        for seats in servers:
            _check_channels(report, seats)
        if servers:
            _check_named_channels(report, settings, roster, servers)


async def _check_tokens(
    report: Report, settings: Settings, roster: Roster, clients: AsyncExitStack
) -> list[Account]:
    accounts: list[Account] = []
    if not any(map(settings.token, roster.souls)):
        report.fail(
            "tokens", "No agent has a bot token, so only `chat` works. Run `agenthub init`."
        )
        return accounts
    for soul in roster.souls.values():
        if not (token := settings.token(soul.id)):
            report.ok("tokens", f"{soul.name} has none, and speaks through a teammate's bot")
            continue
        try:
            accounts.append(await log_in(soul, token, settings, accounts, clients))
            report.ok("tokens", f"{soul.name} logs in")
        except TokenError as error:
            remedy = f"Use Bot > Reset Token at {PORTAL}, then run `agenthub init`."
            report.fail("tokens", f"{token_name(soul.id)}: {error} {remedy}")
    return accounts


def _check_application(report: Report, account: Account) -> None:
    name = account.soul.name
    if account.reads_messages:
        report.ok("intents", f"{name} can read messages")
    else:
        report.fail("intents", f"{name} cannot read messages. {account.intent_remedy}")
    if account.application.interactions_endpoint_url:
        report.fail(
            "commands",
            f"Discord sends {name}'s commands and buttons elsewhere. Clear Interactions Endpoint "
            f"URL at {PORTAL}/{account.application.id}/information and save.",
        )


async def _check_servers(
    report: Report, settings: Settings, accounts: list[Account]
) -> list[list[Seat]]:
    """The seats in each served server."""
    joined: dict[int, list[Seat]] = {int(id): [] for id in settings.guilds}
    for account in accounts:
        for id in await account.servers():
            joined.setdefault(id, []).append(await account.seat(id))
    owners = {owner for account in accounts for owner in owners_of(account.application)}
    served = {int(id) for id in settings.guilds} or {
        id for id, seats in joined.items() if seats[0].guild.owner_id in owners
    }
    if not served:
        report.fail("servers", "No bot is in a server that is served. Run `agenthub init`.")
    for id, seats in joined.items():
        name = f"{seats[0].guild.name} ({id})" if seats else f"{id}, which AGENTHUB_GUILDS names"
        present = [seat.account for seat in seats]
        if id not in served:
            report.warn(
                "servers",
                f"{name} is not served. If it is yours, add its id to AGENTHUB_GUILDS. "
                f"If not, switch Public Bot off at {present[0].page}",
            )
        elif absent := [account for account in accounts if account not in present]:
            for account in absent:
                link = account.invite(id)
                report.fail("servers", f"{account.soul.name} is not in {name}. Invite it: {link}")
        else:
            report.ok("servers", f"{name} is served, and every bot is in it")
    return [seats for id, seats in joined.items() if seats and id in served]


def _check_channels(report: Report, seats: list[Seat]) -> None:
    """Where no bot can talk, that is taken as meant, except in the hub."""
    channels = {each.id: each.name for seat in seats for each in seat.text_channels()}
    in_use = {
        id: name
        for id, name in channels.items()
        if name == HUB or not all(seat.lacks(id, TO_TALK) for seat in seats)
    }
    for seat in seats:
        name, short = seat.account.soul.name, []
        for id, channel in in_use.items():
            if missing := seat.lacks(id, TO_WORK):
                fault = f"{name} lacks permissions. {channel_remedy(channel, seat, missing)}"
                if channel == HUB and seat.lacks(id, TO_TALK):
                    report.fail("channels", fault)
                else:
                    short.append(fault)
        for fault in short[:_CHANNELS_NAMED]:
            report.warn("channels", fault)
        if more := len(short[_CHANNELS_NAMED:]):
            report.warn("channels", f"{name} lacks permissions in {more} more channels.")
        if usable := sum(not seat.lacks(id, TO_TALK) for id in in_use):
            report.ok("channels", f"{name} can talk in {usable} of {seat.guild.name}'s channels")
        else:
            report.fail(
                "channels",
                f"{name} can talk in no channel of {seat.guild.name}. Add it under Edit Channel > "
                f"Permissions, or renew its permissions: {seat.account.invite(seat.guild.id)}",
            )


def _check_named_channels(
    report: Report, settings: Settings, roster: Roster, servers: list[list[Seat]]
) -> None:
    seen = [each for seats in servers for seat in seats for each in seat.channels.values()]
    known = {each for channel in seen for each in (str(channel.id), channel.name.lower())}
    named = [("AGENTHUB_ALLOWED_CHANNELS", id) for id in settings.allowed_channels]
    named += [(str(s.path), each.channel) for s in roster.souls.values() for each in s.schedules]
    for source, channel in named:
        if channel.strip("<#>").lower() not in known:
            report.warn(
                "channels",
                f"{source} names {channel}, which is no channel that a bot can see. "
                "Unless it is a thread, correct it or let a bot in.",
            )
