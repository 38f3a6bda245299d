"""A workspace's commits and diffs, behind the same fence as its files."""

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
        names = await git.fields(*compare, "--no-renames", "--name-only", "-z", "--", *scope)
        changed = [git.top / name for name in names]
        hidden = await self._hidden(git, changed, compare, [new or "HEAD", old])
        # Naming a file that became a folder would bring in everything below it.
        above_hidden = {folder for file in hidden for folder in file.parents}
        allowed = [file for file in changed if file not in hidden and file not in above_hidden]
        files = allowed[:FILES_IN_A_DIFF]
        for version in (old, new):
            keys = await self._fence.keys(files, git, version)
            files = [file for file in files if file not in keys]
        if not files:
            return _NO_CHANGES
        root = self._fence.root
        relative = [f"--relative={git.name(root)}/"] if git.top in root.parents else []
        patch = await git.run(*compare, "-p", "-M", *relative, "--", *git.literal(files))
        if new and ".." not in commit:
            patch = await git.run("log", "-n1", "--format=%h %as %an%n%B", new, "--") + patch
        text = patch.rpartition(b"\n")[0].decode(errors="replace")  # a line may have been cut
        if len(allowed) > FILES_IN_A_DIFF or len(text) > RESULT_LIMIT:
            text += "\n[This is not the whole diff. Give a path.]"
        return text or _NO_CHANGES

    async def _open(self, written: str) -> tuple[Git, list[str]]:
        path = await self._fence.admit(written, must_exist=False)
        git = self._fence.git(path)
        if not git.has_history:
            raise ToolError("That folder is in no git repository.")
        return git, git.literal([path])

    async def _hidden(
        self, git: Git, changed: list[Path], compare: tuple[str, ...], ends: list[str]
    ) -> set[Path]:
        """A private file is also private under the names that it had before, or moves to here."""
        moves = ("-M", "--diff-filter=R", "--name-status", "-z")
        since = await git.fields("diff-index", "--cached", *_PLAIN, *moves, "HEAD", "--")
        for end in ends:
            since += await git.fields("log", "--format=", *moves, "HEAD", *ends, f"^{end}", "--")
        here = await git.fields(*compare, *moves, "--")
        newest_first = _renames(git, since + here)
        named = {*changed, *(name for rename in newest_first for name in rename)}
        hidden = await self._fence.private(named)
        for before, after in newest_first:
            if after in hidden:
                hidden.add(before)
        return hidden | {after for before, after in _renames(git, here) if before in hidden}


def _renames(git: Git, fields: list[str]) -> list[tuple[Path, Path]]:
    return [(git.top / a, git.top / b) for a, b in zip(fields[1::3], fields[2::3], strict=True)]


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
