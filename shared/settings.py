"""Every setting, declared once. Nothing else reads `.env` or the environment."""

import io
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

import tzlocal
from dotenv.parser import Binding, parse_stream
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from shared.errors import SetupError, closest, read_text
from shared.phrases import Language

TOKEN_PREFIX = "DISCORD_TOKEN_"
_SECRET_NAME = re.compile("TOKEN(?!S)|KEY|SECRET|PASSWORD")
_LANGUAGE_NAMES = {"english": "en", "chinese": "zh", "中文": "zh"}
# What other programs call OPENAI_BASE_URL.
_ADDRESS_NAME = re.compile("OPENAI_(API_?)?(BASE_?)?(BASE|UR[LI]|HOST|ENDPOINT)")


def _ids(value: object) -> list[str]:
    ids = re.findall(r"""[^\s,;，\[\]"']+""", value) if isinstance(value, str) else value
    if not isinstance(ids, list | tuple) or not all(str(each).isdecimal() for each in ids):
        raise ValueError("write Discord ids (digits only), separated by commas")
    return [str(each) for each in ids]


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or not _has_sound_port(value):
        raise ValueError("write an address that starts with http:// or https://")
    return value.rstrip("/").removesuffix("/chat/completions")


def _has_sound_port(url: str) -> bool:
    try:
        return urlsplit(url).port != 0
    except ValueError:
        return False


def _header_safe(secret: SecretStr) -> SecretStr:
    if not re.fullmatch("[!-~]*", secret.get_secret_value()):
        raise ValueError("it holds a space or a character outside ASCII; paste it again")
    return secret


Ids = Annotated[tuple[str, ...], BeforeValidator(_ids)]
Url = Annotated[str, AfterValidator(_url)]
Key = Annotated[SecretStr, AfterValidator(_header_safe)]


class Settings(BaseSettings):
    """A field `turn_budget` is written `AGENTHUB_TURN_BUDGET`, unless it has an alias."""

    model_config = SettingsConfigDict(
        extra="ignore", hide_input_in_errors=True, populate_by_name=True, frozen=True
    )

    base_url: Url = Field("https://api.openai.com/v1", alias="OPENAI_BASE_URL")
    api_key: Key = Field(SecretStr(""), alias="OPENAI_API_KEY")
    model: str = Field("", alias="OPENAI_MODEL")
    fallback_model: str = ""
    model_timeout: float = Field(120, gt=0, le=3600)
    max_output_tokens: int = Field(8192, gt=0)
    daily_tokens: int = Field(5_000_000, gt=0)
    turn_budget: int = Field(8, gt=0, le=1000)

    guilds: Ids = ()
    allowed_roles: Ids = ()
    allowed_people: Ids = ()
    allowed_channels: Ids = ()
    trusted_bots: Ids = ()
    approvers: Ids = ()

    language: Language = "en"
    timezone: str = ""
    embeddings: str = "english"  # or multilingual, none, or MODEL@URL
    embeddings_key: Key = SecretStr("")
    history_depth: int = Field(1000, ge=0)

    http_port: int | None = Field(None, gt=0, lt=65536)
    http_host: str = "127.0.0.1"
    http_token: Key = SecretStr("")

    proxy: str = Field("", alias="HTTPS_PROXY", repr=False)
    no_proxy: str = Field("", alias="NO_PROXY")

    _home: Path = PrivateAttr(Path())
    _variables: dict[str, str] = PrivateAttr(default_factory=dict)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *_: Any,
        **__: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The stock .env source expands ${...} inside secrets and drops broken lines silently.
        return (init_settings,)

    @field_validator("language", mode="before")
    @classmethod
    def _language(cls, value: str) -> str:
        code = re.split("[-_]", value.lower())[0]
        return _LANGUAGE_NAMES.get(code, code)

    @field_validator("timezone")
    @classmethod
    def _timezone(cls, value: str) -> str:
        try:
            return value and ZoneInfo(value).key
        except (KeyError, ValueError, OSError):
            for name in available_timezones():
                if name.lower() == value.lower().replace(" ", "_"):
                    return name
            raise ValueError("write a name such as Europe/Berlin or Asia/Shanghai") from None

    @field_validator("embeddings")
    @classmethod
    def _embeddings(cls, value: str) -> str:
        if value.lower() in ("english", "multilingual", "none"):
            return value.lower()
        if endpoint := re.fullmatch("(.+?)@(https?://.+)", value):
            return f"{endpoint[1]}@{_url(endpoint[2])}"
        raise ValueError("write english, multilingual, none, or MODEL@URL for an endpoint")

    @property
    def home(self) -> Path:
        """The team folder."""
        return self._home

    @property
    def database(self) -> Path:
        return self.home / "data" / "agenthub.db"

    @cached_property
    def zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.timezone) if self.timezone else tzlocal.get_localzone()
        except (LookupError, ValueError):
            raise SetupError(
                "This computer's time zone has no standard name. "
                "Set AGENTHUB_TIMEZONE in .env, to a name such as Europe/Berlin."
            ) from None

    def variable(self, name: str) -> str:
        """A value that a SOUL or an MCP server asks for by name."""
        return self._variables.get(name.upper(), "")

    def token(self, agent: str) -> str:
        return re.sub(r"(?i)^bot\s+", "", self.variable(token_name(agent)))

    @property
    def token_names(self) -> list[str]:
        return [name for name in self._variables if name.startswith(TOKEN_PREFIX)]

    @cached_property
    def secrets(self) -> frozenset[str]:
        found = [v.split()[-1] for name, v in self._variables.items() if _SECRET_NAME.search(name)]
        found += re.findall("://[^:/]*:([^/]+)@", f"{self.proxy} {self.base_url}")
        # Short values are placeholders such as "ollama", and hiding them would garble words.
        return frozenset(value for value in found if len(value) >= 12 and not _is_path(value))

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[secret]")
        return text


