"""A team folder, a loopback Discord, a scripted model, and the real command between them."""

import contextlib
import os
import signal
import sqlite3
import time
from pathlib import Path

import yaml

from tests.loopback.model import ModelServer
from tests.loopback.process import Process, Terminal
from tests.loopback.rest import DiscordServer
from tests.loopback.script import soul_mark
from tests.loopback.serving import PATIENCE, until
from tests.loopback.world import World

ROOT = Path(__file__).parents[2]
_NOT_INHERITED = ("OPENAI_", "DISCORD_", "AGENTHUB_")


class Stage:
    """`async with` starts the servers and writes the SOULs; `start()` runs the team.

    `.env` is written from `settings` before each command, while `settings` is not None.
    """

    def __init__(self, home, lag=0.0):
        self.home = Path(home)
        self.world = World()
        self.discord = DiscordServer(self.world, lag)
        self.gateway = self.discord.gateway
        self.model = ModelServer()
        self.settings = {}
        self.environ = {"AGENTHUB_EMBEDDINGS": "none"}  # gives way to `settings`
        self.cold = False  # True starts a new interpreter each time, as figures need
        self.team = None  # the latest `agenthub run`
        self.commands = []
        self._stack = contextlib.AsyncExitStack()

    async def __aenter__(self):
        await self._stack.enter_async_context(self.discord)
        await self._stack.enter_async_context(self.model)
        self.settings |= self.model.settings
        self.lead = self.add_agent("Tech-Lead", lead=True)
        self.ios = self.add_agent("iOS-Dev")
        self.go = self.add_agent("Go-Dev")
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    # The team folder

    def add_agent(self, name, *, token=True, **front_matter):
        """Write a SOUL. With a token, the agent has a bot in the server, which is returned."""
        self.soul(name, **front_matter)
        if not token:
            return None
        bot = self.world.add_bot(name)
        self.settings[token_name(bot)] = bot.token
        return bot

    def soul(self, name, body="You are an engineer.", **front_matter):
        """Write or replace a SOUL, which the scripted model will recognise."""
        agent = name.lower().replace(" ", "-")
        front = yaml.safe_dump({"name": name} | front_matter, allow_unicode=True)
        return self.write(
            f"souls/{agent}/SOUL.md", f"---\n{front}---\n{body}\n{soul_mark(agent)}\n"
        )

    def remove_token(self, bot):
        del self.settings[token_name(bot)]

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def sql(self, statement, *values):
        """Run one statement on the team's store, and return its rows."""
        uri = f"{(self.home / 'data' / 'agenthub.db').as_uri()}?mode=rw"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as store, store:
            return store.execute(statement, values).fetchall()

    # Commands

    def launch(self, *arguments, stdin=""):
        process = Process(map(str, arguments), self.home, self._prepare(), stdin, cold=self.cold)
        return self._keep(process)

    def terminal(self, *arguments):
        return self._keep(Terminal(map(str, arguments), self.home, self._prepare()))

    async def run(self, *arguments, stdin="", seconds=PATIENCE):
        """Run a subcommand to its end. The result has `code`, `stdout`, `stderr` and `output`."""
        process = self.launch(*arguments, stdin=stdin)
        await process.wait(seconds)
        return process

    async def start(self, online=None):
        """Run the team, and wait for these bots: by default, all whose token is set."""
        tokens = (self.settings or {}).values()
        with_tokens = [bot for bot in self.world.bots if bot.token in tokens]
        wanted = set(online or with_tokens or self.world.bots)
        self.team = self.launch("run")
        await self.until(lambda: wanted <= self.gateway.online(), "the bots to connect")

    async def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        team, self.team = self.team, None
        code = await team.signal_and_wait(how)
        await until(lambda: not self.gateway.online(), "the sockets to close")
        return code

    async def kill(self):
        await self.stop(signal.SIGKILL)

    @property
    def output(self):
        """What every command so far has printed or logged."""
        return "".join(command.output for command in self.commands)

    def _keep(self, command):
        self.commands.append(command)
        self._stack.push_async_callback(command.close)
        return command

    def _prepare(self):
        self.home.mkdir(parents=True, exist_ok=True)
        if self.settings is not None:
            lines = [f"{name}={value}\n" for name, value in self.settings.items()]
            self.write(".env", "".join(lines)).chmod(0o600)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_NOT_INHERITED) and not name.upper().endswith("_PROXY")
        }
        ours = {"LOOPBACK_DISCORD": self.discord.origin, "PYTHONPATH": str(ROOT)}
        ours |= {"PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1"}
        chosen = {k: v for k, v in self.environ.items() if k not in (self.settings or {})}
        return inherited | ours | chosen

    # Waiting

    async def until(self, holds, what="the condition", seconds=PATIENCE):
        """Wait until `holds()` is true, and return its value. Fails at once if the team exits."""

        def check():
            value = holds()
            running = self.team is None or self.team.code is None
            assert value or running, f"the team exited while we waited for {what}"
            return value

        return await until(check, what, seconds)

    async def see(self, text, channel=None, by=None, seconds=PATIENCE):
        """Wait until a bot's message shows the text, and return that message."""
        found = await self.until(lambda: self.world.showing(text, channel, by), repr(text), seconds)
        return found[0]

    async def ask(self, text, channel=None, author=None, **more):
        """Say something, and wait until a bot has posted there and the team is idle."""
        channel = channel or self.world.hub
        before = len(self.world.posts(channel))
        question = self.world.say(text, channel, author, **more)
        await self.until(lambda: self.world.posts(channel)[before:], f"an answer to {text!r}")
        await self.idle()
        return question

    async def logged(self, text):
        await self.until(lambda: text in self.output, f"{text!r} in the log")

    async def quiet(self, gap=0.3):
        """Wait until no model call is open, and the bots have done nothing for `gap` seconds."""
        began = time.monotonic()

        def still():
            calls = [call.done_at or time.monotonic() for call in self.model.calls]
            latest = max([began, *calls, *(event.at for event in self.world.events[-1:])])
            return time.monotonic() - latest > gap

        await self.until(still, "the team to fall quiet")

    async def idle(self):
        """Wait until the store holds no unfinished turn, and the team is quiet."""
        unfinished = "SELECT 1 FROM turns WHERE state IN ('queued', 'running')"
        await self.quiet(0.1)
        while self.sql(unfinished):
            await self.until(lambda: not self.sql(unfinished), "the turns to end")
            await self.quiet(0.1)

    async def recorded(self, message):
        """Wait until the ledger holds the message."""
        found = "SELECT 1 FROM messages WHERE id = ?"
        await self.until(lambda: self.sql(found, message["id"]), "the message to be recorded")

    # Interactions. Each waits for its answer, and returns the Interaction.

    async def slash(self, command, channel=None, user=None, /, **options):
        await self._listed(command, channel, user)
        return await self.answered(self.world.slash(command, channel, user, **options))

    async def autocomplete(self, command, channel=None, user=None, /, **options):
        await self._listed(command, channel, user)
        return await self.answered(self.world.autocomplete(command, channel, user, **options))

    async def click(self, message, label, user=None):
        return await self.answered(self.world.click(message, label, user))

    async def submit(self, opened, *values):
        return await self.answered(self.world.submit(opened, *values))

    async def answered(self, interaction):
        def done():
            silent_update = interaction.acknowledged and not interaction.answers
            return interaction.answered or silent_update

        await self.until(done, "an answer to the interaction")
        return interaction

    async def _listed(self, command, channel, user):
        name = command.removeprefix("/").split()[0]

        def listed():
            return any(each["name"] == name for _, each in self.world.commands(channel, user))

        await self.until(listed, f"/{name} to be listed")


def token_name(bot):
    return "DISCORD_TOKEN_" + bot.agent.upper().replace("-", "_")
