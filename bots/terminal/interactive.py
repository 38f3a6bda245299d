"""The talk on a terminal. Growing answers stand above the input line; finished ones scroll away."""

import asyncio
import sys
import time
from contextlib import suppress

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples, to_formatted_text
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from rich.console import Console, RenderableType
from rich.text import Text

from bots.terminal import looks
from bots.terminal.talk import Talk, harmless
from bots.transcript import Speech, Transcript
from shared.errors import SetupError
from shared.records import Conversation
from shared.surface import Approval
from shared.team import Team

_ROWS_FOR_INPUT = 4
_RESTS = 10  # times as long as the previews took to lay out
_VERDICTS = {"y": True, "yes": True, "n": False, "no": False, "": False}


class Interactive(Transcript):
    def __init__(self, team: Team) -> None:
        super().__init__()
        self.talk = Talk(team, self)
        self._console = Console(file=sys.__stdout__, highlight=False, legacy_windows=False)
        self._entered = asyncio.Queue[str]()
        self._growing: StyleAndTextTuples = []
        self._verdict: asyncio.Future[bool] | None = None
        self._approving, self._printing = asyncio.Lock(), asyncio.Lock()
        self._session = PromptSession[str](
            self._prompt, key_bindings=self._keys(), erase_when_done=True, prompt_continuation="  "
        )
        # One prompt for the whole run, so that no key is lost between two lines.
        self._session.default_buffer.accept_handler = self._accept
        self._session.app.max_render_postpone_time = None

    async def run(self) -> int:
        roster = self.talk.team.souls.current()
        names = Text(", ").join(looks.name_look(agent, roster) for agent in roster.souls)
        await self._print(names + looks.remark("   /help for help, Ctrl-D to leave"))
        tasks = [asyncio.create_task(each()) for each in (self._read, self._obey, self._draw)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            with suppress(EOFError):
                done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        return 0

    async def approve(self, conversation: Conversation, agent: str, approval: Approval) -> bool:
        name = self.talk.team.souls.known.name(agent)
        request = harmless(f"{name} wants to run {approval.tool} with\n{approval.arguments}")
        try:
            async with asyncio.timeout(approval.seconds), self._approving:
                await self._print(Text(request, "yellow"))
                self._verdict = asyncio.get_running_loop().create_future()
                self.changed.set()
                try:
                    return await self._verdict
                finally:
                    self._verdict = None
                    self.changed.set()
        except TimeoutError:
            await self._print(looks.remark(f"No answer came, so {approval.tool} was not run."))
            return False

    async def _read(self) -> None:
        await self._session.prompt_async(set_exception_handler=False)

    async def _obey(self) -> None:
        while True:
            line = await self._entered.get()
            await self._print(looks.own_words(line))
            try:
                if reply := await self.talk.enter(line):
                    await self._print(looks.remark(reply))
            except SetupError as error:
                await self._print(Text(harmless(str(error)), "red"))

    async def _draw(self) -> None:
        while True:
            await self.changed.wait()
            self.changed.clear()
            final, roster = self.take_final(), self.talk.team.souls.known
            began = time.thread_time()
            self._growing = self._previews(self.speeches)
            effort = time.thread_time() - began
            if said := [each for each in final if each.text or each.post.footnote]:
                looked = (looks.speech_look(speech, roster) for speech in said)
                await self._print(*await asyncio.to_thread(list[RenderableType], looked))
            self._session.app.invalidate()
            await asyncio.sleep(effort * _RESTS)

    def _previews(self, speeches: list[Speech]) -> StyleAndTextTuples:
        """Each speaker's name and last lines, in equal shares of the screen."""
        roster = self.talk.team.souls.known
        rows = self._session.output.get_size().rows - _ROWS_FOR_INPUT
        shown, lines = speeches[: max(rows // 3, 1)], []
        for speech in shown:
            name, *body = self._lines(looks.speech_look(speech, roster))
            lines += [name, *body[-max(rows // len(shown) - 2, 1) :], ""]
        return to_formatted_text(ANSI("".join(f"{line}\n" for line in lines)))

    async def _print(self, *parts: RenderableType) -> None:
        app = self._session.app
        async with self._printing:  # in order, though a long answer takes a while to lay out
            lines = await asyncio.to_thread(
                lambda: [x for p in parts for x in [*self._lines(p), ""]]
            )
            with set_app(app):
                async with in_terminal():
                    app.output.enable_autowrap()
                    app.output.write_raw("".join(f"{line}\n" for line in lines))
                    app.output.flush()

    def _lines(self, look: RenderableType) -> list[str]:
        # One column short, since the prompt would wrap a full line.
        self._console.width = self._session.output.get_size().columns - 1
        return looks.lines_of(look, self._console)

    def _prompt(self) -> StyleAndTextTuples:
        return [*self._growing, ("bold", "Run it? [y/N] " if self._verdict else "> ")]

    def _accept(self, buffer: Buffer) -> bool:
        answer = buffer.text.strip().lower()
        if self._verdict and not self._verdict.done() and answer in _VERDICTS:
            self._verdict.set_result(_VERDICTS[answer])
        elif answer:
            self._entered.put_nowait(buffer.text)
        return False  # empties the line

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("c-c")
        @keys.add("<sigint>")
        def stop(event: KeyPressEvent) -> None:
            if self.speeches or not event.current_buffer.text:
                self._entered.put_nowait("/stop")
            else:
                event.current_buffer.reset()

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        return keys