def _is_path(value: str) -> bool:
    # Unlike Path's methods, these two take any text without raising.
    return value.startswith(("/", "~")) and os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111


SETTING_NAMES = {
    field.alias or f"AGENTHUB_{name.upper()}": name for name, field in Settings.model_fields.items()
}


def token_name(agent: str) -> str:
    return TOKEN_PREFIX + re.sub(r"\W", "_", agent).upper()


def variable_name(written: str) -> str:
    return written.upper().replace("-", "_")


def read_bindings(path: Path) -> list[Binding]:
    """The file, cut into assignments and comments with nothing left out."""
    return list(parse_stream(io.StringIO(read_text(path, 256 << 10)))) if path.exists() else []


def read_env_file(path: Path) -> dict[str, str]:
    """The file's values, under upper-case names."""
    values = {}
    for binding in read_bindings(path):
        written = binding.original.string
        line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if binding.error or (binding.key and binding.value is None):
            raise SetupError(f"{path}, line {line}: write NAME=value, and close any quote.")
        only_comment = re.match(r"[^=]*=[ \t]+#", written)
        if binding.key and binding.value and not only_comment:
            values[variable_name(binding.key)] = binding.value.strip().strip("“”‘’").strip()
    return values


def load_settings(home: Path = Path(), environ: Mapping[str, str] = os.environ) -> Settings:
    """Read `.env` in the team folder. The environment wins over it."""
    written = read_env_file(home / ".env")
    inherited = {name.upper(): value.strip() for name, value in environ.items() if value.strip()}
    if {"OPENAI_BASE_URL", "OPENAI_API_KEY"} <= set(written) and "OPENAI_BASE_URL" not in inherited:
        # A key that the shell exports for OpenAI must not travel to the file's endpoint.
        inherited.pop("OPENAI_API_KEY", None)
    variables = {name: value for name, value in (written | inherited).items() if value}
    for name in sorted(variables.keys() - SETTING_NAMES.keys()):
        if name.startswith("AGENTHUB_") or name in written:
            _refuse_misspelling(name, variables, in_file=name in written)
    known = {field: variables[name] for name, field in SETTING_NAMES.items() if name in variables}
    try:
        settings = Settings.model_validate(known)
    except ValidationError as error:
        names = {field: name for name, field in SETTING_NAMES.items()}
        raise SetupError(
            "\n".join(
                f"{names.get(str(fault['loc'][0]), fault['loc'][0])} is not valid: "
                f"{fault['msg'].removeprefix('Value error, ')}. Fix it in .env."
                for fault in error.errors()
            )
        ) from None
    settings._home, settings._variables = home, variables
    return settings


def _refuse_misspelling(name: str, variables: Mapping[str, str], *, in_file: bool) -> None:
    """Other programs' variables may share the file, so only near misses are refused."""
    if name.startswith("AGENTHUB_"):
        # Compared without the prefix, which would make any two names look alike.
        stem = name.removeprefix("AGENTHUB_").lower()
        stems = {field: each for each, field in SETTING_NAMES.items()}
        meant = stems.get(closest(stem, stems, cutoff=0.7) or "")
        if not meant and in_file:
            raise SetupError(f"{name} is not a setting. Remove it from .env.")
    elif _ADDRESS_NAME.fullmatch(name) and "OPENAI_BASE_URL" not in variables:
        meant = "OPENAI_BASE_URL"  # or else that endpoint's key would go to OpenAI
    else:
        # HTTP_PROXY is no misspelling of HTTPS_PROXY, nor OPENAI_API_KEY_2 of OPENAI_API_KEY.
        unset = [each for each in SETTING_NAMES if each not in variables and "PROXY" not in each]
        meant = None if name.startswith("OPENAI_API_KEY") else closest(name, unset, cutoff=0.9)
    if meant:
        raise SetupError(f"{name} is not a setting. Did you mean {meant}?")
