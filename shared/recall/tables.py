"""The reads of a search. All run on one thread, and each returns a single row of JSON, because
every row that SQLite hands to Python has to win the interpreter back from the event loop.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from shared.recall.dates import Period
from shared.recall.question import Query, Scope, squashed

PLACE_BITS = 24  # a key is `seq << 24 | place`
PLACE_MASK = (1 << PLACE_BITS) - 1
NEAR_SECONDS = 3600  # a longer silence ends a sitting
_DAY = 86400


@dataclass(frozen=True)
class Bounds:
    """What one search may return."""

    places: bytes  # a byte for each place, 1 where it is allowed
    barred: list[int]  # seqs
    size: int  # how many messages that leaves
    last: int  # the store's latest seq
    period: Period | None
    speakers: frozenset[int] | None

    @cached_property
    def values(self) -> dict[str, Any]:
        return {"places": self.places, "barred": json.dumps(self.barred)}

    @cached_property
    def tags(self) -> list[str]:
        return tags(self.speakers or (), self.period)

    def narrowed(self, places: frozenset[int]) -> "Bounds":
        return replace(self, places=_mask(places)) if places else self

    def admits(self, entry: "Entry") -> bool:
        timely = not self.period or self.period.since <= entry.at < self.period.until
        return timely and (self.speakers is None or entry.speaker in self.speakers)


class Entry(NamedTuple):
    key: int
    at: float
    speaker: int
    asks: bool
    terms: str


def tags(speakers: Collection[int], period: Period | None) -> list[str]:
    """FTS5 expressions for some speakers, and for the days that touch a period."""
    groups = [[f"@{number}" for number in speakers]]
    if period:
        first, last = int(period.since // _DAY), int(period.until // _DAY)
        blocks = range(first // 32 + 1, last // 32)
        edges = {*range(first, min(last + 1, blocks.start * 32))}
        edges |= {*range(max(first, blocks.stop * 32), last + 1)}
        groups.append([*(f"##{block}" for block in blocks), *(f"#{day}" for day in edges)])
    return ["(" + " OR ".join(f'"{tag}"' for tag in group) + ")" for group in groups if group]


def _mask(places: Iterable[int]) -> bytes:
    chosen = list(places)
    mask = bytearray(max(chosen, default=0) + 2)  # it ends in a 0, which any later place meets
    for place in chosen:
        mask[place] = 1
    return bytes(mask)


def _allowed(place: str) -> str:
    return f"substr(:places, ({place}) + 1, 1) = x'01'"


def _within(key: str) -> str:
    barred = f"{key} >> {PLACE_BITS} IN (SELECT value FROM json_each(:barred))"
    return f"{_allowed(f'{key} & {PLACE_MASK}')} AND NOT {barred}"


class Tables:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._mask_of = lru_cache(32)(self._work_out_mask)
        self.clear()

    def clear(self) -> None:
        """Searches read only the places and speakers that are new, so removed ones need this."""
        self._places: dict[str, int] = {}
        self._speakers: list[tuple[int, str, str]] = []
        self._last_place = self._last_speaker = 0
        self.__dict__.pop("speakers", None)

    @cached_property
    def _db(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)

    def close(self) -> None:
        if "_db" in self.__dict__:
            self._db.close()

    def row(self, sql: str, **values: object) -> Any:
        return self._db.execute(sql, values).fetchall()[0]

    def rows(self, columns: str, source: str, **values: object) -> list[Any]:
        (found,) = self.row(f"SELECT json_group_array(json_array({columns})) {source}", **values)
        return list(json.loads(found))

    def bounds(self, query: Query, scope: Scope, exclude: frozenset[str]) -> Bounds:
        self._refresh()
        places = self._mask_of(scope.conversations)
        barred, size, last = self.row(
            "SELECT json_group_array(seq),"
            f" (SELECT total(size) FROM places WHERE {_allowed('place')}) - count(*),"
            " (SELECT ifnull(max(seq), 0) FROM messages)"
            " FROM json_each(:ids) CROSS JOIN messages m ON m.id = value"
            " CROSS JOIN places USING (conversation)"
            f" WHERE voice != 'system' AND {_allowed('place')}",
            ids=json.dumps(list(scope.hidden | exclude)),
            places=places,
        )
        period = speakers = None
        if query.since or query.until:
            latest = query.now + 366 * _DAY
            period = Period(max(query.since, 0), min(query.until or latest, latest))
        if query.speaker:
            wanted = squashed(query.speaker)
            speakers = frozenset(n for n, name in self.speakers if squashed(name) == wanted)
            speakers |= {n for n, author, _ in self._speakers if author == query.speaker}
        return Bounds(places, json.loads(barred), int(size), last, period, speakers)

    def _work_out_mask(self, conversations: frozenset[str] | None) -> bytes:
        ids = self._places if conversations is None else self._places.keys() & conversations
        return _mask(self._places[id] for id in ids)

    def _refresh(self) -> None:
        places, speakers = self.row(
            "SELECT json_group_object(conversation, place),"
            " (SELECT json_group_array(json_array(speaker, author, name)) FROM speakers"
            "  WHERE speaker > :speaker) FROM places WHERE place > :place",
            place=self._last_place,
            speaker=self._last_speaker,
        )
        if new := json.loads(places):
            self._places |= new
            self._last_place = max(new.values())
            self._mask_of.cache_clear()
        if new := json.loads(speakers):
            self._speakers += new
            self._last_speaker = max(number for number, _, _ in new)
            self.__dict__.pop("speakers", None)

    @cached_property
    def speakers(self) -> list[tuple[int, str]]:
        """Each speaker under every name that its author has had, and under the first names."""
        names: dict[str, set[str]] = {}
        for _, author, name in self._speakers:
            names.setdefault(author, set()).update([name, name.partition(" ")[0]])
        return [(number, name) for number, author, _ in self._speakers for name in names[author]]

    def channels(self, bounds: Bounds) -> list[Any]:
        """Each place with its name. A thread also goes by its channel's."""
        return self.rows(
            "place, named.name",
            "FROM places JOIN conversations own ON own.id = conversation"
            " JOIN conversations named ON named.id IN (own.id, own.parent)"
            f" WHERE {_allowed('place')}",
            **bounds.values,
        )

    def matches(self, searches: list[str], bounds: Bounds, limit: int) -> list[list[int]]:
        """For each FTS5 expression, the keys of its latest matches within bounds."""
        found = self.rows(
            "search.key, json((SELECT json_group_array(rowid) FROM (SELECT rowid FROM words"
            f" WHERE words MATCH search.value AND {_within('words.rowid')}"
            " ORDER BY rowid DESC LIMIT :limit)))",
            "FROM json_each(:searches) search",
            searches=json.dumps([" AND ".join([each, *bounds.tags]) for each in searches]),
            limit=limit,
            **bounds.values,
        )
        return [keys for _, keys in sorted(found)]

    def tagged(self, focus: list[str], bounds: Bounds, limit: int) -> list[int]:
        """The keys of the latest messages that have these tags, or else just lie within bounds."""
        if wanted := focus or bounds.tags:
            return self.matches([" AND ".join(wanted)], bounds, limit)[0]
        (found,) = self.row(
            f"SELECT json_group_array(hit) FROM (SELECT seq << {PLACE_BITS} | place AS hit"
            " FROM places p CROSS JOIN messages ON seq IN ("
            "  SELECT seq FROM messages WHERE conversation = p.conversation"
            "  ORDER BY at DESC LIMIT 100)"
            f" WHERE {_allowed('place')} ORDER BY at DESC LIMIT :limit)",
            limit=limit,
            **bounds.values,
        )
        return list(json.loads(found))

    def entries(self, keys: Iterable[int], bounds: Bounds) -> dict[int, Entry]:
        found = self.rows(
            "value, at, CAST(substr(tags, 2) AS INTEGER), substr(text, -1) IN ('?', '？'), terms",
            "FROM json_each(:keys) CROSS JOIN words ON words.rowid = value"
            f" CROSS JOIN messages ON seq = value >> {PLACE_BITS} WHERE {_within('value')}",
            keys=json.dumps(list(keys)),
            **bounds.values,
        )
        return {entry.key: entry for entry in map(Entry._make, found) if bounds.admits(entry)}

    def neighbours(self, keys: Iterable[int], reach: int) -> dict[int, list[list[int]]]:
        """For each key, the keys just before it and just after it, nearest first."""
        sides = [
            f"json((SELECT json_group_array(seq << {PLACE_BITS} | (value & {PLACE_MASK})) FROM ("
            " SELECT seq FROM messages WHERE conversation = m.conversation"
            f" AND at BETWEEN {times} AND (at, seq) {side} (m.at, m.seq) AND voice != 'system'"
            f" ORDER BY at {order}, seq {order} LIMIT :reach)))"
            for times, side, order in (
                ("m.at - :near AND m.at", "<", "DESC"),
                ("m.at AND m.at + :near", ">", "ASC"),
            )
        ]
        found = self.rows(
            f"value, {', '.join(sides)}",
            f"FROM json_each(:keys) CROSS JOIN messages m ON m.seq = value >> {PLACE_BITS}",
            keys=json.dumps(list(keys)),
            near=NEAR_SECONDS,
            reach=reach,
        )
        return {key: [before, after] for key, before, after in found}

    def messages(self, keys: list[int]) -> dict[int, sqlite3.Row]:
        """By seq."""
        cursor = self._db.cursor()
        cursor.row_factory = sqlite3.Row
        sql = (
            f"SELECT * FROM messages WHERE seq IN (SELECT value >> {PLACE_BITS} FROM json_each(?))"
        )
        return {row["seq"]: row for row in cursor.execute(sql, [json.dumps(keys)])}
