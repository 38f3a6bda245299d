import asyncio
import logging
from dataclasses import replace

import pytest
from aiohttp import web

from shared.errors import SetupError
from shared.recall import embedders, index, meaning


async def until(condition):
    async with asyncio.timeout(30):
        while not await condition():
            await asyncio.sleep(0.01)


def by_topic(text):
    topics = [("car", "vehicle"), ("dog",), ("eggs",), ("invoice",), ("branch",), ("lunch",)]
    return [float(any(word in text for word in topic)) for topic in topics] + [0.1]


@pytest.fixture
def endpoint(model):
    model.embed = by_topic
    return f"topics@{model.url}"


@pytest.fixture
def no_waiting(monkeypatch):
    for name in ("LOAD_AFTER", "EMBED_EVERY", "RETRY_AFTER"):
        monkeypatch.setattr(index, name, 0.01)


async def test_the_default_model_finds_other_words_and_leaves_chinese_alone(
    open_brain, monkeypatch
):
    brain = await open_brain("english")
    wanted = await brain.say("My daughter is allergic to peanuts")
    await brain.say("The build is red again")
    await brain.say("缓存方案定了")
    try:
        await brain.embed()
    except SetupError:
        pytest.skip("the embedding model cannot be downloaded")
    assert await brain.store.count("vectors") == 2
    assert await brain.hits("which nuts can't my kid eat?") == [wanted]
    assert await brain.hits("明年去哪里旅游") == []
    monkeypatch.delattr(embedders, "_download")
    assert await (await open_brain("english")).index.load()


async def test_an_endpoint_gets_its_own_key_and_no_mentions(
    open_brain, model, endpoint, no_waiting
):
    model.key = "embed-key"
    brain = await open_brain(endpoint, AGENTHUB_EMBEDDINGS_KEY=model.key, OPENAI_API_KEY="other")
    running = asyncio.create_task(brain.index.run())
    wanted = await brain.say("@Go-Dev my car broke")
    await until(lambda: brain.hits("vehicle"))
    assert await brain.hits("vehicle") == [wanted]
    assert ["my car broke"] in model.embedded
    running.cancel()
    model.key = "chat-key"
    with pytest.raises(SetupError, match=r"HTTP 401.*AGENTHUB_EMBEDDINGS_KEY"):
        await (await open_brain(endpoint, OPENAI_API_KEY=model.key)).embed()


async def test_a_missing_model_is_logged_once(
    open_brain, monkeypatch, no_waiting, caplog, tmp_path
):
    attempts, download = [], embedders._download

    async def counted(settings):
        attempts.append(1)
        return await download(settings)

    monkeypatch.setattr(embedders, "_download", counted)
    brain = await open_brain("english", HF_HUB_CACHE=str(tmp_path / "hub"), HF_HUB_OFFLINE="1")
    wanted = await brain.say("The codename is Heron")
    running = asyncio.create_task(brain.index.run())
    await until(lambda: asyncio.sleep(0, len(attempts) > 2))
    assert await brain.hits("codename") == [wanted]
    running.cancel()
    await asyncio.wait([running])
    assert [r.levelno for r in caplog.records if "by words" in r.message] == [logging.WARNING]


async def test_a_stalled_endpoint_holds_no_search_up(open_brain, endpoint, monkeypatch):
    brain = await open_brain(endpoint)
    wanted = await brain.say("my car broke")
    await brain.embed()
    asked = []

    async def stall(self, text):
        asked.append(text)
        await asyncio.Event().wait()

    monkeypatch.setattr(embedders.RemoteEmbedder, "embed_query", stall)
    monkeypatch.setattr(meaning, "QUERY_SECONDS", 0.01)
    assert await brain.hits("car") == await brain.hits("broke") == [wanted]
    assert asked == ["car"]


async def test_a_text_that_the_endpoint_refuses_blocks_no_other(open_brain, model, endpoint):
    def picky(text):
        if len(text) > 100:
            raise web.HTTPRequestEntityTooLarge(100, len(text))
        return by_topic(text)

    model.embed = picky
    brain = await open_brain(endpoint)
    wanted = [await brain.say("car " * 200), await brain.say("a car")]
    await brain.embed()
    assert set(await brain.hits("vehicle")) == set(wanted)


async def test_another_model_embeds_everything_again(open_brain, model, endpoint):
    first = await open_brain(endpoint)
    wanted = await first.say("my car broke")
    await first.embed()
    model.embed = lambda text: [*reversed(by_topic(text)), 0.0]
    second = await open_brain(f"other@{model.url}")
    await (await second.index.load()).open()
    assert await second.hits("vehicle") == []
    await second.embed()
    await first.embed()  # a process that still runs the old model gives way
    assert await second.hits("vehicle") == [wanted]
    assert await second.store.count("vectors") == 1


async def test_an_edit_during_embedding_is_embedded_too(open_brain, endpoint, monkeypatch):
    brain = await open_brain(endpoint)
    await brain.embed()
    message, embed = await brain.say("lunch"), embedders.RemoteEmbedder.embed

    async def edit_meanwhile(self, texts):
        await brain.record(replace(message, text="my car", edited=1.0))
        return await embed(self, texts)

    monkeypatch.setattr(embedders.RemoteEmbedder, "embed", edit_meanwhile)
    await brain.embed()
    assert [hit.text for hit in await brain.hits("vehicle")] == ["my car"]
