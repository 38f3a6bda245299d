"""Scores polishing and mention repair on raw model replies, and times the text steps.

    python -m benchmarks.replies REPLIES.jsonl [--verbose]

A row holds `speaker`, `roster` (names and ids), `reply`, `addressed` (the names that it hands work
to), `flags` and `ambiguous`. Ambiguous rows are skipped.
"""

import argparse
import json
import re
import time
from collections import Counter
from pathlib import Path

from shared.souls.roster import Roster
from shared.souls.soul import Soul
from shared.surface import Presence
from shared.text.names import Names
from shared.text.polish import polish
from shared.text.split import split
from shared.text.tables import align_tables

PARAGRAPH = (
    "The token expires after an hour, so `refresh()` returns **nil**. @Agent-7 can you check?\n\n"
    "```go\nif err != nil {\n\treturn err\n}\n```\n| Step | Days |\n|-|-|\n| 修复 | 2 |\n\n"
)


def names_of(accounts: dict[str, str]) -> Names:
    souls = {name: Soul(id=name, name=name, path=Path(), body="") for name in accounts}
    return Names(Roster(souls), Presence(accounts))


def score(rows: list[dict], verbose: bool) -> None:
    counts: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for row in rows:
        accounts = {agent["name"]: agent["id"] for agent in row["roster"]}
        names, raw, speaker, flags = names_of(accounts), row["reply"], row["speaker"], row["flags"]
        shown = polish(raw, names, speaker, done=True)
        repaired = names.repair(shown, speaker)
        found, meant = set(repaired.handoffs), set(row["addressed"])
        labels = {name.lower() for name in re.findall(r'(?m)^"?([\w-]+)[:：]', shown)}
        others = {name.lower() for name in accounts if name != speaker}
        previews = (polish(raw[:end], names, speaker, done=False) for end in range(len(raw) + 1))
        checks = {
            "hand-offs exactly as labelled": (True, found == meant),
            "all meant hand-offs found": (meant, meant <= found),
            "no hand-off where none is meant": (not meant, not found),
            "own label gone": ("own_prefix" in flags, speaker.lower() not in labels),
            "teammates' labels gone": ("other_label_any_line" in flags, not labels & others),
            "NO_REPLY silent": ("no_reply" in flags, not shown),
            "no self-ping": ("self_mention" in flags, accounts[speaker] not in repaired.text),
            "every preview starts the whole": (True, all(map(shown.startswith, previews))),
        }
        for check, (applies, passed) in checks.items():
            totals[check] += bool(applies)
            counts[check] += bool(applies and passed)
            if verbose and applies and not passed:
                print(f"{check}: {speaker} {raw!r} -> {repaired.text!r}")
    for check, total in totals.items():
        print(f"{check:34} {counts[check]:3} of {total}")


def time_steps() -> None:
    names = names_of({f"Agent-{n}": str(10**17 + n) for n in range(100)})
    steps = {
        "polish": lambda text: polish(text, names, "Agent-0", done=False),
        "repair": lambda text: names.repair(text, "Agent-0"),
        "tables": lambda text: align_tables(text, names.readable),
        "split": lambda text: split(text, 2000),
    }
    for size in (4, 2_000, 10_000, 100_000):
        text = (PARAGRAPH * (size // len(PARAGRAPH) + 1))[:size]
        figures = []
        for name, step in steps.items():
            seconds = []
            for _ in range(7):
                start = time.process_time()
                step(text)
                seconds.append(time.process_time() - start)
            figures.append(f"{name} {sorted(seconds)[3] * 1000:6.2f}")
        print(f"{size:7} characters, median CPU ms: {'  '.join(figures)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("replies", type=Path)
    parser.add_argument("--verbose", action="store_true", help="print each miss")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.replies.read_bytes().splitlines() if line]
    score([row for row in rows if not row["ambiguous"]], arguments.verbose)
    time_steps()


if __name__ == "__main__":
    main()
