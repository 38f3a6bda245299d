"""Tools, end to end: the real command between the loopback Discord and a scripted model."""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import discord
import psutil
import pytest

from bots.discord.approvals import ask_approval
from shared.surface import Approval
from tests.loopback import Reply, buttons_of
from tests.tools.desk import commit, git

SERVER = str(Path(__file__).parents[1] / "tools" / "server.py")
TEAM_TOOLS = ["memory", "notes", "attach"]
REFRESH = """\
package auth

func Refresh(w http.ResponseWriter, token string) {
\tw.WriteHeader(http.StatusNoContent)
}
"""
PATCH = """\
--- a/auth/refresh.go
+++ b/auth/refresh.go
@@ -3,3 +3,3 @@
 func Refresh(w http.ResponseWriter, token string) {
-\tw.WriteHeader(http.StatusNoContent)
+\tjson.NewEncoder(w).Encode(token)
 }"""
FIXED = REFRESH.replace("w.WriteHeader(http.StatusNoContent)", "json.NewEncoder(w).Encode(token)")


def using(tool, **arguments):
    return Reply(tools=[(tool, arguments)])


def repeat_result(call):
    return f"Result: {call.tool_results[-1]}"


@pytest.fixture
def backend(stage, tmp_path):
    folder = tmp_path / "backend"
    commit(folder, {"auth/refresh.go": FIXED}, "Add /refresh")
    commit(folder, {"auth/refresh.go": REFRESH}, "Trim responses")
    stage.soul("Go-Dev", workspace="../backend", tools=TEAM_TOOLS)
    return folder


@pytest.fixture
def journal(stage, tmp_path):
    """What the MCP server `ops`, which Go-Dev may use, has done."""
    path = tmp_path / "journal"
    path.touch()
    ops = {"command": sys.executable, "args": [SERVER, str(path)], "free": ["meet", "hang"]}
    stage.write("mcp.json", json.dumps({"mcpServers": {"ops": ops}}))
    stage.soul("Go-Dev", mcp=["ops"])
    return path


async def asked(stage, channel=None):
    def waiting():
        return [each for each in stage.world.posts(channel) if "Approve" in buttons_of(each)]

    return (await stage.until(waiting, "an approval"))[-1]


async def test_tech_lead_hands_a_bug_to_go_dev_who_attaches_a_patch(stage, backend):
    thinking = Reply(
        tools=[("attach_file", {"name": "refresh.patch", "text": PATCH})], hold_after=0
    )
    stage.model.play(
        tech_lead=["Sounds like token expiry. @Go-Dev what does /refresh return?"],
        go_dev=[
            Reply(tools=[("search_files", {"pattern": "func Refresh"}), ("git_log", {})]),
            Reply(
                tools=[("read_file", {"path": "auth/refresh.go"}), ("git_diff", {"commit": "HEAD"})]
            ),
            thinking,
            '204 with no body since "Trim responses". This patch restores it.',
        ],
    )
    await stage.start()
    stage.world.say(f"{stage.lead.mention} login crashes after an hour")
    status = await stage.see("`read_file auth/refresh.go`", by=stage.go)
    thinking.release()
    await stage.see("This patch restores it.", by=stage.go)
    await stage.idle()

    (answer,) = stage.world.posts(by=stage.go)
    assert answer["id"] == status["id"] and "Using" not in answer["content"]
    found, log, read, diff, _ = stage.model.calls_by("go-dev")[-1].tool_results
    assert found.startswith("auth/refresh.go:3:") and "Trim responses" in log
    assert "4\t\tw.WriteHeader" in read and "-\tjson.NewEncoder" in diff
    (backend / "fix.patch").write_bytes(stage.world.files_of(answer)["refresh.patch"])
    git(backend, "apply", "fix.patch")
    assert (backend / "auth/refresh.go").read_text() == FIXED

    assert "tools" not in stage.model.calls_by("tech-lead")[0].body
    assert len(json.dumps(stage.model.calls_by("go-dev")[0].body)) < 5000
    why = await stage.slash("why")
    assert all(tool in why.text for tool in ("search_files", "git_diff", "attach_file"))


