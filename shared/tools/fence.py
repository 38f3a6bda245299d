"""What may be read in a folder. Every workspace tool asks here."""

import asyncio
import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from shared.settings import Settings
from shared.tools.git import Git, repository_of
from shared.tools.tool import RESULT_LIMIT, Redact, ToolError

FILE_LIMIT = 10 << 20
LINE_LIMIT = 2000
# A file or folder of such a name, in any letter case, at any depth.
SECRET_NAMES = (
    "*.git", ".env*", "*.env", "mcp.json*", ".mcp.json", "agenthub.db*",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".ssh", ".gnupg", ".aws", ".kube", ".docker",
    ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", "credentials.json",
    "*.tfstate*",
)  # fmt: skip
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, SECRET_NAMES)), re.IGNORECASE)
# The first line of a key, or of one inside a string. Code that only names the header is no key.
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----([[:space:]]*$|(\\r|\\n| )*[0-9A-Za-z+/]{16})"
)
_REFUSAL = "{} is not there, or may not be read. List its folder to see what can be."


class Fence:
    def __init__(self, root: Path, settings: Settings) -> None:
        self.root = Path(os.path.realpath(root))
        self.settings = settings
        own = (settings.database.parent, settings.home / ".env", settings.home / "mcp.json")
        self._own = tuple(_folded(os.path.realpath(path)) for path in own)

    def git(self, folder: Path) -> Git:
        return Git(folder, self.root, self.settings)

    def name(self, path: Path) -> str:
        return os.fsencode(path.relative_to(self.root).as_posix()).decode(errors="replace")

    async def admit(self, written: str, *, must_exist: bool = True) -> Path:
        """The real path behind what the model wrote. Absent and forbidden look the same."""
        path = await asyncio.to_thread(locate, self.root, written, must_exist=must_exist)
        if await self.private([path]) or (path.is_file() and await self.keys([path])):
            raise ToolError(_REFUSAL.format(written))
        return path

    async def private(self, paths: Collection[Path]) -> set[Path]:
        """Those that are secret by name or ignored by git. They need not exist any more."""
        private, by_repository = await asyncio.to_thread(self._sort, paths)
        for top, names in by_repository.items():
            git, stdin = self.git(top), os.fsencode("\0".join(names))
            ignored = await git.fields("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin)
            private.update(names[name] for name in ignored)
        return private

    async def keys(self, files: Sequence[Path], git: Git | None = None, at: str = "") -> set[Path]:
        """Those that hold a private key under whatever name: now, or in the commit `at`."""
        if not at:
            files = await asyncio.to_thread(lambda: [f for f in files if _is_small_file(f)])
        if not files:
            return set()
        git = git or self.git(self.root)
        names = await git.fields(
            "grep", "-lzE", "--no-color", "-e", _PRIVATE_KEY, at or "--no-index",
            "--", *git.literal(files),
        )  # fmt: skip
        return {git.top / name.removeprefix(f"{at}:" if at else "") for name in names}

    def _sort(self, paths: Collection[Path]) -> tuple[set[Path], dict[Path, dict[str, Path]]]:
        """The plainly private paths, and the rest under each repository that has a say in them."""

        @cache
        def repositories(folder: Path) -> frozenset[Path]:
            if folder == self.root or not folder.is_relative_to(self.root):
                return frozenset({repository_of(folder) or self.root})
            return repositories(folder.parent) | {repository_of(folder) or self.root}

        @cache
        def is_linked(folder: Path) -> bool:
            return Path(os.path.realpath(folder)) != folder

        private = set()
        by_repository: dict[Path, dict[str, Path]] = defaultdict(dict)
        for path in paths:
            own = _folded(str(path)).startswith(self._own)
            names = path.parts[len(Path(os.path.commonpath([path, self.root])).parts) :]
            if own or any(map(_SECRET_NAME.match, names)) or is_linked(path.parent):
                private.add(path)
            elif path != self.root:
                for top in repositories(path.parent):
                    # Without "./", git would read a leading colon as a pathspec's magic.
                    by_repository[top][f"./{path.relative_to(top).as_posix()}"] = path
        return private, by_repository


def locate(root: Path, written: str, *, must_exist: bool = True) -> Path:
    """A path inside `root`, past any link, with no secret name in it."""
    try:
        plain = Path(os.path.normpath(root / written))
        if plain.is_relative_to(root):  # first, as merely resolving `\\host\x` reaches that host
            path = Path(os.path.realpath(plain))
            names = plain.relative_to(root).parts + path.relative_to(root).parts
            if not any(map(_SECRET_NAME.match, names)) and (not must_exist or _spelt(root, path)):
                return path
    except (OSError, ValueError):
        pass
    raise ToolError(_REFUSAL.format(written[:200]))


def read_lines(path: Path, start: int, end: int, redact: Redact) -> str:
    """Numbered lines, as many as fit in one result."""
    if not path.is_file():
        raise ToolError("That is a folder or a device, not a file.")
    if not _is_small_file(path):
        raise ToolError(f"That file is larger than {FILE_LIMIT >> 20} MB.")
    shown, room, number = [], RESULT_LIMIT - 100, 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise ToolError("That file is binary, or not UTF-8.")
                if number >= start:
                    shown.append(f"{number}\t" + clip(redact(line.rstrip("\r\n")), LINE_LIMIT))
                    room -= len(shown[-1]) + 1
                if room < 0:
                    shown[-1] = f"[There is more. Read on with start={number}.]"
                if room < 0 or number == end:
                    break
    except OSError as error:
        raise ToolError(f"That file cannot be read: {error.strerror}.") from None
    if number and not shown:
        raise ToolError(f"No lines from {start} to {number}, where the file or your range ends.")
    return "\n".join(shown) or "The file is empty."


def clip(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]} [line cut]"


def _spelt(root: Path, path: Path) -> bool:
    """Some file systems open one file under many spellings, while git's rules know only one."""
    steps = [each for each in (path, *path.parents) if each != root and each.is_relative_to(root)]
    return path.exists() and all(step.name in os.listdir(step.parent) for step in steps)  # noqa: PTH208


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= FILE_LIMIT


def _folded(path: str) -> str:
    return path.casefold() + os.sep
