"""The `agenthub` command, writing its event loop's stalls to $WIDE_LOG as JSON lines.

$WIDE_MEMORY_CAP, in bytes, caps what it may allocate.
"""

import atexit
import json
import os
import resource
import runpy
import selectors
import sys
import time
from pathlib import Path

# The loop wakes this often, since a late waking is how another thread's hold on the GIL shows.
PULSE = 0.01
WORTH_NOTING = 0.001


def note(**facts):
    os.write(LOG, f"{json.dumps(facts)}\n".encode())


class WatchedSelector(selectors.DefaultSelector):
    """A stall lasts from when one wait should have ended until the next begins."""

    woke = None

    def select(self, timeout=None):
        now = time.monotonic()
        if self.woke and now - self.woke[0] > WORTH_NOTING:
            note(at=now, stall=now - self.woke[0], busy=time.thread_time() - self.woke[1])
        timeout = PULSE if timeout is None else min(timeout, PULSE)
        ready = super().select(timeout)
        self.woke = (min(time.monotonic(), now + timeout), time.thread_time())
        return ready


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main():
    note(pid=os.getpid())
    atexit.register(lambda: note(cpu=sum(os.times()[:4]), megabytes=peak_megabytes("self")))
    selectors.DefaultSelector = WatchedSelector
    if cap := int(os.environ.get("WIDE_MEMORY_CAP", 0)):
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    if sys.argv[1] == "run":
        launcher = Path(__file__).parents[2] / "tests" / "loopback" / "launcher.py"
        runpy.run_path(str(launcher), run_name="__main__")
    else:  # the launcher imports discord.py, which the other commands do without
        from bots.cli import main as agenthub

        sys.exit(agenthub())


if __name__ == "__main__":
    LOG = os.open(os.environ["WIDE_LOG"], os.O_WRONLY | os.O_APPEND)
    main()
