"""A workspace's commits and diffs, behind the same fence as its files."""

import asyncio
import re
from pathlib import Path

from shared.tools.fence import Fence
from shared.tools.git import Git
from shared.tools.tool import RESULT_LIMIT, ToolError

COMMIT_LIMIT = 100
FILES_IN_A_DIFF = 100
# No colon (`rev:path`), no leading dash (an option), and no braces (`^{tree}`).
_REVISION = re.compile(r"\w[\w./~^+-]{0,200}")
_NO_CHANGES = "No changes in files that may be read."
_NOT_WHOLE = "[This is not the whole diff. Give a path.]"
_PLAIN = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=all", "--no-color")


class History:
    def __init__(self, fence: Fence) -> None:
        self._fence = fence

    async def git_log(self, path: str = "", count: int = 20) -> str:
        git, scope = await self._open(path)
        log = await git.run(
            "log", f"-n{min(max(count, 1), COMMIT_LIMIT)}", "--format=%h %as %an: %s",
            await _commit(git, "HEAD"), "--", *scope,
        )  # fmt: skip
        return log.decode(errors="replace").rstrip() or "No commits."

    async def git_diff(self, commit: str = "", path: str = "") -> str:
        git, scope = await self._open(path)
        old, new = await _ends(git, commit.strip())
        if not new:
            await git.disarm_filters()
        compare = ("diff-tree", "-r", *_PLAIN, old, new) if new else ("diff-index", *_PLAIN, old)
        names = await _changed(git, compare, scope, working=not new)
        changed = [git.top / name for name in names[: FILES_IN_A_DIFF * 10]]
        hidden = await self._hidden(git, changed, compare, [new or "HEAD", old])
        allowed = [file for file in changed if file not in hidden]
        # Naming a file that became a folder would bring in everything below it.
        listed = "\0" + "\0".join(names)
        files = [file for file in allowed[:FILES_IN_A_DIFF] if f"\0{git.name(file)}/" not in listed]
        for version in (old, new):
            keys = await self._fence.keys(files, git, version)
            files = [file for file in files if file not in keys]
        more = len(allowed) > FILES_IN_A_DIFF or len(names) > len(changed)
        if not files:
            return _NOT_WHOLE if more else _NO_CHANGES
        root = self._fence.root
        relative = [f"--relative={git.name(root)}/"] if git.top in root.parents else []
        patch = await git.run(*compare, "-p", "-M", *relative, "--", *git.literal(files))
        if new and ".." not in commit:
            patch = await git.run("log", "-n1", "--format=%h %as %an%n%B", new, "--") + patch
        text = patch.rpartition(b"\n")[0].decode(errors="replace")  # a line may have been cut
        return f"{text}\n{_NOT_WHOLE}" if more or len(text) > RESULT_LIMIT else text

    async def _open(self, written: str) -> tuple[Git, list[str]]:
        path = await self._fence.admit(written, must_exist=False)
        git = self._fence.git(path)
        if not git.has_history:
            raise ToolError("That folder is in no git repository.")
        return git, git.literal([path])

    async def _hidden(
        self, git: Git, changed: list[Path], compare: tuple[str, ...], ends: list[str]
    ) -> set[Path]:
        """A private file is also private under its earlier names, and under one it gets here."""
        moves = ("-M", "--diff-filter=R", "--name-status", "-z")
        since = await git.fields("diff-index", "--cached", *_PLAIN, *moves, "HEAD", "--")
        for end in ends:
            since += await git.fields("log", "--format=", *moves, "HEAD", *ends, f"^{end}", "--")
        here = await git.fields(*compare, *moves, "--")
        aliases = await asyncio.to_thread(_aliases, git, changed, since, here)
        private = await self._fence.private(set().union(*aliases.values()))
        return {file for file in changed if aliases[file] & private}


async def _changed(
    git: Git, compare: tuple[str, ...], scope: list[str], *, working: bool
) -> list[str]:
    if not working:
        return await git.fields(*compare, "--no-renames", "--name-only", "-z", "--", *scope)
    # --name-only goes by timestamps, so after a copy it would name every file.
    counts = await git.fields(*compare, "--no-renames", "--numstat", "-z", "--", *scope)
    return [line.split("\t", 2)[2] for line in counts]


def _aliases(
    git: Git, files: list[Path], since: list[str], here: list[str]
) -> dict[Path, set[Path]]:
    """Each file's names. `since` and `here` hold renames as status, old name, new name."""
    later: dict[str, set[str]] = {}
    renames = since + here  # the newest first
    for before, after in zip(renames[1::3], renames[2::3], strict=True):
        later.setdefault(before, set()).update({after, *later.get(after, ())})
    for before, after in zip(here[1::3], here[2::3], strict=True):
        later.setdefault(after, set()).add(before)
    return {f: {f, *(git.top / name for name in later.get(git.name(f), ()))} for f in files}


async def _ends(git: Git, written: str) -> tuple[str, str]:
    """What to compare, as object ids. An empty second one stands for the working files."""
    if not written:
        return await _commit(git, "HEAD"), ""
    if span := re.fullmatch(r"(.+?)(\.\.\.?)(.*)", written):
        old, new = await _commit(git, span[1]), await _commit(git, span[3] or "HEAD")
        if span[2] == "...":
            old = (await git.run("merge-base", old, new)).decode().strip() or old
        return old, new
    new = await _commit(git, written)
    parent = await git.run("rev-parse", "--verify", "--quiet", f"{new}^")
    return (parent or await git.run("hash-object", "-t", "tree", "--stdin")).decode().strip(), new


async def _commit(git: Git, revision: str) -> str:
    if _REVISION.fullmatch(revision) and ".." not in revision:
        found = await git.run("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
        if found:
            return found.decode().strip()
    raise ToolError(f"{revision[:80]} is not a commit. Give a hash, a branch, HEAD~1 or A..B.")
