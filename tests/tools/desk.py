"""A real toolbox, store and memory in a scratch team folder, used as a turn uses them."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager, suppress

from shared.memory.memory import Memory
from shared.model.calls import ToolCall
from shared.records import Author, Conversation, Kind, Reader
from shared.settings import load_settings
from shared.souls.roster import SoulFolder
from shared.store.database import open_store
from shared.store.ledger import Ledger
from shared.tools.toolbox import Errand, Toolbox

HERE = Conversation("terminal", Kind.TERMINAL)
ANA = Author("1", "Ana")
API_KEY = "sk-0123456789abcdefghij"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def git(folder, *arguments):
    identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
    command = ["git", *identity, "-c", "commit.gpgSign=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder, files, message="Change"):
    write(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "-q")
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "-qm", message)


def call(tool, /, **arguments):
    return ToolCall("id", tool, json.dumps(arguments))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


class Desk:
    def __init__(self, settings, store):
        self.store, self.ledger = store, Ledger(store)
        self.souls = SoulFolder(settings.home / "souls")
        self.memory = Memory(settings, store, self.ledger, self.souls)
        self.toolbox = Toolbox(settings, store, self.memory)
        self.asked = []
        self.verdict = False

    async def approve(self, approval):
        self.asked.append(approval)
        return await self.verdict if isinstance(self.verdict, asyncio.Future) else self.verdict

    async def new_turn(self):
        ((request,),) = await self.store.write(
            "INSERT INTO requests " + await self._blank("requests") + " RETURNING id"
        )
        ((turn,),) = await self.store.write(
            "INSERT INTO turns "
            + await self._blank("turns", request=request, state="'running'")
            + " RETURNING id"
        )
        return turn

    async def _blank(self, table, **values):
        rows = await self.store.read('SELECT name FROM pragma_table_info(?) WHERE "notnull"', table)
        names = [name for (name,) in rows]
        return f"({','.join(names)}) VALUES ({','.join(str(values.get(n, 0)) for n in names)})"

    async def kit(self, turn=None, conversation=HERE, language="en"):
        self.turn = turn or await self.new_turn()
        errand = Errand(Reader(conversation, ANA.id, self.turn), ANA, language, self.approve)
        return await self.toolbox.kit(self.souls.current().souls["dev"], errand)

    async def use(self, tool, /, **arguments):
        """One call, in a turn of its own."""
        (result,) = await (await self.kit()).run([call(tool, **arguments)])
        return result

    async def outcomes(self):
        return [(each.tool, each.outcome) for each in await self.toolbox.calls(self.turn)]


@asynccontextmanager
async def open_desk(home, front_matter="", **variables):
    write(home, {"souls/dev/SOUL.md": f"---\n{front_matter}\n---\nYou write code."})
    settings = load_settings(
        home, {"OPENAI_API_KEY": API_KEY, "AGENTHUB_EMBEDDINGS": "none", **variables}
    )
    async with open_store(settings.database) as store:
        desk = Desk(settings, store)
        desk.toolbox.check(desk.souls.current())
        running = asyncio.create_task(desk.toolbox.run(desk.souls.current()))
        await asyncio.sleep(0)
        try:
            yield desk
        finally:
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running
