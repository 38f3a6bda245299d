"""Each case runs by words alone, and again with the default model."""

import asyncio
import random
from dataclasses import replace

import pytest

from shared.errors import SetupError
from shared.recall.index import Scope
from shared.recall.passages import PASSAGE_BYTES
from shared.records import Attachment, Voice

CHATTER = [
    "Good morning everyone, how are you today?",
    "Thanks, that works great!",
    "I'll write the tests tomorrow",
    "Lunch is at the noodle place",
    "The office printer is out of toner again",
    "Can someone review my pull request?",
    "大家早上好，今天天气不错",
    "谢谢，我知道了",
]


@pytest.fixture(params=["none", "english"])
async def brain(request, open_brain):
    brain = await open_brain(request.param)
    if request.param != "none":
        try:
            await brain.embed()
        except SetupError:
            pytest.skip("the embedding model cannot be downloaded")
        hits = brain.hits

        async def embed_first(*arguments, **more):
            await brain.embed()
            return await hits(*arguments, **more)

        brain.hits = embed_first
    return brain


async def chat(brain):
    for text in CHATTER:
        await brain.say(text)


FACTS = {
    "The launch codename is Heron": ["what is the codename?", "Remind me of our launch codename"],
    "The offsite is on March 3 in Porto": ["When is the offsite, and who should I ask to book?"],
    "staging database rotates on Fridays": ["I need the staging database schedule for the audit"],
    "we crash in parseRefreshToken": ["refresh token crash", "who owns parse_refresh_token?"],
    "ERR_4711 comes from the proxy": ["my phone keeps showing ERR_4711 during checkout, any clue?"],
    "We paid Müller & Söhne": ["did we pay muller?"],
    "缓存方案定了，用Redis做二级缓存": ["我们的方案是什么？", "redis", "缓存最后怎么做的"],
    "小李在展览上做了一个生态球，大家都想看看": ["那个生态球的事情后来有没有新的进展"],
    "我对花生过敏": ["帮我订个晚餐，你记得我对什么过敏吗"],
    "部署改到周五下午三点": ["请问咱们这次的部署最后安排在什么时间了"],
    "我的猫叫年糕": ["我家猫的名字是什么"],
    "The standup is at 9:30": ["when is stand-up?"],
    "The passphrase is pineapple": ["what is the pass phrase?"],
    "The new idea is Kafka": ["what was the new idea?"],
    "The gateway is all Go": ["what runs on Go?"],
}


async def test_the_one_that_matches_is_found_and_no_other(brain):
    await chat(brain)
    facts = [await brain.say(text) for text in FACTS]
    for fact in facts:
        for question in FACTS[fact.text]:
            assert await brain.hits(question) == [fact], question


async def test_a_tiny_store_finds_a_word_that_most_of_it_holds(brain):
    first = await brain.say("The codename is Heron")
    assert await brain.hits("what is the codename?") == [first]
    second = await brain.say("Keep the codename quiet")
    await brain.say("lunch?")
    assert set(await brain.hits("what is the codename?")) == {first, second}


async def test_small_talk_and_chance_words_recall_nothing(brain):
    await chat(brain)
    await brain.say("@Tech-Lead the build is red")
    for text in [
        "hi", "@Tech-Lead", "@Tech-Lead good morning, how are you today?", "thanks, great work!",
        "ok", "👍", "", "how's it going?", "谢谢", "大家早上好", "今天过得怎么样", "在吗？",
        "好的，收到",
        "write a poem about the ocean", "what is the best place to see glaciers in Patagonia?",
        "@Tech-Lead explain quicksort", "请解释一下天体物理",
    ]:  # fmt: skip
        assert await brain.hits(text, context="the office printer toner") == [], text


async def test_filler_from_one_vocabulary_recalls_next_to_nothing(brain):
    rng = random.Random(1)
    words = "mutex branch kernel thread vector parser module stream packet router driver".split()  # noqa: SIM905
    for _ in range(30):
        await brain.say(" ".join(rng.choices(words, k=rng.choice([10, 50]))))
    found = [await brain.hits(" ".join(rng.choices(words, k=10))) for _ in range(10)]
    assert sum(map(len, found)) <= 5


