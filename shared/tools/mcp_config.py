"""mcp.json, in the `mcpServers` shape that other MCP clients use."""

import json
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shared.errors import SetupError, closest, read_text
from shared.settings import Settings

CONFIG_LIMIT = 256 << 10
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")
_SECRET_NAME = "token|key|secret|passw|auth(?!or[^i])|credential|cookie"
_SECRET_VALUE = re.compile(
    rf"(?:{_SECRET_NAME})[\w-]*[=:\s]+(?:bearer |basic |token )?(?!-)([^\s&\"']+)"  # --token X
    r"|://[^:/@\s]*:(\S+)@",  # a password in an address
    re.IGNORECASE,
)


class ServerConfig(BaseModel):
    """Keys of other clients are ignored. That includes their lists of approved tools."""

    model_config = ConfigDict(
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        str_strip_whitespace=True,
    )

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False
    free: tuple[str, ...] = ()
    timeout_seconds: float = Field(default=120, gt=0, le=3600, alias="timeoutSeconds")

    def is_free(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.free)


class McpConfig:
    """The file as it was at start. Only a server that some SOUL names has to be sound."""

    def __init__(self, settings: Settings, secrets: set[str]) -> None:
        self._settings = settings
        self.path = settings.home / "mcp.json"
        self._secrets = secrets  # gains the values that must not be shown
        self._written = self._read() if self.path.exists() else {}

    def server(self, name: str, wanted_by: Path) -> ServerConfig:
        if name not in self._written:
            meant = closest(name, self._written)
            remedy = f"Did you mean `{meant}`?" if meant else "Add it under `mcpServers`."
            raise SetupError(f"{wanted_by} names `{name}`, which is not in {self.path}. {remedy}")
        where, written = f"{self.path}, server `{name}`", self._written[name]
        if not isinstance(written, dict):
            raise SetupError(f'{where}: write an object with "command" or "url".')
        if written.get("disabled") is True:
            return ServerConfig(disabled=True)
        keys = [field.alias or key for key, field in ServerConfig.model_fields.items()]
        for key in written.keys() - {*keys, "timeout"}:
            if meant := closest(key.lower(), keys):
                raise SetupError(f"{where}: `{key}` is no key. Did you mean `{meant}`?")
        try:
            config = ServerConfig.model_validate(self._expand(written, where))
        except ValidationError as error:
            fault = error.errors()[0]
            remedy = fault["msg"].removeprefix("Value error, ").replace("a valid tuple", "a [list]")
            key = ".".join(map(str, fault["loc"]))
            raise SetupError(f"{where}: `{key}` is not valid: {remedy}.") from None
        if bool(config.command) == bool(config.url):
            raise SetupError(f"{where}: give either `command` or `url`.")
        if config.url and not re.fullmatch(r"(?i)https?://\S+", config.url):
            raise SetupError(f"{where}: write a `url` that starts with http:// or https://.")
        for key, value in config.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise SetupError(f"{where}: `{key}` holds a character outside ASCII. Retype it.")
        if config.type.lower() == "sse":
            raise SetupError(f"{where}: SSE is not supported. Give its streamable HTTP address.")
        self._secrets.update(filter(_may_be_secret, _written_secrets(config)))
        return config

    def _expand(self, value: Any, where: str) -> Any:
        def replace(found: re.Match[str]) -> str:
            if not (known := self._settings.variable(found[1])) and found[2] is None:
                raise SetupError(f"{where}: {found[0]} has no value. Set {found[1]} in .env.")
            self._secrets.update(filter(_may_be_secret, [known]))
            return known or found[2]

        if isinstance(value, dict):
            return {k: self._expand(v, where) for k, v in value.items() if v is not None}
        if isinstance(value, list):
            return [self._expand(each, where) for each in value]
        if isinstance(value, bool):  # "DEBUG": true
            return json.dumps(value)
        return _VARIABLE.sub(replace, value) if isinstance(value, str) else value

    def _read(self) -> dict[str, Any]:
        try:
            text = read_text(self.path, CONFIG_LIMIT)
            written = json.loads(text, object_pairs_hook=self._without_repeats)
        except (ValueError, RecursionError) as error:
            raise SetupError(
                f"{self.path}, line {getattr(error, 'lineno', 1)}: this is not valid JSON. Use "
                "straight double quotes, double each backslash, and drop comments and last commas."
            ) from None
        servers = written.get("mcpServers") if isinstance(written, dict) else None
        if not isinstance(servers, dict):
            raise SetupError(f'{self.path} must look like {{"mcpServers": {{"NAME": {{...}}}}}}.')
        return self._without_repeats([(name.lower(), each) for name, each in servers.items()])

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise SetupError(f"{self.path} has `{key}` twice in one object. Keep one.")
            found[key] = value
        return found


def _written_secrets(config: ServerConfig) -> Iterator[str]:
    """Files from other clients often hold their keys in plain sight."""
    pairs = [*config.env.items(), *config.headers.items()]
    yield from (value for name, value in pairs if re.search(_SECRET_NAME, name, re.IGNORECASE))
    for text in (" ".join(config.args), config.url, *map("=".join, pairs)):
        for named, password in _SECRET_VALUE.findall(text):
            yield from (named or password, unquote(named or password))


def _may_be_secret(value: str) -> bool:
    """Hiding short words and folders would garble results."""
    return len(value) >= 8 and not (os.path.isabs(value) and os.path.exists(value))  # noqa: PTH110, PTH117
