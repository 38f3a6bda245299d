"""A short chaos run. benchmarks/chaos.py is the long one."""

from benchmarks.chaos import BUDGET, FAILURES, Chaos


async def test_nothing_is_lost_doubled_or_over_budget(stage):
    chaos = Chaos(stage, seed=3)
    await chaos.run(count=24, kills=3, patience=30)
    tally = chaos.tally()
    assert {name: tally[name] for name in FAILURES} == dict.fromkeys(FAILURES, 0)
    assert tally["answered"] >= 18 and "Traceback" not in stage.output

    # The judge must be able to fail: spoil the screen, and it counts.
    await stage.kill()
    world = stage.world
    answered = [each for each in chaos.latest.values() if chaos.judge(each) == {"answered"}]
    first, second = answered[:2]
    answer = chaos.posts_for(first)[0]
    world.edit(answer, answer["content"][:8])
    assert chaos.judge(first) == {"lost"}
    answer = chaos.posts_for(second)[0]
    for _ in range(BUDGET):
        world.say(answer["content"], second.place, world.users[answer["author"]["id"]])
        assert "doubled" in chaos.judge(second)
    assert "over budget" in chaos.judge(second)
