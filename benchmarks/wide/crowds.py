"""Many agents, conversations, channels and missed messages."""

import asyncio
import statistics

from benchmarks.wide.inputs import END, prose
from benchmarks.wide.talk import REPEATS, slash_commands
from tests.loopback import DAY, Reply, snowflake


async def agents(bench, size, tokens):
    names = bench.grow_team(size, tokens=tokens)
    if not tokens:
        bench.remove_token(bench.ios)
        bench.remove_token(bench.go)
    label = f"{size} agents, " + (f"{size} bots" if tokens else "one token")
    await first_answer(bench, "start", label)
    for case, asked in (("broadcast", "@team"), ("pipeline", " -> ".join(f"@{n}" for n in names))):
        async with bench.row(case, "Discord", label) as row:
            for _ in range(3):
                question = f"{asked} {prose(bench.dice, 100)}"
                row.times.append(await bench.answer(question, answers=size))
    if tokens:
        await slash_commands(bench, label)


async def first_answer(bench, case, size):
    async with bench.row(case, "Discord", size) as row:
        await bench.start()
        await bench.answer(f"@Tech-Lead {prose(bench.dice, 100)}")
        row.times.append(row.elapsed)
        await bench.embedded()
        row.note = "time to the first answer; the rest until the embedding model is at work"


async def conversations(bench):
    world, dice = bench.world, bench.dice
    people = [world.add_user(f"person-{number}") for number in range(30)]
    await bench.warm_up()
    bench.model.script = lambda call: Reply(f"{prose(dice, 320)} {END}", 0.2, pace=0.04)
    for count in (30, 300):
        threads = [world.thread(f"topic {number}") for number in range(count)]
        await bench.answer("@Tech-Lead ready?")
        async with bench.row("conversations at once", "Discord", count) as row:
            waits = await asyncio.gather(
                *(
                    bench.answer(f"@Go-Dev {prose(dice, 100)}", thread, author=dice.choice(people))
                    for thread in threads
                )
            )
            row.times.append(max(waits))
            row.note = f"an answer takes the model 1 s; median {statistics.median(waits):.1f} s"
        await bench.embedded()


async def channels(bench, count):
    world, dice, label = bench.world, bench.dice, f"{count} channels"
    roles = [world.add_role(f"role-{number}") for number in range(count // 5)]
    places = []
    for number in range(count):
        only = [*dice.sample(roles, 3), *world.bots] if number % 3 == 0 else None
        places.append(world.add_channel(f"room-{number}", only=only, id=snowflake(300 * DAY)))
    await first_answer(bench, "start", label)
    for place in places * 2:
        last = world.say(prose(dice, 200), place)
    await bench.recorded(last)
    await bench.embedded()
    async with bench.row("mention", "Discord", label) as row:
        for place in dice.sample(places, REPEATS):
            row.times.append(await bench.answer(f"@Go-Dev {prose(dice, 100)}", place))
    async with bench.row("mention after a change of permissions", "Discord", label) as row:
        for place in dice.sample(places, REPEATS):
            world.overwrite(place, dice.choice(roles), view_channel=False)
            row.times.append(await bench.answer(f"@Go-Dev {prose(dice, 100)}"))
    await slash_commands(bench, label)
    await bench.stop()
    await first_answer(bench, "restart", label)


async def catch_up(bench):
    world, dice = bench.world, bench.dice
    people = [world.add_user(f"person-{number}") for number in range(30)]
    places = [world.add_channel(f"room-{number}") for number in range(10)]
    await bench.warm_up()
    for count in (1000, 10_000):
        await bench.stop()
        for _ in range(count):
            world.say(prose(dice, 100), dice.choice(places), dice.choice(people))
        ((wanted,),) = bench.sql(f"SELECT count(*) + {count} FROM ({_MISSED})", world.hub.id)
        async with bench.row("catch-up, from launch", "Discord", f"{count:,} messages") as row:
            await bench.start()
            await bench.asking_meanwhile(row, _recorded(bench, wanted))


_MISSED = "SELECT 1 FROM messages WHERE conversation != ?"


async def _recorded(bench, count):
    while not bench.sql(f"{_MISSED} LIMIT 1 OFFSET ?", bench.world.hub.id, count - 1):
        assert bench.team.code is None, "the team exited"
        await asyncio.sleep(0.05)
