"""Scores for a question: words and meaning, spread to neighbours, lifted by what it names."""

import math
from collections import defaultdict
from heapq import nlargest
from itertools import combinations
from typing import TYPE_CHECKING

from shared.recall.question import Question
from shared.recall.tables import (
    NEAR_SECONDS,
    PLACE_BITS,
    PLACE_MASK,
    POSTINGS,
    Bounds,
    Entry,
    Tables,
    tags,
)

if TYPE_CHECKING:
    from shared.recall.vectors import Nearness

CANDIDATES = 50  # from each of words and meaning
_SEEDS = 30  # the best candidates, which share their score with their neighbours
_TERM_LIMIT = 64
_FOCUS_LIMIT = 10_000

MEANING = 1.0  # against 1 for words
TO_EARLIER, TO_LATER = (0.3, 0.2), (0.4, 0.3)
TO_ANSWER = 0.7
SITTING = 0.6
SPEAKER, PLACE, PERIOD = 1.6, 2.0, 2.5
ASKING = 0.85
LENGTH = 0.15
K1, B = 1.2, 0.4
FLOOR = 0.1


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
        self._words: dict[int, float] = {}
        self._lengths: dict[int, int] = {}

    def gather(self, wanted: int) -> None:
        question, count = self.question, max(CANDIDATES, wanted)
        focus = tags(question.speakers, question.period)
        bounds = self._bounds.narrowed(question.places)
        words = sorted(question.terms, key=question.terms.__getitem__, reverse=True)[:_TERM_LIMIT]
        postings = dict(zip(words, self._matches(words, [], self._bounds), strict=True))
        self._weigh(postings)
        keys = self._best_by_words(postings, [], self._bounds, count)
        focused: list[int] = []
        if focus or question.places:
            # What is named gets a search of its own, or a common subject would crowd it out.
            found = dict(zip(words, self._matches(words, focus, bounds), strict=True))
            keys += self._best_by_words(found, focus, bounds, count)
            focused = self._tables.tagged(focus, bounds, _FOCUS_LIMIT if self._nearness else count)
            keys += focused[:count] if not question.has_subject else []
        if self._nearness:
            tagged = self._tables.tagged([], self._bounds, _FOCUS_LIMIT) if bounds.tags else None
            keys += self._nearness.nearest(self._bounds, tagged, count)
            keys += self._nearness.nearest(bounds, focused, count) if focused else []
        self._read(keys)

    def _matches(self, words: list[str], focus: list[str], bounds: Bounds) -> list[list[int]]:
        return self._tables.matches([" AND ".join([f'"{w}"', *focus]) for w in words], bounds)

    def _weigh(self, postings: dict[str, list[int]]) -> None:
        # Counted as if the store were never tiny, where any word would seem common.
        size = self._bounds.size + 20
        for term, keys in postings.items():
            uses: float = len(keys)
            if uses == POSTINGS:
                uses *= self._bounds.last / max(self._bounds.last - (keys[-1] >> PLACE_BITS), 1)
            self.uses[term] = uses
            rarity = math.log(1 + max(size - uses, 1) / (uses + 0.5))
            self.weights[term] = self.question.terms[term] * rarity

    def _best_by_words(
        self, postings: dict[str, list[int]], focus: list[str], bounds: Bounds, count: int
    ) -> list[int]:
        holders = {term: set(keys) for term, keys in postings.items() if keys}
        # Only a common term's latest uses were read. Older ones count where such terms meet.
        rarest = nlargest(4, holders, key=self.weights.__getitem__)
        groups = [
            group
            for group in (*combinations(rarest, 2), rarest[:3], rarest)
            if len(group) > 1 and any(len(holders[term]) == POSTINGS for term in group)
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
        for key, entry in new.items():
            words = entry.terms.split()
            self._lengths[key] = len(words)
            self.shared[key] = shared = self.weights.keys() & words
            damping = K1 * (1 - B + B * len(words) / 20)  # BM25, for a usual length of 20 terms
            counts = ((self.weights[term], words.count(term)) for term in shared)
            self._words[key] = sum(weight * count / (count + damping) for weight, count in counts)

    def scores(self) -> dict[int, float]:
        most_words = max(self._words.values(), default=0) or 1
        most_meaning = max([*self.similarity.values(), 0.1])

        def own(key: int) -> float:
            words = self._words[key] / most_words
            # A message with no vector yet, or none that this model could make, stands on its words.
            meaning = self.similarity[key] / most_meaning if key in self.similarity else words
            return words + MEANING * max(meaning, 0)

        alone = {key: own(key) for key in self.entries}
        seeds = nlargest(_SEEDS, alone, key=lambda key: alone[key] * self.lift(key))
        near = self._tables.neighbours(seeds, len(TO_LATER))
        self._read([key for sides in near.values() for side in sides for key in side])
        shares: dict[int, float] = defaultdict(float)
        for seed, (before, after) in near.items():
            later = (TO_ANSWER, *TO_LATER[1:]) if self.entries[seed].asks else TO_LATER
            for key, share in (*zip(before, TO_EARLIER), *zip(after, later)):  # noqa: B905
                shares[key] = max(shares[key], share * alone[seed])
        sittings = self._sittings({seed: alone[seed] for seed in seeds})
        return {
            key: (FLOOR + own(key) + shares[key] + SITTING * sittings[key])
            * self.lift(key)
            * (ASKING if entry.asks else 1)
            * min(self._lengths[key] + 1, 40) ** LENGTH
            for key, entry in self.entries.items()
        }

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
        """For each of speaker, place and period that the question names: is it met, and its lift."""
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
