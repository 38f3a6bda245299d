"""Writing to the team folder, without touching what a person wrote there."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from shared.errors import SetupError
from shared.settings import (
    SETTING_NAMES,
    Settings,
    read_bindings,
    read_env_file,
    variable_name,
)
from shared.souls.roster import BUNDLED_SOULS, SoulFolder

_HEADER = "# Settings and secrets. Keep this file private; `agenthub doctor` checks it.\n"
_ASSIGNMENT = re.compile(r"""([^=]*=)(?:[ \t]*(?:"[^"]*"|'[^']*')|.*?)([ \t]+#.*|)(\s*)""")


def write_default_team(home: Path) -> None:
    """Only where there is no agent yet, so that one who was removed stays removed."""
    if not any((home / "souls").glob("*/[Ss][Oo][Uu][Ll].[Mm][Dd]")):
        for source in BUNDLED_SOULS.rglob("*.md"):
            target = home / "souls" / source.relative_to(BUNDLED_SOULS)
            _write_new(target, source.read_text("utf-8"))
    _write_new(home / ".gitignore", ".env\n/data/\n/mcp.json\n")


def add_agent(home: Path, name: str, role: str) -> Path:
    folder = home / "souls" / re.sub(r"\W+", "-", name.lower()).strip("-")
    path = folder / "SOUL.md"
    if path.exists():
        return path
    if folder.exists():
        raise SetupError(f"Cannot add {name!r}, as {folder} exists. Choose another name.")
    front_matter = yaml.safe_dump({"name": name, "role": role}, allow_unicode=True)
    _write_new(path, f"---\n{front_matter}---\nYou are {name}. Your field: {role or 'any'}.\n")
    try:
        SoulFolder(home / "souls")
    except SetupError as error:
        shutil.rmtree(folder)
        raise SetupError(f"{name!r} was not added. {error}") from None
    return path


def _write_new(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def save_settings(path: Path, values: Mapping[str, str]) -> None:
    """Set these values where they stand, or at the end. Every other line and comment stays.

    python-dotenv's own `set_key` drops comments and misses names in another letter case.
    """
    parts, missing = [], dict(values)
    for binding in read_bindings(path):
        text, name = binding.original.string, variable_name(binding.key or "")
        if name in values and (found := _ASSIGNMENT.fullmatch(text)):
            text = f"{found[1]}{_quoted(values[name])}{found[2]}{found[3]}"
            missing.pop(name, None)
        parts.append(text)
    text = ("".join(parts) or _HEADER).removesuffix("\n") + "\n"
    text += "".join(f"{name}={_quoted(value)}\n" for name, value in missing.items())
    target = path.resolve()
    # Made with mode 600, and swapped in whole, so that a crash leaves the former file.
    handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".env.")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w./:@,+=-]*", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def overridden(settings: Settings) -> list[str]:
    """The settings in `.env` that lose to another value in the environment."""
    ours = {*SETTING_NAMES, *settings.token_names}
    written = read_env_file(settings.home / ".env")
    return [name for name in written if name in ours and written[name] != settings.variable(name)]
