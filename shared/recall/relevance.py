"""Which of the ranked messages deserve a place in a prompt. Few and right beats many."""

import math
from collections.abc import Iterable
from heapq import nlargest
from itertools import zip_longest

from shared.recall.question import LIGHT, is_telling
from shared.recall.ranking import Ranking
from shared.recall.tables import Entry
from shared.recall.terms import STOP_CHARACTERS, UNSPACED, terms

_RIVAL = 0.55  # of the best score
_SAME_MEANING, _LIKELY_MEANING, _NEAR_MEANING, _OTHER_MEANING = 0.4, 0.3, 0.27, 0.12
_MOST_WORDS, _SOME_WORDS, _FEW_WORDS = 0.5, 0.25, 0.125  # shares of the question's weight
_CHANGE_TERMS = frozenset(
    terms(
        "actually instead change switch cancel scrap scratch revert postpone move drop update"
        " correction reschedule replace longer slip bump forget"
    )
) | {"改", "换", "取消", "推迟", "提前", "放弃", "算了", "不对", "不用"}
_TRACED_TERMS = 12  # of the best hit


def relevant(ranking: Ranking, limit: int) -> list[int]:
    if not ranking.question.has_subject:
        return _in_focus(ranking, limit)
    subject = _subject(ranking)
    common = _commonplaces(ranking, subject)
    sound = {key for key in ranking.entries if _is_relevant(ranking, subject, common, key)}
    if not sound and ranking.question.asks and not common:
        # A question in quite other words gets one guess.
        likely = {key: near for key, near in ranking.similarity.items() if near >= _LIKELY_MEANING}
        sound = set(nlargest(1, likely, key=likely.__getitem__))
    if not sound:
        return []
    scores = ranking.scores()
    ranked = sorted(sound, key=lambda key: (scores[key], key), reverse=True)
    best = ranked[0]
    sequels = _sequels(ranking, subject, sound, best)[: limit - 1]
    rivals = [key for key in ranked if scores[key] >= _RIVAL * scores[best] and key not in sequels]
    chosen = [*rivals[: limit - len(sequels)], *sequels]
    return sorted(chosen, key=lambda key: scores.get(key, 0), reverse=True)


def _sequels(ranking: Ranking, subject: dict[str, float], sound: set[int], best: int) -> list[int]:
    """What may undo the best match. It is often the terser of the two, and so ranks low."""
    hit, topic = ranking.entries[best], ranking.shared[best]
    later = [entry for entry in ranking.entries.values() if entry.at > hit.at]
    on_topic = [
        entry
        for entry in later
        if entry.key in sound or _share(ranking.shared[entry.key] & topic, subject) >= _FEW_WORDS
    ]
    last = _latest(filter(_changes, on_topic)) or _latest(
        entry for entry in later if entry.key in sound and not entry.asks
    )
    # "Porto, not Lisbon" shares words with the hit but none with the question.
    words = [t for t in hit.terms.split() if is_telling(t) and t not in _CHANGE_TERMS]
    echoes = ranking.holding_rare(words[:_TRACED_TERMS])
    echo = _latest(entry for entry in echoes if entry.at > hit.at and _changes(entry))
    # "Scratch that" is known only by what it follows.
    retractions = [e.key for key in (best, *last) for e in ranking.after(key) if _changes(e)]
    return list(dict.fromkeys([*last, *echo, *retractions]))


def _changes(entry: Entry) -> bool:
    return not _CHANGE_TERMS.isdisjoint(entry.terms.split())


def _latest(entries: Iterable[Entry]) -> list[int]:
    return [entry.key for entry in nlargest(1, entries, key=lambda entry: entry.at)]


def _in_focus(ranking: Ranking, limit: int) -> list[int]:
    """With only names and times to go by: the latest that meet them, or that speak of the name."""
    by, about, names = [], [], ranking.question.names
    for key in sorted(ranking.entries, key=lambda key: ranking.entries[key].at, reverse=True):
        met = [met for met, _ in ranking.named(key)]  # the speaker comes first
        if all(met) and ranking.entries[key].terms:
            by.append(key)
        elif names and names <= ranking.shared[key] and all(met[1:]):
            about.append(key)
    return [key for pair in zip_longest(by, about) for key in pair if key][:limit]


def _subject(ranking: Ranking) -> dict[str, float]:
    """The weight of each term that tells what the question is about."""
    question = ranking.question
    subject, guessed = {}, question.borrowed | question.compounds
    for term, weight in ranking.weights.items():
        if question.terms[term] <= LIGHT:
            continue
        unspaced = bool(UNSPACED.match(term))
        if ranking.uses[term]:
            # One character is seldom a word.
            subject[term] = weight * (0.3 if unspaced and len(term) == 1 else 1)
        elif term not in guessed and STOP_CHARACTERS.isdisjoint(term):
            # A word that nobody has used may be another name for one that they have, and
            # half of all pairs of characters straddle two words.
            subject[term] = ranking.rarity(1) * (0.15 if unspaced else 0.5)
    return subject


def _share(shared: set[str], subject: dict[str, float]) -> float:
    return sum(subject.get(term, 0) for term in shared) / (sum(subject.values()) or 1)


def _commonplaces(ranking: Ranking, subject: dict[str, float]) -> set[str]:
    """The terms that every third message holds, if they are too many to be one topic's name."""
    common = {term for term in subject if ranking.uses[term] > 1 + ranking.size / 3}
    words = sum(0.25 if UNSPACED.match(term) else 1 for term in common)
    return common if words > 4 else set()


def _is_relevant(ranking: Ranking, subject: dict[str, float], common: set[str], key: int) -> bool:
    named = [met for met, _ in ranking.named(key)]
    in_focus = bool(named) and all(named)
    shared = ranking.shared[key] & subject.keys()
    if common:
        shared -= common
        if not shared:
            return False
    share = _share(shared, subject)
    similarity = ranking.similarity.get(key)
    if similarity is not None:
        if similarity >= (_NEAR_MEANING if in_focus or share >= _SOME_WORDS else _SAME_MEANING):
            return True
        if similarity < _OTHER_MEANING and share < 0.9:
            return False
    if share >= (_SOME_WORDS if in_focus else _MOST_WORDS):
        return True
    return _is_no_accident(ranking, shared, share, key)


def _is_no_accident(ranking: Ranking, shared: set[str], share: float, key: int) -> bool:
    """Whether the two share several rare words, or one rare identifier."""
    words = [t for t in shared if len(t) > 1 and ranking.uses[t] <= 3 + ranking.size / 100]
    fair = share >= _FEW_WORDS
    identifiers = {word for word in words if len(word) > 3 and not word.isalpha()}
    if fair and (identifiers or ranking.question.compounds.intersection(words)):
        return True
    # Long texts meet by chance more often.
    held = ranking.entries[key].terms.split()
    chances = sum(len(term) > 1 for term in ranking.weights) * sum(len(term) > 1 for term in held)
    return len(words) >= max(2, int(math.log10(chances + 1))) + (0 if fair else 1)
