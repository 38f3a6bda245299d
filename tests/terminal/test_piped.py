"""`agenthub chat` in a pipe."""

import shutil
import signal

from tests.loopback import Reply

HOSTILE = "a\x1b]0;title\x07b\x1b[2Jc\x9b1md\u202ee"


async def test_all_input_is_one_message_and_answers_are_plain(stage):
    stage.settings = stage.model.settings  # no Discord token
    stage.model.play(tech_lead=["**Odd.** @go dev why?"], go_dev=["A lock."])
    chat = await stage.run("chat", stdin="\ufeffit hangs\r\n\r\n/stop\r\n  at main.go\r\n")
    assert (chat.code, chat.stderr) == (0, "")
    assert chat.stdout == "Tech-Lead: **Odd.** @Go-Dev why?\n\nGo-Dev: A lock.\n\n"
    assert "]\nit hangs\n\n/stop\n  at main.go\n" in stage.model.calls[0].user


async def test_an_argument_and_the_pipe_make_one_message(stage):
    chat = await stage.run("chat", "@Go-Dev", "why?", "-", stdin="panic: nil map\n")
    assert chat.stdout == "Go-Dev: Understood.\n\n"
    assert "why? \npanic: nil map" in stage.model.calls[0].user


async def test_lines_are_answered_in_turn_and_may_be_commands(stage):
    stage.settings["AGENTHUB_TURN_BUDGET"] = 1
    stage.model.play("@Go-Dev look", "Looked.")
    script = "the word is pelican\n\n/continue\n/continue\n/new\nwhat is the word?\n/quit\nunread\n"
    chat = await stage.run("chat", "--lines", stdin=script)
    assert chat.code == 0
    assert chat.stdout.split("\n\n")[:2] == ["Tech-Lead: @Go-Dev look", "Go-Dev: Looked."]
    assert "used its 1 turns" in chat.stderr and "nothing to continue" in chat.stderr
    assert ["pelican" in call.prompt for call in stage.model.calls] == [True, True, False]


async def test_nothing_that_was_taken_back_reaches_the_pipe(stage):
    slowly = {"chunk": 4, "pace": 0.01}
    stage.model.play(
        go_dev=[Reply("Half an idea and more", cut_after=12, **slowly), "Whole."],
        ios_dev=[Reply("musings</think>Clear.", **slowly)],
        tech_lead=["NO_REPLY"],
    )
    chat = await stage.run("chat", stdin="@team hello")
    assert sorted(chat.stdout.split("\n\n")) == ["", "Go-Dev: Whole.", "iOS-Dev: Clear."]


async def test_a_failure_is_said_once_and_sets_the_exit_code(stage):
    stage.model.play(Reply(status=401))
    chat = await stage.run("chat", stdin="hello")
    assert (chat.code, chat.stdout) == (1, "")
    assert chat.stderr.count("OPENAI_API_KEY") == 1


async def test_bad_input_names_its_cause(stage):
    for text, cause in [("", "no text"), ("hi".encode("utf-16"), "UTF-8"), ("x" * 100_001, "100,")]:
        chat = await stage.run("chat", stdin=text)
        assert (chat.code, cause in chat.stderr) == (1, True)
    assert not stage.model.calls


async def test_model_text_cannot_steer_a_terminal(stage):
    stage.model.play(HOSTILE)
    chat = await stage.run("chat", stdin="hello")
    assert "title" in chat.stdout and chat.stdout.strip().isprintable()


async def test_without_a_souls_folder_the_bundled_team_answers(stage):
    shutil.rmtree(stage.home / "souls")
    chat = await stage.run("chat", stdin="@Go-Dev hello")
    assert chat.stdout == "Go-Dev: Understood.\n\n"


async def test_its_talk_is_private_beside_a_running_team(stage):
    await stage.start()
    await stage.recorded(stage.world.say("the vault code word on Discord is heron"))
    assert (await stage.run("chat", stdin="the vault code word is pelican")).code == 0
    await stage.run("chat", stdin="what is the vault code word?")
    await stage.ask("@Tech-Lead what is the vault code word?")
    seen = [[word in call.prompt for word in ("pelican", "heron")] for call in stage.model.calls]
    assert seen == [[True, False], [False, False], [False, True]]


async def test_a_signal_ends_its_turns(stage):
    stage.model.script = lambda call: Reply("Never.", hold_after=0)
    for count, number in enumerate((signal.SIGINT, signal.SIGTERM), 1):
        chat = stage.launch("chat", stdin="hello")
        await stage.until(lambda count=count: len(stage.model.calls) == count)
        assert (await chat.signal_and_wait(number), chat.output) == (130, "")
    assert stage.sql("SELECT state FROM turns") == [("stopped",)] * 2
