"""Takes reasoning and imitated prompt frames out of an answer."""

import re

from shared.text.code import code_or
from shared.text.spelling import Spellings

_THOUGHTS = ("think", "thinking", "thought", "reasoning", "reflection", "scratchpad", "seed:think")
_REASONING = {f"<{word}>": f"</{word}>" for word in _THOUGHTS} | {
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_TAGS = (*_REASONING, *_REASONING.values())
_TAG = code_or(f"(?ai:{'|'.join(map(re.escape, _TAGS))})")
# Reasoning may quote its own closing tag.
_CLOSER = {
    opener: re.compile(f"(?<!`){re.escape(tag)}|{re.escape(tag)}(?!`)", re.IGNORECASE)
    for opener, tag in _REASONING.items()
}
_IN_A_SENTENCE = re.compile(r"(?<=\w )\S+ \w|(?<=\w )\S+[.,]")

_SPEAKERS = ("person", "agent", "bot", "operator")
_SECTIONS = ("chat", "recall", "notes", "task")
FRAMES = (*_SPEAKERS, *_SECTIONS, "file")
_STOPS = ("<|im_end|>", "<|im_start|>", "<|endoftext|>", "<|eot_id|>", "<end_of_turn>")
_FRAME = code_or(
    rf"(?P<stop>{'|'.join(map(re.escape, _STOPS))})"
    rf"|(?i:^\[(?:{'|'.join(_SPEAKERS)}): (?P<name>[^],\n]*+)[^]\n]*+\](?!\()[ :]*\n?"
    rf"|^\[(?:{'|'.join(_SECTIONS)})(?::[^]\n]*+)?\] *(?:\n|\Z))"
)
_PARAGRAPH_END = re.compile(r"\n\n|\n(?=\[)|\Z")


def _unfinished(tags: tuple[str, ...], more: str) -> re.Pattern[str]:
    starts = sorted({re.escape(tag[:end]) for tag in tags for end in range(1, len(tag))})
    return re.compile(f"(?:{'|'.join(starts)}|{more})\\Z", re.IGNORECASE)


# Backticks wait too: until their run ends, it is not known what is code.
_UNFINISHED_TAG = _unfinished(_TAGS, "`+")
_UNFINISHED_TOKEN = _unfinished(_STOPS, r"<@[!&]?[\w-]*|`+")
_UNFINISHED_FRAME = _unfinished(
    tuple(f"[{kind}:" for kind in FRAMES), rf"\[(?:{'|'.join(FRAMES)})(?::[^]\n]*+)?(?:\][ :]*)?"
)


def _settled(text: str, unfinished: re.Pattern[str]) -> str:
    found = unfinished.search(text, max(len(text) - 48, 0))
    return text[: found.start()] if found else text


def without_reasoning(raw: str, *, done: bool) -> tuple[str, bool, bool]:
    """The words; whether any reasoning has closed; and whether some closed without opening."""
    text = raw if done else _settled(raw, _UNFINISHED_TAG)
    kept: list[str] = []
    closed = unopened = False
    never_closed = set()
    at = 0
    while found := _TAG.search(text, at):
        tag = (found["found"] or "").lower()
        kept.append(text[at : found.start()])
        at = found.end()
        if not tag:
            kept.append(found[0])
        elif tag not in _REASONING:
            kept = kept if unopened else []
            closed = unopened = True
        elif tag not in never_closed and (closer := _CLOSER[tag].search(text, at)):
            at, closed = closer.end(), True
        elif done and _IN_A_SENTENCE.match(text, found.start(), at + 2):
            never_closed.add(tag)
            kept.append(found[0])  # an answer about the <think> tag
        else:
            at = len(text)
    return "".join(kept) + text[at:], closed, unopened


def without_frames(text: str, speakers: Spellings, speaker: str, *, done: bool) -> str:
    """An echo of the prompt is skipped. Once the agent has spoken, another speaker ends it."""
    text = (text if done else _settled(text, _UNFINISHED_TOKEN)).lstrip()
    if not done and _UNFINISHED_FRAME.match(text, last_line := text.rfind("\n") + 1):
        text = text[:last_line]
    kept: list[str] = []
    spoken = False
    at = 0
    while found := _FRAME.search(text, at):
        kept.append(text[at : found.start() if found["found"] else found.end()])
        spoken = spoken or bool(kept[-1].strip())
        at = found.end()
        other = found["name"] is not None and speakers.owner(found["name"][:200]) != speaker
        if found["stop"] or (other and spoken):
            at = len(text)
        elif other and (end := _PARAGRAPH_END.search(text, at)):
            at = end.end()
    return "".join(kept) + text[at:]
