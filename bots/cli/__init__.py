"""The `agenthub` command. Only the chosen subcommand's module is imported, to start quickly."""

import argparse
import gc
import importlib
import io
import os
import sys
from pathlib import Path

from shared.errors import SetupError

# Each module has `configure(parser)` and `main(args) -> int`.
COMMANDS = {
    "init": ("init", "set up a team in this folder, or finish or repair one"),
    "run": ("run", "run the team on Discord"),
    "chat": ("chat", "talk to the team in this terminal"),
    "doctor": ("doctor", "check the set-up, and name the remedy for each fault"),
    "send": ("send", "put a request to the running team, in a channel"),
    "search": ("search", "search everything that the team remembers"),
    "import": ("import_", "add messages from a JSON Lines file"),
    "export": ("export", "write the ledger as JSON Lines"),
    "forget": ("forget", "erase messages by person, conversation or age"),
    "backup": ("backup", "copy the store, even while the team runs"),
}


def build_parser(chosen: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agenthub", description="A team of AI agents in your Discord server."
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in chosen:
            module = importlib.import_module(f"bots.cli.{module_name}")
            module.configure(subparser)
            subparser.set_defaults(main=module.main)
    return parser


def main() -> int:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
            # Windows would give a pipe its legacy code page, which cannot hold every message.
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    gc.set_threshold(10_000)  # at the default, collecting costs 50 ms at each start
    parser = build_parser(chosen=sys.argv[1:2])
    args = parser.parse_args()
    if args.version:
        from importlib.metadata import version

        print("agenthub", version("discord-agent-hub"))
        return 0
    if "main" not in args:
        parser.print_help(sys.stderr)
        ready = Path(".env").exists()
        step = "Start the team with `agenthub run`." if ready else "To begin, run `agenthub init`."
        print(f"\n{step}", file=sys.stderr)
        return 2
    try:
        return int(args.main(args))
    except SetupError as error:
        print(f"agenthub: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
