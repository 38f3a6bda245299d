"""`agenthub doctor`: every check, each fault with its remedy. It changes nothing."""

import asyncio
import os
import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from bots.setup import team_checks
from bots.setup.discord_checks import check_discord
from bots.setup.report import Report
from bots.setup.terminal import say
from shared.settings import Settings, load_settings
from shared.souls.roster import SoulFolder


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if a check fails. The output holds no secret and no message."


def main(args: Namespace) -> int:
    return asyncio.run(doctor(Path(), os.environ))


async def doctor(home: Path, environ: Mapping[str, str]) -> int:
    say(
        f"agenthub {version('discord-agent-hub')}, discord.py {version('discord.py')}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    report = Report()
    with report.checking("settings"):
        settings = load_settings(home, environ)
        report.redact = settings.redact
        await _check_team(report, settings)
    verdict = "Fix each FAIL, then run this again." if report.failures else "The team can run."
    say(f"\nFailures: {report.failures}. Warnings: {report.warnings}. {verdict}", "bold")
    return 1 if report.failures else 0


async def _check_team(report: Report, settings: Settings) -> None:
    with report.checking("settings"):
        team_checks.check_settings(report, settings)
    with report.checking("SOULs"):
        souls = SoulFolder(settings.home / "souls")
        team_checks.check_souls(report, settings, souls)
        with report.checking("tools"):
            await team_checks.check_tools(report, settings, souls)
        with report.checking("Discord"):
            await check_discord(report, settings, souls.current())
        await team_checks.check_models(report, settings, souls.current())
    with report.checking("embeddings"):
        await team_checks.check_embeddings(report, settings)
    with report.checking("store"):
        await team_checks.check_store(report, settings)
