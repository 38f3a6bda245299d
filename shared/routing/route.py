"""Who speaks. The first rule that matches wins, and no model is asked."""

from dataclasses import dataclass
from enum import StrEnum

from shared.records import Heard, Kind, Voice
from shared.souls.roster import Roster
from shared.text.names import Addressed

Stages = tuple[tuple[str, ...], ...]  # agents in one stage run at once, and stages in order


class Rule(StrEnum):
    DM = "dm"
    NAMED = "named"
    REPLY = "reply"
    TRIGGER = "trigger"
    BOUND = "bound"
    LEAD = "lead"
    SCHEDULE = "schedule"
    HANDOFF = "hand-off"
    CLOSING = "closing"


@dataclass(frozen=True, slots=True)
class Route:
    rule: Rule
    stages: Stages

    @property
    def agents(self) -> list[str]:
        return [agent for stage in self.stages for agent in stage]


@dataclass(frozen=True, slots=True)
class Binding:
    """What managers chose for a conversation and the places around it."""

    always: bool = False
    agent: str = ""
    threads: bool = False


def route(
    heard: Heard,
    roster: Roster,
    addressed: Addressed,
    triggered: tuple[str, ...],
    binding: Binding,
) -> Route | None:
    here = heard.conversation
    scheduled = heard.message.author.voice == Voice.SYSTEM
    about_others = addressed.others and not addressed.stages
    bound = binding.agent if binding.agent in roster.souls else roster.lead.id
    if here.kind == Kind.DM:
        return Route(Rule.DM, ((here.agent,),))
    rules: list[tuple[Rule, object, Stages]] = [
        (Rule.SCHEDULE if scheduled else Rule.NAMED, heard.agents, (heard.agents,)),
        (Rule.NAMED, addressed.stages, addressed.stages),
        (Rule.REPLY, heard.replied_agent and not about_others, ((heard.replied_agent,),)),
        (Rule.TRIGGER, triggered, (triggered,)),
        (Rule.BOUND, binding.always and not heard.direct, ((bound,),)),
        (Rule.LEAD, heard.direct, ((bound,),)),
    ]
    for rule, matches, stages in rules:
        if matches and (known := keep(stages, set(roster.souls))):
            return Route(rule, known)
    return None


def keep(stages: Stages, agents: set[str]) -> Stages:
    return tuple(kept for stage in stages if (kept := tuple(a for a in stage if a in agents)))