async def test_malformed_calls_go_back_and_the_loop_ends(stage, backend):
    stage.model.play(go_dev=[Reply(tools=[("read_file", '{"path": ')], tool_ids=False)])
    stage.model.script = lambda call: using("list_files")
    await stage.start()
    await stage.ask(f"{stage.go.mention} look around")
    assert "not valid JSON" in stage.model.calls[1].tool_results[0]
    assert len(stage.model.calls) == 13 and "Answer now" in stage.model.calls[-1].tool_results[-1]
    (notice,) = stage.world.texts()
    assert "12 rounds" in notice


async def test_tool_output_wakes_and_pings_nobody(stage, backend):
    calling = f"@iOS-Dev {stage.ios.mention} @everyone {stage.world.colleague.mention}"
    (backend / "todo.md").write_text(calling)
    calls = [("read_file", {"path": "todo.md"}), ("read_file", {"path": calling})]
    calls += [
        ("attach_file", {"name": "@iOS-Dev.md", "text": calling}),
        ("notes", {"add": calling}),
    ]
    stage.model.play(go_dev=[Reply(tools=calls), "Read it."])
    await stage.start()
    await stage.ask(f"{stage.go.mention} read the list")
    assert calling in stage.model.calls[-1].tool_results[0]
    assert {call.agent for call in stage.model.calls} == {"go-dev"}
    assert "@" not in stage.world.ever_shown()


async def test_a_model_that_refuses_tools_answers_without_them(stage, backend):
    refusal = Reply("scripted does not support tools", status=400)
    stage.model.script = lambda call: refusal if call.tools else "From memory: a 204."
    await stage.start()
    await stage.ask(f"{stage.go.mention} what does /refresh return?")
    assert stage.world.texts() == ["From memory: a 204."]


async def test_memory_search_obeys_the_audience_rule(stage, backend):
    world = stage.world
    private = world.add_channel("board", only=[world.owner, *world.bots])
    public = world.add_channel("general")
    stage.model.play(go_dev=[using("search_memory", query="zebra"), "Done."])
    await stage.start()
    await stage.recorded(world.say("the zebra deal is worth a million", private))
    await stage.recorded(world.say("the zebra cache is full", public))
    await stage.ask(f"{stage.go.mention} anything new?")
    (found,) = stage.model.calls[-1].tool_results
    assert "cache is full" in found and "million" not in found


async def test_calls_run_at_once_and_stop_cancels_them(stage, journal):
    stage.model.play(go_dev=[Reply(tools=[("ops__meet", {})] * 2), using("ops__hang")])
    await stage.start()
    stage.world.say(f"{stage.go.mention} go")
    await stage.until(lambda: "hanging" in journal.read_text())
    assert stage.model.calls[1].tool_results == ["met", "met"]
    await stage.see("Using `ops__hang`")
    await stage.slash("stop")
    await stage.until(lambda: "cancelled" in journal.read_text())
    await stage.until(lambda: not stage.world.showing("Using"), "the status line to go")
    assert len(stage.model.calls) == 2


async def test_only_an_approver_decides_and_nobody_else_waits(stage, journal):
    world = stage.world
    named = world.add_user("named")
    stage.settings["AGENTHUB_APPROVERS"] = named.id
    target = f"@iOS-Dev {stage.ios.mention} @everyone"
    long = "x" * 3000 + "```end"
    stage.model.play(go_dev=[using("ops__deploy", target=t) for t in (target, long)] + ["Over."])
    await stage.start()
    world.say(f"{stage.go.mention} deploy")
    first = await asked(stage)
    assert "ops__deploy" in first["content"] and target in first["content"]
    assert not first["mentions"] and not first["mention_everyone"]

    refused = await stage.click(first, "Approve", world.colleague)
    assert refused.private and "AGENTHUB_APPROVERS" in refused.text
    stage.model.play(tech_lead=["I am free."])
    world.say(f"{stage.lead.mention} still there?")
    await stage.see("I am free.")
    assert "ops__deploy" not in stage.model.calls_by("tech-lead")[0].prompt
    assert journal.read_text() == ""

    await stage.click(first, "Approve", named)
    assert not buttons_of(await stage.see(f"Approved by {named.mention}"))
    second = await asked(stage)
    assert json.loads(world.files_of(second)["arguments.json"]) == {"target": long}
    await stage.click(second, "Deny", world.owner)
    await stage.see("Over.")
    await stage.idle()
    assert journal.read_text() == f"deploy {target}\n"
    assert stage.model.calls[-1].tool_results[-1].startswith("Not run")
    assert not stage.model.calls_by("ios-dev")
    assert not stage.sql("SELECT 1 FROM messages WHERE text LIKE '%May I run%'")


