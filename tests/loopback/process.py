"""One run of the `agenthub` command, with its output in files or on a pseudo-terminal."""

import contextlib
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
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))|\r")


class Process:
    def __init__(self, arguments, home, environment, stdin=""):
        self._folder = tempfile.TemporaryDirectory(prefix="agenthub-output-")
        self._in, self._out, self._err = (Path(self._folder.name, name) for name in "012")
        self._in.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with self._in.open() as given, self._out.open("w") as out, self._err.open("w") as err:
            self._child = subprocess.Popen(
                [*LAUNCHER, *arguments],
                cwd=home,
                env=environment,
                stdin=given,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def code(self):
        """The exit code, or None while it runs."""
        return self._child.poll()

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
