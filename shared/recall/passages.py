"""Hits with enough around them to be understood, within a prompt's means."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from shared.recall.question import Scope
from shared.recall.tables import NEAR_SECONDS
from shared.recall.terms import INDEXED_CHARACTERS, terms
from shared.records import Message, Passage
from shared.store.database import Store
from shared.store.ledger import conversation_from, message_from

PASSAGE_BYTES = 2000  # surroundings are added only up to this
_HIT_BYTES, _LEAST_HIT_BYTES, _NEIGHBOUR_BYTES = 900, 300, 240
_FRAME_BYTES = 50  # what saying who and when costs

_AROUND = f"""
    WITH hit AS (
        SELECT key AS rank, m.* FROM json_each(?1) CROSS JOIN messages m ON m.id = value
    ), near AS NOT MATERIALIZED (
        SELECT * FROM messages WHERE voice != 'system'
    ), wanted AS (
        SELECT 0 AS need, rank, conversation AS origin, seq FROM hit
        UNION ALL SELECT 1, rank, conversation, (
            SELECT seq FROM near WHERE id = hit.reply_to) FROM hit
        UNION ALL SELECT 2, rank, conversation, (
            SELECT seq FROM near WHERE conversation = hit.conversation
            AND at BETWEEN hit.at AND hit.at + {NEAR_SECONDS} AND (at, seq) > (hit.at, hit.seq)
            ORDER BY at, seq LIMIT 1) FROM hit
        UNION ALL SELECT 3, rank, conversation, (
            SELECT seq FROM near WHERE conversation = hit.conversation
            AND at BETWEEN hit.at - {NEAR_SECONDS} AND hit.at AND (at, seq) < (hit.at, hit.seq)
            ORDER BY at DESC, seq DESC LIMIT 1) FROM hit
        UNION ALL SELECT 4, rank, conversation, (
            SELECT max(seq) FROM (SELECT seq, reply_to FROM near
                WHERE conversation = hit.conversation AND at >= hit.at ORDER BY at LIMIT 100)
            WHERE reply_to = hit.id) FROM hit
    )
    SELECT need, rank, m.*, c.kind, c.name, c.server, c.parent, c.person, c.agent
    FROM wanted CROSS JOIN messages m USING (seq) CROSS JOIN conversations c ON c.id = origin
    WHERE m.conversation = origin ORDER BY need > 0, rank, need
"""


async def surround(
    store: Store, hits: Sequence[Message], scope: Scope, exclude: frozenset[str]
) -> list[Passage]:
    """Each hit with what it replies to, the messages beside it, and its last reply."""
    hits = [h for h in hits if scope.conversations is None or h.conversation in scope.conversations]
    if not hits:
        return []
    room, seen = PASSAGE_BYTES, set(scope.hidden | exclude)
    shown: dict[int, list[tuple[float, int, Message]]] = {}
    conversations = {}
    for row in await store.read(_AROUND, json.dumps([hit.id for hit in hits])):
        rank, is_hit = row["rank"], row["need"] == 0
        if row["id"] in seen or not (is_hit or rank in shown):
            continue
        message = hits[rank] if is_hit else message_from(row)
        if not is_hit:
            message = replace(message, text=_start(message.text, _NEIGHBOUR_BYTES))
        cost = _size(message.text) + _FRAME_BYTES
        if is_hit or cost <= room:
            room -= cost
            seen.add(message.id)
            shown.setdefault(rank, []).append((message.at, row["seq"], message))
            place = {**row, "id": message.conversation}
            conversations[message.conversation] = conversation_from(place)
    runs: list[list[Message]] = []
    for _, _, message in sorted(each for group in shown.values() for each in group):
        last = runs[-1][-1] if runs else None
        if (
            last
            and last.conversation == message.conversation
            and message.at - last.at <= NEAR_SECONDS
        ):
            runs[-1].append(message)
        else:
            runs.append([message])
    return [Passage(conversations[run[0].conversation], tuple(run)) for run in runs]


def excerpts(hits: Sequence[Message], weights: Mapping[str, float]) -> list[Message]:
    """Long hits cut down to where they best match, so that together they fit a prompt."""
    room, cut = PASSAGE_BYTES - _FRAME_BYTES * len(hits), {}
    for done, hit in enumerate(sorted(hits, key=lambda hit: len(hit.text))):
        size = min(max(room // (len(hits) - done), _LEAST_HIT_BYTES), _HIT_BYTES)
        cut[hit.id] = _excerpt(hit.text[:INDEXED_CHARACTERS], weights, size)
        room -= _size(cut[hit.id])
    return [replace(hit, text=cut[hit.id]) for hit in hits]


def _excerpt(text: str, weights: Mapping[str, float], size: int) -> str:
    if _size(text) <= size:
        return text
    # Sentences, with long ones broken between words. Three of them fit.
    most = max(size * len(text) // _size(text) // 3, 2)
    pieces = list(
        re.finditer(
            rf"(?s).{{1,{most}}}?(?:\n|[.!?] |[。！？]|$)|.{{1,{most}}}\s|.{{1,{most}}}", text
        )
    )
    held = [weights.keys() & terms(piece[0]) for piece in pieces]
    best = max(
        range(len(pieces)),
        key=lambda n: sum(weights[term] for term in set().union(*held[n : n + 2])),
    )
    start = pieces[best].start()
    return ("…" if start else "") + _start(text[start:], size)


def _start(text: str, size: int) -> str:
    return text if _size(text) <= size else text.encode()[:size].decode(errors="ignore") + "…"


def _size(text: str) -> int:
    return len(text.encode())
