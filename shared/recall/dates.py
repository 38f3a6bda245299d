"""The period that a question names, in English or Chinese."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

Days = tuple[date, date]  # the first day, and the day after the last
Rule = Callable[[re.Match[str], date], Days]

_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august",
           "september", "october", "november", "december")  # fmt: skip
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGITS = "一二三四五六七八九"
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_DAYS_AGO = {
    "day before yesterday": 2, "yesterday": 1, "last night": 1, "today": 0, "tonight": 0,
    "this morning": 0, "this afternoon": 0, "大前天": 3, "前天": 2, "昨天": 1, "昨日": 1, "昨晚": 1,
    "今天": 0, "今日": 0, "今早": 0,
}  # fmt: skip
_CLOCK_SLACK = 300  # seconds that Discord's clock may be ahead
_STEPS_BACK = {"this": 0, "这": 0, "本": 0, "今": 0, "上上": 2, "前": 2}  # any other word: 1

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|{'|'.join(name[:3] for name in _MONTHS)}|sept)\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DIGIT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_YEAR = r"(?P<year>(?:19|20)\d\d|(?:last|this) year|[今去前](?=年))"
_FEW = "(?:a )?(?:few|couple(?: of)?)|several|几"
_COUNT = rf"(?P<count>\d{{1,3}}|{_FEW}|an?|{'|'.join(_NUMBERS)}|[{_DIGITS}十两]{{1,3}})"
_UNIT = rf"(?P<unit>day|week|month|year|{'|'.join(_UNITS)})s?"
_STEP = "(?P<step>this|last|上上|上|这|本)"
_ZH_NUMBER = rf"\d\d?|[{_DIGITS}十]{{1,3}}"


@dataclass(frozen=True, slots=True)
class Period:
    since: float
    until: float


def _number(word: str) -> int:
    if word.isdecimal():
        return int(word)
    if word in _NUMBERS:
        return _NUMBERS.index(word) + 1
    if "十" in word:
        tens, _, ones = word.partition("十")
        return 10 * _number(tens or "1") + _number(ones or "0")
    if word[0] in _DIGITS:
        return _DIGITS.index(word[0]) + 1
    return {"a": 1, "an": 1, "两": 2}.get(word, 3)


def _whole(unit: str, back: int, today: date) -> Days:
    """The day, week, month or year that lies so many before the one that holds `today`."""
    unit = _UNITS.get(unit, unit)
    if unit == "year":
        return date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    if unit == "month":
        month = today.year * 12 + today.month - 1 - back
        return date(month // 12, month % 12 + 1, 1), date(
            (month + 1) // 12, (month + 1) % 12 + 1, 1
        )
    length = timedelta(7 if unit == "week" else 1)
    first = today - timedelta(today.weekday() if unit == "week" else 0) - back * length
    return first, first + length


def _on_calendar(found: re.Match[str], today: date) -> Days:
    parts = found.groupdict()
    named = [n for n, name in enumerate(_MONTHS, 1) if name.startswith(parts["month"])]
    month = named[0] if named else _number(parts["month"])
    day = _number(parts.get("day") or "1")
    year = today.year - ((month, day) > (today.month, today.day))
    if written := parts["year"]:
        year = (
            int(written)
            if written.isdecimal()
            else today.year - _STEPS_BACK.get(written.split()[0], 1)
        )
    return _whole("day" if parts.get("day") else "month", 0, date(year, month, day))


def _weekday(found: re.Match[str], today: date) -> Days:
    name, step = found["weekday"], found.groupdict().get("step")
    number = _WEEKDAYS.index(name) if name in _WEEKDAYS else min("一二三四五六日天".index(name), 6)
    if step:
        return _whole("day", -number, _whole("week", _STEPS_BACK.get(step, 1), today)[0])
    return _whole("day", (today.weekday() - number - 1) % 7 + 1, today)


def _ago(found: re.Match[str], today: date) -> Days:
    if re.fullmatch(_FEW, found["count"]):
        return _whole(found["unit"], 6, today)[0], _whole(found["unit"], 1, today)[1]
    return _whole(found["unit"], _number(found["count"]), today)


def _lately(found: re.Match[str], today: date) -> Days:
    parts = found.groupdict()
    first, _ = _whole(parts.get("unit", "week"), _number(parts.get("count") or "1"), today)
    return first, today + timedelta(1)


def _named_unit(found: re.Match[str], today: date) -> Days:
    return _whole(found["unit"], _STEPS_BACK.get(found["step"], 1), today)


# The first rule that matches wins, so the more exact come first.
_RULES: list[tuple[str, Rule]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}", _on_calendar),
    (rf"(?:{_YEAR} ?年 ?)?(?P<month>{_ZH_NUMBER}) ?月份? ?(?:(?P<day>{_ZH_NUMBER}) ?[日号])?",
     _on_calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _on_calendar),
    (rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _on_calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _on_calendar),
    (rf"(?:in|during|last|early|late) {_MONTH}(?: {_YEAR})?", _on_calendar),
    (rf"(?:(?:in|during) |(?=\d{{4}} ?年)){_DIGIT_YEAR}(?: ?年)?",
     lambda found, _: _whole("year", 0, date(int(found["year"]), 1, 1))),
    ("|".join(_DAYS_AGO), lambda found, today: _whole("day", _DAYS_AGO[found[0]], today)),
    (f"(?<![下每个]){_STEP}?个?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])", _weekday),
    (rf"(?<!next )(?<!every )(?:last )?(?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
    (rf"{_COUNT} ?个?{_UNIT}(?: ago|[以之]?前)", _ago),
    (rf"(?:(?:the last|past) |最近|过去|前(?=[几两])|这(?=[几两])) ?(?:{_COUNT} ?)?个?{_UNIT}",
     _lately),
    (f"{_STEP} ?个?(?P<unit>week|month|year|周|星期|礼拜|月)", _named_unit),
    ("(?P<step>今|去|前)(?P<unit>年)", _named_unit),
    ("recently|lately|the other day|最近", _lately),
]  # fmt: skip
_JUST_NOW = (
    r"just now|just(?= (?:say|said|tell|told|mention|post))|刚才|刚刚"
    rf"|(?:{_COUNT} ?个?)?(?:(?P<hours>hour|小时)|minute|min|moment|second|while|分钟)s?(?: ago|前)"
)
# Unlike \b, these edges let a phrase touch Chinese text.
_START = r"(?:(?<![a-z\d_])|(?![a-z\d]))"
_END = r"(?:(?![a-z\d_])|(?<![a-z\d]))"


def named_period(text: str, now: float, zone: ZoneInfo) -> tuple[Period | None, str]:
    """The period, and the text without the words that name it."""
    today = datetime.fromtimestamp(now, zone).date()
    lower = text.encode().lower().decode()  # unlike str.lower, this keeps every position
    for pattern, rule in _RULES:
        if found := re.search(f"{_START}(?:{pattern}){_END}", lower):
            try:
                days = rule(found, today)
            except ValueError:  # such as February 30
                continue
            since, until = (datetime.combine(day, time(), zone).timestamp() for day in days)
            return Period(since, until), _without(found, text)
    if found := re.search(f"{_START}(?:{_JUST_NOW}){_END}", lower):
        hours = 1 + (_number(found["count"] or "1") if found["hours"] else 0)
        return Period(now - hours * 3600, now + _CLOCK_SLACK), _without(found, text)
    return None, text


def _without(found: re.Match[str], text: str) -> str:
    return f"{text[: found.start()]} {text[found.end() :]}"
