"""What goes to a model, and what comes back."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them: perhaps not JSON


@dataclass(slots=True)
class Completion:
    """One call's result. It grows while the stream is read."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish: str = ""
    message: Json = field(default_factory=dict)  # to send back with the tools' results
    written: int = 0  # bytes of text, reasoning and arguments
    usage: tuple[int, int] | None = None  # prompt and output tokens, if the provider told
    blind: bool = False  # the model refused the prompt's images