async def test_a_named_time_place_or_speaker_lifts_and_excludes_nothing(brain):
    text = "the paging plan 方案 is to use cursors"
    old = await brain.say(text, days=60)
    last_week = await brain.say(text, days=7)
    in_ops = await brain.say(text, where="ops", days=1)
    by_go = await brain.say(text, by="Go-Dev", voice=Voice.AGENT, days=40)
    by_chen = await brain.say(text, by="Mei Chen", days=50)
    await brain.say(text, where="ops-eu", days=1)
    await brain.say(text, days=0.01)
    for question, wanted in {
        "What became of that plan last week?": last_week,
        "上周的方案": last_week,
        "昨天 #ops 里说的方案": in_ops,
        "@Tech-Lead what did Go-Dev say about paging?": by_go,
        "what did @Go-Dev say about paging?": by_go,
        "go dev说的方案": by_go,
        "what was Mei's paging plan?": by_chen,
        "the plan from January 17": old,
        "what did we discuss in #ops yesterday?": in_ops,
    }.items():
        assert (await brain.hits(question))[0] == wanted, question
    assert await brain.hits("the paging plan from 3 years ago")


async def test_addressing_an_agent_lifts_nothing(brain):
    await brain.say("@Go-Dev please look", days=3)
    await brain.say("paging uses cursors", by="Go-Dev", voice=Voice.AGENT, days=2)
    newer = await brain.say("paging uses cursors", days=1)
    assert (await brain.hits("@Go-Dev paging?"))[0] == newer
    assert await brain.hits("dev") == []


async def test_what_is_named_is_found_among_many_alike(brain):
    wanted = await brain.say("the deploy went out fine after the second attempt", by="Bo", days=90)
    for _ in range(120):
        await brain.say("deploy")
    assert wanted in await brain.hits("what did Bo say about the deploy?")
    assert await brain.hits("deploy", speaker="BO") == [wanted]
    assert await brain.hits("deploy", since=wanted.at - 1, until=wanted.at + 1) == [wanted]
    assert await brain.hits("deploy", speaker="nobody") == []
    assert await brain.hits("deploy", since=wanted.at + 1, until=wanted.at - 1e8) == []


async def test_a_name_alone_finds_words_by_and_about_them(brain):
    await chat(brain)
    by, about = (
        await brain.say("build 7 failed", by="Sentry"),
        await brain.say("Sentry costs a lot"),
    )
    assert set(await brain.hits("sentry")) == set(await brain.hits("who is Sentry?")) == {by, about}
    assert await brain.hits("", speaker="Sentry") == [by]
    assert await brain.hits("thanks Sentry") == []


async def test_a_short_follow_up_takes_its_subject_from_the_window(brain):
    await chat(brain)
    wanted = await brain.say("We chose Postgres for billing because of its transactions")
    for question in ("why?", "when did we decide that?", "为什么？"):
        assert await brain.hits(question, context="Billing runs on Postgres.") == [wanted]
    assert await brain.hits("where is lunch?", context="Billing runs on Postgres.") != [wanted]


@pytest.mark.parametrize(
    ("decision", "change", "question"),
    [
        ("The billing database will be Postgres", "Billing moves to MySQL instead",
         "which database will billing use?"),
        ("发布日期定在三月十号", "发布推迟，改到四月", "发布日期是哪天？"),
    ],
)  # fmt: skip
async def test_a_later_change_comes_with_the_decision_and_after_it(
    brain, decision, change, question
):
    for days in range(30, 38):
        await brain.say(decision, days=days)
    await brain.say(change, where="ops", days=5)
    await chat(brain)
    texts = [m.text for passage in await brain.passages(question) for m in passage.messages]
    assert texts[-2:] == [decision, change]


async def test_scope_comes_before_ranking(brain):
    wanted = await brain.say("somebody mentioned the merger over a long lunch", where="open")
    hidden = await brain.say("the merger", where="open")
    shown = await brain.say("the merger!", where="open")
    for _ in range(220):
        await brain.say("the merger", where="secret")
    scope = Scope(frozenset({"open", "empty"}), frozenset({hidden.id}))
    for weak in (False, True):
        assert await brain.hits("merger", scope=scope, exclude={shown.id}, weak=weak) == [wanted]
        assert await brain.hits("merger #secret", scope=Scope(frozenset()), weak=weak) == []


async def test_surroundings_stay_inside_the_scope(brain):
    secret = await brain.say("salaries", where="secret", days=1.1)
    hidden = await brain.say("hidden", days=1.003)
    hit = await brain.say("Which port does the gateway use?", days=1.002, reply_to=secret.id)
    await brain.say("The gateway stopped.", days=1.0015, voice=Voice.SYSTEM)
    answer = await brain.say("8443", days=1.001)
    await brain.say("lunch", days=0.9)
    reply = await brain.say("no, 9443", days=0.5, reply_to=hit.id)
    passages = await brain.passages(
        "gateway port", Scope(frozenset({"general"}), frozenset({hidden.id}))
    )
    assert [passage.messages for passage in passages] == [(hit, answer), (reply,)]


