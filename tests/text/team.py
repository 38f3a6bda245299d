from pathlib import Path

from shared.souls.roster import Roster
from shared.souls.soul import Soul
from shared.surface import Presence
from shared.text.names import Names

LEAD, IOS, GO = "100000000000000001", "100000000000000002", "100000000000000003"
GO_ROLE, CI, PERSON = "200000000000000003", "300000000000000001", "400000000000000001"


def roster_of(*agents):
    """Each agent is its name, then its aliases."""
    souls = [
        Soul(id=name.lower(), name=name, aliases=aliases, path=Path(name), body="Help.")
        for name, *aliases in agents
    ]
    return Roster({soul.id: soul for soul in souls})


ROSTER = roster_of(["Tech-Lead", "lead"], ["iOS-Dev", "iOS"], ["Go-Dev", "Go", "后端"], ["Writer"])
NAMES = Names(
    ROSTER,
    Presence(
        accounts={"tech-lead": LEAD, "ios-dev": IOS, "go-dev": GO},
        roles={"go-dev": GO_ROLE},
        trusted={"Build Bot": CI},
        away=frozenset({"ios-dev"}),
    ),
)
