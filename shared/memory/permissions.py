"""Who can read a Discord channel, proved from roles and overwrites."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

ADMINISTRATOR = 1 << 3
VIEW = 1 << 10
HISTORY = 1 << 16
CONNECT = 1 << 20  # a voice channel's chat needs it too
RELEVANT = ADMINISTRATOR | VIEW | HISTORY | CONNECT


class Overwrite(NamedTuple):
    allow: int = 0
    deny: int = 0


NEUTRAL = Overwrite()


@dataclass(frozen=True)
class Access:
    """A channel's overwrites, by role id and by member id. Many channels share one."""

    roles: frozenset[tuple[str, Overwrite]] = frozenset()
    members: frozenset[tuple[str, Overwrite]] = frozenset()
    needs: int = VIEW | HISTORY

    @cached_property
    def by_role(self) -> Mapping[str, Overwrite]:
        return dict(self.roles)

    @cached_property
    def by_member(self) -> Mapping[str, Overwrite]:
        return dict(self.members)


@dataclass(frozen=True, slots=True)
class Member:
    id: str = ""
    roles: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Server:
    """One moment's permissions. A change makes a new record, so no cached proof outlives it."""

    id: str  # also the id of its @everyone role
    owner: str
    roles: Mapping[str, int]
    channels: Mapping[str, Access]

    @cached_property
    def shapes(self) -> Mapping[Access, list[str]]:
        shapes: dict[Access, list[str]] = {}
        for channel, access in self.channels.items():
            shapes.setdefault(access, []).append(channel)
        return shapes

    @cached_property
    def viewing(self) -> frozenset[str]:
        """The roles that grant viewing across the server, unless @everyone already does."""
        everyone = self.roles[self.id]
        return frozenset(role for role, bits in self.roles.items() if bits & ~everyone & VIEW)


def can_read(server: Server, access: Access, member: Member) -> bool:
    return _permissions(server, access, member.id, member.roles) & access.needs == access.needs


@lru_cache(maxsize=64)
def readable_by(server: Server, member: Member) -> frozenset[str]:
    """The channels that one member can read."""
    shapes = server.shapes.items()
    return frozenset().union(*(ids for access, ids in shapes if can_read(server, access, member)))


@lru_cache(maxsize=256)
def at_least_as_open(server: Server, target: Access) -> frozenset[str]:
    """The channels that everyone who can see `target` can read, whatever roles they hold."""
    shapes = server.shapes.items()
    return frozenset().union(*(ids for access, ids in shapes if _covers(server, access, target)))


def _covers(server: Server, source: Access, target: Access) -> bool:
    """Look for a member who sees `target` but cannot read `source`.

    Seeing is enough, as an answer shows live even without the right to read history. If there is
    such a member, two of their roles suffice: one that lets them into the target, and one that
    shuts them out of the source. So trying pairs is exact.
    """
    people = {
        (target.by_member.get(id), source.by_member.get(id)): id
        for id in ("", *target.by_member, *source.by_member)
        if id != server.owner
    }
    letting_in = ["", *_distinct(server, source, target, {*target.by_role, *server.viewing})]
    denying = (role for role, overwrite in source.roles if overwrite.deny)
    shutting_out = ["", *_distinct(server, source, target, denying)]
    return not any(
        _permissions(server, target, id, roles) & VIEW
        and _permissions(server, source, id, roles) & source.needs != source.needs
        for id, *roles in product(people.values(), letting_in, shutting_out)
    )


def _distinct(server: Server, source: Access, target: Access, roles: Iterable[str]) -> list[str]:
    """One of each set of roles that act alike in both channels."""
    alike = {
        (server.roles.get(role), source.by_role.get(role), target.by_role.get(role)): role
        for role in roles
    }
    return list(alike.values())


def _permissions(server: Server, access: Access, member: str, roles: Iterable[str]) -> int:
    """In Discord's order: roles, then overwrites for @everyone, for roles and for the member."""
    bits, allow, deny = server.roles[server.id], 0, 0
    for role in roles:
        if role != server.id and role in server.roles:
            bits |= server.roles[role]
            overwrite = access.by_role.get(role, NEUTRAL)
            allow, deny = allow | overwrite.allow, deny | overwrite.deny
    if bits & ADMINISTRATOR or member == server.owner:
        return RELEVANT
    everyone, own = access.by_role.get(server.id, NEUTRAL), access.by_member.get(member, NEUTRAL)
    for allowed, denied in (everyone, (allow, deny), own):
        bits = bits & ~denied | allowed
    return bits
