"""Running git on a folder whose repository may hold any configuration."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from shared.settings import Settings
from shared.tools.tool import ToolError

SECONDS = 10
OUTPUT_LIMIT = 2 << 20
_INHERITED = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "SYSTEMROOT")  # to find global ignores
_ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_ALLOW_PROTOCOL": "none",  # a partial clone would fetch, through any program it names
    "GIT_ALLOC_LIMIT": "128m",  # git reads each file whole
}
_CONFIG = {
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.preloadIndex": "false",  # its 20 threads would starve the event loop
    "core.quotePath": "false",
    "color.ui": "never",
    "log.showSignature": "false",
    "log.follow": "false",
    "diff.relative": "false",
    "grep.fallbackToNoIndex": "false",
}


class Git:
    """Runs at the top of the repository that holds `folder`, or else in `root` with no history."""

    def __init__(self, folder: Path, root: Path, settings: Settings) -> None:
        top = repository_of(folder)
        self.has_history = top is not None
        self.top = top or root
        self._store = top / ".git" if top else Path(_empty_repository().name)
        self._inherited = {n: settings.variable(n) for n in _INHERITED if settings.variable(n)}
        self._config = dict(_CONFIG)

    def name(self, path: Path) -> str:
        return path.relative_to(self.top).as_posix()

    def literal(self, paths: Iterable[Path]) -> list[str]:
        return [f":(literal){self.name(path)}" if path != self.top else "." for path in paths]

    async def disarm_filters(self) -> None:
        """Comparing working files would run the programs that `filter.*` names."""
        for key in await self.fields("config", "-z", "--list", "--name-only"):
            if re.fullmatch(r"filter\..*\.(clean|process|required)", key):
                self._config[key] = ""

    async def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """Output that ends each field with NUL. Only the whole of it will do."""
        output = await self.run(*arguments, stdin=stdin)
        if len(output) >= OUTPUT_LIMIT:
            raise ToolError("That covers too many files. Give a narrower path.")
        return os.fsdecode(output).split("\0")[:-1]

    async def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """The output, up to OUTPUT_LIMIT. Status 1, which means "none found", is no error."""
        program = shutil.which("git")
        if program is None:
            raise ToolError("git is not installed here. Tell the operator.")
        config = {"GIT_CONFIG_COUNT": str(len(self._config))}
        for number, (key, value) in enumerate(self._config.items()):
            config |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            program, f"--git-dir={self._store}", f"--work-tree={self.top}", *arguments,
            cwd=self.top, env=self._inherited | _ENVIRONMENT | config,
            stdin=pipe, stdout=pipe, stderr=pipe,
        )  # fmt: skip
        assert process.stdin and process.stdout and process.stderr
        try:
            async with asyncio.timeout(SECONDS):
                process.stdin.write(stdin)
                process.stdin.close()
                output, errors = await asyncio.gather(
                    _read(process, process.stdout), _read(process, process.stderr)
                )
                status = await process.wait()
        except TimeoutError:
            raise ToolError(f"Stopped after {SECONDS} seconds. Ask for less.") from None
        finally:
            if process.returncode is None:
                _kill(process)
                await process.communicate()
        if status not in (0, 1) and len(output) < OUTPUT_LIMIT:
            raise ToolError(f"git: {errors.decode(errors='replace').strip()[-300:]}")
        return output


async def _read(process: asyncio.subprocess.Process, stream: asyncio.StreamReader) -> bytes:
    try:
        output = await stream.readexactly(OUTPUT_LIMIT)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    _kill(process)
    await stream.read()  # a process is not over until its pipes are empty
    return output


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()


def repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if _is_top(each)), None)


def _is_top(folder: Path) -> bool:
    store = folder / ".git"
    return os.path.isfile(store) or os.path.isfile(store / "HEAD")  # noqa: PTH113 (never raises)


@cache
def _empty_repository() -> "tempfile.TemporaryDirectory[str]":
    """git reads .gitignore files only inside a repository."""
    folder = tempfile.TemporaryDirectory(prefix="agenthub-")
    for name in ("objects", "refs"):
        Path(folder.name, name).mkdir()
    Path(folder.name, "HEAD").write_text("ref: refs/heads/main\n")
    return folder
