import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from shared.errors import SetupError
from tests.tools.desk import API_KEY, call, open_desk, until, write

SERVER = str(Path(__file__).with_name("server.py"))
TOKEN = "ghp_abcdefghijklmnop"


@pytest.fixture
def journal(tmp_path):
    path = tmp_path / "journal"
    path.touch()
    return path


@pytest.fixture
def stdio(journal):
    return {"command": sys.executable, "args": [SERVER, str(journal)]}


@pytest.fixture
def start_http(journal):
    """Each call starts the server on the same port, and returns its entry for mcp.json."""
    processes = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start():
            command = [sys.executable, SERVER, journal, str(listener.fileno())]
            processes.append(subprocess.Popen(command, pass_fds=[listener.fileno()]))
            return {"type": "http", "url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}

        yield start
        for process in processes:
            process.kill()
            process.wait()


def configure(home, entry, **more):
    write(home, {"mcp.json": json.dumps({"mcpServers": {"ops": entry | more}})})


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_calls_and_approvals(desk_with, home, stdio, start_http, journal, transport):
    entry = stdio if transport == "stdio" else start_http()
    configure(home, entry, free=["echo", "fail", "me*", "hang"], autoApprove=["deploy"])
    desk = await desk_with("mcp: ops")
    assert await desk.use("ops__echo", text="你好") == "你好"
    assert "the disk is full" in await desk.use("ops__fail")
    assert await (await desk.kit()).run([call("ops__meet")] * 2) == ["met", "met"]
    assert "`target` is missing" in await desk.use("ops__deploy")
    assert not desk.asked

    assert (await desk.use("ops__deploy", target="live\u202e")).startswith("Not run")
    assert await desk.outcomes() == [("ops__deploy", "denied")]
    assert desk.asked[0].arguments == '{\n  "target": "live\\u202e"\n}'
    desk.verdict = True
    assert await desk.use("ops__deploy", target="test") == "deployed test"
    assert await desk.outcomes() == [("ops__deploy", "done")]
    assert journal.read_text() == "deploy test\n"

    running = asyncio.create_task(desk.use("ops__hang"))
    await until(lambda: "hanging" in journal.read_text())
    assert await desk.outcomes() == [("ops__hang", "running")]
    running.cancel()
    await asyncio.wait([running])
    assert await desk.outcomes() == [("ops__hang", "cancelled")]
    await until(lambda: "cancelled" in journal.read_text())


async def test_a_server_gets_only_its_own_secrets(desk_with, home, stdio, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    env = {"A": "${HUB_PAT}", "API_KEY": "typed-in-plain", "MODE": "${UNSET:-production}", "N": 3}
    env |= {"GIT_AUTHOR_NAME": "Ana Lopez", "DB": "postgres://ana:pass-word@localhost/db"}
    configure(home, stdio, env=env, free=["variable"])
    desk = await desk_with("mcp: [ops/variable, ops/odd.*]", HUB_PAT=TOKEN)
    kit = await desk.kit()
    names = [*env, "OPENAI_API_KEY", "HUB_PAT"]
    results = await kit.run([call("ops__variable", name=name) for name in names])
    assert results == [
        "[secret]",
        "[secret]",
        "production",
        "3",
        "Ana Lopez",
        "postgres://ana:[secret]@localhost/db",
        "unset",
        "unset",
    ]
    odd, _ = [schema["function"]["name"] for schema in kit.schemas]
    assert odd.startswith("_ops__odd_name_")
    assert "no such tool" in await desk.use("ops__echo", text="x")


async def test_an_http_server_gets_its_headers_and_may_come_back(desk_with, home, start_http):
    headers = {"Authorization": "Bearer ${env:HUB_PAT}"}
    configure(home, start_http(), headers=headers, free=["*"], timeoutSeconds=20)
    desk = await desk_with("mcp: ops", HUB_PAT=TOKEN)
    assert await desk.use("ops__header", name="authorization") == "[secret]"
    assert "may or may not have run" in await desk.use("ops__die")
    start_http()
    assert await desk.use("ops__echo", text="back") == "back"


async def test_a_dead_or_hung_server_is_restarted_and_ends_with_the_team(home, stdio):
    configure(home, stdio, free=["*"], timeoutSeconds=2)
    async with open_desk(home, "mcp: ops") as desk:
        schemas = (await desk.kit()).schemas
        (pid,) = [name for each in schemas if "odd" in (name := each["function"]["name"])]
        pids = [await desk.use(pid)]
        for tool, fault in (("ops__die", "stopped"), ("ops__hang", "did not answer")):
            kit = await desk.kit()
            assert fault in (await kit.run([call(tool)]))[0]
            assert (await kit.run([call(tool)]))[0].startswith("Not run. It may have run")
            assert (await desk.kit()).schemas == schemas
            pids.append(await desk.use(pid))
    assert len(set(pids)) == 3
    assert not any(psutil.pid_exists(int(each)) for each in pids)


async def test_a_resumed_turn_repeats_no_effect_unasked(desk_with, home, stdio, journal):
    configure(home, stdio, free=["*"])
    desk = await desk_with("mcp: ops")
    await (await desk.kit()).run([call("ops__deploy", target="a"), call("ops__deploy", target="b")])
    await desk.store.write("UPDATE tool_calls SET outcome = 'running'")  # as a crash leaves them
    resumed = await desk.kit(desk.turn)
    again, other = await resumed.run([call("ops__deploy", target="A"), call("ops__echo", text="x")])
    assert again.startswith("Not run") and other == "x"
    assert [each.tool for each in desk.asked] == ["ops__deploy (again: it may have run already)"]
    await desk.store.write("UPDATE turns SET state = 'done'")
    assert [outcome for _, outcome in await desk.outcomes()] == [
        "interrupted", "interrupted", "denied", "done"
    ]  # fmt: skip
    assert sorted(journal.read_text().splitlines()) == ["deploy a", "deploy b"]


async def test_a_server_that_cannot_start_is_logged_without_its_secret(desk_with, home, caplog):
    script = "import os, sys; sys.exit('bad key ' + os.environ['A'])"
    configure(home, {"command": sys.executable, "args": ["-c", script]}, env={"A": "${HUB_PAT}"})
    desk = await desk_with("mcp: ops", HUB_PAT=TOKEN)
    kit = await desk.kit()
    assert kit.schemas == [] and "ops cannot be reached" in kit.briefing
    assert "bad key [secret]" in caplog.text and TOKEN not in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mcpServers": {\n"ops": {"command": "x",}}}', "line 2: this is not valid JSON"),
        ('{"ops": {"command": "x"}}', "must look like"),
        ('{"mcpServers": {"opps": {"command": "x"}}}', "Did you mean `opps`"),
        ('{"mcpServers": {"ops": {}, "ops": {}}}', "`ops` twice"),
        ('{"mcpServers": {"ops": {}}}', "either `command` or `url`"),
        ('{"mcpServers": {"ops": {"comand": "x"}}}', "Did you mean `command`"),
        ('{"mcpServers": {"ops": {"command": "x", "args": "a b"}}}', r"`args` .* a \[list\]"),
        ('{"mcpServers": {"ops": {"command": "x", "env": {"A": "${NONE}"}}}}', "Set NONE in .env"),
        ('{"mcpServers": {"ops": {"url": "localhost:1"}}}', "starts with http://"),
        ('{"mcpServers": {"ops": {"url": "http://localhost", "type": "sse"}}}', "streamable HTTP"),
        ('{"mcpServers": {"ops": {"url": "http://localhost", "headers": {"A": "é"}}}}', "ASCII"),
    ],
)
async def test_a_bad_file_names_its_fault(desk_with, home, text, message):
    write(home, {"mcp.json": text})
    with pytest.raises(SetupError, match=message):
        await desk_with("mcp: ops")


async def test_only_named_servers_count(desk_with, home):
    servers = {"Ops": {"command": "${NONE}", "disabled": True}, "other": {"command": "${NONE}"}}
    text = json.dumps({"mcpServers": servers}, indent=2).replace("\n", "\r\n")
    write(home, {"mcp.json": "\ufeff" + text})
    assert (await (await desk_with("mcp: ops")).kit()).schemas == []


def test_the_sdk_is_not_imported_without_a_server():
    script = "import sys, shared.tools.toolbox; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
