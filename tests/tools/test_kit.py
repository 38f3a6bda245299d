import json
import random
from datetime import UTC, datetime

import pytest

from shared.errors import SetupError
from shared.model.calls import ToolCall
from shared.records import Conversation, Kind, Message
from shared.surface import File
from shared.tools.kit import CALLS_AT_ONCE, TURN_LIMIT
from tests.tools.desk import ANA, API_KEY, HERE, call, write

SKILL = "---\nname: release\ndescription: >\n  Cut a\n  release\n---\nTag it, then see steps.md.\n"


@pytest.fixture
async def desk(desk_with):
    return await desk_with("tools: [memory, notes, attach]", AGENTHUB_TIMEZONE="UTC")


async def test_an_agent_without_tools_has_no_schema(desk_with):
    kit = await (await desk_with()).kit()
    assert (kit.schemas, kit.briefing) == ([], "")


async def test_schemas_are_small_and_the_same_each_turn(desk, home):
    assert len(json.dumps((await desk.kit()).schemas)) <= 900
    write(home, {"souls/dev/SOUL.md": "---\ntools: memory, notes, attach\nworkspace: .\n---\nHi"})
    first, second = await desk.kit(), await desk.kit(language="zh")
    assert (first.schemas, first.briefing) == (second.schemas, second.briefing)
    assert len(json.dumps(first.schemas) + first.briefing) <= 2500
    (read,) = [each["function"] for each in first.schemas if "read_file" in str(each)]
    assert read["parameters"]["required"] == ["path"]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ('{"name": "a", "text": "b', "not valid JSON"),
        ('{"name": "a", "text": "\\ud800"}', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('["a", "b"]', "not a JSON object"),
        ("", "`name` is missing"),
        ('{"name": "a", "text": ["b"]}', "`text` must be of type string"),
        ('{"name": "a", "text": "b", "mode": 1}', "no argument `mode`"),
    ],
    ids=range(7),
)
async def test_malformed_arguments_go_back_with_help(desk, arguments, fault):
    (result,) = await (await desk.kit()).run([ToolCall("id", "attach_file", arguments)])
    assert fault in result and result.endswith("a JSON object of: name, text.")
    assert await desk.outcomes() == [("attach_file", "failed")]


async def test_no_arguments_break_a_tool(desk_with, home):
    write(home, {"souls/skills/release/SKILL.md": SKILL})
    desk = await desk_with("tools: [memory, notes, attach]\nworkspace: .")
    values = [
        None,
        True,
        -1,
        10**30,
        1.5,
        "1e999",
        "",
        " ",
        "\0",
        "*",
        "release",
        "9999-12-31",
        [],
        {},
    ]
    chance = random.Random(3)
    for schema in (await desk.kit()).schemas:
        name, keys = schema["function"]["name"], schema["function"]["parameters"]["properties"]
        tries = [
            {k: chance.choice(values) for k in keys if chance.random() < 0.8} for _ in range(36)
        ]
        for start in range(0, len(tries), CALLS_AT_ONCE):
            calls = [call(name, **each) for each in tries[start : start + CALLS_AT_ONCE]]
            for each, result in zip(calls, await (await desk.kit()).run(calls), strict=True):
                assert " broke " not in result, each


async def test_results_are_capped_for_each_call_and_for_the_turn(desk_with, home):
    write(home, {"big.txt": f"{'x' * 99}\n" * 1000})
    kit = await (await desk_with("workspace: .")).kit()
    rounds = [await kit.run([call("read_file", path="big.txt")] * 13) for _ in range(3)]
    assert "not run" in rounds[0][-1] and "read all it can" in rounds[-1][0]
    assert sum(len(result) for results in rounds for result in results) < TURN_LIMIT * 1.1


async def test_status_and_records_hold_none_of_the_models_words(desk_with):
    desk = await desk_with("workspace: .")
    kit = await desk.kit()
    calls = [
        call("read_file", path="a/b.go"),
        call("read_file", path="`@Go-Dev"),
        call("@everyone"),
    ]
    assert kit.status(calls) == "Using `read_file a/b.go`, `read_file`, `unknown`…"
    assert "You have: list_files" in (await kit.run(calls))[2]
    assert [tool for tool, _ in await desk.outcomes()] == ["read_file", "read_file", "unknown"]
    await desk.store.write("DELETE FROM requests")
    assert await desk.outcomes() == []
    assert "nothing was run" in (await kit.run(calls))[0]


