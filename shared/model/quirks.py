"""How one model differs from the rest, learned from its refusals."""

import logging
import re
from dataclasses import dataclass

from shared.model.calls import Json
from shared.model.faults import BOTCHED_CALL, OVERFLOW, ModelError

log = logging.getLogger(__name__)

_SMALLEST_CAP = 512
_UNSUPPORTED = re.compile("unsupported|not supported|unrecognized|unknown|instead")


@dataclass
class Quirks:
    cap_field: str = "max_tokens"
    cap: int = 1 << 30
    usage: bool = True
    tools: bool = True
    tools_need_no_reasoning: bool = False

    def body(self, model: str, messages: list[Json], tools: list[Json], cap: int) -> Json:
        body = {"model": model, "messages": messages, "stream": True}
        body |= {self.cap_field: min(cap, self.cap)}
        if self.usage:
            body["stream_options"] = {"include_usage": True}
        if tools and self.tools:
            body["tools"] = tools
            if self.tools_need_no_reasoning:
                body["reasoning_effort"] = "none"
        return body

    def learn(self, error: ModelError, sent: Json) -> bool:
        """Whether the next request will differ in what this one was refused for."""
        said, cap = error.detail, sent.get("max_tokens") or sent["max_completion_tokens"]
        if error.status not in (400, 404, 422, 500) or BOTCHED_CALL.search(said):
            return False
        if "max_tokens" in sent and "max_tokens" in said and _UNSUPPORTED.search(said):
            self.cap_field = "max_completion_tokens"
            return True
        if "stream_options" in sent and re.search("stream_options|include_usage", said):
            self.usage = False
            return True
        if "tools" in sent and "reasoning_effort" in said and "reasoning_effort" not in sent:
            self.tools_need_no_reasoning = True
            return True
        if "tools" in sent and error.phrase != OVERFLOW and _refuses_tools(said, sent):
            log.warning("The model %s refuses tools, so it answers without them.", sent["model"])
            self.tools = False
            return True
        if cap > _SMALLEST_CAP and _blames_cap(said, cap):
            self.cap = max(cap // 2, _SMALLEST_CAP)
            return True
        return False


def _refuses_tools(said: str, sent: Json) -> bool:
    # Once it has called a tool, a complaint is about that call and not about tools as such.
    called = any(message["role"] == "tool" for message in sent["messages"])
    return not called and bool(re.search("tool|function.call|reasoning_effort", said))


def _blames_cap(said: str, cap: int) -> bool:
    if context := re.search(r"maximum context length is (\d+)", said):
        return cap > int(context[1]) // 2  # some servers count the cap against the context
    return bool(re.search("max_(completion_|output_|new_)?tokens", said))


def has_images(messages: list[Json]) -> bool:
    return any(isinstance(message["content"], list) for message in messages)


def without_images(messages: list[Json]) -> list[Json]:
    """The prompt's text comes first among its parts."""
    note = "\n(The attached images could not be shown to you.)"
    return [
        each | {"content": each["content"][0]["text"] + note}
        if isinstance(each["content"], list)
        else each
        for each in messages
    ]
