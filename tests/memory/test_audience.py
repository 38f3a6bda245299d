"""The audience rule against a list of every member who could exist."""

import random
from dataclasses import replace
from itertools import combinations

import pytest

from shared.memory.audience import audience_of, may_draw
from shared.memory.permissions import (
    ADMINISTRATOR,
    CONNECT,
    HISTORY,
    VIEW,
    Access,
    Member,
    Overwrite,
    Server,
)
from shared.records import Conversation, Kind

ROLES = ["r1", "r2", "r3", "r4"]
NAMED = ["owner", "ann", "bob"]  # may have overwrites of their own
EVERYBODY = [
    Member(id, frozenset(roles))
    for id in [*NAMED, "stranger"]
    for size in range(len(ROLES) + 1)
    for roles in combinations(ROLES, size)
]


def has(server, access, member, bit):
    """One permission, from the most particular rule to the most general."""
    held = {"s", *member.roles}
    if member.id == server.owner or any(server.roles[role] & ADMINISTRATOR for role in held):
        return True
    for overwrites in (
        [each for id, each in access.members if id == member.id],
        [each for id, each in access.roles if id in member.roles],
        [each for id, each in access.roles if id == "s"],
    ):
        if any(each.allow & bit for each in overwrites):
            return True
        if any(each.deny & bit for each in overwrites):
            return False
    return any(server.roles[role] & bit for role in held)


def holders(server, channel, bits):
    access = server.channels[channel]
    wanted = [bit for bit in (VIEW, HISTORY, CONNECT) if bit & bits]
    return {m for m in EVERYBODY if all(has(server, access, m, bit) for bit in wanted)}


def some_bits(rng, chance):
    return sum(bit for bit in (VIEW, HISTORY, CONNECT) if rng.random() < chance)


def random_access(rng):
    def overwrites(ids, chance):
        chosen = [id for id in ids if rng.random() < chance]
        return frozenset((id, Overwrite(some_bits(rng, 0.4), some_bits(rng, 0.2))) for id in chosen)

    needs = VIEW | HISTORY | rng.choice([0, 0, 0, CONNECT])
    return Access(overwrites(["s", *ROLES], 0.35), overwrites(NAMED, 0.15), needs)


def random_role(rng):
    return some_bits(rng, 0.4) | (ADMINISTRATOR if rng.random() < 0.1 else 0)


def random_server(rng):
    roles = {"s": some_bits(rng, 0.75)} | {role: random_role(rng) for role in ROLES}
    return Server("s", "owner", roles, {f"c{n}": random_access(rng) for n in range(5)})


def changed(rng, server):
    if rng.random() < 0.5:
        return replace(server, roles={**server.roles, rng.choice(ROLES): random_role(rng)})
    return replace(server, channels={**server.channels, "c0": random_access(rng)})


def places(server):
    for id in server.channels:
        yield Conversation(id, Kind.CHANNEL, server="s")
        yield Conversation(f"{id}-thread", Kind.THREAD, server="s", parent=id)
        yield Conversation(f"{id}-private", Kind.PRIVATE_THREAD, server="s", parent=id)


ELSEWHERE = [
    Conversation("ann-dm", Kind.DM, person="ann"),
    Conversation("bob-dm", Kind.DM, person="bob"),
    Conversation("nobodys-dm", Kind.DM),
    Conversation("terminal", Kind.TERMINAL),
    Conversation("session", Kind.HTTP),
    Conversation("archive", Kind.IMPORT),
    Conversation("deleted", Kind.CHANNEL, server="s"),
    Conversation("orphan", Kind.THREAD, server="s", parent="deleted"),
    Conversation("abroad", Kind.CHANNEL, server="other"),
]
OTHER = Server("other", "owner", {"other": VIEW | HISTORY}, {"abroad": Access()})


def drawn(audience, sources):
    return {each.id for each in sources if may_draw(audience, each)}


@pytest.mark.parametrize("seed", range(60))
def test_the_rule_allows_exactly_what_every_reader_can_read(seed):
    rng = random.Random(seed)
    server = random_server(rng)
    for _ in range(3):
        servers = {"s": server, "other": OTHER}
        sources = [*places(server), *ELSEWHERE]
        readers = {id: holders(server, id, each.needs) for id, each in server.channels.items()}
        for here in places(server):
            viewers = holders(server, here.parent or here.id, VIEW)
            covered = [id for id in server.channels if viewers <= readers[id]]
            expected = {here.id, *covered, *(f"{id}-thread" for id in covered)}
            assert drawn(audience_of(here, servers, {}), sources) == expected
        for member in rng.sample(EVERYBODY, 8):
            dm = Conversation("dm", Kind.DM, person=member.id)
            joined = frozenset(f"{id}-private" for id in server.channels if rng.random() < 0.5)
            audience = replace(audience_of(dm, servers, {"s": member}), private_threads=joined)
            assert drawn(audience, sources) == {
                each.id
                for each in sources
                if each.person == member.id
                or (
                    member in readers.get(each.parent or each.id, ())
                    and (each.kind is not Kind.PRIVATE_THREAD or each.id in joined)
                )
            }
        server = changed(rng, server)


HIDDEN = ("s", Overwrite(deny=VIEW))
STAFF, BOARD = ("r1", Overwrite(allow=VIEW)), ("r2", Overwrite(allow=VIEW))
OFFICE = Server(
    "s",
    "owner",
    {"s": VIEW | HISTORY, "r1": 0, "r2": 0},
    {
        "general": Access(),
        "staff": Access(frozenset({HIDDEN, STAFF})),
        "staff-too": Access(frozenset({HIDDEN, STAFF})),
        "both": Access(frozenset({HIDDEN, STAFF, BOARD})),
        "fleeting": Access(frozenset({("s", Overwrite(deny=HISTORY))})),
    },
)
CHANNELS = [Conversation(id, Kind.CHANNEL, server="s") for id in OFFICE.channels]


@pytest.mark.parametrize(
    ("here", "expected"),
    [
        ("general", {"general"}),
        ("staff", {"general", "staff", "staff-too", "both"}),
        ("both", {"general", "both"}),
        ("fleeting", {"general", "fleeting"}),
        ("unknown", set()),
    ],
)
def test_everyday_channels(here, expected):
    audience = audience_of(Conversation(here, Kind.CHANNEL, server="s"), {"s": OFFICE}, {})
    assert drawn(audience, CHANNELS) == expected


@pytest.mark.parametrize("here", ELSEWHERE[3:5])
def test_the_terminal_and_http_read_as_everyone_of_the_one_server(here):
    sources = [*CHANNELS, *ELSEWHERE, Conversation("handbook", Kind.OPEN_IMPORT)]
    own = {here.id, "handbook"}
    assert drawn(audience_of(here, {"s": OFFICE}, {}), sources) == {"general", *own}
    assert drawn(audience_of(here, {"s": OFFICE, "other": OTHER}, {}), sources) == own
    assert drawn(audience_of(here, {}, {}), sources) == own
