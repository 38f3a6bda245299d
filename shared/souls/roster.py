"""The team as its files stand right now."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from shared.errors import SetupError, read_text
from shared.souls.soul import SOUL_LIMIT, Soul, read_soul

log = logging.getLogger(__name__)

AGENT_LIMIT = 100
BUNDLED_SOULS = Path(__file__).parents[2] / "souls"

Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Roster:
    souls: Mapping[str, Soul]  # by id, the lead first
    charter: str = ""  # TEAM.md

    @property
    def lead(self) -> Soul:
        return next(iter(self.souls.values()))

    def name(self, agent: str) -> str:
        return self.souls[agent].name if agent in self.souls else agent


class SoulFolder:
    """Rereads the files that changed. A broken edit leaves the last good version in use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stamps = self._scan()
        self._texts = {path: _read(path) for path in self._stamps}
        self.known = self._assemble()  # as last read: enough for showing a name

    def current(self) -> Roster:
        stamps = self._scan()
        gone = {path for path in self._texts.keys() - stamps.keys() if not path.parent.exists()}
        if gone or stamps != self._stamps:
            for path in gone | stamps.keys() | self._stamps.keys():
                if path in gone or stamps.get(path) != self._stamps.get(path):
                    self._reread(path, exists=path in stamps)
            self._stamps = stamps
            try:
                self.known = self._assemble()
            except SetupError as error:
                log.error("%s The last good team stays in use.", error)
        return self.known

    def _reread(self, path: Path, *, exists: bool) -> None:
        try:
            if exists:
                self._texts[path] = _read(path)
            elif path.parent == self.folder or not path.parent.exists():
                # A SOUL that is missing from its folder is an editor in mid-save.
                self._texts.pop(path, None)
        except SetupError as error:
            log.error("%s The last good version stays in use.", error)

    def _scan(self) -> dict[Path, Stamp]:
        stamps = {}
        for path in self._paths():
            try:
                status = path.stat()
            except OSError:
                continue
            stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
        return stamps

    def _paths(self) -> Iterator[Path]:
        for entry in _entries(self.folder):
            if entry.name.lower() == "team.md":
                yield entry
            elif not entry.name.startswith("."):
                yield from (each for each in _entries(entry) if each.name.lower() == "soul.md")

    def _assemble(self) -> Roster:
        texts = self._texts
        souls = sorted((t for t in texts.values() if isinstance(t, Soul)), key=_lead_first)
        if not souls:
            raise SetupError(f"{self.folder} holds no <agent>/SOUL.md. Run `agenthub init`.")
        if len(souls) > AGENT_LIMIT:
            raise SetupError(f"{self.folder} holds more than {AGENT_LIMIT} agents. Remove some.")
        _refuse_clashes(souls)
        charter = next((text for text in texts.values() if isinstance(text, str)), "")
        return Roster({soul.id: soul for soul in souls}, charter)


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _read(path: Path) -> Soul | str:
    return (
        read_soul(path) if path.name.lower() == "soul.md" else read_text(path, SOUL_LIMIT).strip()
    )


def _lead_first(soul: Soul) -> tuple[bool, str]:
    return not soul.lead, soul.id


def _refuse_clashes(souls: list[Soul]) -> None:
    if len(souls) > 1 and souls[1].lead:
        raise SetupError(f"{souls[0].path} and {souls[1].path} both say `lead: true`. Keep one.")
    owners: dict[str, Soul] = {}
    for soul in souls:
        for name in (soul.id, soul.name, *soul.aliases):
            other = owners.setdefault(re.sub("[ _-]", "", name.casefold()), soul)
            if other is not soul:
                raise SetupError(
                    f"{other.path} and {soul.path} both answer to @{name}. Change one."
                )
