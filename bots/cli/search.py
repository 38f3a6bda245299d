"""`agenthub search`: the whole store, ranked as for a turn."""

import argparse
import asyncio
import re
import sys
import time
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from shared.errors import SetupError
from shared.recall.index import Index, Query, Scope, souls_if_any
from shared.recall.lines import iso, json_line
from shared.recall.upkeep import existing_store
from shared.records import Conversation, Kind, Message
from shared.settings import Settings, load_settings
from shared.store.database import StoreError
from shared.store.ledger import Ledger

LIMIT = 1000
# Controls, which a terminal obeys, and the marks that turn the text after them around.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Hit = tuple[Message, Conversation]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="+", metavar="QUERY", help="or -, to read a query a line and write JSON"
    )
    parser.add_argument("--json", action="store_true", help='write {"hits": [...]} on one line')
    parser.add_argument("--limit", type=int, default=10, metavar="N", help="hits (default: 10)")


def main(args: argparse.Namespace) -> int:
    if not 1 <= args.limit <= LIMIT:
        raise SetupError(f"--limit must be from 1 to {LIMIT}.")
    piped = args.query == ["-"]
    lines = (line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)
    queries = lines if piped else [" ".join(args.query)]
    # Not asyncio.run, whose Ctrl-C would wait for the next line of input.
    with asyncio.Runner() as runner:
        runner.get_loop().run_until_complete(
            _search(load_settings(), queries, args.limit, as_json=args.json or piped)
        )
    return 0


async def _search(settings: Settings, queries: Iterable[str], limit: int, as_json: bool) -> None:
    async with existing_store(settings.database) as store:
        index, ledger = Index(settings, store, souls_if_any(settings)), Ledger(store)
        if settings.embeddings != "none" and await store.get("embeddings"):
            await _load(index)
        for text in queries:
            query = Query(text.strip(), time.time())
            found = await index.search(query, Scope(), limit, relevant_only=False)
            places = {id: await ledger.conversation(id) for id in {m.conversation for m in found}}
            hits = [
                (message, place) for message in found if (place := places[message.conversation])
            ]
            if as_json:
                line = json_line({"hits": [_fields(*hit) for hit in hits]})
                sys.stdout.buffer.write(f"{line}\n".encode())
            else:
                shown = "\n\n".join(_shown(*hit, settings.zone) for hit in hits) or "Nothing found."
                sys.stdout.buffer.write(f"{shown}\n".encode(sys.stdout.encoding, "replace"))
            sys.stdout.buffer.flush()


async def _load(index: Index) -> None:
    try:
        meaning = await index.load()
        await meaning.open()
        if not meaning.ready:
            raise SetupError("The store's vectors are another model's. Run the team to renew them.")
    except StoreError:
        raise
    except SetupError as error:
        print(f"agenthub: {error} This search goes by words.", file=sys.stderr)


def _fields(message: Message, conversation: Conversation) -> dict[str, str]:
    return {
        "id": message.id,
        "at": iso(message.at),
        "channel": conversation.name,
        "author": message.author.name,
        "text": message.text,
        "conversation": conversation.id,
    }


def _shown(message: Message, conversation: Conversation, zone: ZoneInfo) -> str:
    private = conversation.kind in (Kind.DM, Kind.TERMINAL, Kind.HTTP)
    where = f"({conversation.kind})" if private else f"#{conversation.name}"
    when = datetime.fromtimestamp(message.at, zone)
    heading = " ".join(
        f"{when:%Y-%m-%d %H:%M} {where} {message.author.name} [{message.id}]".split()
    )
    # Indented, so that no text can pose as another hit.
    return _UNSAFE.sub("\ufffd", "\n    ".join([heading, *message.text.splitlines()]))
