"""Read-only tools for the folder that a SOUL names."""

import asyncio
import os
import re
from pathlib import Path

from shared.tools.fence import FILE_LIMIT, SECRET_NAMES, Fence, clip, read_lines
from shared.tools.git import OUTPUT_LIMIT, Git
from shared.tools.history import History
from shared.tools.tool import Redact, Tool, ToolError, tool_of

LIST_LIMIT = 300
MATCH_LIMIT = 100
MATCHES_PER_FILE = 20
PATTERN_LIMIT = 1000
_NOWHERE = "\x01agenthub\x02"  # the files that lack it are all files, the empty ones too
_HIT = re.compile(rb"([^\0]+)\0(\d+)\0([^\n]*)\n")
# Secrets are left out of the search itself, or its duration could tell what they hold.
_UNSEARCHED = [f":(exclude,icase,glob)**/{name}" for name in SECRET_NAMES]
_UNSEARCHED += [f"{spec}/**" for spec in _UNSEARCHED if "/." in spec or spec.endswith(".git")]


class Workspace:
    def __init__(self, fence: Fence, redact: Redact) -> None:
        self._fence, self._redact = fence, redact
        history = History(fence)
        self.tools: list[Tool] = [
            tool_of(self.list_files, "List a workspace folder, or a glob such as **/*.go"),
            tool_of(self.search_files, "Search the workspace by regex. path: a folder or glob"),
            tool_of(self.read_file, "Read a workspace file, or its lines start to end"),
            tool_of(history.git_log, "Recent commits"),
            tool_of(history.git_diff, "Diff of a commit or A..B; with none, uncommitted changes"),
        ]

    async def read_file(self, path: str, start: int = 1, end: int = 0) -> str:
        file = await self._fence.admit(path)
        return await asyncio.to_thread(read_lines, file, start, end, self._redact)

    async def list_files(self, path: str = "") -> str:
        if "*" in path:
            git, output = await self._grep(path, "-aLF", "-e", _NOWHERE)
            names = os.fsdecode(output).split("\0")[:-1][: LIST_LIMIT * 3]
            found = await self._without_private([git.top / name for name in names])
        else:
            place = await self._fence.admit(path)
            found = [place] if place.is_file() else await self._walk(place)
        lines = sorted(self._fence.name(each) + "/" * each.is_dir() for each in found[:LIST_LIMIT])
        if len(found) > LIST_LIMIT:
            lines.append("[There is more. List one folder, or use a glob.]")
        return "\n".join(lines) or "No files that may be read."

    async def search_files(self, pattern: str, path: str = "") -> str:
        if not 0 < len(pattern) <= PATTERN_LIMIT or "\0" in pattern:
            raise ToolError(f"Give a pattern of 1 to {PATTERN_LIMIT} characters.")
        any_case = [] if re.search(r"(?<!\\)[A-Z]", pattern) else ["-i"]
        try:
            git, output = await self._grep(path, "-nP", *any_case, "-e", pattern)
        except ToolError as error:
            if "USE_LIBPCRE" not in str(error):  # git can be built without Perl's syntax
                raise
            git, output = await self._grep(path, "-nE", *any_case, "-e", pattern)
        hits = await asyncio.to_thread(_hits_by_file, git, output)
        files = await self._without_private(list(hits))
        keys = await self._fence.keys(files[:MATCH_LIMIT])
        lines = [
            f"{self._fence.name(file)}:{number}: {clip(self._redact(line).strip(), 200)}"
            for file in files[:MATCH_LIMIT]
            if file not in keys
            for number, line in hits[file][: MATCHES_PER_FILE if len(files) > 1 else None]
        ]
        found = sum(len(hits[file]) for file in files if file not in keys)
        lines = lines[:MATCH_LIMIT]
        if found > len(lines) or len(output) >= OUTPUT_LIMIT:
            lines.append("[There are more matches. Narrow the pattern or the path.]")
        return "\n".join(lines) or "No matches."

    async def _grep(self, written: str, *options: str) -> tuple[Git, bytes]:
        split = written.rfind("/", 0, written.index("*")) + 1 if "*" in written else len(written)
        place, glob = await self._fence.admit(written[:split]), written[split:]
        git = self._fence.git(place)
        scope = git.literal([place])
        if glob:
            if ".." in glob.split("/") or "\0" in glob:
                raise ToolError("Write a glob such as src/**/*.go, without `..`.")
            stem = re.sub(r"[*?[\\]", r"\\\g<0>", git.name(place))
            scope = [f":(glob){stem}/{'' if '/' in glob else '**/'}{glob}"]
        command = ("grep", "-zI", "--no-index", "--exclude-standard", "--no-color", "--no-column")
        try:
            return git, await git.run(*command, *options, "--", *scope, *_UNSEARCHED)
        except ToolError as error:
            if "over limit" not in str(error):
                raise
        # Looking for huge files costs as much as a search, so it waits until git meets one.
        huge = await asyncio.to_thread(_huge_files, place)
        scope += [f":(exclude,literal){git.name(file)}" for file in huge]
        return git, await git.run(*command, *options, "--", *scope, *_UNSEARCHED)

    async def _walk(self, folder: Path) -> list[Path]:
        """Level by level, so that a large tree shows its top."""
        found: list[Path] = []
        level = [folder]
        while level and len(found) <= LIST_LIMIT:
            entries = await asyncio.to_thread(_entries, level)
            level = await self._without_private(entries)
            found += level
        return found

    async def _without_private(self, paths: list[Path]) -> list[Path]:
        paths = [path for path in paths if path.is_relative_to(self._fence.root)]
        private = await self._fence.private(paths)
        return [path for path in paths if path not in private]


def _entries(folders: list[Path]) -> list[Path]:
    entries: list[Path] = []
    for folder in folders:
        if len(entries) < LIST_LIMIT * 10 and not folder.is_symlink():
            _, subfolders, files = next(os.walk(folder), ("", [], []))
            names = sorted(subfolders) + sorted(files)
            entries += [folder / name for name in names[: LIST_LIMIT * 10]]
    return entries


def _hits_by_file(git: Git, output: bytes) -> dict[Path, list[tuple[int, str]]]:
    hits: dict[bytes, list[tuple[int, str]]] = {}
    position = 0
    while (hit := _HIT.match(output, position)) and len(hits) <= MATCH_LIMIT * 3:
        position, lines = hit.end(), hits.setdefault(hit[1], [])
        if len(lines) <= (MATCH_LIMIT if len(hits) == 1 else MATCHES_PER_FILE):
            lines.append((int(hit[2]), hit[3].decode("utf-8-sig", "replace")))
    files = {git.top / os.fsdecode(name): lines for name, lines in hits.items()}
    return {file: lines for file, lines in files.items() if not _is_huge(file)}


def _huge_files(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    files = (Path(folder, name) for folder, _, names in os.walk(place) for name in names)
    return [file for file in files if _is_huge(file)]


def _is_huge(file: Path) -> bool:
    try:
        return file.lstat().st_size > FILE_LIMIT
    except OSError:
        return False
