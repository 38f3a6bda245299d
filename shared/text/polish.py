"""What of a model's raw answer goes on screen.

While the answer grows, each step holds back just the tail that might still turn into something
that it hides. So no preview shows what the whole answer would not.
"""

from shared.text.labels import without_labels
from shared.text.names import Names
from shared.text.silence import is_silence, without_token
from shared.text.tags import without_frames, without_reasoning


def polish(
    raw: str, names: Names, speaker: str, *, done: bool, await_think_close: bool = False
) -> str:
    """Returns "" when there is nothing to show, or nothing yet."""
    text, closed, _ = without_reasoning(raw.replace("\r", ""), done=done)
    if await_think_close and not (closed or done):
        return ""
    text = without_frames(text, names.speakers, speaker, done=done)
    if is_silence(text, done=done):
        return ""
    text = without_labels(without_token(text, done=done), names, speaker, done=done)
    return "" if is_silence(text, done=done) else text.strip()


def closes_unopened_reasoning(raw: str) -> bool:
    """Some chat templates write the opening tag themselves, so the model sends only the other."""
    return without_reasoning(raw, done=False)[2]
