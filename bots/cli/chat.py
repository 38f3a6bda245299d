"""`agenthub chat`: the team in this terminal, with no Discord."""

import argparse
import asyncio
import logging
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from typing import Any

from bots import footprint
from bots.local_model import local_model
from bots.logs import start_logging
from bots.requests import text_from
from bots.terminal.plain import Plain
from bots.terminal.talk import Talk
from bots.transcript import Transcript
from shared.errors import SetupError
from shared.settings import Settings, load_settings
from shared.souls.roster import BUNDLED_SOULS, SoulFolder
from shared.team import open_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="ask this and exit; - stands for standard input"
    )
    parser.add_argument(
        "--lines", action="store_true", help="take each piped line as a message or a command"
    )
    parser.add_argument("--local", action="store_true", help="use a tiny model on this computer")


def main(args: argparse.Namespace) -> int:
    if args.text and args.lines:
        raise SetupError("--lines reads standard input. Leave it out, or leave out the text.")
    by_line = args.lines or (sys.stdin.isatty() and not args.text)
    text = None if by_line else text_from(args.text)
    settings = load_settings()
    own = settings.home / "souls"
    souls = SoulFolder(own if own.exists() else BUNDLED_SOULS)
    with ExitStack() as stack:
        if args.local:
            settings = load_settings(environ={**os.environ, **stack.enter_context(local_model())})
        interactive = by_line and sys.stdin.isatty() and sys.stdout.isatty()
        return asyncio.run(_chat(settings, souls, text, interactive))


async def _chat(settings: Settings, souls: SoulFolder, text: str | None, interactive: bool) -> int:
    _log_warnings(settings)
    async with open_team(settings, souls) as team:
        if not interactive:
            talk = Talk(team, Transcript())
            return await _see_through(talk, Plain(talk).run(text))
        from prompt_toolkit.patch_stdout import patch_stdout

        from bots.terminal.interactive import Interactive

        screen = Interactive(team)
        with patch_stdout():  # the log goes above the input line
            _log_warnings(settings)
            try:
                return await _see_through(screen.talk, screen.run())
            finally:
                logging.disable()


async def _see_through(talk: Talk, running: Coroutine[Any, Any, int]) -> int:
    """However the run ends, its turns end with it."""
    footprint.prepare()
    task, failure = asyncio.create_task(running), talk.team.store.failure
    failure.add_done_callback(lambda _: task.cancel())
    with suppress(NotImplementedError, AttributeError):  # Windows has neither
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        return await task
    except asyncio.CancelledError:
        return 130
    finally:
        if failure.done():
            raise failure.result()
        await talk.stop()


def _log_warnings(settings: Settings) -> None:
    start_logging(settings, logging.WARNING)
    # A failed turn says so itself, so only a traceback adds anything.
    logging.getLogger("shared.turns.speaker").addFilter(lambda record: bool(record.exc_info))
