"""How messages stand in a prompt, marked so that nobody's text can pose as another speaker."""

import re
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from shared.records import THREADS, Conversation, Kind, Message, Passage, Voice
from shared.text.tags import FRAMES

_TAGS = "|".join(FRAMES)
# Only these are escaped, so that code keeps its angle brackets.
_FRAME = re.compile(rf"[<＜](?=[\s/\u200b-\u200f\u2060\ufeff]{{0,20}}(?:{_TAGS})\b)", re.IGNORECASE)
_NOT_IN_ATTRIBUTES = re.compile(r'["<>\s]+')


def escape(text: str) -> str:
    return _FRAME.sub("&lt;", text)


def opening(tag: str, **attributes: str) -> str:
    written = "".join(
        f' {name}="{_NOT_IN_ATTRIBUTES.sub(" ", value).strip()}"'
        for name, value in attributes.items()
        if value
    )
    return f"<{tag}{written}>"


def frame(tag: str, text: str, **attributes: str) -> str:
    return f"{opening(tag, **attributes)}{escape(text)}</{tag}>"


def place_name(conversation: Conversation) -> str:
    if conversation.kind == Kind.DM:
        return "direct messages"
    if conversation.kind in THREADS:
        return f"thread {conversation.name}"
    if conversation.kind in (Kind.TERMINAL, Kind.HTTP):
        return conversation.kind
    return f"#{conversation.name}"


def render_message(
    message: Message, zone: ZoneInfo, replied: Message | None = None, *, dated: bool = False
) -> str:
    """An agent's words follow a person's closely, so in the window they need no date."""
    voice = message.author.voice
    at = datetime.fromtimestamp(message.at, zone).strftime("%a %Y-%m-%d %H:%M")
    return frame(
        "operator" if voice == Voice.SYSTEM else voice,
        message.text,
        name=message.author.name,
        at=at if dated or voice != Voice.AGENT else "",
        replying_to=f"{replied.author.name}: {_start_of(replied.text)}" if replied else "",
        files=", ".join(attachment.name for attachment in message.attachments),
    )


def _start_of(text: str) -> str:
    """Never part of a long word, since half a secret would not be recognised and removed."""
    return text if len(text) <= 80 else re.sub(r"[!-~]{8,}\Z", "", text[:80]) + "…"


def render_passages(passages: Iterable[Passage], zone: ZoneInfo) -> str:
    lines = []
    for passage in passages:
        lines.append(opening("place", name=place_name(passage.conversation)))
        lines += [render_message(message, zone, dated=True) for message in passage.messages]
        lines.append("</place>")
    return "\n".join(lines)
