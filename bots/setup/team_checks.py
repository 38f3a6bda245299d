"""The checks that need no Discord: the team folder, the models and the store."""

import asyncio
import os
import shutil
import sqlite3
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from urllib.parse import urlsplit

from huggingface_hub import try_to_load_from_cache

from bots.setup.folder import overridden
from bots.setup.report import Report
from shared.errors import SetupError, closest
from shared.memory.memory import Memory
from shared.model.endpoint import Endpoint, endpoints_for
from shared.model.probe import probe
from shared.proxy import proxy_for
from shared.recall.embedders import MODELS, load_embedder
from shared.settings import Settings, token_name
from shared.souls.roster import Roster, SoulFolder
from shared.store.database import APPLICATION_ID, MIGRATIONS, Store, open_store
from shared.store.ledger import Ledger
from shared.tools.toolbox import Toolbox

_LOW_DISK = 200 << 20


def check_settings(report: Report, settings: Settings) -> None:
    _check_private(report, "settings", settings.home / ".env")
    for name in overridden(settings):
        report.warn("settings", f"The environment overrides {name} in .env. Unset one of them.")
    proxy = proxy_for("https://discord.com", settings)
    if settings.http_port and not settings.http_token.get_secret_value():
        raise SetupError("AGENTHUB_HTTP_PORT needs AGENTHUB_HTTP_TOKEN. Set it to a long secret.")
    route = "through a proxy" if proxy else "no proxy"
    report.ok("settings", f"language {settings.language}, time zone {settings.zone}, {route}")


def _check_private(report: Report, topic: str, path: Path) -> None:
    # Windows has no such modes: there, a file inherits its folder's access list.
    if os.name == "posix" and path.exists() and path.stat().st_mode & 0o077:
        report.fail(topic, f"Other users can read {path}. Run: chmod 600 {path}")


def check_souls(report: Report, settings: Settings, souls: SoulFolder) -> None:
    roster = souls.current()
    report.ok("SOULs", ", ".join(soul.name for soul in roster.souls.values()))
    for folder in sorted(souls.folder.glob("[!.]*/")):
        if folder.is_dir() and folder.name.lower() not in (*roster.souls, "skills"):
            report.warn("SOULs", f"{folder} is no agent. Put a SOUL.md directly in it.")
    expected = [token_name(agent) for agent in roster.souls]
    for name in sorted(set(settings.token_names) - set(expected)):
        meant = closest(name, [each for each in expected if not settings.variable(each)], 0.85)
        remedy = f"Did you mean {meant}?" if meant else "Remove it, or add its folder to souls/."
        report.warn("tokens", f"{name} belongs to no agent. {remedy}")


@asynccontextmanager
async def _scratch_store() -> AsyncIterator[Store]:
    """For parts that need a store, since opening the real one would create or migrate it."""
    with tempfile.TemporaryDirectory() as folder:
        async with open_store(Path(folder, "scratch.db")) as store:
            yield store


async def check_tools(report: Report, settings: Settings, souls: SoulFolder) -> None:
    async with _scratch_store() as store:
        memory = Memory(settings, store, Ledger(store), souls)
        Toolbox(settings, store, memory).check(souls.current())
    report.ok("tools", "every workspace, skill and MCP server that a SOUL names is configured")


async def check_models(report: Report, settings: Settings, roster: Roster) -> None:
    endpoints: dict[Endpoint, None] = {}
    faults: dict[str, None] = {}  # agents mostly share an endpoint, and so its faults
    for soul in roster.souls.values():
        try:
            endpoints |= dict.fromkeys(endpoints_for(soul, settings))
        except SetupError as error:
            faults[str(error)] = None
    for fault in faults:
        report.fail("model", fault)
    await asyncio.gather(*(_check_model(report, settings, each) for each in endpoints))


async def _check_model(report: Report, settings: Settings, endpoint: Endpoint) -> None:
    name = f"{endpoint.model} at {urlsplit(endpoint.base_url).hostname}"
    with report.checking("model", name):
        await probe(endpoint, settings)
        report.ok("model", f"{name} answers")


async def check_embeddings(report: Report, settings: Settings) -> None:
    choice = settings.embeddings
    if choice == "none":
        report.ok("embeddings", "none, so recall goes by words alone")
        return
    if choice == "english" and settings.language != "en":
        report.warn("embeddings", "They know English only. Set AGENTHUB_EMBEDDINGS=multilingual.")
    if not all(isinstance(try_to_load_from_cache(*file), str) for file in MODELS.get(choice, [])):
        report.warn(
            "embeddings",
            f"The {choice} model is not downloaded yet, so recall goes by words alone. `agenthub "
            "run` fetches it from huggingface.co; if that is blocked, set HTTPS_PROXY in .env.",
        )
        return
    async with _scratch_store() as store:
        embedder = await load_embedder(settings, store)
        vector = await embedder.embed_query("hello")
    report.ok("embeddings", f"{embedder.name} works ({len(vector)} dimensions)")


async def check_store(report: Report, settings: Settings) -> None:
    path = settings.database
    nearest = next(each for each in (path, path.parent, settings.home) if os.access(each, os.F_OK))
    if not os.access(nearest, os.W_OK):
        raise SetupError(f"Cannot write to {nearest}. Give this user write access to it.")
    if shutil.disk_usage(nearest).free < _LOW_DISK:
        report.warn("store", f"The disk has under {_LOW_DISK >> 20} MB left. Free some space.")
    if nearest != path:
        report.ok("store", f"{path} will be created on the first run")
        return
    _check_private(report, "store", path)
    with Store(path).explained():
        await asyncio.to_thread(_inspect, path)
    report.ok("store", f"{path} is sound ({path.stat().st_size / 1e6:.1f} MB)")


def _inspect(path: Path) -> None:
    # Read-only would leave new side files behind; read-write would fold an existing one in.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)) as db:
        version, application, tables = db.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise SetupError(f"{path} is another program's database. Move it aside.")
        if version > len(MIGRATIONS):
            raise SetupError(f"{path} is from a newer release. Upgrade agenthub.")
        if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise SetupError(f"{path} is damaged. Move it aside, or put a backup in its place.")
