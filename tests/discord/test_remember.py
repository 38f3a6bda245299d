"""Memory and privacy, through the real command and a loopback Discord."""

import asyncio
import sqlite3
from contextlib import closing

from tests.loopback import DAY, FORUM, snowflake

PRICE = "The acquisition price is 42 million."
QUESTION = "what is the acquisition price?"


def ledger(stage):
    exists = stage.sql("SELECT 1 FROM sqlite_schema WHERE name = 'forgotten'")
    return {text for (text,) in stage.sql("SELECT text FROM messages")} if exists else set()


async def say(stage, text, *where, **more):
    message = stage.world.say(text, *where, **more)
    await stage.until(lambda: text in ledger(stage), "it to be recorded")
    return message


async def prompt(stage, text, channel=None, author=None):
    """Ask the lead, wait until its answer is recorded, and return what the model saw."""
    calls = stage.model.calls
    before = len(calls)
    stage.world.say(f"{stage.lead.mention} {text}", channel, author)
    await stage.until(lambda: len(calls) > before, "a turn")
    busy = "SELECT 1 FROM turns WHERE state IN ('queued', 'running')"
    await stage.until(lambda: not stage.sql(busy), "the turn to end")
    return calls[before].prompt


async def start(stage, depth=0):
    stage.settings["AGENTHUB_HISTORY_DEPTH"] = depth
    stage.discord.limits.clear()
    await stage.start()


async def test_recall_follows_permissions_as_they_change(stage):
    world, colleague = stage.world, stage.world.colleague
    staff = world.add_role("staff", colleague)
    board = world.add_channel("board", only=[staff, stage.go])
    planning = world.add_channel("planning", only=[staff, *world.bots])
    dm = world.dm(colleague, stage.lead)
    await start(stage)
    await say(stage, PRICE, board)

    assert PRICE not in await prompt(stage, QUESTION)
    assert PRICE in await prompt(stage, QUESTION, planning)
    assert PRICE in await prompt(stage, QUESTION, dm, colleague)

    world.overwrite(planning, world.add_user("intern"), view_channel=True)
    assert PRICE not in await prompt(stage, QUESTION, planning)
    world.take_role(colleague, staff)
    await stage.quiet()
    assert PRICE not in await prompt(stage, QUESTION, dm, colleague)
    world.overwrite(board, world.guild.everyone)
    assert PRICE in await prompt(stage, QUESTION)
    world.edit_role(world.guild.everyone, read_message_history=False)
    assert PRICE not in await prompt(stage, QUESTION)


async def test_a_private_thread_serves_its_members_dms_even_when_archived(stage):
    world, colleague = stage.world, stage.world.colleague
    thread = world.thread("deal", only=[colleague, stage.go])
    outsider = world.add_user("outsider")
    await start(stage)
    await say(stage, PRICE, thread, colleague)
    world.edit_channel(thread, archived=True)

    assert PRICE not in await prompt(stage, QUESTION)
    assert PRICE not in await prompt(stage, QUESTION, world.dm(outsider, stage.lead), outsider)
    dm = world.dm(colleague, stage.lead)
    assert PRICE in await prompt(stage, QUESTION, dm, colleague)
    world.remove_from_thread(thread, colleague)
    assert PRICE not in await prompt(stage, QUESTION, dm, colleague)


async def test_shared_dms_bring_replies_but_not_those_that_may_quote_a_closed_channel(stage):
    world = stage.world
    board, dm = world.add_channel("board", only=world.bots), world.dm(world.owner, stage.lead)
    stage.model.play("Quokka is a fine project name.", "The acquisition price? Forty-two.")
    await start(stage)
    await prompt(stage, "I need a project name", dm)
    await say(stage, PRICE, board)
    assert PRICE in await prompt(stage, QUESTION, dm)
    assert "".join(world.texts(dm)).count("/share-dms") == 1

    both = "what are the project name and the acquisition price?"
    assert "Quokka" not in await prompt(stage, both)
    assert (await stage.slash("share-dms", setting="on")).private
    shared = await prompt(stage, both)
    assert "Quokka" in shared and "Forty-two" not in shared
    assert "Quokka" not in await prompt(stage, both, None, world.colleague)