async def test_memory_search_filters_and_obeys_the_audience_rule(desk):
    at = datetime(2026, 3, 5, 23, tzinfo=UTC).timestamp()
    dm = Conversation("9", Kind.DM, person="2", agent="dev")
    async with desk.store.transaction() as db:
        for place, text in ((HERE, "the zebra cache is full"), (dm, "the zebra is my password")):
            await desk.ledger.record(db, place, Message(text, place.id, ANA, at, text))
    found = await desk.use("search_memory", query="zebra", speaker="@Ana", until="2026-03-05")
    assert "cache is full" in found and "password" not in found
    assert await desk.use("search_memory", query="zebra", since="2026-03-06") == "Nothing found."
    assert await desk.use("search_memory", query="zebra", speaker="Bo") == "Nothing found."
    assert "YYYY-MM-DD" in await desk.use("search_memory", query="zebra", since="Tuesday")


async def test_notes_are_those_that_people_keep(desk):
    theirs = await desk.memory.notes.add(HERE, ANA, "Ship on Fridays")
    listed = await desk.use("notes", add=f"Use v1 with {API_KEY}")
    assert "Ship on Fridays" in listed and "Use v1 with [secret]" in listed
    own = listed.split(", id ")[-1].split("]")[0]
    assert "Shorten it" in await desk.use("notes", add="x" * 3000, remove=own)
    assert "only notes that an agent wrote" in await desk.use("notes", remove=theirs.id)
    await desk.use("notes", add="Use v2", remove=own)
    assert [n.text for n in await desk.memory.notes.standing(HERE)] == ["Ship on Fridays", "Use v2"]

    resumed = await desk.kit(desk.turn)
    again, listed = await resumed.run([call("notes", add="Use v2."), call("notes")])
    assert again.startswith("Not run") and "Use v2" in listed
    elsewhere = await desk.kit(conversation=Conversation("other", Kind.HTTP))
    assert await elsewhere.run([call("notes")]) == ["There are no notes here."]


async def test_attached_files_are_limited_named_safely_and_redacted(desk):
    kit = await desk.kit()
    for name, text in [("fix.patch", "old"), ("../..\\fix.patch", API_KEY), (".@a b\n.md", "x")]:
        await kit.run([call("attach_file", name=name, text=text)])
    assert kit.files == [File("fix.patch", "[secret]\n"), File("a_b_.md", "x")]
    assert "500,000" in (await kit.run([call("attach_file", name="a", text="x" * 500_001)]))[0]
    results = await kit.run([call("attach_file", name=f"{n}.txt", text="x") for n in range(4)])
    assert len(kit.files) == 5 and "5 files at most" in results[-1]


async def test_a_skill_loads_on_demand_from_its_folder_only(desk_with, home):
    write(home / "souls/skills/release", {"SKILL.md": SKILL, "docs/steps.md": "one", ".env": "x"})
    write(home / "souls/other/skills/theirs", {"SKILL.md": "---\ndescription: Not mine\n---\nx"})
    desk = await desk_with()
    assert (await desk.kit()).briefing.splitlines()[1:] == ["- release: Cut a release"]
    body = await desk.use("read_skill", name="Release")
    assert body == "Tag it, then see steps.md.\n\nFiles in its folder: docs/steps.md"
    assert await desk.use("read_skill", name="release", path="docs/steps.md") == "1\tone"
    for path in ("../../dev/SOUL.md", str(home / "souls/dev/SOUL.md"), ".env"):
        assert "may not be read" in await desk.use("read_skill", name="release", path=path)
    assert "You have: release" in await desk.use("read_skill", name="theirs")


async def test_skill_edits_apply_on_the_next_turn(desk_with, home, caplog):
    write(home, {"souls/skills/release/SKILL.md": SKILL})
    desk = await desk_with()
    own = "souls/dev/skills/release/skill.md"
    write(home, {own: "\ufeff---\r\nDescription: My way\r\n---\r\nMine"})
    assert await desk.use("read_skill", name="release") == "Mine"
    write(home, {own: "---\ndescription: Use when: asked\n---\nBroken"})
    assert await desk.use("read_skill", name="release") == "Mine"
    assert "skill.md, line 2" in caplog.text
    with pytest.raises(SetupError, match="Quote a value"):
        desk.toolbox.check(desk.souls.current())
