"""`agenthub export`: the ledger as JSON Lines, with each message's audience."""

import argparse
import asyncio
import sys
from contextlib import ExitStack
from pathlib import Path

from bots.cli.progress import progress_bar
from shared.errors import SetupError
from shared.recall.lines import exported
from shared.recall.upkeep import existing_store
from shared.settings import load_settings
from shared.store.copies import new_private_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="a new file (default: standard output)"
    )


def main(args: argparse.Namespace) -> int:
    try:
        asyncio.run(_export(load_settings().database, args.file))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"The export is incomplete: {error.strerror}.") from None
    return 0


async def _export(database: Path, name: str) -> None:
    async with existing_store(database) as store:
        total = await store.count("messages")
        with ExitStack() as stack:
            stack.enter_context(store.explained())
            out = sys.stdout.buffer
            if name != "-":
                draft = stack.enter_context(new_private_file(Path(name)))
                out = stack.enter_context(draft.open("wb"))
            progress = stack.enter_context(progress_bar("Exporting", total, hidden=out.isatty()))
            for lines in exported(database):
                out.write("".join(f"{line}\n" for line in lines).encode())
                progress(len(lines))
                await asyncio.sleep(0)  # where Ctrl-C takes effect
            out.flush()
    if name != "-":
        print(f"Wrote {total:,} messages to {name}.")
