"""One SOUL.md: free Markdown, with optional YAML front matter."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from shared.errors import SetupError, closest, read_text
from shared.settings import Url

SOUL_LIMIT = 256 << 10
EVERYONE = ("team", "all", "_all")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_OPENED = re.compile(r"\A\s*---[ \t]*\n\s*[\w-]+:")


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _as_words(value: object) -> object:
    return re.split(r"\s*[,，、]\s*", value.strip()) if isinstance(value, str) else _as_list(value)


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _name(value: str) -> str:
    name = value.strip().lstrip("@＠").strip("“”‘’")
    if not re.fullmatch(r"\w[\w .+#'-]{0,31}", name):
        raise ValueError("use 1 to 32 letters, digits, spaces or dashes")
    if name.lower() in (*EVERYONE, "everyone", "here"):
        raise ValueError(f"@{name} already means everyone; choose another")
    return name


def _pattern(value: str) -> str:
    import regex  # only teams with triggers pay for the import

    # Compiling unrolls counted repeats, and no time-out covers that.
    repeats = 1
    for count in re.findall(r"\{(\d+)", value):
        repeats *= max(int(count), 1)
    if repeats > 100_000:
        raise ValueError("its {n} repeats are too large")
    try:
        regex.compile(value)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return value


Name = Annotated[str, AfterValidator(_name)]
Pattern = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_pattern)]
TeamTool = Annotated[Literal["memory", "notes", "attach"], BeforeValidator(_lower)]


class Schedule(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    cron: str
    channel: str
    prompt: str

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, value: object) -> object:
        if not isinstance(value, dict):
            raise ValueError("give each schedule a `cron`, a `channel` and a `prompt`")
        fields = {_lower(key): each for key, each in value.items()}
        for key in fields.keys() - cls.model_fields.keys():
            if meant := closest(str(key), cls.model_fields):
                raise ValueError(f"`{key}` is no field. Did you mean `{meant}`?")
        if fields.get("channel", "") is None:
            raise ValueError("write the channel's name without its #, which starts a YAML comment")
        return fields

    @field_validator("cron")
    @classmethod
    def _cron(cls, value: str) -> str:
        from cronsim import CronSim, CronSimError

        try:
            if len(value.split()) == 5:
                CronSim(value, datetime.now(UTC))
                return value
        except CronSimError:
            pass
        raise ValueError('write five cron fields in quotes, such as "0 9 * * 1-5"')


class FrontMatter(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    name: Name
    role: str = Field("", max_length=300)
    aliases: Annotated[tuple[Name, ...], BeforeValidator(_as_words)] = ()
    lead: bool = False
    model: str = ""
    base_url: Url | None = None
    api_key_env: str = Field("", pattern=r"^([A-Za-z_][A-Za-z0-9_]{0,47})?$")
    triggers: Annotated[tuple[Pattern, ...], BeforeValidator(_as_list)] = Field((), max_length=50)
    schedules: Annotated[tuple[Schedule, ...], BeforeValidator(_as_list)] = Field((), max_length=50)
    workspace: str = ""
    tools: Annotated[tuple[TeamTool, ...], BeforeValidator(_as_words)] = ()
    mcp: Annotated[tuple[str, ...], BeforeValidator(_as_words)] = ()


class Soul(FrontMatter):
    id: str
    path: Path
    body: str


def split_front_matter(text: str) -> tuple[str, str]:
    """The front matter with its `---` lines, and the body."""
    found = _FRONT_MATTER.match(text)
    return (found[0], text[found.end() :]) if found else ("", text)


def read_soul(path: Path) -> Soul:
    text = read_text(path, SOUL_LIMIT)
    head, body = split_front_matter(text)
    if not head and _OPENED.match(text):
        raise SetupError(f"{path}, line 1: the front matter is never closed. End it with `---`.")
    if not body.strip():
        raise SetupError(f"{path} has no text. Describe the agent below the front matter.")
    fields = _read_fields(path, head)
    folder = path.parent.name
    default_name = re.sub(r"[^\w-]", "-", folder.title())[:32]
    try:
        return Soul.model_validate(
            {
                "name": default_name,
                **fields,
                "id": folder.lower(),
                "path": path,
                "body": body.strip(),
            }
        )
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(part for part in fault["loc"] if isinstance(part, str))
        remedy = fault["msg"].removeprefix("Value error, ")
        if field == "api_key_env":
            remedy = "write the name of a variable in .env, not the key itself"
        line = _lines_of(str(fault["loc"][0]), head)[0]
        stop = "" if remedy.endswith("?") else "."
        raise SetupError(f"{path}, line {line}: `{field}` is not valid: {remedy}{stop}") from None


def _read_fields(path: Path, head: str) -> dict[str, Any]:
    # Text pasted from a web page or typed in a Chinese editor has spaces that YAML does not know.
    head = re.sub("[\u00a0\u3000]", " ", head)
    try:
        written = yaml.safe_load(head.rstrip().removesuffix("---")) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise SetupError(
            f"{path}, line {mark.line + 1 if mark else 1}: the front matter is not valid YAML. "
            "Write `field: value`, indent with spaces, and quote a value that holds : # * or @."
        ) from None
    if not isinstance(written, dict):
        raise SetupError(f"{path}, line 2: write the front matter as `field: value` lines.")
    fields = {}
    for key, value in written.items():
        field = str(key).lower().replace("-", "_")
        if field in FrontMatter.model_fields:
            if len(lines := _lines_of(field, head)) > 1:  # YAML would keep only the last
                raise SetupError(f"{path}, line {lines[1]}: `{key}` is written twice. Keep one.")
            if value is not None:
                fields[field] = value
        elif meant := closest(field, FrontMatter.model_fields):
            line = _lines_of(field, head)[0]
            raise SetupError(f"{path}, line {line}: `{key}` is no field. Did you mean `{meant}`?")
        # Any other field is another tool's, such as OpenClaw's `summary`.
    return fields


def _lines_of(field: str, head: str) -> list[int]:
    start = re.compile(rf"""["']?{re.escape(field)}["']? *:""")
    lines = head.lower().replace("-", "_").split("\n")
    return [number for number, line in enumerate(lines, 1) if start.match(line)] or [1]
