"""What every tool is made of, and how a plain method becomes one."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from shared.phrases import Language
from shared.records import Author, Reader
from shared.surface import Approval

RESULT_LIMIT = 16_000  # characters
ARGUMENTS_LIMIT = 1_000_000
_JSON_TYPES = {str: "string", int: "integer"}

Arguments = dict[str, Any]
Redact = Callable[[str], str]


class ToolError(Exception):
    """Goes back to the model as the call's result, so it says what to do differently."""


class OutcomeUnknown(ToolError):
    """The call was sent and no answer came. It may have had its effect."""


class NotSent(ToolError):
    """The call never reached its tool, so it is safe to send again."""


@dataclass(frozen=True, slots=True)
class Errand:
    """The turn that tools are used for."""

    reader: Reader
    asker: Author
    language: Language
    approve: Callable[[Approval], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema
    run: Callable[[Arguments], Awaitable[str]]
    free: bool = True  # runs without approval
    has_effect: Callable[[Arguments], bool] = lambda _: False

    @property
    def schema(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.parameters}}

    def parse(self, written: str) -> Arguments:
        if len(written) > ARGUMENTS_LIMIT:
            raise ToolError(f"The arguments are over {ARGUMENTS_LIMIT:,} characters. Send less.")
        try:
            # Models put bare line breaks in strings, and there is only one way to read those.
            arguments = json.loads(written.strip() or "{}", strict=False)
            json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError) as error:
            raise _misused(self, f"The arguments are not valid JSON ({error}).") from None
        if not isinstance(arguments, dict):
            raise _misused(self, "The arguments are not a JSON object.")
        for name in self.parameters.get("required") or ():
            if name not in arguments:
                raise _misused(self, f"`{name}` is missing.")
        return arguments


def tool_of(
    method: Callable[..., Awaitable[str]],
    description: str,
    has_effect: Callable[[Arguments], bool] = lambda _: False,
) -> Tool:
    """The method's name and its `str` and `int` parameters make the schema."""
    parameters = inspect.signature(method).parameters

    async def run(arguments: Arguments) -> str:
        values = {}
        for name, value in arguments.items():
            if name not in parameters:
                raise _misused(tool, f"There is no argument `{name}`.")
            if value is None and name not in required:
                continue
            kind = parameters[name].annotation
            try:
                if type(value) not in (str, int, float):
                    raise ValueError
                values[name] = kind(value)
            except ValueError:
                raise _misused(tool, f"`{name}` must be of type {_JSON_TYPES[kind]}.") from None
        return await method(**values)

    required = [name for name, each in parameters.items() if each.default is each.empty]
    properties = {name: {"type": _JSON_TYPES[each.annotation]} for name, each in parameters.items()}
    schema = {"type": "object", "properties": properties}
    schema |= {"required": required} if required else {}
    tool = Tool(method.__name__, description, schema, run, has_effect=has_effect)
    return tool


def _misused(tool: Tool, fault: str) -> ToolError:
    required = tool.parameters.get("required") or ()
    names = [n if n in required else f"{n} (optional)" for n in tool.parameters["properties"]]
    return ToolError(f"{fault} Call {tool.name} with a JSON object of: {', '.join(names) or '{}'}.")
