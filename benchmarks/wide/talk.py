"""One conversation on Discord."""

import time

from benchmarks.wide import inputs
from benchmarks.wide.inputs import END, MB, long_answer, prose
from benchmarks.workspace import make_repository
from tests.loopback import Reply

REPEATS = 10


async def mention(bench):
    await bench.warm_up()
    world, dice = bench.world, bench.dice
    for size in (200, 2000):
        channel = world.add_channel(f"talk-{size}")
        for _ in range(100):
            last = world.say(prose(dice, size), channel, world.colleague)
        await bench.recorded(last)
        await bench.embedded()
        label = f"after 100 messages of {size:,} characters"
        async with bench.row("mention", "Discord", label) as row:
            for _ in range(REPEATS):
                question = f"{bench.lead.mention} {prose(dice, size)}"
                row.times.append(await bench.answer(question, channel))
        async with bench.row("hand-off", "Discord", label) as row:
            for _ in range(REPEATS):
                bench.model.play(tech_lead=[f"{prose(dice, size - 100)} @Go-Dev why?"])
                row.times.append(await bench.answer(f"@Tech-Lead {prose(dice, size)}", channel))
    async with bench.row("mention", "Discord DM", "200 characters") as row:
        for _ in range(REPEATS):
            row.times.append(await bench.answer(prose(dice, 200), world.dm(world.owner, bench.go)))


async def answers(bench):
    await bench.warm_up()
    for case, pace in (("long answer", 0.001), ("long answer in one burst", 0)):
        for size in (10, 100):
            bench.model.play(long_answer(bench.dice, size, pace))
            channel = bench.world.add_channel(f"answer-{size}")
            async with bench.row(case, "Discord", f"{size} KB") as row:
                row.times.append(await bench.answer("@Go-Dev explain", channel))
                row.note = streaming_time(bench)
                await bench.idle()
            await bench.embedded()


def streaming_time(bench):
    call = bench.model.calls[-1]
    return f"the model took {((call.done_at or time.monotonic()) - call.at) * 1000:,.0f} ms"


async def attachments(bench):
    await bench.warm_up()
    for name, make, megabytes, count in (
        ("app.log", inputs.log_file, 1, 1),
        ("app.log", inputs.log_file, 10, 1),
        ("app.log", inputs.log_file, 10, 10),
        ("spec.pdf", inputs.pdf, 2.5, 1),
        ("spec.pdf", inputs.pdf, 25, 1),
        ("screen.png", inputs.image, 1, 1),
        ("screen.png", inputs.image, 10, 1),
        ("screen.png", inputs.image, 7, 2),
    ):
        data, channel = make(bench.dice, int(megabytes * MB)), bench.world.add_channel("files")
        files = [bench.world.attachment(name, data) for _ in range(count)]
        async with bench.row(f"attach {name}", "Discord", f"{count} of {megabytes} MB") as row:
            row.times.append(await bench.answer("@Go-Dev look", channel, attachments=files))
            call = bench.model.calls[-1]
            assert len(call.images) == count or len(call.user) > 15_000, bench.world.texts(channel)


async def triggers(bench):
    await bench.warm_up()
    for count in (5, 50):
        for name in ("Tech-Lead", "iOS-Dev", "Go-Dev"):
            patterns = [rf"\b{prose(bench.dice, 7)}:\s+\d+" for _ in range(count - 1)]
            bench.soul(name, triggers=[*patterns, rf"panic in {name[:2]}\w*"])
        async with bench.row("triggers", "Discord", f"{count} for each of 3 agents") as row:
            for _ in range(REPEATS):
                row.times.append(await bench.answer(f"{prose(bench.dice, 1900)} panic in Go"))


async def tools(bench):
    bench.settings["AGENTHUB_MAX_OUTPUT_TOKENS"] = 200_000  # enough for the largest file
    await bench.warm_up()
    for files, calls in ((200, 1), (2000, 10)):
        folder = bench.home.parent / f"repository-{files}"
        make_repository(folder, files)
        bench.soul("Go-Dev", workspace=str(folder), tools=["memory", "notes", "attach"])
        for tool, arguments in (
            ("search_files", {"pattern": "return"}),
            ("read_file", {"path": "pkg0/sub0/file7.go"}),
            ("search_memory", {"query": prose(bench.dice, 30)}),
        ):
            label = f"{calls} at once" + f", {files:,} files" * (tool != "search_memory")
            async with bench.row(f"tool round: {tool}", "Discord", label) as row:
                for _ in range(3):
                    bench.model.play(Reply(tools=[(tool, arguments)] * calls), END)
                    row.times.append(await bench.answer("@Go-Dev find it"))
                    results = bench.model.calls[-1].tool_results
                    assert results and not results[0].startswith("Error"), results
    for size in (50, 500):
        file = {"name": "fix.patch", "text": prose(bench.dice, size * 990)}
        bench.model.play(Reply(tools=[("attach_file", file)], chunk=64), END)
        async with bench.row("tool round: attach_file", "Discord", f"{size} KB") as row:
            row.times.append(await bench.answer("@Go-Dev patch it"))
            await bench.until(lambda: bench.world.posts(bench.world.hub)[-1]["attachments"])


async def slash_commands(bench, size):
    """A row for all that answer at once. Its note names the slowest."""
    commands = {
        "help": {},
        "status": {},
        "usage": {},
        "why": {},
        "soul": {"agent": "go-dev"},
        "bind": {},
        "remember": {"note": prose(bench.dice, 60)},
        "recall": {"query": prose(bench.dice, 30)},
        "share-dms": {"setting": "on"},
        "new": {},
        "stop": {},
    }
    async with bench.row(f"{len(commands)} slash commands", "Discord", size) as row:
        for name, options in commands.items():
            began = time.monotonic()
            await bench.slash(name, **options)
            row.times.append(time.monotonic() - began)
        seconds, name = max(zip(row.times, commands, strict=True))
        row.note = f"slowest: /{name}, {seconds * 1000:,.0f} ms"
