"""Requests sent through kills, dropped gateways, 5xx, 429 and cut streams, judged on screen.

    python -m benchmarks.chaos [--requests 1000] [--kills 100] [--seed 1] [--sabotage KIND]

The seed fixes the requests and the kills among them; what a kill hits depends on timing.
A request that meets several kills may be given up with a notice; any other notice is a loss.
A sabotage damages the store after each kill, to show that the counts can rise.
"""

import argparse
import asyncio
import contextlib
import random
import re
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass

from shared.turns.speaker import CRASH_LIMIT
from tests.loopback import LOST, Fault, Reply, Stage, buttons_of, until
from tests.loopback.records import Channel, timestamp

BUDGET = 5
AHEAD = 16  # requests under way at once, at most
LEAD, IOS, GO = "tech-lead", "ios-dev", "go-dev"
# The turns that each kind of request must take. The first agent is the one asked.
KINDS = {
    "plain": [GO],
    "long": [IOS],
    "chain": [LEAD, IOS, GO],
    "split": [LEAD, IOS, GO, LEAD],
    "loop": [GO, IOS, GO, IOS, GO],
}
HANDOFFS = {
    ("chain", LEAD): "@iOS-Dev",
    ("chain", IOS): "@Go-Dev",
    ("split", LEAD): "@iOS-Dev @Go-Dev",
    ("loop", GO): "@iOS-Dev",
    ("loop", IOS): "@Go-Dev",
}
SABOTAGES = {
    "drop-turns": "UPDATE turns SET state = 'done' WHERE state IN ('queued', 'running')",
    "forget-messages": "UPDATE turns SET shown = '', key = hex(randomblob(6))"
    " WHERE state IN ('queued', 'running')",
    "refill-budgets": "UPDATE requests SET used = 0",
}
FAULTY_ROUTES = ("post_message", "edit_message", "delete_message", "history", "typing", "member")
FILLER = "lorem "
FAILURES = ("lost", "doubled", "over budget")


@dataclass
class Request:
    kind: str
    place: Channel
    message: dict
    next_id: int = 1 << 64  # of the next request in this place


