"""`agenthub forget`: erase messages by person, conversation or age."""

import argparse
import asyncio
import math
import re
import sys
import time

from bots.cli.progress import progress_bar
from shared.errors import SetupError
from shared.memory.forgetting import Erasure, count, erase
from shared.recall.index import Index
from shared.recall.upkeep import existing_store
from shared.settings import load_settings
from shared.store.database import Store

_SECONDS = {"h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PEOPLE = """
    SELECT DISTINCT author, author_name FROM messages
    WHERE voice != 'agent' AND (author = ?1 OR author_name = ltrim(?1, '@') COLLATE NOCASE)
    UNION ALL SELECT person, '' FROM conversations WHERE person = ?1"""
_CONVERSATIONS = """
    SELECT id, name FROM conversations
    WHERE id = ?1 OR ltrim(name, '#') = ltrim(?1, '#') COLLATE NOCASE
    UNION ALL SELECT parent, '' FROM conversations WHERE parent = ?1"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--person",
        type=_given,
        metavar="ID_OR_NAME",
        help="their messages, both sides of their DMs, and the notes from their requests",
    )
    parser.add_argument(
        "--conversation",
        type=_given,
        metavar="ID_OR_NAME",
        help="a channel with its threads, a thread, a DM or an imported channel",
    )
    parser.add_argument("--older-than", type=_age, metavar="AGE", help="such as 12h, 90d, 6w or 1y")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask for confirmation")
    parser.epilog = "With several options, only what meets them all goes. Discord is not touched."


def main(args: argparse.Namespace) -> int:
    if not (args.person or args.conversation or args.older_than):
        raise SetupError("Say what to forget, with --person, --conversation or --older-than.")
    return asyncio.run(_forget(args))


async def _forget(args: argparse.Namespace) -> int:
    settings = load_settings()
    async with existing_store(settings.database) as store:
        erasure = Erasure(
            await _identify(store, _PEOPLE, args.person, "person"),
            await _identify(store, _CONVERSATIONS, args.conversation, "conversation"),
            time.time() - args.older_than if args.older_than else math.inf,
        )
        total = await count(store, erasure)
        if not args.yes and not await _confirmed(total):
            print("Nothing was erased.")
            return 1
        with progress_bar("Erasing", total) as advance:
            erased = await erase(store, erasure, time.time(), advance)
        with progress_bar("Scrubbing the file", None):
            scrubbed = await Index(settings, store, None).scrub()
    print(f"Erased {_messages(erased)}.")
    if not scrubbed:
        raise SetupError(
            "Their text is still in the store's files: another program is reading them, or the"
            " disk is full. The running team, or its next start, tries the scrub again."
        )
    return 0


async def _identify(store: Store, query: str, given: str | None, noun: str) -> str:
    if not given:
        return ""
    found = dict(map(tuple, await store.read(query, given)))
    if given in found:
        return given
    if not found:
        raise SetupError(f"The store knows no {noun} {given!r}. `agenthub export` shows the ids.")
    if len(found) > 1:
        ids = ", ".join(map(repr, list(found)[:10]))
        raise SetupError(f"More than one {noun} is called {given!r}. Give one of the ids: {ids}.")
    return str(next(iter(found)))


async def _confirmed(total: int) -> bool:
    if not sys.stdin.isatty():
        raise SetupError(f"This would erase {_messages(total)}. Add --yes to go ahead.")
    import questionary

    question = questionary.confirm(f"Erase {_messages(total)} for good?", False, auto_enter=False)
    return bool(await question.ask_async())


def _messages(number: int) -> str:
    return f"{number:,} message{'' if number == 1 else 's'}"


def _given(text: str) -> str:
    """An unset shell variable must not widen what is erased."""
    if not text.strip():
        raise argparse.ArgumentTypeError("give an id or a name")
    return re.sub(r"^<[@#]!?(\d+)>$", r"\1", text.strip())


def _age(text: str) -> int:
    age = re.fullmatch(
        r"([1-9]\d{0,5}) ?(h|hours?|d|days?|w|weeks?|y|years?)", text.strip().lower()
    )
    if not age:
        raise argparse.ArgumentTypeError("write a number and a unit, such as 12h, 90d, 6w or 1y")
    return int(age[1]) * _SECONDS[age[2][0]]
