"""`agenthub backup`: a consistent copy of the store, even while the team writes to it."""

import argparse
import asyncio
import time
from pathlib import Path

from bots.cli.progress import progress_bar
from shared.recall.upkeep import existing_store
from shared.settings import load_settings
from shared.store.copies import back_up


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="a new file, or a folder (default: data)"
    )


def main(args: argparse.Namespace) -> int:
    database = load_settings().database
    target = args.file or database.parent
    if target.is_dir():
        target /= time.strftime("agenthub-%Y%m%d-%H%M%S.db")
    asyncio.run(_back_up(database, target))
    print(f"Copied the store to {target}.")
    return 0


async def _back_up(database: Path, target: Path) -> None:
    async with existing_store(database) as store:
        with progress_bar("Copying", None):
            await back_up(store, target)
