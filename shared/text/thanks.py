"""Stock thanks, which would keep two polite agents talking until the budget is spent."""

import re

_THANKS = (
    "thanks?(?: you| u)?|thx|ty|cheers|appreciated?|kudos|well done|got it|noted|understood"
    "|(?:great|good|nice|excellent|awesome) (?:work|job|catch)|you re welcome|you are welcome"
    "|no problem|no worries|my pleasure|glad to help|happy to help|anytime"
    "|谢 谢|多 谢|感 谢|謝 謝|多 謝|感 謝|谢|辛 苦|收 到|明 白|不 客 气|不 用 谢|干 得 好"
)
# These go with thanks, but on their own they may be an answer.
_TRIMMINGS = (
    "ok|okay|great|perfect|awesome|nice|cool|excellent|sounds good|many|much|so|very|really|again"
    "|a lot|a ton|a bunch|and|both|all|everyone|team|i|it|that|too|as well|you too"
    "|(?:for )?(?:the|your) (?:quick |great |hard )?"
    "(?:help|update|fix|work|info|reply|response|answer|review|confirmation|support|feedback)"
    "|for (?:that|this|everything|helping|confirming|checking|clarifying|letting me know)"
    "|好 的|好|太 好|非 常|十 分|再 次|大 家|各 位|你 们|你|您|的|了|啦|啊|哈|和"
    "|帮 助|帮 忙|支 持|回 复|确 认|反 馈|配 合"
)
_STOCK = re.compile(f"(?:(?:(?P<thanks>{_THANKS})|{_TRIMMINGS}) )+")
_WORD = re.compile(r"[a-z]+|[^\W_]|[?？]")
_VOCABULARY = frozenset(_WORD.findall(f"{_THANKS} {_TRIMMINGS} thank appreciate")) - {"?"}
_MOST_WORDS = 16


def is_stock_thanks(text: str) -> bool:
    words = _WORD.findall(text.lower())
    if len(words) > _MOST_WORDS:
        return False
    found = _STOCK.fullmatch(" ".join(words) + " ")
    return bool(found and found["thanks"])


def may_become_thanks(text: str) -> bool:
    *words, last = _WORD.findall(text.lower()) or [""]
    return (
        len(words) < _MOST_WORDS
        and _VOCABULARY.issuperset(words)
        and any(word.startswith(last) for word in _VOCABULARY)
    )