async def test_what_changed_while_the_team_was_down_is_found_out(stage):
    world = stage.world
    ops, doomed = world.add_channel("ops"), world.add_channel("doomed")
    archived, deleted = world.thread("archived", ops), world.thread("deleted", ops)
    await start(stage)
    buried = await say(stage, PRICE, ops)
    for number in range(120):
        world.say(f"Build {number} passed.", ops)
    edited = await say(stage, "Deploys are on Monday.", ops)
    newest = await say(stage, "The password is hunter2.", ops)
    for place in (doomed, archived, deleted):
        await say(stage, f"Said in {place.name}.", place, ago=30 * DAY)
    await stage.stop()

    world.delete(buried, newest)
    world.edit(edited, "Deploys are on Thursday.")
    world.edit_channel(archived, archived=True)
    world.delete_channel(doomed)
    world.delete_channel(deleted)
    await start(stage)

    expected = {"Deploys are on Thursday.", "Said in archived.", PRICE}
    await stage.until(lambda: {t for t in ledger(stage) if "Build" not in t} == expected)
    assert PRICE not in await prompt(stage, QUESTION)
    assert len(ledger(stage) & {PRICE, *(f"Build {n} passed." for n in range(120))}) == 120
    assert "Said in archived." in await prompt(stage, "what was said in archived?")


async def test_an_older_message_is_left_out_and_kept_while_discord_cannot_confirm_it(stage):
    world = stage.world
    ops = world.add_channel("ops")
    await start(stage)
    await say(stage, PRICE, ops)
    await stage.stop()
    for bot in world.bots:
        world.overwrite(ops, bot, read_message_history=False)
    await start(stage)
    assert PRICE not in await prompt(stage, QUESTION)
    assert PRICE in ledger(stage)


async def test_a_slow_check_holds_no_turn_up_and_a_finished_one_is_not_repeated(stage):
    world = stage.world
    ops = world.add_channel("ops")
    await start(stage)
    await stage.quiet()
    await say(stage, PRICE, ops, ago=30 * DAY)  # from before the gap, in a quiet channel
    slow = asyncio.Event()
    stage.discord.fail("history", 200, times=20, work_first=True, gate=slow)
    assert PRICE not in await prompt(stage, QUESTION, world.dm(world.owner, stage.lead))
    slow.set()
    assert PRICE in await prompt(stage, QUESTION)
    before = stage.discord.calls.copy()
    assert PRICE in await prompt(stage, QUESTION)
    assert set(stage.discord.calls - before) <= {"typing", "post_message", "edit_message"}


async def test_old_history_is_read_to_its_depth_and_never_answered(stage):
    world, long_ago = stage.world, 100 * DAY
    forum = world.add_channel("help", type=FORUM, id=snowflake(long_ago))
    post = world.thread("billing", forum, id=snowflake(long_ago))
    world.say(PRICE, post, ago=DAY)
    world.edit_channel(post, archived=True)
    for number in range(130):
        world.say(f"{stage.lead.mention} old {number}", ago=10 * DAY - number)

    def old():
        return {int(text.split()[-1]) for text in ledger(stage) if " old " in text}

    await start(stage, depth=110)
    await stage.until(lambda: PRICE in ledger(stage), "the archived post")
    assert old() == set(range(20, 130))
    await stage.stop()
    await start(stage, depth=120)
    await stage.until(lambda: old() == set(range(10, 130)), "ten more")
    assert not stage.model.calls
    assert PRICE in await prompt(stage, QUESTION)


async def test_recall_shows_each_person_their_own_hits_with_links(stage):
    world = stage.world
    board = world.add_channel("board", only=world.bots)
    await start(stage)
    message = await say(stage, f"@everyone {PRICE}", board)

    hits = await stage.slash("recall", query="acquisition price")
    assert hits.private and PRICE in hits.text
    assert f"https://discord.com/channels/{world.guild.id}/{board.id}/{message['id']}" in hits.text
    assert not hits.answers[0]["mention_everyone"]
    none = await stage.slash("recall", None, world.colleague, query="acquisition price")
    assert none.private and "Nothing" in none.text


