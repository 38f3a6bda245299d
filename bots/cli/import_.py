"""`agenthub import`: add messages from JSON Lines, and bring both indexes up to date."""

import argparse
import asyncio
import os
import sys
from pathlib import Path
from typing import IO

from bots.cli.progress import progress_bar
from shared.errors import SetupError
from shared.recall.importing import Import
from shared.recall.index import Index, souls_if_any
from shared.recall.upkeep import rebuild
from shared.settings import Settings, load_settings
from shared.store.database import Store, StoreError, open_store


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "file", nargs="?", metavar="FILE", help="lines of {id, at, channel, author, text}, or -"
    )
    source.add_argument(
        "--reindex", action="store_true", help="add nothing, and rebuild both indexes"
    )
    parser.add_argument(
        "--open",
        action="store_true",
        help="let every conversation recall the lines that have no audience of their own",
    )


def main(args: argparse.Namespace) -> int:
    asyncio.run(_run(args, load_settings()))
    return 0


async def _run(args: argparse.Namespace, settings: Settings) -> None:
    with _opened(os.devnull if args.reindex else args.file) as file:
        async with open_store(settings.database) as store:
            index = Index(settings, store, souls_if_any(settings))
            if args.reindex:
                with progress_bar("Indexing", await store.count("messages")) as progress:
                    await rebuild(store, progress)
                await index.scrub()
                print("Indexed every message again.")
            else:
                await _add(Import(store, settings.zone, args.open), file, args.file)
            if settings.embeddings != "none":
                await _embed(index, store)


def _opened(name: str) -> IO[bytes]:
    try:
        return sys.stdin.buffer if name == "-" else Path(name).open("rb")
    except OSError as error:
        raise SetupError(f"Cannot read {name}: {error.strerror}.") from None


async def _add(job: Import, file: IO[bytes], name: str) -> None:
    with progress_bar("Checking", os.fstat(file.fileno()).st_size or None) as progress:
        await job.check(file, name, progress)
    with progress_bar("Importing", job.lines) as progress:
        await job.add(progress)
    print(f"Added {job.added:,} of {job.lines:,} messages.", end="")
    print(" The rest were known, or had been erased." if job.added < job.lines else "")
    if job.opened:
        print(f"Opened {job.opened:,} that were imported before.")
    if job.plain and job.added and not job.open_to_all:
        print("Only `agenthub search` sees lines that name no audience. To let the team recall")
        print("them for anyone who asks, import the file again with --open.")


async def _embed(index: Index, store: Store) -> None:
    try:
        with progress_bar("Loading the embedding model", None):
            meaning = await index.load()
            await meaning.adopt()
        with progress_bar("Embedding", await store.count("unembedded")) as progress:
            await meaning.catch_up(progress, hurry=True)
    except StoreError:
        raise
    except SetupError as error:
        print(f"agenthub: {error} Until then, recall goes by words.", file=sys.stderr)
