"""Each stated limit, just past its edge, under caps on memory and time. A note is the refusal."""

import asyncio
import json
import re

from benchmarks.wide import inputs
from benchmarks.wide.inputs import END, MB
from benchmarks.workspace import make_repository
from bots.cli import search
from bots.http import completion_body, server, wire
from bots.requests import TEXT_LIMIT
from shared.attachments.reading import MEGABYTE_LIMITS
from shared.memory.notes import NOTES_LIMIT
from shared.model.client import CALLS_AT_ONCE
from shared.prompt.files import IMAGE_MEGABYTES
from shared.recall.lines import LINE_LIMIT
from shared.souls.roster import AGENT_LIMIT
from shared.souls.soul import SOUL_LIMIT
from shared.tools import fence, kit, team_tools, tool, workspace
from shared.tools.mcp_config import CONFIG_LIMIT
from shared.tools.skills import DESCRIPTION_LIMIT, SKILL_LIMIT
from shared.turns.intake import WAITING_FOR_ALL, WAITING_FOR_ONE
from shared.turns.thinking import TOOL_ROUNDS
from tests.loopback import Reply

MEMORY_CAP = 512 * MB
SECONDS_CAP = 60


def cap_memory(bench):
    bench.environ["WIDE_MEMORY_CAP"] = str(MEMORY_CAP)
    bench.settings["AGENTHUB_EMBEDDINGS"] = "none"


async def refused(bench, what, through, size, expected, attempt):
    """`attempt` is an awaitable for what is said. One of its lines must match `expected`."""
    async with bench.row(f"limit: {what}", through, size) as row:
        said = await asyncio.wait_for(attempt, SECONDS_CAP)
        found = re.search(f".{{0,150}}{expected}.{{0,120}}", said.replace(f"{bench.home}/", ""))
        assert found, f"{what}: {said[-300:]}"
        row.note = found[0].removeprefix("-# ")


async def of_files(bench):
    cap_memory(bench)

    async def command(what, size, expected, *arguments, stdin=""):
        async def attempt():
            ended = await bench.run(*arguments or ("chat", "hello"), stdin=stdin)
            assert ended.code == 1, f"{what} was accepted"
            return ended.stderr

        await refused(bench, what, "CLI", size, expected, attempt())

    too_long = "x" * (TEXT_LIMIT + 1)
    await command("chat's text", f"{len(too_long):,}", "longer than", "chat", stdin=too_long)
    await command("send's text", f"{len(too_long):,}", "longer than", "send", "a", stdin=too_long)
    await command("hits", search.LIMIT + 1, "--limit", "search", "a", "--limit", search.LIMIT + 1)
    line = json.dumps({"id": "1", "at": 1, "channel": "a", "author": "a", "text": "x" * LINE_LIMIT})
    await command("an imported line", "over 4 MB", "4 MB", "import", "-", stdin=line)

    for name, value, expected in (
        ("AGENTHUB_TURN_BUDGET", 1001, "1,?000"),
        ("AGENTHUB_MODEL_TIMEOUT", 3601, "3,?600"),
        ("PADDING", "x" * (256 << 10), "256"),
    ):
        bench.settings[name] = value
        what, size = (".env", "over 256 KB") if name == "PADDING" else (name, value)
        await command(what, size, expected)
        del bench.settings[name]

    schedule = {"cron": "0 9 * * *", "channel": "agent-hub", "prompt": "Report."}
    for what, size, expected, fields in (
        ("SOUL.md", "over 256 KB", "256", {"body": "x" * SOUL_LIMIT}),
        ("name", 33, "32", {"aliases": ["x" * 33]}),
        ("role", 301, "300", {"role": "x" * 301}),
        ("triggers", 51, "50", {"triggers": [f"word{n}" for n in range(51)]}),
        ("one trigger", 501, "500", {"triggers": ["x" * 501]}),
        ("schedules", 51, "50", {"schedules": [dict(schedule) for _ in range(51)]}),
    ):
        bench.soul("Go-Dev", **fields)
        await command(what, size, expected)

    bench.soul("Go-Dev", mcp=["git"])
    skill = "souls/go-dev/skills/review/SKILL.md"
    head = "---\nname: review\ndescription: {}\n---\n"
    bench.write("mcp.json", "{}" + " " * CONFIG_LIMIT)
    await command("mcp.json", "over 256 KB", "256")
    bench.soul("Go-Dev")
    bench.write("mcp.json", "").unlink()
    bench.write(skill, head.format("Reviews.") + "x" * SKILL_LIMIT)
    await command("SKILL.md", "over 256 KB", "256")
    bench.write(skill, head.format("x" * (DESCRIPTION_LIMIT + 1)) + "Review.")
    await command("a skill's description", DESCRIPTION_LIMIT + 1, "1,?024")
    bench.grow_team(AGENT_LIMIT + 1, tokens=False)
    await command("agents", AGENT_LIMIT + 1, "100 agents")


