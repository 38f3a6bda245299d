"""The token, bad bodies, health, metrics and a start that cannot work."""

import io
import json
import socket

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.http.conftest import TOKEN
from tests.loopback import Fault

COMPLETIONS = "/v1/chat/completions"
ASK = {"model": "team", "messages": [{"role": "user", "content": "hi"}]}
IMAGE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
BAD_BODIES = [
    ("/chat", b"", 400, "JSON"),
    ("/chat", b"message=hi", 400, "JSON"),
    ("/chat", b'{"message": "\xff"}', 400, "UTF-8"),
    ("/chat", b'{"message": "\\ud800"}', 400, "JSON"),
    ("/chat", b'{"x":' + b"[" * 100_000, 400, "recursion"),
    ("/chat", b" " * (2 << 20), 413, "1 MB"),
    ("/chat", ["hi"], 400, "object"),
    ("/chat", {}, 400, "`message`"),
    ("/chat", {"message": " \n"}, 400, "empty"),
    ("/chat", {"message": "x" * 100_001}, 400, "100000"),
    ("/chat", {"message": "hi", "sessionId": "a\nb"}, 400, "`sessionId`"),
    ("/chat", {"message": "hi", "images": [{}]}, 400, "text only"),
    (COMPLETIONS, {"model": "team"}, 400, "`messages`"),
    (COMPLETIONS, ASK | {"messages": []}, 400, "user message"),
    (COMPLETIONS, ASK | {"messages": [IMAGE]}, 400, "text only"),
    (COMPLETIONS, ASK | {"messages": ASK["messages"] * 1001}, 400, "1000"),
    (COMPLETIONS, ASK | {"n": 2}, 400, "`n`"),
    (COMPLETIONS, ASK | {"response_format": {"type": "json_object"}}, 400, "response_format"),
    ("/v1/responses", ASK, 404, "/v1/chat/completions"),
    ("/metrics", {}, 405, "GET /metrics"),
]


async def test_only_health_answers_without_the_token(stage, api):
    await stage.start()
    routes = [("POST", "/chat"), ("POST", COMPLETIONS), ("GET", "/v1/models"), ("GET", "/metrics")]
    wrong = ["", "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer 密码"]
    async with aiohttp.ClientSession(api.origin) as stranger:
        for method, path in routes:
            for header in wrong:
                headers = {"Authorization": header} if header else {}
                response = await stranger.request(method, path, json=ASK, headers=headers)
                assert response.status == 401, (path, header)
        assert (await stranger.get("/health")).status == 200
    assert not stage.model.calls
    assert TOKEN not in stage.output


async def test_a_bad_body_is_refused_with_its_cause(stage, api):
    await stage.start()
    for path, body, status, cause in BAD_BODIES:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        response = await api.http.post(path, data=io.BytesIO(data))
        message = (await response.json())["error"]["message"]
        assert (response.status, cause in message) == (status, True), message

    async def endless():
        for _ in range(40):
            yield b" " * 65536

    assert (await api.http.post("/chat", data=endless())).status == 413
    assert not stage.model.calls
    with_bom = await api.http.post("/chat", data=b'\xef\xbb\xbf{"message": "hi"}\r\n')
    assert "Understood." in await with_bom.text()
    assert "Traceback" not in stage.output


async def test_health_and_metrics_follow_the_team(stage, api):
    stage.settings["DISCORD_TOKEN_GO_DEV"] = "not.a.token"
    await stage.start()
    await stage.ask("@iOS-Dev hello")
    await stage.logged("online agent=tech-lead")
    health = await api.http.get("/health")
    assert await health.json() == {"status": "degraded", "connected": 2, "bots": 3}
    families = text_string_to_metric_families(await (await api.http.get("/metrics")).text())
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["agenthub_turns_total", "ios-dev", "done"] == 1
    assert values["agenthub_turn_seconds_count", "first token"] == 1
    assert values["agenthub_tokens_today", "ios-dev"] > 0
    assert [values["agenthub_connected", agent] for agent in ("ios-dev", "go-dev")] == [1, 0]


async def test_it_serves_while_discord_is_out_of_reach(stage, api):
    stage.discord.random_fault = lambda route: Fault(503)
    stage.team = stage.launch("run")
    await stage.logged("The HTTP API listens")
    assert (await api.http.get("/health")).status == 503
    assert (await api.chat("hello"))[-2]["text"] == "Understood."


async def test_a_missing_token_or_a_taken_port_stops_the_start(stage):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        stage.settings["AGENTHUB_HTTP_PORT"] = taken.getsockname()[1]
        tokenless = await stage.run("run")
        stage.settings["AGENTHUB_HTTP_TOKEN"] = TOKEN
        portless = await stage.run("run")
    assert tokenless.code == 1 and "AGENTHUB_HTTP_TOKEN" in tokenless.stderr
    assert portless.code == 1 and "Change AGENTHUB_HTTP_PORT" in portless.stderr
    assert "Traceback" not in stage.output
