"""The audience rule: an answer draws on a message only if all its readers can read that message."""

from collections.abc import Mapping
from dataclasses import dataclass

from shared.memory.permissions import Member, Server, at_least_as_open, readable_by
from shared.records import Conversation, Kind, Reader


@dataclass(frozen=True, slots=True)
class Audience:
    """What everyone who will read an answer is proved to be able to read."""

    here: str = ""  # the conversation of the answer
    channels: frozenset[str] = frozenset()
    person: str = ""  # whose DMs
    private_threads: frozenset[str] = frozenset()  # those that a DM's person is in


def may_draw(audience: Audience, source: Conversation) -> bool:
    if source.id == audience.here:
        return True
    match source.kind:
        case Kind.CHANNEL:
            return source.id in audience.channels
        case Kind.THREAD:
            return source.parent in audience.channels
        case Kind.PRIVATE_THREAD:
            return source.parent in audience.channels and source.id in audience.private_threads
        case Kind.DM:
            return bool(source.person) and source.person == audience.person
        case _:
            return source.kind is Kind.OPEN_IMPORT


def audience_of(
    here: Conversation, servers: Mapping[str, Server], members: Mapping[str, Member]
) -> Audience:
    """`members` holds a DM's person, by server. Whatever is missing proves nothing."""
    if here.kind is Kind.DM:
        readable = (readable_by(servers[id], members[id]) for id in servers.keys() & members)
        return Audience(here.id, frozenset().union(*readable), here.person)
    if here.kind in (Kind.TERMINAL, Kind.HTTP) and len(servers) == 1:
        return Audience(here.id, readable_by(*servers.values(), Member()))
    server = servers.get(here.server)
    # A thread has its channel's readers, or fewer.
    channel = here.id if here.kind is Kind.CHANNEL else here.parent
    if server and channel in server.channels:
        return Audience(here.id, at_least_as_open(server, server.channels[channel]))
    return Audience(here.id)


def alone(person: str) -> Reader:
    """The reader of an ephemeral answer, wherever it shows: like a DM that keeps nothing."""
    return Reader(Conversation("", Kind.DM, person=person))
