import argparse
import asyncio
import sys
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path

from benchmarks import wide
from benchmarks.wide import crowds, limits, stores, talk, ways
from benchmarks.wide.bench import Bench
from benchmarks.wide.meter import HEAD, line

# Each function gets a team folder, a Discord and a model of its own.
CASES = {
    "mention": [talk.mention],
    "answers": [talk.answers],
    "attachments": [talk.attachments],
    "triggers": [talk.triggers],
    "tools": [talk.tools],
    "agents": [
        partial(crowds.agents, size=size, tokens=tokens)
        for size, tokens in ((3, True), (20, True), (20, False))
    ],
    "conversations": [crowds.conversations],
    "channels": [partial(crowds.channels, count=count) for count in (50, 500)],
    "catch-up": [crowds.catch_up],
    "store": [partial(stores.on_discord, messages=count) for count in (10**5, 10**6)],
    "cli": [partial(stores.on_the_command_line, messages=count) for count in (10**5, 10**6)],
    "import": [stores.imports],
    "terminal": [ways.terminal],
    "pipe": [ways.pipe],
    "http": [ways.http],
    "send": [ways.send],
    "limits": [
        limits.of_files,
        limits.on_discord,
        limits.of_queues,
        limits.of_tools,
        limits.over_http,
    ],
}


async def run(name, part, embeddings):
    """False if it failed."""
    with tempfile.TemporaryDirectory(prefix="agenthub-wide-") as folder:
        async with Bench(Path(folder, "team"), embeddings) as bench:
            try:
                await part(bench)
                assert "Traceback" not in bench.output, "a command logged a traceback"
            except Exception as error:
                print(line(name, *[""] * 7, f"**failed**: {error!r:.200}"), flush=True)
                print(traceback.format_exc(), bench.output[-1000:], file=sys.stderr)
                return False
    return True


def main():
    parser = argparse.ArgumentParser(
        description=wide.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--embeddings", choices=["english", "none"], default="english")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(CASES)}")
    began = time.monotonic()
    print(HEAD)
    passed = [
        asyncio.run(run(name, part, options.embeddings))
        for name in options.cases or CASES
        for part in CASES[name]
    ]
    print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
    return int(not all(passed))


sys.exit(main())
