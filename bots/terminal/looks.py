"""How the talk looks on a terminal."""

import re

from markdown_it import MarkdownIt
from rich.console import Console, Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.text import Text

from bots.terminal.talk import harmless
from bots.transcript import Speech
from shared.souls.roster import Roster
from shared.text.split import split

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_PREVIEW_PART = 2000  # characters; only the last two parts of a growing answer are laid out


def speech_look(speech: Speech, roster: Roster) -> RenderableType:
    post, parts = speech.post, list[RenderableType]()
    if post.notice and not post.failure:
        return remark(post.text + " Type /continue to go on." * bool(post.resumes))
    if post.failure:
        parts.append(Text(harmless(post.text), "red"))
    elif text := harmless(speech.text):
        parts.append(_markdown(text if speech.final else _tail(text)))
    if post.footnote:
        parts.append(remark(post.footnote))
    body = Padding(Group(*parts or [remark("thinking…")]), (0, 0, 0, 2), expand=False)
    return Group(name_look(speech.agent, roster), body)


def name_look(agent: str, roster: Roster) -> Text:
    number = list(roster.souls).index(agent) if agent in roster.souls else 0
    return Text(roster.name(agent), f"bold {_COLOURS[number % len(_COLOURS)]}")


def remark(text: str) -> Text:
    return Text(harmless(text), "dim")


def own_words(text: str) -> Text:
    return Text(harmless(f"> {text}".replace("\n", "\n  ")), "bold")


def lines_of(look: RenderableType, console: Console) -> list[str]:
    """With colour codes. Cleaned again, since Markdown makes controls out of `&#…;`."""
    pieces = (Segment(harmless(piece.text), piece.style) for piece in console.render(look))
    with console.capture() as captured:
        console.print(Segments(pieces), end="")
    return [re.sub(r" +$", "", line) for line in captured.get().splitlines()]


def _tail(text: str) -> str:
    return "\n".join(split(text, _PREVIEW_PART)[-2:])


def _markdown(text: str) -> Markdown:
    """As in a chat: lines and indents are kept, a link shows its address, and `<T>` is no HTML."""
    markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    markdown.parsed = MarkdownIt("js-default").disable(["newline", "reference"]).parse(text)
    return markdown
