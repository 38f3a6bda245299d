"""How messages stand in a prompt, marked so that nobody's text can pose as another speaker."""

import re
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from shared.records import THREADS, Conversation, Kind, Message, Passage, Voice
from shared.text.tags import FRAMES

# Only this is defused, so that code keeps its brackets: `lines[file:]` follows a word.
_FRAME = re.compile(
    rf"(?<![A-Za-z0-9_])[\[［【](?=\W{{0,20}}(?:{'|'.join(FRAMES)})\W{{0,20}}?[:：])", re.IGNORECASE
)
_NOT_IN_HEADINGS = re.compile(r"[][［］【】,\s]+")


def heading(kind: str, *details: str) -> str:
    """A line such as `[person: Ann, Mon 2027-01-04 09:00]`.

    Tags in angle brackets would do as well for a large model, but a small one answers in them.
    """
    plain = (_NOT_IN_HEADINGS.sub(" ", detail).strip() for detail in details if detail)
    return f"[{kind}: {', '.join(plain)}]"


def frame(kind: str, text: str, *details: str) -> str:
    return f"{heading(kind, *details)}\n{_FRAME.sub('(', text)}"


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
    files = " ".join(attachment.name for attachment in message.attachments)
    return frame(
        "operator" if voice == Voice.SYSTEM else voice,
        message.text,
        message.author.name,
        at if dated or voice != Voice.AGENT else "",
        f'replying to {replied.author.name}: "{_start_of(replied.text)}"' if replied else "",
        files and f"attached {files}",
    )


def _start_of(text: str) -> str:
    """Never part of a long word, since half a secret would not be recognised and removed."""
    return text if len(text) <= 80 else re.sub(r"[!-~]{8,}\Z", "", text[:80]) + "…"


def render_passages(passages: Iterable[Passage], zone: ZoneInfo) -> str:
    lines = []
    for passage in passages:
        lines.append(heading("recall", f"earlier in {place_name(passage.conversation)}"))
        lines += [render_message(message, zone, dated=True) for message in passage.messages]
    return "\n".join(lines)
