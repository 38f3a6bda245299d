"""What a turn has to say, and how that is laid out as messages."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Self

from shared.phrases import Language
from shared.surface import File, Post
from shared.text.names import Names
from shared.text.split import split
from shared.text.tables import align_tables

_FOOTNOTE_MARGIN = 4  # for each line's markup


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = ""
    footnote: str = ""
    files: tuple[File, ...] = ()
    failure: bool = False  # the text is a notice in place of an answer
    calls_bot: bool = False  # it mentions a trusted bot

    def dump(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls, dumped: str) -> Self:
        values = json.loads(dumped)
        return cls(**values | {"files": tuple(File(**each) for each in values["files"])})

    def posts(self, names: Names, room: int | None, language: Language) -> list[Post]:
        if room is None:
            texts = [self.text] if self.text else []
        else:
            texts = split(align_tables(self.text, names.readable), room)
        blank = Post("", notice=self.failure, failure=self.failure, language=language)
        posts = [replace(blank, text=text) for text in texts]
        if self.footnote or self.files:
            footnote = self.footnote[: room and room // 2]
            size = len(footnote) + _FOOTNOTE_MARGIN * len(footnote.splitlines())
            if not posts or (room and len(posts[-1].text) + size > room):
                posts.append(blank)
            posts[-1] = replace(posts[-1], footnote=footnote, files=self.files)
        return posts
