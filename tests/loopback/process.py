"""One run of the `agenthub` command, with its output in files or on a pseudo-terminal."""

import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pexpect

from tests.loopback.serving import PATIENCE, until

LAUNCHER = [sys.executable, "-P", str(Path(__file__).with_name("launcher.py"))]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))|\r")


@functools.cache
def _forker(interpreter_settings):
    """It ends when its input closes, which is when this process does."""
    return subprocess.Popen(
        [*LAUNCHER, "--fork"],
        env=dict(interpreter_settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


class Process:
    """Forked from a process that has the libraries imported, unless it is to start `cold`."""

    def __init__(self, arguments, home, environment, stdin="", *, cold=False):
        self._folder = tempfile.TemporaryDirectory(prefix="agenthub-output-")
        paths = [Path(self._folder.name, name) for name in ("0", "1", "2", "code")]
        given, self._out, self._err, self._code = paths
        for path in paths:
            path.touch()
        given.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        self._child = None
        if cold:
            with given.open() as source, self._out.open("w") as out, self._err.open("w") as err:
                streams = {"stdin": source, "stdout": out, "stderr": err}
                self._child = subprocess.Popen(
                    [*LAUNCHER, *arguments], cwd=home, env=environment, process_group=0, **streams
                )
            self.pid = self._child.pid
        else:
            early = [pair for pair in environment.items() if pair[0].startswith(_READ_AT_START)]
            forker = _forker(frozenset(early))
            order = {"arguments": list(arguments), "home": str(home), "environment": environment}
            print(json.dumps(order | {"folder": self._folder.name}), file=forker.stdin, flush=True)
            self.pid = int(forker.stdout.readline())

    @property
    def code(self):
        """The exit code, or None while it runs."""
        if self._child:
            return self._child.poll()
        written = self._code.read_text()
        return int(written) if written else None

    @property
    def stdout(self):
        return self._out.read_text("utf-8", "replace")

    @property
    def stderr(self):
        return self._err.read_text("utf-8", "replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    def signal(self, number):
        if self.code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    async def wait(self, seconds=PATIENCE):
        await until(lambda: self.code is not None, "the command to exit", seconds)
        return self.code

    async def close(self):
        if self.code is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)  # with its children, such as MCP servers
        await self.signal_and_wait(signal.SIGKILL)
        self._folder.cleanup()

    async def signal_and_wait(self, number):
        self.signal(number)
        return await self.wait()


class Terminal:
    """Unlike pexpect's own waits, these leave the event loop free to serve the command."""

    def __init__(self, arguments, home, environment):
        self._child = pexpect.spawn(
            LAUNCHER[0],
            [*LAUNCHER[1:], *arguments],
            cwd=home,
            env=environment | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"},
            dimensions=(50, 200),
            encoding="utf-8",
            codec_errors="replace",
        )
        self._child.delaybeforesend = None
        self._raw, self._expected_to = "", 0

    @property
    def raw(self):
        """All that it has written, with escape codes."""
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            while not self._child.closed:
                self._raw += self._child.read_nonblocking(1 << 16, timeout=0)
        return self._raw

    @property
    def output(self):
        return _ESCAPES.sub("", self.raw)

    async def expect(self, pattern, seconds=PATIENCE):
        """Wait for a regular expression to match, after the last match."""
        search = re.compile(pattern).search
        found = await until(lambda: search(self.output, self._expected_to), repr(pattern), seconds)
        self._expected_to = found.end()
        return found

    def press(self, keys):
        self._child.send(keys)

    def enter(self, line=""):
        self.press(f"{line}\r")

    async def wait(self, seconds=PATIENCE):
        def ended():
            return self.raw is not None and not self._child.isalive()  # reading unblocks its writes

        await until(ended, "the command to exit", seconds)
        return self._child.exitstatus

    async def close(self):
        self._child.close(force=True)
