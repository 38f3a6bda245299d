"""What the steps of `init` share: the flags, the questions, and `.env`."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar, cast

import questionary

from bots.setup.folder import save_settings
from bots.setup.terminal import plain, say
from shared.errors import SetupError
from shared.settings import Settings, load_settings, read_env_file

Value = TypeVar("Value")


class Wizard:
    """Without a terminal, each question takes its default, or names the flag that answers it."""

    def __init__(
        self, home: Path, environ: Mapping[str, str], flags: Namespace, *, interactive: bool
    ) -> None:
        self.home, self.flags, self.interactive = home, flags, interactive
        self.environ = {name.upper(): value for name, value in environ.items()}
        self.settings = load_settings(home, self.environ)
        self.unfinished: list[str] = []  # what the person has to do before running `init` again

    def written(self) -> dict[str, str]:
        return read_env_file(self.home / ".env")

    def with_values(self, values: Mapping[str, str]) -> Settings:
        """The settings as these values would make them. A bad one raises SetupError."""
        try:
            return load_settings(self.home, {**self.environ, **values})
        except SetupError as error:
            raise SetupError(str(error).replace(" Fix it in .env.", "")) from None

    def save(self, values: Mapping[str, str]) -> None:
        self.settings = self.with_values(values)
        self.environ.update(values)
        save_settings(self.home / ".env", values)

    def heading(self, text: str) -> None:
        say(f"\n{text}", "bold")

    def done(self, text: str) -> None:
        say(self.settings.redact(f"✓ {text}"), "green")

    def complain(self, text: str) -> None:
        """Say what was wrong with an answer, before asking again."""
        if not self.interactive:
            raise SetupError(plain(self.settings.redact(text)))
        say(self.settings.redact(f"✗ {text}"), "red")

    async def type_in(self, question: str, default: str = "") -> str:
        if not self.interactive:
            return default
        return str(await questionary.text(question, default).unsafe_ask_async()).strip()

    async def paste(self, question: str) -> str:
        if not self.interactive:
            return ""
        return str(await questionary.password(question).unsafe_ask_async()).strip("\"'“” \t\r\n")

    async def confirm(self, question: str) -> bool:
        if not self.interactive:
            return True
        # Waiting for Enter keeps the Enter after a "y" from answering the next question.
        return bool(await questionary.confirm(plain(question), auto_enter=False).unsafe_ask_async())

    async def choose(self, question: str, choices: Mapping[str, Value], *, flag: str) -> Value:
        if not self.interactive:
            raise SetupError(f"There is no terminal to ask in. Run this again with {flag}.")
        prompt = questionary.select(
            question,
            [questionary.Choice(plain(title), title) for title in choices],
            instruction="(arrows or type to find it, then Enter)",
            use_search_filter=True,
            use_jk_keys=False,
        )
        return choices[cast(str, await prompt.unsafe_ask_async())]
