"""The running team's memory over many turns in many conversations.

    python -m benchmarks.soak [--turns 10000] [--conversations 1000] [--embeddings english]

Each request is a question and one hand-off. Discord's rate limits are off, to save time.
"""

import argparse
import asyncio
import random
import string
import tempfile
import time

import psutil

from tests.loopback import Reply, Stage

AT_ONCE = 10
SAMPLES = 10


def sentence(dice, vocabulary):
    return " ".join(dice.choices(vocabulary, k=dice.randrange(8, 60)))


async def soak(stage, turns, conversations):
    world, dice = stage.world, random.Random(1)
    vocabulary = ["".join(dice.choices(string.ascii_lowercase, k=7)) for _ in range(5000)]
    channels = [world.add_channel(f"room-{number}") for number in range(20)]
    places = [world.thread(f"topic {n}", channels[n % 20]) for n in range(conversations)]

    def reply(call):
        ending = "@Go-Dev yours" if call.agent == "tech-lead" else "finished"
        return Reply(f"{sentence(dice, vocabulary)} {ending}", chunk=40)

    async def serve(numbers):
        for number in numbers:
            place = places[number % conversations]
            done = len(world.showing("finished", place))
            world.say(f"@Tech-Lead {sentence(dice, vocabulary)}", place)
            await stage.until(lambda p=place, n=done: world.showing("finished", p)[n:], "an answer")

    stage.model.script = reply
    await stage.start()
    team, taken, step = psutil.Process(stage.team.pid), 0, turns // 2 // SAMPLES
    print(" turns  RSS MB  files  threads  CPU ms a turn")
    sizes = []
    for start in range(0, step * SAMPLES, step):
        numbers, spent = iter(range(start, start + step)), sum(team.cpu_times()[:2])
        await asyncio.gather(*(serve(numbers) for _ in range(AT_ONCE)))
        await stage.idle()
        taken += len(stage.model.calls)
        cost = (sum(team.cpu_times()[:2]) - spent) / len(stage.model.calls) * 1000
        sizes.append((taken, team.memory_info().rss / 2**20))
        counts = f"{team.num_fds():5}  {team.num_threads():7}"
        print(f"{taken:6}  {sizes[-1][1]:6.1f}  {counts}  {cost:13.1f}", flush=True)
        stage.model.calls.clear()
        world.events.clear()
    (half, then), (whole, now) = sizes[SAMPLES // 2 - 1], sizes[-1]
    print(f"Growth over the last {whole - half} turns: {now - then:+.1f} MB")


async def main(options):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        async with Stage(home) as stage:
            stage.cold = True
            stage.discord.limits.clear()
            stage.settings["AGENTHUB_DAILY_TOKENS"] = 10**9
            stage.settings["AGENTHUB_EMBEDDINGS"] = options.embeddings
            await soak(stage, options.turns, options.conversations)
            print(
                *(line for line in stage.output.splitlines() if "embed" in line.lower()), sep="\n"
            )
    print(f"{time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--conversations", type=int, default=1000)
    parser.add_argument("--embeddings", default="none", help="a model must already be downloaded")
    asyncio.run(main(parser.parse_args()))