class Chaos:
    def __init__(self, stage, seed):
        self.stage, self.world = stage, stage.world
        self.plan, self.luck = random.Random(seed), random.Random(-seed - 1)
        self.requests, self.latest = [], {}
        self.injected, self.killed_at = Counter(), []
        self.offers = set()  # messages that have carried a Continue button
        self._events_read = 0

    async def run(self, count, kills, sabotage=None, gap=0.25, patience=60):
        await self._set_up()
        stage, plan = self.stage, self.plan
        stage.model.script, stage.discord.random_fault = self._reply, self._discord_fault
        kill_at = {
            plan.randrange(n * count // kills, (n + 1) * count // kills) for n in range(kills)
        }
        restart_at = 0
        for number in range(count):
            if stage.team and number >= AHEAD:  # or a slow machine would only fall behind
                await self._wait_for(self.requests[number - AHEAD])
            self._ask(number)
            await asyncio.sleep(plan.expovariate(1 / gap))
            if number in kill_at:
                await self._kill(sabotage)
                restart_at = number + plan.choice((0, 0, 1, 3))  # some requests find it down
            if stage.team is None and (number >= restart_at or number + 1 in (*kill_at, count)):
                if number + 1 in kill_at:
                    stage.team = stage.launch("run")  # the next kill falls in its start-up
                else:
                    await stage.start()
            if plan.random() < 0.05:
                self.injected["gateway drops"] += 1
                bot, resumable = plan.choice([None, *self.world.bots]), plan.random() < 0.5
                await stage.gateway.drop(bot, resumable=resumable)
        await self._settle(patience)

    def tally(self):
        return Counter(verdict for each in self.requests for verdict in self.judge(each))

    def judge(self, request):
        """Each answer opens and closes with a mark, so that half or twice an answer shows."""
        wanted, opened, closed = Counter(KINDS[request.kind]), Counter(), Counter()
        offers, notices = 0, []
        for post in self.posts_for(request):
            agent, text = self.world.users[post["author"]["id"]].agent, post["content"]
            opened[agent] += text.count(" opens")
            closed[agent] += text.count(" closes")
            offers += post["id"] in self.offers
            if post["id"] not in self.offers and not re.search(rf"job\d|{FILLER.strip()}", text):
                notices.append(post)
        verdicts, owed_offers = set(), int(request.kind == "loop")
        if max(opened.total(), closed.total()) > BUDGET:
            verdicts.add("over budget")
        if (opened | closed) - wanted or offers > owed_offers:
            verdicts.add("doubled")
        if notices and opened == closed and self._outlived(request, notices[0]) >= CRASH_LIMIT:
            verdicts.add("doubled" if len(notices) > (wanted - closed).total() else "given up")
        elif notices or wanted - (opened & closed) or offers < owed_offers:
            verdicts.add("lost")
        return verdicts or {"answered"}

    def posts_for(self, request):
        events = self.world.events[self._events_read :]
        self._events_read += len(events)
        self.offers |= {event.message["id"] for event in events if buttons_of(event.message)}
        span = range(int(request.message["id"]), request.next_id)
        return [post for post in self.world.posts(request.place) if int(post["id"]) in span]

    def _outlived(self, request, notice):
        """The kills between a request and the last writing of its notice."""
        began, ended = (
            request.message["timestamp"],
            notice["edited_timestamp"] or notice["timestamp"],
        )
        return sum(began < moment < ended for moment in self.killed_at)

    async def _set_up(self):
        stage, world = self.stage, self.world
        stage.settings |= {"AGENTHUB_TURN_BUDGET": BUDGET, "AGENTHUB_DAILY_TOKENS": 10**9}
        self.dms = [world.dm(person, stage.go) for person in (world.owner, world.colleague)]
        self.places = [world.add_channel(f"room-{number}") for number in range(10)]
        self.places += [world.thread(f"topic {number}") for number in range(10)]
        await stage.start()
        for dm in self.dms:  # Discord lists no DMs, so a bot can catch up only on those it knows
            await stage.ask("hello", dm, dm.members[0])

    def _ask(self, number):
        """In a place whose last request is answered, so that each post belongs to one request."""
        kind, pick = self.plan.choice(["plain", *KINDS]), self.plan.random()
        free = [
            place
            for place in self.places + (self.dms if kind == "plain" else [])
            if place not in self.latest or self.judge(self.latest[place]) == {"answered"}
        ]
        if pick < 0.1 or not free:
            place = self.world.thread(f"fresh {number}")
        else:
            place = free[int((pick - 0.1) / 0.9 * len(free))]
        asked = next(bot for bot in self.world.bots if bot.agent == KINDS[kind][0])
        author = place.members[0] if place in self.dms else self.world.owner
        message = self.world.say(f"{asked.mention} job{number} please", place, author)
        if place in self.latest:
            self.latest[place].next_id = int(message["id"])
        self.latest[place] = Request(kind, place, message)
        self.requests.append(self.latest[place])

    def _reply(self, call):
        here = re.sub(r"(?s)\[recall: .*?\n\[chat: ", "", call.user)
        number = max(map(int, re.findall(r"job(\d+)", here)))
        kind = self.requests[number].kind
        closing = kind == "split" and f"job{number} closes" in here
        handoff = "" if closing else HANDOFFS.get((kind, call.agent), "")
        body = FILLER * (450 if kind == "long" else self.luck.randrange(5, 40))
        text = f"job{number} opens {handoff} {body}job{number} closes"
        trouble = {}
        if self.luck.random() < 0.08:
            name, trouble = self.luck.choice(
                [
                    ("model 429", {"status": 429}),
                    ("model 5xx", {"status": 500}),
                    ("cut streams", {"cut_after": len(text) // 2}),
                    ("cut streams", {"finish": None}),
                ]
            )
            self.injected[name] += 1
        return Reply(text, first_token=0.05, chunk=max(20, len(text) // 8), pace=0.03, **trouble)

    def _discord_fault(self, route):
        if route not in FAULTY_ROUTES or self.luck.random() > 0.03:
            return None
        status = self.luck.choice((429, 502, 503, LOST))
        self.injected[{429: "Discord 429", LOST: "lost replies"}.get(status, "Discord 5xx")] += 1
        return Fault(status, work_first=status != 429 and self.luck.random() < 0.5)

    async def _kill(self, sabotage):
        assert self.stage.team.code is None, f"the team exited:\n{self.stage.team.output[-3000:]}"
        await self.stage.kill()
        self.killed_at.append(timestamp())
        self.injected["kills"] += 1
        unfinished = self.stage.sql("SELECT count(*) FROM turns WHERE state = 'running'")
        self.injected["turns cut by a kill"] += unfinished[0][0]
        if sabotage:
            self.stage.sql(SABOTAGES[sabotage])

    async def _wait_for(self, request):
        with contextlib.suppress(AssertionError):  # what never comes is counted at the end
            await until(lambda: "lost" not in self.judge(request), seconds=10)

    async def _settle(self, patience):
        """Until nothing is owed, or nothing has happened for `patience` seconds."""
        began, owed = time.monotonic(), list(self.requests)
        while owed and time.monotonic() < max(began, self.world.events[-1].at) + patience:
            await asyncio.sleep(0.1)
            owed = [each for each in owed if "lost" in self.judge(each)]
        await self.stage.until(lambda: len(self.stage.gateway.online()) == 3, "the bots")
        with contextlib.suppress(AssertionError):  # a stuck turn is counted, not raised
            await self.stage.idle()
        await self.stage.quiet(1)


async def main(options):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        async with Stage(home, lag=0.02) as stage:
            chaos = Chaos(stage, options.seed)
            await chaos.run(options.requests, options.kills, options.sabotage)
            if options.log:
                options.log.write(stage.output)
    wrong = [each for each in chaos.requests if chaos.judge(each).intersection(FAILURES)]
    for request in wrong[:10]:
        print(*chaos.judge(request), request.kind, request.place.id, request.message["content"])
        for post in chaos.posts_for(request):
            print(
                "   ", post["id"], post["author"]["username"], post["content"].replace(FILLER, "")
            )
    tally = chaos.tally()
    print(f"{options.requests} requests, seed {options.seed}, {time.monotonic() - began:.0f} s")
    print(", ".join(f"{count} {name}" for name, count in sorted(chaos.injected.items())))
    print(", ".join(f"{tally[each]} {each}" for each in ("answered", "given up", *FAILURES)))
    return int(bool(wrong))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sabotage", choices=SABOTAGES)
    parser.add_argument("--log", type=argparse.FileType("w"), help="keep the team's log here")
    sys.exit(asyncio.run(main(parser.parse_args())))
