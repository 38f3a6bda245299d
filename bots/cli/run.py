"""`agenthub run`: the team on Discord, until it is told to stop."""

import argparse
import asyncio
import logging
import signal
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

import discord

from bots import footprint
from bots.discord.inbox import serve_inbox
from bots.discord.old_history import read_old_history
from bots.discord.scheduler import run_schedules
from bots.discord.supervisor import Supervisor, check_tokens
from bots.discord.surface import DiscordSurface
from bots.logs import start_logging
from cogs.fleet import Fleet
from shared.proxy import proxy_for
from shared.settings import Settings, load_settings
from shared.souls.roster import SoulFolder
from shared.store.database import sole_runner
from shared.team import Team, open_team

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options: everything is in `.env` and the SOULs."""


def main(args: argparse.Namespace) -> int:
    settings = load_settings()
    start_logging(settings)
    fleet = Fleet(settings, SoulFolder(settings.home / "souls"))
    check_tokens(fleet)
    proxy_for(discord.http.Route.BASE, settings)  # a proxy that cannot work stops the start
    footprint.prepare()
    with sole_runner(settings.database):
        asyncio.run(_run(settings, fleet))
    return 0


async def _run(settings: Settings, fleet: Fleet) -> None:
    loop, told_to_stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(told_to_stop.set))
    async with open_team(settings, fleet.souls) as team:
        fleet.surface = DiscordSurface(fleet)
        supervisor = Supervisor(team, fleet)
        await team.dispatcher.recover(fleet.surface)
        async with _http_if_wanted(team, fleet):
            serving = asyncio.create_task(supervisor.run())
            team.spawn(footprint.keep_small())
            team.spawn(_when_online(team, fleet))
            stopping = asyncio.create_task(told_to_stop.wait())
            endings: list[asyncio.Future[Any]] = [serving, stopping, team.store.failure]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            log.info("Stopping. Unfinished turns resume at the next start.")
            await team.dispatcher.pause()
        await team.halt()  # before the clients close, or its work would fail
        serving.cancel()
        await asyncio.wait([serving])
        if team.store.failure.done():
            raise team.store.failure.result()
        if not serving.cancelled():
            serving.result()


def _http_if_wanted(team: Team, fleet: Fleet) -> AbstractAsyncContextManager[None]:
    if not team.settings.http_port:
        return nullcontext()
    from bots.http.server import serve_http

    return serve_http(team, fleet)


async def _when_online(team: Team, fleet: Fleet) -> None:
    team.spawn(serve_inbox(team, fleet))
    while not fleet.online():  # noqa: ASYNC110 (any one of the bots will do)
        await asyncio.sleep(0.5)
    team.spawn(run_schedules(team, fleet))
    team.spawn(read_old_history(team, fleet))