async def test_long_messages_are_cut_to_the_part_that_matches(brain):
    padding = "Nothing much happened in this part of the report. 这里没有什么内容。" * 100
    for number in range(8):
        await brain.say(f"{padding} The vault combination is {number}7. {padding}", days=1)
    texts = [m.text for p in await brain.passages("vault combination") for m in p.messages]
    assert texts and all("vault combination is" in text for text in texts)
    assert len("".join(texts).encode()) <= PASSAGE_BYTES


async def test_any_text_is_a_safe_query(brain):
    wanted = await brain.say("NEAR the harbour", attachments=(Attachment("crash.log", "u", 1),))
    assert await brain.hits('"harbour" OR NEAR(* ^ terms:') == [wanted]
    assert await brain.hits("crash.log") == [wanted]
    rng = random.Random(2)
    pieces = [
        *"\"'*^:(){}#@_-+\0\ud800İß方😀\n",
        "AND",
        "NOT",
        "harbour",
        "ana",
        "2月30日",
        "a" * 2000,
    ]
    for _ in range(100):
        text = rng.choice(["", " "]).join(rng.choices(pieces, k=rng.randrange(12)))
        assert await brain.hits(text, context=text, weak=rng.random() < 0.5) in ([], [wanted])


async def test_edits_and_deletions_reach_the_indexes(brain):
    message = await brain.say("The codename is Heron")
    assert await brain.hits("heron") == [message]
    await brain.record(edited := replace(message, text="Budget approved", edited=1.0))
    assert await brain.hits("heron") == []
    assert await asyncio.gather(*(brain.hits("budget") for _ in range(30))) == [[edited]] * 30
    await brain.store.write("DELETE FROM messages")
    assert await brain.hits("budget", weak=True) == []
    for table in ("words", "vectors", "unembedded"):
        assert await brain.store.count(table) == 0


async def test_small_talk_does_not_recall_its_like(brain):
    remarks = [
        "you're the best", "I appreciate it", "hope you're doing well", "nice to meet you",
        "are you still there?", "what can you do?", "never mind", "happy friday!", "brb",
        "sounds like a plan", "how was your weekend?", "非常感谢", "辛苦啦", "周末愉快", "你是谁",
        "今天天气真好", "明天见", "没事了",
    ]  # fmt: skip
    for text in remarks:
        await brain.say(text)
    fact = await brain.say("The weekend rota is Ana and Bo")
    for text in remarks:
        assert await brain.hits(text, context=fact.text) == [], text
    assert (await brain.hits("weekend rota"))[0] == fact


async def test_a_place_a_moment_and_oneself_are_named_as_people_name_them(brain):
    in_ops = await brain.say("Disks are filling up", where="ops", days=3)
    mine = await brain.say("The audit starts soon", by="Bo", days=2)
    fresh = await brain.say("Coffee is ready", days=0.001)
    for question, wanted in {
        "what did we say in ops?": in_ops,
        "what happened in the ops channel?": in_ops,
        "anything new in the #ops channel?": in_ops,
        "ops频道里说了什么？": in_ops,
        "what did I tell you?": mine,
        "我之前说过什么？": mine,
        "what was said a moment ago?": fresh,
        "what did Ana just say?": fresh,
        "what happened 2 hours ago?": fresh,
        "刚才说了什么？": fresh,
    }.items():
        assert await brain.hits(question, asker="Bo") == [wanted], question


async def test_a_retraction_that_names_no_subject_comes_with_what_it_follows(brain):
    talk = ["Which region do we deploy to?", "Frankfurt", "scratch that, Dublin"]
    for number, text in enumerate(talk):
        await brain.say(text, days=1 - number / 1000)
    (passage,) = await brain.passages("which region do we deploy to?")
    assert [message.text for message in passage.messages] == talk


@pytest.mark.parametrize(
    ("decision", "change", "question"),
    [
        ("The offsite is in Lisbon", "Change of plan: Porto, not Lisbon", "where is the offsite?"),
        ("团建去杭州", "杭州不去了，改去苏州", "团建去哪？"),
    ],
)
async def test_a_change_that_names_only_the_old_answer_is_found(brain, decision, change, question):
    wanted = [await brain.say(decision), await brain.say(change, where="ops")]
    await brain.say("I changed my password")
    await chat(brain)
    assert await brain.hits(question) == wanted
    assert await brain.hits(question, scope=Scope(frozenset({"general"}))) == wanted[:1]


async def test_a_search_for_weak_hits_fills_its_limit(brain):
    wanted = await brain.say("zebra")
    await chat(brain)
    hits = await brain.hits("zebra", weak=True)
    assert len(set(hits)) == 5 and hits[0] == wanted


async def test_a_question_in_quite_other_words_needs_the_model(brain):
    await chat(brain)
    wanted = await brain.say("Logs are kept for ninety days.")
    hits = await brain.hits("what's our retention period?")
    assert hits == ([wanted] if brain.index.meaning else [])
