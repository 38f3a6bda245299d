"""Words that the product itself says, kept in both languages beside the code that says them."""

import re
from dataclasses import dataclass
from typing import Literal

Language = Literal["en", "zh"]

_HAN = re.compile("[\u4e00-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")


@dataclass(frozen=True)
class Phrase:
    en: str
    zh: str

    def say(self, language: Language, /, **values: object) -> str:
        return (self.zh if language == "zh" else self.en).format(**values)


def language_of(text: str, default: Language) -> Language:
    """Discord tells a person's locale only in interactions, so a message has to speak for them."""
    return "zh" if _HAN.search(text) and not _KANA.search(text) else default
