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
FRAMES = (*_SPEAKERS, "conversation", "recall", "place", "notes", "file", "task")
# Seeing the prompt's frames, small models make up frames of their own around the answer.
_WRAPPERS = ("question", "answer", "reply", "replies", "response", "message", "output", "text")
_WRAPPER = code_or(rf"</?(?:{'|'.join(_WRAPPERS)})>")
_STOPS = ("<|im_end|>", "<|im_start|>", "<|endoftext|>", "<|eot_id|>", "<end_of_turn>")
_KIND = "|".join(FRAMES)
# A bare tag counts only where it starts a line: in a sentence, <file> is a placeholder.
_FRAME = code_or(
    rf"</(?:{_KIND})>|(?P<stop>{'|'.join(map(re.escape, _STOPS))})"
    rf"|<(?P<kind>{_KIND}) (?P<attributes>\w+=[^<>\n]*+)>?|^<(?P<bare>{_KIND})>(?! +\S)"
)
_NAME = re.compile(r"name=[\"'“]?([^\"”]*?)['/ ]*(?:[\"”]| \w+=|$)")
_FRAME_TAGS = (*_STOPS, *(f"<{end}{kind}>" for kind in FRAMES + _WRAPPERS for end in ("", "/")))


def _unfinished(tags: tuple[str, ...], more: str) -> re.Pattern[str]:
    starts = sorted({re.escape(tag[:end]) for tag in tags for end in range(1, len(tag))})
    return re.compile(f"(?:{'|'.join(starts)}|{more})\\Z", re.IGNORECASE)


# Backticks wait too: until their run ends, it is not known what is code.
_UNFINISHED_TAG = _unfinished(_TAGS, "`+")
_UNFINISHED_FRAME = _unfinished(_FRAME_TAGS, rf"<(?:{_KIND}) \w*|<@[!&]?[\w-]*|`+")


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
    text = (text if done else _settled(text, _UNFINISHED_FRAME)).lstrip()
    kept: list[str] = []
    spoken = False
    at = 0
    while found := _FRAME.search(text, at):
        kept.append(text[at : found.start() if found["found"] else found.end()])
        spoken = spoken or bool(kept[-1].strip())
        at = found.end()
        kind = found["kind"] or found["bare"]
        name = _NAME.search((found["attributes"] or "")[:200])
        if kind == "agent" and (not name or speakers.owner(name[1]) == speaker):
            continue
        if found["stop"] or (spoken and kind in _SPEAKERS):
            at = len(text)
        elif kind and kind not in ("conversation", "file"):  # these two may wrap the answer itself
            closer = text.find(f"</{kind}>", at)
            at = len(text) if closer < 0 else closer
    return _unwrapped(("".join(kept) + text[at:]).lstrip())


def _unwrapped(text: str) -> str:
    """Only where the answer opens with such a tag: later on, it may be XML under discussion."""
    first = _WRAPPER.match(text)
    if not (first and first["found"]):
        return text
    return _WRAPPER.sub(lambda found: "" if found["found"] else found[0], text)
