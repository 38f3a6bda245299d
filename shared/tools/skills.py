"""Skills: folders in the Agent Skills format. The prompt names them; the rest loads on demand."""

import asyncio
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import yaml

from shared.errors import SetupError, read_text
from shared.souls.soul import Soul, split_front_matter
from shared.tools.fence import locate, read_lines
from shared.tools.tool import RESULT_LIMIT, Redact, ToolError, tool_of

log = logging.getLogger(__name__)

SKILL_LIMIT = 256 << 10
DESCRIPTION_LIMIT = 1024
_FILES_LISTED = 50


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    file: Path
    body: str


class SkillShelf:
    """Rereads the files that changed. A broken edit leaves the last good version in use."""

    def __init__(self) -> None:
        self._read: dict[Path, tuple[tuple[int, int], Skill | None]] = {}

    def current(self, soul: Soul) -> list[Skill]:
        found = (self._skill(file) for file in skill_files(soul))
        return list({skill.name: skill for skill in found if skill}.values())

    def _skill(self, file: Path) -> Skill | None:
        known, skill = self._read.get(file, (None, None))
        try:
            status = file.stat()
        except OSError:
            return skill
        stamp = (status.st_mtime_ns, status.st_size)
        if stamp != known:
            try:
                skill = read_skill_file(file)
            except SetupError as error:
                log.error("%s %s", error, "The last good version stays." if skill else "Skipped.")
            self._read[file] = stamp, skill
        return skill


class Skills:
    """One agent's skills, for one turn."""

    def __init__(self, skills: Iterable[Skill], redact: Redact) -> None:
        self._skills, self._redact = {skill.name: skill for skill in skills}, redact
        self.tool = tool_of(self.read_skill, "Load a skill, or a file in its folder")
        lines = [f"- {skill.name}: {skill.description}" for skill in self._skills.values()]
        self.briefing = "\n".join(["Skills. When one fits, load it with read_skill:", *lines])

    async def read_skill(self, name: str, path: str = "", start: int = 1) -> str:
        skill = self._skills.get(name.strip().lower())
        if skill is None:
            raise ToolError(f"There is no such skill. You have: {', '.join(self._skills)}.")
        return await asyncio.to_thread(self._read, skill, path, start)

    def _read(self, skill: Skill, path: str, start: int) -> str:
        folder = skill.file.parent.resolve()
        files = ", ".join(islice(_bundled(folder), _FILES_LISTED))
        whole = f"{skill.body}\n\nFiles in its folder: {files}" if files else skill.body
        if not path and start <= 1 and len(whole) <= RESULT_LIMIT:
            return whole
        return read_lines(locate(folder, path or skill.file.name), start, 0, self._redact)


def skill_files(soul: Soul) -> list[Path]:
    """The team's first, so that the agent's own skill wins where both have one name."""
    return [
        file
        for owner in (soul.path.parent.parent, soul.path.parent)
        for folder in _entries(owner / "skills")
        for file in _entries(folder)
        if file.name.lower() == "skill.md"
    ]


def read_skill_file(file: Path) -> Skill:
    head, body = split_front_matter(read_text(file, SKILL_LIMIT))
    try:
        written = yaml.load(head.rstrip().removesuffix("---"), yaml.BaseLoader)  # all as strings
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise SetupError(
            f"{file}, line {mark.line + 1 if mark else 1}: the front matter is not valid YAML. "
            "Quote a value that holds a colon, and retype a line that was pasted."
        ) from None
    fields = {str(k).lower(): v for k, v in written.items()} if isinstance(written, dict) else {}
    name, description = fields.get("name") or file.parent.name, fields.get("description")
    if not isinstance(description, str) or not 0 < len(description.strip()) <= DESCRIPTION_LIMIT:
        raise SetupError(
            f"{file} must start with front matter between `---` lines that has a `description` "
            f"of at most {DESCRIPTION_LIMIT} characters."
        )
    if not isinstance(name, str) or not re.fullmatch(r"[\w .-]{1,64}", name):
        raise SetupError(f"{file}: write a `name` of at most 64 letters, digits and dashes.")
    return Skill(name.strip().lower(), " ".join(description.split()), file, body.strip())


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError:
        return []


def _bundled(folder: Path, prefix: str = "") -> Iterable[str]:
    for entry in _entries(folder):
        if entry.is_dir() and not entry.is_symlink():
            yield from _bundled(entry, f"{prefix}{entry.name}/")
        elif entry.name.lower() != "skill.md":
            yield prefix + entry.name
