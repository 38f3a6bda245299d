"""What the scripted model is asked, and what it may be told to reply."""

import asyncio
import re
import time
from dataclasses import dataclass, field

from tests.loopback.records import Json


def soul_mark(agent):
    """A line for a SOUL, by which the scripted model knows who asks."""
    return f"(badge {agent})"


@dataclass
class Reply:
    text: str = ""  # with an error status, the error's message
    first_token: float = 0.0  # seconds
    chunk: int = 16  # characters per delta
    pace: float = 0.0  # seconds between deltas
    finish: str | None = "auto"  # "stop" or "tool_calls", as fits; None sends no reason
    usage: bool | Json = True

    status: int = 200
    code: str | None = None  # the error's code, such as "context_length_exceeded"
    headers: dict[str, str] = field(default_factory=dict)
    raw: str | None = None  # a body to send as it is, such as a portal's HTML

    reasoning: str = ""
    reasoning_field: str = "reasoning_content"
    extra: Json = field(default_factory=dict)  # more fields of a delta, such as reasoning_details

    tools: list[tuple[str, Json | str]] = field(default_factory=list)  # a str is sent unparsed
    tool_index: bool = True  # False: whole calls with no index, as Gemini sends them
    tool_ids: bool = True
    tool_extra: Json = field(default_factory=dict)  # more fields of a call, such as extra_content

    # Each of these counts characters of `text`.
    cut_after: int | None = None  # the connection drops
    error_after: int | None = None  # an error comes as a data event
    hold_after: int | None = None  # the stream waits for `release()`
    keep_alive: float | None = None  # seconds between comment lines while it waits
    gate: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    def release(self):
        self.gate.set()


@dataclass
class Call:
    body: Json
    key: str  # the bearer token
    at: float = field(default_factory=time.monotonic)
    first_token_at: float = 0.0
    done_at: float = 0.0
    hung_up: bool = False  # the caller left before the end

    def texts(self, *roles):
        """The text of each message, or of those with these roles."""
        messages = [each for each in self.body["messages"] if not roles or each["role"] in roles]
        return [_flatten(each.get("content")) for each in messages]

    @property
    def prompt(self):
        return "\n".join(self.texts())

    @property
    def system(self):
        return "\n".join(self.texts("system"))

    @property
    def user(self):
        return "\n".join(self.texts("user"))

    @property
    def tool_results(self):
        return self.texts("tool")

    @property
    def tools(self):
        return [each["function"]["name"] for each in self.body.get("tools") or []]

    @property
    def images(self):
        lists = [m["content"] for m in self.body["messages"] if isinstance(m.get("content"), list)]
        return [
            part["image_url"]["url"] for parts in lists for part in parts if "image_url" in part
        ]

    @property
    def agent(self):
        """Empty for a SOUL without `soul_mark`."""
        found = re.search(r"\(badge (\S+)\)", self.system)
        return found[1] if found else ""


def _flatten(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""
