"""The part of OpenAI's request that an agent can honour. Sampling options are ignored."""

from typing import Literal

from pydantic import BaseModel, Field, field_validator

from bots.requests import TEXT_LIMIT

MESSAGE_LIMIT = 1000


class Said(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    text: str = Field("", alias="content", max_length=TEXT_LIMIT)

    @field_validator("text", mode="before")
    @classmethod
    def _joined(cls, content: object) -> object:
        if not isinstance(content, list):
            return content or ""
        if not all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
            raise ValueError("this API takes text only")
        return "\n".join(part["text"] for part in content)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class TextFormat(BaseModel):
    type: Literal["text"]


class CompletionBody(BaseModel):
    model: str
    messages: list[Said] = Field(max_length=MESSAGE_LIMIT, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    # Refused, since a caller that sets these would misread an ordinary answer.
    n: Literal[1] | None = None
    response_format: TextFormat | None = None
    tool_choice: Literal["none", "auto"] | None = None

    @field_validator("messages")
    @classmethod
    def _question_last(cls, messages: list[Said]) -> list[Said]:
        # Instructions hold wherever they stand, and some clients put them after the question.
        ordered = sorted(messages, key=lambda said: said.role in ("user", "assistant"))
        if not ordered or ordered[-1].role != "user" or not ordered[-1].text.strip():
            raise ValueError("end with a user message that has text")
        return [said for said in ordered if said.text.strip()]

    @property
    def question(self) -> str:
        return self.messages[-1].text

    @property
    def history(self) -> list[Said]:
        return self.messages[:-1]