async def test_notes_outlast_a_fresh_window_until_they_are_removed(stage):
    world = stage.world
    await start(stage)
    await say(stage, "Lunch was noodles.")
    assert (await stage.slash("remember", note="We use tabs.")).private
    await stage.slash("remember", note="We ship on Fridays.")
    assert "Shorten it" in (await stage.slash("remember", note="x" * 2040)).text
    assert "We use tabs." in await prompt(stage, "hello", world.thread("style"))

    assert (await stage.slash("new")).private
    fresh = await prompt(stage, "hello")
    assert "We use tabs." in fresh and "noodles" not in fresh
    assert "noodles" in await prompt(stage, "what was lunch?")

    (choice,) = (await stage.autocomplete("remember", remove="TABS")).choices
    await stage.slash("remember", remove=choice["value"])
    assert "1. We ship on Fridays." in (await stage.slash("remember")).text
    assert "no notes" in (await stage.slash("remember", remove="1")).text
    assert "tabs" not in await prompt(stage, "hello")


async def test_forget_needs_a_confirmation_and_survives_a_restart(stage):
    world, colleague = stage.world, stage.world.colleague
    stage.settings["AGENTHUB_ALLOWED_PEOPLE"] = world.owner.id  # being forgotten needs no leave
    world.say("Older words of zanzibar.", None, colleague, ago=DAY)
    world.say("The owner's older words.", ago=2 * DAY)
    await start(stage)
    await say(stage, "My cat is called zanzibar.", None, colleague)

    asked = await stage.slash("forget", None, colleague)
    await stage.click(asked.answers[0], "Cancel", colleague)
    assert asked.private and "My cat is called zanzibar." in ledger(stage)
    asked = await stage.slash("forget", None, colleague)
    done = await stage.click(asked.answers[0], "Erase", colleague)
    await stage.until(lambda: "erased: 1" in done.text, "the erasing to end")
    assert not any(b"zanzibar" in each.read_bytes() for each in (stage.home / "data").iterdir())

    await stage.stop()
    await start(stage, depth=100)
    await stage.until(lambda: "The owner's older words." in ledger(stage), "old history")
    assert "zanzibar" not in await prompt(stage, "what is the cat called?")
    assert not any("zanzibar" in text for text in ledger(stage))
    await say(stage, "I am back.", None, colleague)


async def test_the_operator_forgets_beside_a_running_team(stage):
    ops = stage.world.add_channel("ops")
    await start(stage)
    message = await say(stage, PRICE, ops)
    link = f"https://discord.com/channels/{stage.world.guild.id}/{ops.id}/{message['id']}"
    assert PRICE in await prompt(stage, QUESTION)
    assert (await stage.run("forget", "--conversation", "#ops", "--yes")).code == 0
    assert PRICE not in await prompt(stage, f"{QUESTION} {link}")


async def test_a_link_reaches_beyond_the_history_that_was_read(stage):
    world = stage.world
    ops = world.add_channel("ops", only=world.bots)
    message = world.say(PRICE, ops, ago=DAY)
    await start(stage)
    link = f"https://discord.com/channels/{world.guild.id}/{ops.id}/{message['id']}"
    assert PRICE not in await prompt(stage, f"explain {link}")
    assert PRICE in await prompt(stage, f"explain {link}", world.dm(world.owner, stage.lead))
    assert PRICE in await prompt(stage, f"explain {link}", ops)


async def test_a_thread_sees_a_starter_from_beyond_the_history_that_was_read(stage):
    starter = stage.world.say(PRICE, ago=DAY)
    await start(stage)
    thread = stage.world.thread("deal", starter=starter)
    assert PRICE in await prompt(stage, "explain", thread)
    stage.world.delete(starter)
    assert PRICE not in await prompt(stage, "explain", thread)


async def test_a_window_leaves_out_what_discord_cannot_confirm_after_a_gap(stage):
    await start(stage)
    message = await say(stage, PRICE)
    await stage.stop()
    stage.world.delete(message)
    stage.discord.fail("history", 503, times=200)
    await start(stage)
    seen = await prompt(stage, "hello there")
    assert "hello there" in seen and PRICE not in seen


async def test_forget_says_so_when_it_cannot_scrub(stage):
    await start(stage)
    await say(stage, PRICE)
    with closing(sqlite3.connect(stage.home / "data" / "agenthub.db")) as backup:
        backup.executescript("BEGIN; SELECT * FROM messages")
        asked = await stage.slash("forget")
        done = await stage.click(asked.answers[0], "Erase")
        await stage.until(lambda: "traces are still" in done.text, "the erasing to end")
    assert PRICE not in ledger(stage)
