"""Speaker labels, which a model writes when it takes the conversation for a script.

A teammate's name and a colon may just as well head a task or a summary. Such a line is taken for
posing only on evidence, since cutting a real answer short is the worse mistake.
"""

import re

from shared.text.code import lines_of
from shared.text.names import Names
from shared.text.spelling import squash

_DRESS = r"[ \t]*+(?P<quote>[\"“]?)(?P<open>[#*_\[【<@ ]{0,8}+)"
_NAME = r"(?P<name>[^:：*\]】>(（]{0,64}+)"
_CLOSE = r"(?P<close>(?:[*\]】> ]|(?<!\])[(（][^)）]{0,80}+[)）]){0,8}+)"
_LABEL = re.compile(rf"{_DRESS}{_NAME}{_CLOSE}(?P<colon>[:：](?![\d:/]))?")
_UNFINISHED = re.compile(rf"{_DRESS}{_NAME}{_CLOSE}(?:[(（][^)）]{{0,80}}|[:：][*_]{{0,3}})?")
_REPLY = re.compile(
    r"(?:I(?! need| want| suggest|.d like)|sure|thanks(?!,| for)|got it|on it|will do)\b(?![-/])"
    r"|我(?!需要|想|建议|们)|好的|收到|没问题",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"#.*|\*\*.*\*\*|.*[:：]\**")
_ROLES = ("assistant", "user", "human")
_REPEATS = 4  # labels on one line
_EVIDENCE = 12  # characters after a label that show whether its line is a reply


def without_labels(text: str, names: Names, speaker: str, *, done: bool) -> str:
    """Drop the agent's own labels, and stop where it goes on as someone else."""
    lines = lines_of(text)
    kept: list[str] = []
    previous = ""  # the last line with words
    script = ""  # how the label was dressed, if the answer opened with one
    listing = False  # labels head the items of a list
    for number, line in enumerate(lines, 1):
        growing = not done and number == len(lines)
        for _ in range(_REPEATS if line and not listing else 0):
            if growing and _may_become_label(line, names):
                return "\n".join(kept)
            who, words = _label(line, names, speaker)
            if not who:
                break
            dress = "plain" if line.lstrip(' "“')[0].isalnum() else "marked"
            if _INTRODUCTION.fullmatch(previous):
                listing = True
            elif who == speaker:
                pass  # always dropped
            elif growing and len(words) < _EVIDENCE:
                return "\n".join(kept)
            elif previous:
                replies = dress == "plain" and _REPLY.match(words)
                if dress == script or replies or _asks(previous, who, names):
                    return "\n".join(kept)
                listing = True
            elif not _REPLY.match(words):
                # It opens under another's name. Only a second name makes that a list.
                later = lines[number : None if done else -1]
                others = {_label(each, names, speaker)[0] for each in later} - {"", who, speaker}
                listing = dress == "marked" or who in _ROLES or bool(others)
                if not (listing or done):
                    return ""
            if listing:
                break
            line, script = words, script if previous else dress
        kept.append(line)
        previous = line.strip() or previous
    return "\n".join(kept)


def _label(line: str, names: Names, speaker: str) -> tuple[str, str]:
    """Whose label starts the line, if anyone's, and the line without it."""
    found = _LABEL.match(line)
    if not found:
        return "", line
    name, dress, words = squash(found["name"]), found["open"].strip(), line[found.end() :]
    who = names.speakers.owner(name) or (name if name in _ROLES else "")
    if not who:
        return "", line
    if name == "assistant" and found["colon"] and not names.speakers.owner(name):
        who = speaker
    bracketed = re.search(r"[\]】>]", found["close"]) and "@" not in dress and words[:1] != "("
    heading = dress and "@" not in dress and not words.strip() and who == speaker
    if not (found["colon"] or bracketed or heading) or ("@" in dress and who != speaker):
        return "", line
    bold = re.sub(r"[^*_]", "", dress)
    if bold and bold[0] not in found["close"] and not found["name"].endswith(bold):
        words = words.removeprefix(bold) if words.startswith(bold) else bold + words.lstrip()
    return who, found["quote"] + words.lstrip()


def _may_become_label(line: str, names: Names) -> bool:
    found = _UNFINISHED.fullmatch(line)
    if not found:
        return False
    name = found["name"]
    if found.end("name") < len(line):
        return bool(names.speakers.owner(name)) or squash(name) in _ROLES
    return names.speakers.starts_with(name) or any(r.startswith(squash(name)) for r in _ROLES)


def _asks(line: str, agent: str, names: Names) -> bool:
    return line.endswith(("?", "？")) and names.addressed(line).stages == ((agent,),)