async def shown(bench, text, **more):
    """What the bots post when asked in a new channel."""
    channel = bench.world.add_channel("limits")
    bench.world.say(text, channel, **more)
    await bench.until(lambda: bench.world.posts(channel))
    await bench.idle()
    return "\n".join(bench.world.texts(channel))


async def on_discord(bench):
    cap_memory(bench)
    await bench.warm_up()
    world = bench.world

    async def ask(what, size, expected, text="@Go-Dev look", **more):
        await refused(bench, what, "Discord", size, expected, shown(bench, text, **more))

    for kind, name in (("text", "app.log"), ("image", "screen.png"), ("pdf", "spec.pdf")):
        file = world.attachment(name, bytes(MEGABYTE_LIMITS[kind] * MB + 1))
        await ask(name, f"over {MEGABYTE_LIMITS[kind]} MB", "larger than", attachments=[file])
    file = world.attachment("app.log", "x" * 24_001)
    await ask("a file's characters", "24,001", "start and end", attachments=[file])
    files = [world.attachment("app.log", inputs.log_file(bench.dice, 18_001)) for _ in range(4)]
    await ask("all files' characters", "72,004", "long together", attachments=files)
    earlier = world.say("", attachments=[world.attachment("a.txt", "a") for _ in range(10)])
    text, file = f"@Go-Dev {world.link_to(earlier)}", world.attachment("b.txt", "b")
    await ask("files", 11, "left out", text, attachments=[file])
    half = inputs.image(bench.dice, IMAGE_MEGABYTES * MB // 2 + 1)
    files = [world.attachment("screen.png", half) for _ in range(2)]
    await ask("all images", f"over {IMAGE_MEGABYTES} MB", "left out", attachments=files)

    bench.model.play(Reply("word " * 40_000, chunk=1000))
    await ask("a model that ignores its output cap", "200 KB", "output limit")
    bench.model.play(*["@Go-Dev yours", "@Tech-Lead yours"] * 4)
    await ask("turns of a request", 9, "8 turns", "@Tech-Lead begin")

    async def remember():
        return (await bench.slash("remember", note="x" * (NOTES_LIMIT + 1))).text

    await refused(bench, "notes", "Discord", f"{NOTES_LIMIT + 1:,} bytes", "2,?048", remember())

    async def slow_trigger():
        bench.soul("iOS-Dev", triggers=["(a|aa)+$"])
        await bench.answer(f"@Go-Dev {'a' * 1900}!")
        return bench.output

    await refused(bench, "a trigger's time", "Discord", "no end", "too long", slow_trigger())


async def of_queues(bench):
    """The model answers none, so the turns that it has taken up stay open too."""
    cap_memory(bench)
    await bench.warm_up()
    world = bench.world
    bench.model.script = lambda call: Reply(END, hold_after=0)
    people = [world.add_user(f"person-{number}") for number in range(10)]

    async def flood(askers, count):
        threads = [world.thread("flood") for _ in range(count)]
        for number, thread in enumerate(threads):
            world.say("@Go-Dev look", thread, askers[number % len(askers)])
        return (await bench.see("", threads[-1], seconds=SECONDS_CAP))["content"]

    for what, askers, limit, before in (
        ("one person's turns", people[:1], WAITING_FOR_ONE, 0),
        ("everybody's turns", people[1:], WAITING_FOR_ALL, WAITING_FOR_ONE),
    ):
        size = limit + CALLS_AT_ONCE + 1
        attempt = flood(askers, size - before)
        await refused(bench, what, "Discord", f"{size:,}", "Too much", attempt)


async def of_tools(bench):
    bench.settings["AGENTHUB_MAX_OUTPUT_TOKENS"] = 500_000  # or that limit would come first
    cap_memory(bench)
    make_repository(folder := bench.home.parent / "repository", 10)
    (folder / "large.txt").write_text("x" * (fence.FILE_LIMIT + 1))
    (folder / "long.txt").write_text("a line of twenty...\n" * 1000)
    bench.soul("Go-Dev", workspace=str(folder), tools=["attach"])
    await bench.warm_up()

    async def use(what, size, expected, *rounds):
        async def attempt():
            bench.model.play(*(Reply(tools=calls, chunk=10_000) for calls in rounds))
            posted = await shown(bench, "@Go-Dev look")
            return "\n".join([posted, *bench.model.calls[-1].tool_results])

        await refused(bench, what, "tool", size, expected, attempt())

    listing, long = ("list_files", {}), ("read_file", {"path": "long.txt"})
    await use("rounds", TOOL_ROUNDS + 1, "12 rounds", *[[listing]] * (TOOL_ROUNDS + 1))
    await use("calls in a round", kit.CALLS_AT_ONCE + 1, "Error", [listing] * 13)
    await use("one result", "20,000", "Read on", [long])
    await use("a turn's results", "176,000", "all it can", *[[long]] * 12)
    await use("a file to read", "over 10 MB", "larger", [("read_file", {"path": "large.txt"})])
    pattern = "x" * (workspace.PATTERN_LIMIT + 1)
    await use("a pattern", f"{len(pattern):,}", "Error", [("search_files", {"pattern": pattern})])
    for what, size, count in (
        ("arguments", tool.ARGUMENTS_LIMIT + 1, 1),
        ("an attached file", team_tools.FILE_LIMIT + 1, 1),
        ("attached files", 1, team_tools.FILES_LIMIT + 1),
    ):
        calls = [("attach_file", {"name": f"{n}.txt", "text": "x" * size}) for n in range(count)]
        await use(what, f"{max(size, count):,}", "Error", calls)


async def over_http(bench):
    cap_memory(bench)
    client = await bench.http_client()
    await bench.warm_up()

    async def post(path, **body):
        async with client.post(path, json=body) as response:
            return f"{response.status}: {(await response.json())['error']['message']}"

    async def ask(what, size, status, path="/chat", **body):
        await refused(bench, what, "HTTP", size, f"{status}: ", post(path, **body))

    await ask("a body", "over 1 MB", 413, message="x" * wire.BODY_LIMIT)
    await ask("a message", f"{TEXT_LIMIT + 1:,}", 400, message="x" * (TEXT_LIMIT + 1))
    await ask("a session's id", 201, 400, message="hello", sessionId="x" * 201)
    said = [{"role": "user", "content": "hello"}] * (completion_body.MESSAGE_LIMIT + 1)
    await ask("history", f"{len(said):,}", 400, "/v1/chat/completions", model="team", messages=said)

    bench.model.script = lambda call: Reply(END, hold_after=0)
    count = server.REQUESTS_AT_ONCE
    held = [asyncio.create_task(post("/chat", message="hello")) for _ in range(count)]
    running = "SELECT count(*) FROM turns WHERE state IN ('queued', 'running')"
    await bench.until(lambda: bench.sql(running) == [(count,)], "the requests to be taken", 60)
    await ask("open requests", count + 1, 429, message="hello")
    for task in held:
        task.cancel()