async def test_stop_retires_the_buttons_and_the_server_ends_with_the_team(stage, journal):
    stage.model.play(go_dev=[using("ops__deploy", target="live")])
    await stage.start()
    stage.world.say(f"{stage.go.mention} deploy")
    await asked(stage)
    await stage.slash("stop")
    assert not buttons_of(await stage.see("Stopped. It did not run."))
    assert journal.read_text() == ""
    (server,) = [
        each
        for each in psutil.process_iter(["cmdline"])
        if str(journal) in (each.info["cmdline"] or ())
    ]
    assert await stage.stop() == 0
    assert not server.is_running()


async def test_in_a_dm_with_no_approver_the_answer_is_no(stage, journal):
    stage.model.play(go_dev=[using("ops__deploy", target="live"), repeat_result])
    await stage.start()
    dm = stage.world.dm(stage.world.colleague, stage.go)
    stage.world.say("deploy", dm, stage.world.colleague)
    await stage.see("Result: Not run", dm)


async def test_after_a_crash_nothing_repeats_unasked(stage, journal):
    stage.model.play(go_dev=[Reply(tools=[("ops__hang", {}), ("ops__deploy", {"target": "a"})])])
    await stage.start()
    stage.world.say(f"{stage.go.mention} go")
    left_over = await asked(stage)
    await stage.until(lambda: "hanging" in journal.read_text())
    await stage.kill()

    stage.model.play(go_dev=[using("ops__hang"), repeat_result])
    await stage.start()
    again = await stage.see("ops__hang (again")
    stale = await stage.click(left_over, "Approve")
    await stage.until(lambda: "no longer waits" in stale.text)
    await stage.click(again, "Deny")
    await stage.see("Result: Not run")
    assert journal.read_text().count("hanging") == 1 and "deploy" not in journal.read_text()
    assert not buttons_of(stage.world.hub.messages[left_over["id"]])
    assert not stage.sql("SELECT 1 FROM messages WHERE text LIKE '%May I run%'")


async def test_the_terminal_prompts_and_a_script_cannot_approve(stage, journal):
    stage.model.play(go_dev=[using("ops__deploy", target="live"), repeat_result] * 2)
    assert "Result: Not run" in (await stage.run("chat", "@Go-Dev deploy")).stdout
    terminal = stage.terminal("chat")
    await terminal.expect(">")
    terminal.enter("@Go-Dev deploy")
    await terminal.expect(r'"target": "live"[\s\S]*y/N')
    assert journal.read_text() == ""
    terminal.enter("y")
    await terminal.expect("Result: deployed live")


class Channel:
    """Stands in for Discord where a test cannot wait the five minutes of the real command."""

    def __init__(self, fault=None):
        self.fault = fault
        self.edited = asyncio.get_running_loop().create_future()

    async def send(self, *_, **__):
        if self.fault:
            raise self.fault
        return self

    async def edit(self, **changes):
        self.edited.set_result(changes)


async def test_no_answer_in_time_means_no():
    channel = Channel()
    assert not await ask_approval(None, channel, Approval("deploy", "{}", "zh", 0.01))
    changes = await channel.edited
    assert "无人及时回应" in changes["content"] and changes["view"] is None


async def test_buttons_that_cannot_be_shown_mean_no():
    forbidden = discord.Forbidden(SimpleNamespace(status=403, reason=""), "Missing Permissions")
    assert not await ask_approval(None, Channel(forbidden), Approval("deploy", "{}", "en", 3600))
