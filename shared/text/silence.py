"""The token by which a model says that it has nothing to say."""

import re

from shared.text.code import code_or

_OPEN = r"""[*_~(\[<{"'“‘「【（]"""
_CLOSE = r"""[*_~)\]>}"'”’」】）/]"""
_START = r"(?i:n(?:o(?:\\?[ _-]?(?:r(?:e(?:p(?:ly?)?)?)?)?)?)?)"
_DRESS = rf"(?:```[a-z]*\n|{_OPEN}|{_CLOSE}|[\s`.。!！#|-])*+"
_TOKENS = rf"(?:(?i:no\\?[ _-]?reply){_DRESS})"
_ONLY = re.compile(f"{_DRESS}{_TOKENS}++")
_ONLY_SO_FAR = re.compile(rf"{_DRESS}(?:(?<=```)[a-z]*|{_TOKENS}*+{_START}?)")

# Among other words, "no reply" is English, and no_reply@example.com an address.
_BEFORE = r"(?<![A-Za-z0-9_*])"
_MIXED = code_or(
    rf"(?:{_BEFORE}(?P<dress>{_OPEN}{{1,4}})|(?<![A-Za-z0-9_])(?<!\w[/.=](?=n)))"
    rf"(?:(?i:no\\?_reply)|NO[ -]?REPLY(?={_CLOSE}{{0,4}}[.。!]?$))(?!_?[A-Za-z0-9]|@|\.[a-z])"
    rf"(?(dress)[.。!]?{_CLOSE}{{0,4}})[.。!！]?[ \t]*"
)
_UNFINISHED = re.compile(rf"(?:{_BEFORE}{_OPEN}{{1,4}}{_START}?|(?<![A-Za-z0-9_]){_START}|`+)\Z")


def is_silence(text: str, *, done: bool) -> bool:
    """Whether the whole answer is the token, or may still turn out to be."""
    return bool((_ONLY if done else _ONLY_SO_FAR).fullmatch(text))


def without_token(text: str, *, done: bool) -> str:
    if "reply" in text.lower():
        text = _MIXED.sub(lambda found: "" if found["found"] else found[0], text)
    unfinished = None if done else _UNFINISHED.search(text, max(len(text) - 16, 0))
    return text[: unfinished.start()] if unfinished else text
