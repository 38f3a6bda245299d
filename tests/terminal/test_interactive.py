"""`agenthub chat` on a pseudo-terminal."""

import json
import re
import sys
from pathlib import Path

import pytest
from rich.console import Console

from bots.terminal.looks import lines_of, speech_look
from bots.transcript import Speech
from shared.souls.roster import BUNDLED_SOULS, SoulFolder
from shared.surface import File, Post
from tests.loopback import Reply
from tests.terminal.test_piped import HOSTILE

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
SERVER = str(Path(__file__).parents[1] / "tools" / "server.py")


async def opened(stage):
    chat = stage.terminal("chat")
    await chat.expect(r"Ctrl-D to leave\s+>")
    return chat


async def test_answers_stream_in_each_agents_colour(stage):
    held = Reply("Sounds like **expiry**. @Go-Dev why?", hold_after=11)
    stage.model.play(tech_lead=[held], go_dev=["A 204."])
    chat = await opened(stage)
    chat.enter("login crashes")
    await chat.expect("like")
    held.release()
    await chat.expect(r"Tech-Lead\n  Sounds like expiry\. @Go-Dev why\?")
    await chat.expect(r"Go-Dev\n  A 204\.")
    colours = dict(re.findall(r"\x1b\[1;(3\d)m(Tech-Lead|Go-Dev|iOS-Dev)", chat.raw))
    assert len(colours) == len(set(colours.values())) == 3
    chat.press(CTRL_D)
    assert await chat.wait() == 0


async def test_a_paste_is_one_message_and_history_brings_it_back(stage):
    chat = await opened(stage)
    chat.enter("\x1b[200~panic: nil\r  at main.go\x1b[201~")
    await chat.expect("Understood")
    await stage.idle()
    chat.enter(f"{UP}!")
    await stage.until(lambda: stage.model.calls[1:])
    assert "]\npanic: nil\n  at main.go\n" in stage.model.calls[0].user
    assert "]\npanic: nil\n  at main.go!\n" in stage.model.calls[1].user


@pytest.mark.parametrize("keys", [CTRL_C, "/stop\r"])
async def test_stopping_ends_the_turns_and_not_the_chat(stage, keys):
    stage.model.play(Reply("Working on it", hold_after=7), "Still here.")
    chat = await opened(stage)
    chat.enter("hello")
    await chat.expect("Working")
    chat.press(keys)
    await chat.expect("Stopped 1 turn")
    await stage.until(lambda: stage.model.calls[0].hung_up)
    chat.enter("again")
    await chat.expect("Still here")


async def test_commands(stage):
    stage.settings["AGENTHUB_TURN_BUDGET"] = 1
    stage.model.play("@Go-Dev look", "Looked.", Reply("Never.", hold_after=0))
    chat = await opened(stage)
    for typed, shown in [
        ("/help", "@iOS-Dev"),
        ("/hlep", "is no command"),
        ("/etc/hosts is empty", "Type /continue"),
        ("/continue", "Looked"),
        ("/new", "A new conversation"),
        ("hello", "thinking"),
    ]:
        chat.enter(typed)
        await chat.expect(shown)
    await stage.until(lambda: stage.model.calls[2:])
    assert "hosts" not in stage.model.calls[2].prompt
    chat.press(CTRL_D)
    assert await chat.wait() == 0
    assert stage.sql("SELECT state FROM turns")[-1] == ("stopped",)


async def test_an_approval_is_a_prompt_and_a_pipe_says_no(stage, tmp_path):
    journal = tmp_path / "journal"
    journal.touch()
    ops = {"command": sys.executable, "args": [SERVER, str(journal)]}
    stage.write("mcp.json", json.dumps({"mcpServers": {"ops": ops}}))
    stage.soul("Tech-Lead", lead=True, mcp=["ops"])

    def deploy(call):
        tool = next(name for name in call.tools if "deploy" in name)
        return "Finished." if call.tool_results else Reply(tools=[(tool, {"target": "billing"})])

    stage.model.script = deploy
    assert (await stage.run("chat", "--lines", stdin="deploy\n")).code == 0
    chat = await opened(stage)
    for verdict, runs in [("", 0), ("y", 1)]:
        chat.enter("deploy")
        await chat.expect(r"(?s)wants to run.*billing.*y/N")
        chat.enter(verdict)
        await chat.expect(r"Tech-Lead\n  Finished")
        await stage.idle()
        assert journal.read_text().count("billing") == runs
    chat.press(CTRL_D)
    assert await chat.wait() == 0


def rendered(post):
    console = Console(force_terminal=True, color_system=None, width=60)
    roster = SoulFolder(BUNDLED_SOULS).current()
    return "\n".join(lines_of(speech_look(Speech("go-dev", post, final=True), roster), console))


@pytest.mark.parametrize("text", [HOSTILE, "&#x202e;&#27;[2J&#13;", "[a](http://x/\x1b[2J)"])
def test_model_text_cannot_steer_the_terminal(text):
    shown = rendered(Post(text, footnote=text, files=(File(text, text),)))
    assert shown.replace("\n", "").isprintable()


def test_markdown_hides_nothing():
    text = "Use Array<Token>\n    then <b>\n\n<div>\n\n[docs](https://example.com/a)\n\n[x]: y"
    shown = rendered(Post(text, files=(File("fix.md", "```\ninner\n```"),)))
    for kept in (
        "Array<Token>\n      then <b>",
        "<div>",
        "example.com/a",
        "[x]: y",
        "fix.md",
        "inner",
    ):
        assert kept in shown
