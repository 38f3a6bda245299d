"""Scores for a question: words and meaning, spread to neighbours, lifted by what it names."""

import math
from collections import defaultdict
from functools import cache
from heapq import nlargest
from itertools import combinations
from typing import TYPE_CHECKING

from shared.recall.question import Question
from shared.recall.tables import (
    NEAR_SECONDS,
    PLACE_BITS,
    PLACE_MASK,
    Bounds,
    Entry,
    Tables,
    tags,
)
from shared.recall.terms import terms

if TYPE_CHECKING:
    from shared.recall.vectors import Nearness

CANDIDATES = 50  # from each of words and meaning
_SEEDS = 40  # the best candidates, which share their score with their neighbours
_TERM_LIMIT = 250
_POSTINGS, _ALL_POSTINGS = 1000, 10_000  # how many latest uses are read, of one term and of all
_FOCUS_LIMIT = 10_000
_RARE = 6  # uses of a word

# A message's own score is up to 1 for words and 1 for meaning. These add to it:
TO_EARLIER = (0.2, 0.25)  # shares of a seed's score, nearest neighbour first
TO_LATER = (0.2, 0.3)
TO_ANSWER = 0.5  # for the message after a question
TOGETHER = 1.0  # times the share of the terms that it and the seeds beside it hold
SITTING = 0.6  # times the best score of its place and hour
FLOOR = 0.4
# And these multiply it:
SPEAKER, PLACE, PERIOD = 1.6, 3.0, 3.0
ASKS, OPENS, DATED = 0.85, 1.25, 1.2
LENGTH = 0.1  # an exponent

K1, B, USUAL_TERMS = 1.2, 0.5, 20  # BM25
_TIME_TERMS = frozenset(
    terms(
        "yesterday today tonight tomorrow ago last next recently week weekend month year"
        " monday tuesday wednesday thursday friday saturday sunday"
    )
)


def _prior(entry: Entry, opens_sitting: bool) -> float:
    words = entry.terms.split()
    return float(
        min(len(words) + 1, 40) ** LENGTH
        * (ASKS if entry.asks else 1)
        * (OPENS if opens_sitting else 1)
        * (1 if _TIME_TERMS.isdisjoint(words) else DATED)
    )


