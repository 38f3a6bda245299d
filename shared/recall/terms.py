"""Text as the word index sees it: stems, parts of identifiers, and Chinese characters and pairs."""

import re
import unicodedata

from Stemmer import Stemmer

# Scripts written without spaces: Thai, kana, Han, and Hangul, whose particles join their words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_MARKS = "\u0900-\u0963\u0966-\u0dff"  # Indic vowel signs, which \w leaves out
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{_MARKS}])+(?:['’][a-z]+)?)")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ACCENTS = re.compile("[\u0300-\u036f]")
UNSPACED = re.compile(f"[{_UNSPACED}]")
INDEXED_CHARACTERS = 200_000
_LONGEST_TERM = 64

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but
    by can cannot could did do does doing done down during each for from had has have having he
    her here hers herself him himself his how i if in into is it its itself just me more most my
    myself no nor not of off on once only or other our ours out over own same she should so some
    such than that the their theirs them themselves then there these they this those through to
    too until up us very was we were what when where which while who whom whose why will with
    would you your yours yourself""".split()  # noqa: SIM905
)
STOP_CHARACTERS = frozenset("的了吗呢吧啊呀哦嗯么是在我你他她它们这那个和就都也很还有什怎不")

# People report in the past tense and ask in the present: "who did we pay?"
_PRESENT = {
    past: forms[0]
    for line in """begin began begun,break broke broken,bring brought,build built,buy bought,catch
    caught,choose chose chosen,come came,draw drew drawn,drive drove driven,eat ate eaten,feel
    felt,find found,fly flew flown,forget forgot forgotten,freeze froze frozen,get got gotten,give
    gave given,go went gone,grow grew grown,hear heard,hold held,keep kept,know knew known,lose
    lost,make made,meet met,pay paid,run ran,say said,see saw seen,sell sold,send sent,speak spoke
    spoken,spend spent,take took taken,teach taught,tell told,think thought,throw threw thrown,win
    won,write wrote written""".split(",")  # noqa: SIM905
    for forms in [line.split()]
    for past in forms[1:]
}

_stem = Stemmer("english", 0).stemWord  # without its cache, threads can share it


def terms(text: str) -> list[str]:
    found: list[str] = []
    text = text[:INDEXED_CHARACTERS]
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    for run, word in _TOKEN.findall(text):
        if run:
            found += _characters_and_pairs(run)
        elif not word.endswith(("n't", "n’t")):
            found += _stems(word.partition("'")[0].partition("’")[0])
    return found


def _characters_and_pairs(run: str) -> list[str]:
    grams = [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
    return [gram for gram in grams if not STOP_CHARACTERS.issuperset(gram)]


def _stems(word: str) -> list[str]:
    """`refreshToken` and `refresh_token` both give refreshtoken, refresh and token."""
    whole = word.casefold()
    if whole in STOP_WORDS or len(whole) > _LONGEST_TERM:
        return []
    if whole.isalpha() and word[1:] == whole[1:]:
        return [_stem(_PRESENT.get(whole, whole))]
    parts = _PART.findall(word) if word.isascii() else word.split("_")
    words = dict.fromkeys([whole.replace("_", ""), *(p.casefold() for p in parts if len(p) > 1)])
    return [_stem(each) for each in words if each and each not in STOP_WORDS]
