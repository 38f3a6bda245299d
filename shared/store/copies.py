"""Copies of what the store holds. They are as private as it is, and appear whole or not at all."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shared.errors import SetupError
from shared.store.database import Store


@contextmanager
def new_private_file(target: Path) -> Iterator[Path]:
    """Yields an empty draft, which becomes the target if all goes well."""
    try:
        if target.exists():
            raise SetupError(f"{target} exists already. Choose another name, or remove it.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".agenthub-") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.rename(target)
    except OSError as error:
        raise SetupError(f"Cannot write {target}: {error.strerror}.") from None


async def back_up(store: Store, target: Path) -> None:
    """The store as of one moment. Writers go on meanwhile."""
    source = await store.connect()
    with new_private_file(target) as draft, store.explained():
        try:
            # Unlike a copy of the pages, this reads every row and takes no free space along.
            await source.connection.execute_fetchall("VACUUM INTO ?", [str(draft.absolute())])
        except sqlite3.OperationalError as error:
            raise SetupError(f"Cannot write {target}: {error}.") from None
