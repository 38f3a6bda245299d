"""What a question is about, and which speakers, channels and time it names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from zoneinfo import ZoneInfo

from shared.recall.dates import Period, named_period
from shared.recall.terms import STOP_CHARACTERS, STOP_WORDS, UNSPACED, terms

QUERY_LIMIT = 1000  # characters: the start and the end of a longer message
LIGHT = 0.2  # the weight of a word that says little about the subject
_FOLLOW_UP_TERMS = 12
_COMPOUND_LIMIT = 6

# Light, but the subject of a question that has no other: "what did we decide?"
_VAGUE_TERMS = frozenset(terms("agree decide idea like need remember team use want work write"))
_LIGHT_TERMS = _VAGUE_TERMS.union(
    terms(
        """actually ahead already anyone anything ask back became become check come continue discuss
        earlier else even ever everyone find get give go good happen help kind know let look make
        many may maybe mean mention might much must new now one pls please proceed quick really
        recall recap remind say see shall show someone something still summarise summarize take
        talk tell thing think time try type u way well yet"""
    )
)
# A remark made of nothing else is small talk. Beside other words, these count like any.
_SOCIAL_TERMS = frozenset(
    terms(
        """amazing appreciate bad best better brilliant busy care congrats congratulations correct
        day enjoy exactly excellent fair fantastic fine fun glad gotcha happy holiday hope indeed
        later love lovely mind night noted right soon sweet tired true understood weather week
        weekend wonderful"""
    )
)
_SOCIAL_CHARACTERS = frozenset("好早行对嗯啦哈嘿棒赞牛厉害真太非常没事麻烦周末愉快天气见加油各位啊")
_LIGHT_CHINESE = re.compile(
    "什么时候|为什么|怎么样|是不是|有没有|什么|怎么|如何|多少|哪里|哪个|我们|你们|大家|一下|请问|帮我|告诉"
    "|记得|知道|觉得|之前|以前|上次|后来|现在|已经|可以|应该|需要|关于|提到|讨论|决定|继续|总结|说过|里说"
    "|咱们|我家|这次|那边|最后|目前|到底|具体|时间|哪天|几点|几号|多久|名字|来着|忘了|[说聊请谁啥]"
)
_PLEASANTRY = re.compile(
    r"""(?xi) (?<![a-z]) (?: hi|hello|hey|yo|howdy|bye|goodbye|cheers|thanks?(\ a\ lot)?|thx|ty
    |ok(ay)?|yes|yeah|yep|nope|sure|cool|nice|great|awesome|perfect|wow|lol|(ha)+|hm+|oh|sorry
    |(good\ )?(morning|afternoon|evening)|good\ (night|job|work|luck|day)|well\ done|welcome
    |(sounds|looks)\ good|makes\ sense|got\ it|no\ (problem|worries)|see\ you(\ later|\ tomorrow)?
    |how\ are\ (you|things)|how('|’|\ i)s\ (it\ going|your\ day)|what('|’|\ i)s\ up
    |(are\ )?you\ (still\ )?(there|here|around|awake)|who\ are\ you|what\ can\ you\ do
    |have\ a\ \w+\ (day|weekend)|how\ was\ (your|the)\ (day|weekend)|what('|’|\ i)s\ new
    |to\ meet\ you|(good|fair)\ point|sounds\ like\ a\ plan|never\ ?mind|brb|afk|gm|gn|np|lmao
    |what('|’|\ i)s\ your\ name|see\ ya|folks|guys|mate|man(?=\W*$)|dude|buddy ) (?![a-z])
    |[你您]好|大家好|早上好|早安|晚上好|下午好|晚安|再见|拜拜|谢谢|多谢|感谢|辛苦了?|好的|收到|明白了?
    |没问题|不错|太好了|太棒了|哈哈+|在吗|(过得|最近)(怎么样|如何|好吗)|你是谁|你叫什么(名字)?|吃了吗|明天见"""
)
_ASKS = re.compile(
    r"(?i)[?？吗呢谁]|什么|怎么|总结|\b(wh(at|en|ere|o|ich|y)|how|summari[sz]e|recap|remind|tell)\b"
)
_ASKS_FOR_A_FACT = re.compile(r"(?i)\bwh(at|o|ich|ere|en)\b(?! (do|would) you)")
_POINTS_BACK = re.compile(
    r"(?i)\b(it|that|this|those|these|they|them|he|she|(what|how) about)\b|^\W*and\b|[这那它呢]"
)
_MYSELF = re.compile(
    r"(?i)\bI(?= (just |last )?(say|said|tell|told|mention|post|write|wrote))"
    r"|(?<=who am )I\b|我(?=(刚才?|刚刚|之前|上次)?(在.{1,30}?)?(说|提到|告诉你))"
)
NAMES_A_PLACE = re.compile(r"(?i)#|channel|频道|\b(say|said) in ")
_PLACE_SPELLINGS = (
    "#{}", "#{} channel", "{} channel", "#{} 频道", "{} 频道", "say in {}", "said in {}",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    context: str = ""  # the window's last words, for short follow-ups
    speaker: str = ""  # a name or an id. These three exclude, where words in the text only lift
    since: float = 0.0
    until: float = 0.0
    asker: str = ""  # the name of whoever "I" is


@dataclass(frozen=True, slots=True)
class Scope:
    conversations: frozenset[str] | None = None  # None means all
    hidden: frozenset[str] = frozenset()  # message ids


@dataclass(frozen=True, slots=True)
class Question:
    text: str  # what is embedded
    terms: dict[str, float]  # each with its weight
    borrowed: frozenset[str]  # the terms that came from the window
    compounds: frozenset[str]  # neighbouring words written as one, as others may have spelt them
    names: frozenset[str]  # the terms of the speakers' names
    speakers: frozenset[int]
    places: frozenset[int]
    period: Period | None
    asks: bool
    small_talk: bool

    @property
    def has_subject(self) -> bool:
        return any(weight > LIGHT for weight in self.terms.values())


Named = Iterable[tuple[int, str]]


def shortened(text: str) -> str:
    """Within the limit, and fit for SQLite, which refuses half of a surrogate pair."""
    if len(text) > QUERY_LIMIT:
        text = f"{text[: QUERY_LIMIT // 2]} {text[-QUERY_LIMIT // 2 :]}"
    return text.encode(errors="replace").decode()


def understand(query: Query, speakers: Named, channels: Named, zone: ZoneInfo) -> Question:
    text = _MYSELF.sub(lambda me: f" {query.asker or me[0]} ", query.text)
    places, text = _take_names(text, _spellings(channels, text))
    period, text = named_period(text, query.now, zone)
    names = frozenset(terms(text))
    named, text = _take_names(text, speakers)
    names = names.difference(terms(text))
    plain, pleasantries = _PLEASANTRY.subn(" ", text)
    # What was taken out may still be the subject: "the Friday deploy", or a person called Bill.
    weights = dict.fromkeys(terms(query.text), LIGHT / 2) | dict.fromkeys(terms(text), LIGHT)
    subject = _subject(plain)
    asks = bool(_ASKS.search(plain)) and bool(subject or not pleasantries)
    if not asks and (pleasantries or len(plain.split()) > 1 or UNSPACED.search(plain)):
        subject = [] if all(map(_is_social, subject)) else subject
    filtered = bool(query.speaker or query.since or query.until)
    focused = bool(named or places or period or filtered)
    pointed = filtered or (bool(named or places) and not pleasantries)
    borrowed: list[str] = []
    follows = _POINTS_BACK.search(plain) if subject else not focused
    if asks and follows and len(subject) <= (6 if UNSPACED.search(plain) else 2):
        context = _subject(_PLEASANTRY.sub(" ", query.context))
        borrowed = [term for term in context if term not in weights][-_FOLLOW_UP_TERMS:]
    if _ASKS_FOR_A_FACT.search(plain) and not (subject or focused or _POINTS_BACK.search(plain)):
        subject = [term for term in terms(plain) if term in _VAGUE_TERMS]
    compounds = [term for term in _compounds(plain) if term not in weights] if subject else []
    weights |= dict.fromkeys(borrowed, 0.5) | dict.fromkeys([*subject, *compounds], 1.0)
    text = " ".join(text.split()) if subject or borrowed else query.text
    return Question(
        text=f"{query.context[-200:]} {text}" if borrowed else text,
        terms=weights,
        borrowed=frozenset(borrowed),
        compounds=frozenset(compounds),
        names=names,
        speakers=named,
        places=places,
        period=period,
        asks=asks,
        small_talk=not (subject or borrowed or pointed or (focused and asks)),
    )


def _subject(text: str) -> list[str]:
    found = dict.fromkeys(terms(_LIGHT_CHINESE.sub(" ", text)))
    proper = terms(" ".join(re.findall(r"(?<=[a-z] )[A-Z][a-z]+", text)))  # "written in Go"
    return [term for term in found if term not in _LIGHT_TERMS or term in proper]


def is_telling(term: str) -> bool:
    """Whether a term can name a subject by itself."""
    light = term in _LIGHT_TERMS or _LIGHT_CHINESE.search(term)
    return len(term) > 1 and not light and STOP_CHARACTERS.isdisjoint(term)


def _is_social(term: str) -> bool:
    characters = set(term) - STOP_CHARACTERS
    return term in _SOCIAL_TERMS or characters <= _SOCIAL_CHARACTERS


def _compounds(text: str) -> list[str]:
    """`code name` gives codename, and `stand-up` standup. Only in a short question."""
    pairs = re.findall(r"(?<![a-z])(?=([a-z]{2,})([ -])([a-z]{2,}))", text.lower())
    joined = [a + b for a, gap, b in pairs if gap == "-" or a not in STOP_WORDS]
    return terms(" ".join(joined)) if len(joined) <= _COMPOUND_LIMIT else []


def _spellings(channels: Named, text: str) -> Named:
    letters = squashed.__wrapped__(text)
    present = [(place, name) for place, name in channels if squashed(name) in letters]
    return [
        (place, form.format(name))
        for place, name in present
        for form in _PLACE_SPELLINGS
        if squashed(name)
    ]


@lru_cache(20_000)
def squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _take_names(text: str, names: Named) -> tuple[frozenset[int], str]:
    """Whose names are in the text, and the text without them. The longest name goes first."""
    letters = squashed.__wrapped__(text)
    spellings: dict[str, set[int]] = {}
    for number, name in names:
        if (key := squashed(name)) and key in letters and len(name) > 1 and key not in STOP_WORDS:
            spellings.setdefault(name.casefold(), set()).add(number)
    found: set[int] = set()
    for name in sorted(spellings, key=len, reverse=True):
        parts = re.findall(r"[^\W_]+", name)
        start = r"#[^\w\s]*" if name.startswith("#") else "(?<![a-z0-9#])"
        text, count = re.subn(rf"(?i){start}{'[ ._-]?'.join(parts)}(?![a-z0-9])(['’]s)?", " ", text)
        if count:
            found |= spellings[name]
    return frozenset(found), text
