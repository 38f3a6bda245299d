"""A request that comes from a shell or a program, and not from a Discord message."""

import secrets
import sys
import time

from shared.errors import SetupError
from shared.phrases import Language, language_of
from shared.records import Author, Conversation, Heard, Message

TEXT_LIMIT = 100_000  # characters; a prompt takes that many uncut
PICK_UP_SECONDS = 20  # that `send` waits for the running team
OPERATOR = Author("operator", "Operator")


def said(text: str, here: Conversation, author: Author) -> Message:
    return Message(f"{here.kind}:{secrets.token_hex(8)}", here.id, author, time.time(), text)


def asked(
    text: str, here: Conversation, author: Author, language: Language, agents: tuple[str, ...] = ()
) -> Heard:
    language = language_of(text, language)
    return Heard(said(text, here, author), here, text, language, agents=agents, direct=True)


def checked(text: str) -> str:
    """Text from a terminal, an argument or a pipe, as a message."""
    if len(text) > TEXT_LIMIT:
        raise SetupError(f"The text is longer than {TEXT_LIMIT:,} characters. Send a part of it.")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in set(text)):
        raise SetupError("The text is not UTF-8. Convert it, for example with `iconv -t UTF-8`.")
    if not text.strip():
        raise SetupError("There is no text. Give it as an argument, or pipe it in.")
    return text.lstrip("\n").rstrip()


def text_from(words: list[str]) -> str:
    """The arguments, with standard input in place of `-`, or of none at all."""
    if not words and not sys.stdin.isatty():
        words = ["-"]
    piped = ""
    if "-" in words:
        with open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False) as stdin:
            piped = stdin.read(TEXT_LIMIT + 1)
    around = "\n" if len(words) > 1 else ""
    return checked(" ".join(f"{around}{piped}" if word == "-" else word for word in words))
