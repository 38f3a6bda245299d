"""The connection to the store, and its numbered migrations."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import aiosqlite
from filelock import AsyncFileLock, FileLock, Timeout

from shared.errors import SetupError
from shared.recall.terms import terms

Row = sqlite3.Row

APPLICATION_ID = 0x41487562  # "AHub"
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
_BUSY_SECONDS = 120
_DAMAGED = "is damaged. Nothing was overwritten. Move it aside, or put a backup in its place."
_FAULTS = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space and start again.",
    sqlite3.SQLITE_IOERR: "cannot be written. Check that the disk is sound and has free space.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: "is read-only. Give this user write access to it and its folder.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Give this user access to it and its folder.",
    sqlite3.SQLITE_BUSY: "is held by another program. Close that program and start again.",
}


class StoreError(SetupError):
    """The file cannot be used, so nothing more can be promised."""


class Session:
    """One connection, on a thread of its own."""

    def __init__(self, store: "Store", connection: aiosqlite.Connection) -> None:
        self._store, self.connection = store, connection

    async def run(self, sql: str, *values: object) -> list[Row]:
        with self._store.explained():
            return list(await self.connection.execute_fetchall(sql, values))

    async def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._store.explained():
            await self.connection.executemany(sql, rows)


class Store:
    """One writer and one reader, so that reading never waits for a write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failure: asyncio.Future[StoreError] = asyncio.get_running_loop().create_future()
        # Takes the mentions of agents out of what is indexed. The index sets it, knowing the team.
        self.unaddressed: Callable[[str], str] = str
        self._writing = asyncio.Lock()
        self._connections = AsyncExitStack()

    async def read(self, sql: str, *values: object) -> list[Row]:
        return await self._reader.run(sql, *values)

    async def write(self, sql: str, *values: object) -> list[Row]:
        async with self._writing:
            return await self._writer.run(sql, *values)

    @asynccontextmanager
    async def transaction(self, *, locking: bool = True) -> AsyncIterator[Session]:
        """Every other write waits meanwhile, so await nothing but the session inside."""
        async with self._writing:
            try:
                await self._writer.run("BEGIN IMMEDIATE" if locking else "BEGIN")
                yield self._writer
                await self._writer.run("COMMIT")
            except BaseException:
                await self._writer.connection.rollback()
                raise

    async def get(self, key: str) -> str:
        rows = await self.read("SELECT value FROM state WHERE key = ?", key)
        return str(rows[0][0]) if rows else ""

    async def put(self, key: str, value: str) -> None:
        await self.write("INSERT OR REPLACE INTO state VALUES (?, ?)", key, value)

    async def count(self, table: str) -> int:
        return int((await self.read(f"SELECT count(*) FROM {table}"))[0][0])

    async def connect(self) -> Session:
        """A further connection, for slow reads. It closes with the store."""
        with self.explained():
            connection = await self._connections.enter_async_context(
                aiosqlite.connect(self.path, isolation_level=None, timeout=_BUSY_SECONDS)
            )
        connection.row_factory = Row
        return Session(self, connection)

    def on_close(self, close: Callable[[], Awaitable[None]]) -> None:
        self._connections.push_async_callback(close)

    def is_shared(self) -> bool:
        return is_running(self.path)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            fault = _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if fault is None:
                raise
            failure = StoreError(f"The store {self.path} {fault}")
            if not self.failure.done():
                self.failure.set_result(failure)
            raise failure from None

    async def _open(self) -> None:
        self._writer = await self.connect()
        await self._writer.connection.create_function(
            "terms", 1, lambda text: " ".join(terms(self.unaddressed(text)))
        )
        behind = await self._version() < len(MIGRATIONS)
        # NORMAL survives any crash of the process. What a power cut takes, catch-up reads again.
        for pragma in ("synchronous = NORMAL", "secure_delete = ON", "foreign_keys = ON"):
            await self._writer.run(f"PRAGMA {pragma}")
        # Two commands may start together, and SQLite does not wait to change the journal mode.
        migrating = AsyncFileLock(self.path.with_suffix(".migrating"), mode=0o600)
        async with migrating if behind else nullcontext():
            await self._writer.run("PRAGMA journal_mode = WAL")
            await self._migrate()
        self._reader = await self.connect()

    async def _version(self) -> int:
        ((version, application, tables),) = await self._writer.run(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)"
            " FROM pragma_user_version, pragma_application_id"
        )
        if version > len(MIGRATIONS):
            raise StoreError(f"The store {self.path} is from a newer release. Upgrade agenthub.")
        if tables and application != APPLICATION_ID:
            raise StoreError(f"{self.path} is another program's database. Move it aside.")
        return int(version)

    async def _migrate(self) -> None:
        applied = await self._version()
        for number, step in enumerate(MIGRATIONS[applied:], applied + 1):
            with self.explained():
                await self._writer.connection.executescript(
                    f"BEGIN IMMEDIATE; {step.read_text('utf-8')}; PRAGMA user_version = {number};"
                    f" PRAGMA application_id = {APPLICATION_ID}; COMMIT;"
                )


@asynccontextmanager
async def open_store(path: Path) -> AsyncIterator[Store]:
    create_private(path)
    store = Store(path)
    async with store._connections:
        await store._open()
        yield store


def create_private(path: Path) -> None:
    """Readable by its owner only. SQLite gives its side files the same mode."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing a file would drop this process's SQLite locks on it
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StoreError(f"Cannot create {path}: {error.strerror}.") from None


@contextmanager
def sole_runner(path: Path, wait: float = 0.5) -> Iterator[None]:
    """Held by `agenthub run`. The system frees it however the process ends."""
    create_private(path)
    try:
        lock = FileLock(path.with_suffix(".lock"), mode=0o600).acquire(timeout=wait)
    except Timeout:
        raise SetupError(f"Another `agenthub run` is using {path}. Stop it first.") from None
    with lock:
        yield


def is_running(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with sole_runner(path, wait=0):
            return False
    except SetupError:
        return True
