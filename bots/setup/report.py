"""What `doctor` has found, printed as it goes, in words that are safe to paste in public."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bots.setup.terminal import say
from shared.errors import SetupError
from shared.model.faults import ModelError


class Report:
    def __init__(self) -> None:
        self.failures = self.warnings = 0
        self.redact: Callable[[str], str] = str

    def ok(self, topic: str, text: str) -> None:
        self._print("ok", "green", topic, text)

    def warn(self, topic: str, text: str) -> None:
        """The team works, but perhaps not as the person expects."""
        self.warnings += 1
        self._print("warn", "yellow", topic, text)

    def fail(self, topic: str, text: str) -> None:
        self.failures += 1
        self._print("FAIL", "red", topic, text)

    @contextmanager
    def checking(self, topic: str, subject: str = "") -> Iterator[None]:
        """A fault inside ends this check, and the next one goes on."""
        try:
            yield
        except (SetupError, ModelError) as error:
            self.fail(topic, f"{subject}: {error}" if subject else str(error))

    def _print(self, verdict: str, style: str, topic: str, text: str) -> None:
        text = re.sub(rf"(?<!\S){re.escape(str(Path.home()))}\b", "~", self.redact(text))
        say(f"{verdict:<4}  {topic:<11} " + text.replace("\n", "\n" + " " * 18), style)
