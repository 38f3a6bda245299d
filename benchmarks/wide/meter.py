"""One row of the table: what a watched process spent between two moments."""

import json
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.wide.watcher import peak_megabytes

HEAD = """\
| Case | Through | Size | Time ms | CPU ms | Memory MB | Stall ms | Stall CPU ms | Note |
|-|-|-|-:|-:|-:|-:|-:|-|"""
LONGEST_STALL = 0.05  # seconds; a longer one is printed in bold


class Watch:
    """What the watcher inside one process has written."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def facts(self, key):
        lines = self.path.read_text().split("\n")[:-1]
        return [fact for fact in map(json.loads, lines) if key in fact]

    @property
    def pid(self):
        return self.facts("pid")[0]["pid"]

    def usage(self):
        """CPU seconds so far, and peak megabytes."""
        if ended := self.facts("cpu"):
            return ended[0]["cpu"], ended[0]["megabytes"]
        return sum(psutil.Process(self.pid).cpu_times()[:4]), peak_megabytes(self.pid)

    def forget_peak(self):
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")


class Row:
    def __init__(self, *labels, watch):
        """With no `watch`, the process is yet to start, and all its life counts."""
        self.labels, self.watch = labels, watch
        self.times = []  # seconds, one for each repeat; with none, the row's own duration
        self.note = ""
        self._spent = 0
        if watch:
            watch.forget_peak()
            self._spent = watch.usage()[0]
        self._began = time.monotonic()

    @property
    def elapsed(self):
        return time.monotonic() - self._began

    def render(self):
        spent, megabytes = self.watch.usage()
        stalls = [each for each in self.watch.facts("stall") if each["at"] > self._began]
        figures = [
            f"{statistics.median(self.times) * 1000:,.0f}",
            f"{(spent - self._spent) / len(self.times) * 1000:,.0f}",
            f"{megabytes:,.0f}",
            *(_stall(max((each[key] for each in stalls), default=0)) for key in ("stall", "busy")),
        ]
        return line(*self.labels, *figures, self.note)


def line(*cells):
    return "| " + " | ".join(" ".join(str(c).replace("|", "/").split()) for c in cells) + " |"


def _stall(seconds):
    shown = f"{seconds * 1000:,.0f}"
    return f"**{shown}**" if seconds > LONGEST_STALL else shown
