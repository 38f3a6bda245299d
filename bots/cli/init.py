"""`agenthub init`: from an empty folder to a team that has said hello."""

import asyncio
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from bots.setup.folder import add_agent, overridden, write_default_team
from bots.setup.language import LANGUAGES, set_up_language
from bots.setup.model import PROVIDERS, set_up_model
from bots.setup.server import set_up_server
from bots.setup.terminal import say
from bots.setup.tokens import set_up_tokens
from bots.setup.wizard import Wizard
from shared.errors import SetupError
from shared.settings import load_settings
from shared.souls.roster import SoulFolder


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "A flag answers its question. Other users can see a command line, so prefer the "
        "environment for secrets: DISCORD_TOKEN_<AGENT>, and OPENAI_API_KEY (with --base-url too), "
        "DEEPSEEK_API_KEY, DASHSCOPE_API_KEY or OPENROUTER_API_KEY."
    )
    endpoint = parser.add_mutually_exclusive_group()
    endpoint.add_argument(
        "--provider", choices=PROVIDERS, type=str.lower, help="who runs the model"
    )
    endpoint.add_argument("--base-url", metavar="URL", help="any OpenAI-compatible endpoint")
    add = parser.add_argument
    add("--api-key", metavar="KEY", help="the endpoint's key")
    add("--model", help="the model's name")
    add("--language", choices=LANGUAGES, type=str.lower, help="what the team speaks")
    add("--timezone", metavar="ZONE", help="such as Europe/Berlin")
    add("--token", action="append", default=[], metavar="AGENT=TOKEN", help="an agent's bot token")
    add("--server", type=int, metavar="ID", help="the server to serve")
    add("--no-hub", action="store_true", help="create no #agent-hub")
    add("--wait", type=float, metavar="SECONDS", help="how long to wait for the bots to join")
    add("--add", metavar="NAME", help="add an agent")
    add("--role", default="", help="what the added agent does, in a line")
    add("--no-input", action="store_true", help="ask nothing, as when there is no terminal")


def main(args: Namespace) -> int:
    interactive = sys.stdin.isatty() and sys.stdout.isatty() and not args.no_input
    try:
        return asyncio.run(init(Path(), os.environ, args, interactive=interactive))
    except (KeyboardInterrupt, EOFError):
        say("\nStopped. Your answers are saved: run `agenthub init` again to go on.")
        return 130
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(
            f"Cannot write {error.filename or 'here'}: {error.strerror}. "
            "Run this in a folder of your own, on a disk with free space."
        ) from None


async def init(
    home: Path, environ: Mapping[str, str], flags: Namespace, *, interactive: bool
) -> int:
    wizard = Wizard(home, environ, flags, interactive=interactive)
    wizard.save({})  # makes the file private before any secret enters it
    write_default_team(home)
    if flags.add:
        role = flags.role or await wizard.type_in(f"What does {flags.add} do? Type one line:")
        wizard.done(f"Describe {flags.add} further in {add_agent(home, flags.add, role)}.")
    roster = SoulFolder(home / "souls").current()
    names = ", ".join(soul.name for soul in roster.souls.values())
    wizard.done(f"The team in {home / 'souls'}/: {names}.")

    await set_up_model(wizard)
    await set_up_language(wizard)
    async with AsyncExitStack() as clients:
        accounts = await set_up_tokens(wizard, roster, clients)
        channel = await set_up_server(wizard, accounts) if accounts else None

    for name in overridden(load_settings(home, environ)):
        say(f"Your shell sets {name} too, and wins over .env. Unset it there.", "yellow")
    if wizard.unfinished:
        wizard.heading("Still to do; then run `agenthub init` again:")
        say("\n".join(f"  - {step}" for step in wizard.unfinished))
        return 1
    if accounts:
        place = f"#{channel.name}" if channel else "your server"
        wizard.heading(f"Ready. Start `agenthub run`, and write @{roster.lead.name} in {place}.")
    else:
        wizard.heading("Ready for `agenthub chat`. For Discord, run this again with a token.")
    return 0