class Ranking:
    """The candidates of one search, with the evidence for each."""

    def __init__(
        self, tables: Tables, question: Question, bounds: Bounds, nearness: "Nearness | None"
    ) -> None:
        self._tables, self._bounds, self._nearness = tables, bounds, nearness
        self.question, self.size = question, bounds.size
        self.uses: dict[str, float] = {}  # about how many messages within bounds hold each term
        self.weights: dict[str, float] = {}  # greater for a rarer term
        self.entries: dict[int, Entry] = {}
        self.shared: dict[int, set[str]] = {}  # the question's terms that each entry holds
        self.similarity: dict[int, float] = {}  # 0 for the usual message, 1 for the same meaning
        self._near: dict[int, list[list[int]]] = {}
        count = min(len(question.terms) - len(question.compounds), _TERM_LIMIT)
        self._depth = min(_POSTINGS, _ALL_POSTINGS // (count + 1))

    def gather(self, wanted: int) -> None:
        question, count = self.question, max(CANDIDATES, wanted)
        focus = tags(question.speakers, question.period)
        bounds = self._bounds.narrowed(question.places)
        words = sorted(question.terms, key=question.terms.__getitem__, reverse=True)[:_TERM_LIMIT]
        postings = dict(zip(words, self._matches(words, [], self._bounds), strict=True))
        self._weigh(postings)
        keys = self._best_by_words(postings, [], self._bounds, count)
        focused: list[int] = []
        if focus or question.places or bounds.tags:
            # What is named gets a search of its own, or a common subject would crowd it out.
            found = dict(zip(words, self._matches(words, focus, bounds), strict=True))
            keys += self._best_by_words(found, focus, bounds, count)
            focused = self._tables.tagged(focus, bounds, _FOCUS_LIMIT if self._nearness else count)
            keys += focused[:count] if question.period or not question.has_subject else []
        if self._nearness:
            tagged = self._tables.tagged([], self._bounds, _FOCUS_LIMIT) if bounds.tags else None
            keys += self._nearness.nearest(self._bounds, tagged, count)
            keys += self._nearness.nearest(bounds, focused, count) if focused else []
        self._read(keys)

    def _matches(self, words: list[str], focus: list[str], bounds: Bounds) -> list[list[int]]:
        return self._tables.matches(
            [" AND ".join([f'"{w}"', *focus]) for w in words], bounds, self._depth
        )

    def _weigh(self, postings: dict[str, list[int]]) -> None:
        for term, keys in postings.items():
            uses: float = len(keys)
            if uses == self._depth:
                uses *= self._bounds.last / max(self._bounds.last - (keys[-1] >> PLACE_BITS), 1)
            self.uses[term] = uses
            self.weights[term] = self.question.terms[term] * self.rarity(uses)

    def rarity(self, uses: float) -> float:
        """Counted as if the store were never tiny, where any word would seem common."""
        return math.log(1 + max(self.size + 20 - uses, 1) / (uses + 0.5))

    def _best_by_words(
        self, postings: dict[str, list[int]], focus: list[str], bounds: Bounds, count: int
    ) -> list[int]:
        holders = {term: set(keys) for term, keys in postings.items() if keys}
        # Only a common term's latest uses were read. Older ones count where such terms meet.
        rarest = nlargest(4, holders, key=self.weights.__getitem__)
        groups = [
            group
            for group in (*combinations(rarest, 2), rarest[:3], rarest)
            if len(group) > 1 and any(len(holders[term]) == self._depth for term in group)
        ]
        if groups:
            searches = ['" AND "'.join(group) for group in groups]
            for group, keys in zip(groups, self._matches(searches, focus, bounds), strict=True):
                for term in group:
                    holders[term].update(keys)
        totals: dict[int, float] = defaultdict(float)
        for term, held in holders.items():
            weight = self.weights[term]
            for key in held:
                totals[key] += weight
        return sorted(sorted(totals, reverse=True), key=totals.__getitem__, reverse=True)[:count]

    def _read(self, keys: list[int]) -> None:
        new = self._tables.entries(set(keys) - self.entries.keys(), self._bounds)
        self.entries |= new
        if self._nearness:
            self.similarity |= self._nearness.similarity(new)
        self.shared |= {key: self.weights.keys() & e.terms.split() for key, e in new.items()}

    def _bm25(self, key: int) -> float:
        words = self.entries[key].terms.split()
        damping = K1 * (1 - B + B * len(words) / USUAL_TERMS)
        counts = [(self.weights[term], words.count(term)) for term in self.shared[key]]
        return sum(weight * count / (count + damping) for weight, count in counts)

    def scores(self) -> dict[int, float]:
        bm25 = cache(self._bm25)
        most_words = max(map(bm25, self.entries), default=0) or 1
        most_meaning = max([*self.similarity.values(), 0.1])

        def own(key: int) -> float:
            words = bm25(key) / most_words
            # A message with no vector yet, or none that this model could make, stands on its words.
            meaning = self.similarity[key] / most_meaning if key in self.similarity else words
            return words + max(meaning, 0)

        alone = {key: own(key) for key in self.entries}
        seeds = nlargest(_SEEDS, alone, key=lambda key: alone[key] * self.lift(key))
        near = self._near = self._tables.neighbours(seeds, len(TO_LATER))
        self._read([key for sides in near.values() for side in sides for key in side])
        shares: dict[int, float] = defaultdict(float)
        together = dict(self.shared)
        for seed, (before, after) in near.items():
            later = (TO_ANSWER, *TO_LATER[1:]) if self.entries[seed].asks else TO_LATER
            for key, share in (*zip(before, TO_EARLIER), *zip(after, later)):  # noqa: B905
                shares[key] += share * alone[seed]
            for key in together.keys() & (*before, *after):
                together[key] = together[key] | self.shared[seed]
        known = sum(weight for term, weight in self.weights.items() if self.uses[term]) or 1
        sittings = self._sittings({seed: alone[seed] for seed in seeds})
        scores = {}
        for key, held in together.items():
            score = FLOOR + own(key) + shares[key] + SITTING * sittings[key]
            score += TOGETHER * sum(self.weights[term] for term in held) / known
            opens = key in near and not near[key][0]
            scores[key] = score * self.lift(key) * _prior(self.entries[key], opens)
        return scores

    def after(self, key: int) -> list[Entry]:
        """The entries just after one that scored well."""
        _, later = self._near.get(key, ([], []))
        return [self.entries[each] for each in later if each in self.entries]

    def holding_rare(self, words: list[str]) -> list[Entry]:
        """The messages that hold one of these words, of those that few messages hold."""
        found = self._tables.matches([f'"{word}"' for word in words], self._bounds, _RARE + 1)
        keys = {key for holders in found if len(holders) <= _RARE for key in holders}
        return list(self._tables.entries(keys, self._bounds).values())

    def _sittings(self, seeds: dict[int, float]) -> dict[int, float]:
        """For each entry, the best score among the seeds of its place and hour."""
        by_place = defaultdict(list)
        for key in sorted(seeds, key=seeds.__getitem__, reverse=True):
            by_place[key & PLACE_MASK].append((self.entries[key].at, seeds[key]))
        return {
            key: next(
                (s for at, s in by_place[key & PLACE_MASK] if abs(at - entry.at) < NEAR_SECONDS), 0
            )
            for key, entry in self.entries.items()
        }

    def named(self, key: int) -> list[tuple[bool, float]]:
        """For the speaker, place and period that the question names: is it met, and its lift."""
        question, entry, named = self.question, self.entries[key], []
        if question.speakers:
            named.append((entry.speaker in question.speakers, SPEAKER))
        if question.places:
            named.append((key & PLACE_MASK in question.places, PLACE))
        if period := question.period:
            named.append((period.since <= entry.at < period.until, PERIOD))
        return named

    def lift(self, key: int) -> float:
        return math.prod(lift for met, lift in self.named(key) if met)
