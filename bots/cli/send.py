"""`agenthub send`: a request for the running team, left in the store that both can open."""

import argparse
import asyncio
import secrets
import signal
import sys
import time

from bots.requests import PICK_UP_SECONDS, checked, text_from
from shared.errors import SetupError
from shared.settings import load_settings
from shared.store.database import Store, is_running, open_store

_NOT_RUNNING = "No team is running in this folder, so nothing was sent. Start `agenthub run`."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("channel", metavar="CHANNEL", help="a name, '#name' or an id")
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="the request; - or no text reads standard input"
    )


def main(args: argparse.Namespace) -> int:
    database = load_settings().database
    if not args.channel.strip():
        raise SetupError("The channel's name is empty. Give a name or an id.")
    channel, text = checked(args.channel), text_from(args.text)

    async def send() -> None:
        async with open_store(database) as store:
            await _send(store, channel, text)

    if not is_running(database):
        raise SetupError(_NOT_RUNNING)
    asyncio.run(send())
    return 0


async def _send(store: Store, channel: str, text: str) -> None:
    id, deadline = secrets.token_hex(8), time.monotonic() + PICK_UP_SECONDS
    told_to_stop: list[int] = []  # as by `timeout`; the request must not outlive that
    signal.signal(signal.SIGTERM, lambda number, _: told_to_stop.append(number))
    unsettled = "SELECT 1 FROM inbox WHERE id = ? AND text != ''"
    try:
        await store.write(
            "INSERT INTO inbox (id, at, channel, text) VALUES (?, ?, ?, ?)",
            id, time.time(), channel, text,
        )  # fmt: skip
        while await store.read(unsettled, id):
            if told_to_stop or time.monotonic() > deadline or not is_running(store.path):
                break
            await asyncio.sleep(0.02)
    finally:
        # One statement, so that the team cannot take it up while it is being withdrawn.
        removed = await store.write(
            "DELETE FROM inbox WHERE id = ? AND (outcome IS NULL OR text = '') RETURNING outcome",
            id,
        )
    if not removed:
        print("The team has taken it, and posts it once it reaches Discord.", file=sys.stderr)
    elif (outcome := removed[0]["outcome"]) is None:
        raise SetupError(
            "The team did not take the request, so it was withdrawn. "
            "Check in its log that it runs and is connected to Discord."
        )
    elif outcome:
        raise SetupError(outcome)
