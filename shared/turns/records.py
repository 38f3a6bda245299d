"""Requests and turns, as they stand in the store."""

import secrets
from dataclasses import dataclass, field
from enum import StrEnum

from shared.phrases import Language
from shared.routing.route import Rule


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PARKED = "parked"  # the budget is spent; Continue queues it again
    DONE = "done"
    SILENT = "silent"
    FAILED = "failed"
    SKIPPED = "skipped"  # the agent cannot post here
    STOPPED = "stopped"


@dataclass(kw_only=True)
class Request:
    id: int
    conversation: str
    message: str
    asker: str
    voice: str
    language: Language
    at: float
    budget: int
    used: int = 0
    owner: str = ""
    alone: bool = True
    notice: str = ""
    notice_agent: str = ""


@dataclass(kw_only=True)
class Turn:
    id: int
    request: int
    agent: str
    rule: Rule
    message: str = ""
    after: int = 0
    stage: int = 0
    state: State = State.QUEUED
    merged_into: int = 0
    attempts: int = 0
    key: str = field(default_factory=lambda: secrets.token_hex(7))


@dataclass(frozen=True)
class Job:
    """A turn that may start."""

    turn: Turn
    calls: tuple[Turn, ...]  # everything that it answers: itself, and what merged into it
    requests: tuple[Request, ...]  # theirs, the charged one last
    last: bool  # the budget holds no turn after it
    followed: bool  # a later stage waits for it
    cut_short: bool  # some hand-offs will find no turn left

    @property
    def request(self) -> Request:
        return self.requests[-1]


@dataclass(frozen=True)
class Notice:
    """A Continue button that should be put up, or taken down."""

    request: int
    agent: str
    language: Language
    used: int
    waiting: tuple[str, ...] = ()
    key: str = ""
    message: str = ""
