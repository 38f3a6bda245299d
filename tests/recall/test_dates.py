from datetime import datetime

import pytest

from shared.recall.dates import named_period
from tests.recall.conftest import NOW, ZONE

PERIODS = {
    "2026-03-17 2026-03-18": ["yesterday", "Last night", "昨天", "on Tuesday", "周二", "这周二"],
    "2026-03-16 2026-03-17": ["the day before yesterday", "前天", "2 days ago", "两天前"],
    "2026-03-18 2026-03-19": ["today", "今天"],
    "2026-03-13 2026-03-14": ["last Friday", "上周五", "上个星期五"],
    "2026-03-09 2026-03-16": ["last week", "a week ago", "上周", "上个礼拜"],
    "2026-03-16 2026-03-23": ["this week", "本周"],
    "2026-03-02 2026-03-09": ["two weeks ago", "上上周"],
    "2026-02-01 2026-03-01": [
        "last month",
        "上个月",
        "in February",
        "Feb 2026",
        "二月份",
        "一个月前",
    ],
    "2025-12-01 2026-01-01": [
        "three months ago",
        "3个月前",
        "in December",
        "2025年12月",
        "去年12月",
    ],
    "2025-01-01 2026-01-01": ["last year", "去年", "in 2025", "2025年"],
    "2025-05-08 2025-05-09": ["May 8", "8th of May, 2025", "2025-05-08", "5月8号", "五月八日"],
    "2025-02-01 2025-03-01": ["去年2月", "in February last year"],
    "2026-03-15 2026-03-19": ["in the past 3 days", "最近三天", "the last few days", "前几天"],
    "2026-03-12 2026-03-18": ["a few days ago", "几天前"],
}


@pytest.mark.parametrize(("days", "phrases"), PERIODS.items())
def test_periods_in_the_teams_zone(days, phrases):
    for phrase in phrases:
        period, rest = named_period(f"方案{phrase}的 plan", NOW, ZONE)
        edges = [datetime.fromtimestamp(at, ZONE) for at in (period.since, period.until)]
        assert " ".join(f"{edge:%F}" for edge in edges) == days, phrase
        assert edges[0].hour == 0 and rest.startswith("方案") and rest.endswith("的 plan")


def test_what_names_no_past_period():
    for text in ["may I ask", "port 2025", "February 30", "next Friday", "下周五", "每周一",
                 "下个星期五", "todays_total", "we march on", "13月"]:  # fmt: skip
        assert named_period(text, NOW, ZONE) == (None, text)
