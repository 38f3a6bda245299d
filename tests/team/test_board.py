"""The rules of turns and budgets, on boards alone."""

import random
from collections import Counter

import pytest

from shared.records import Author, Heard, Message, Voice
from shared.routing.route import Route, Rule
from shared.turns.board import Board
from shared.turns.records import State
from tests.team.room import HUB

AGENTS = "abcde"


def ask(board, *stages, budget=8, voice=Voice.PERSON, rule=Rule.NAMED):
    message = Message(f"m{len(board.turns)}", HUB.id, Author("ann", "Ann", voice), 0, "")
    route = Route(rule, tuple(map(tuple, stages)))
    return board.ask(Heard(message, HUB, ""), route, HUB.id, budget, None)


def finish(board, job, *handoffs, state=State.DONE):
    board.hand_off(job.turn.id, handoffs)
    board.end(job.turn.id, state)
    return board.plan()


def agents(jobs):
    return "".join(job.turn.agent for job in jobs)


@pytest.mark.parametrize("seed", range(300))
def test_no_script_exceeds_the_budget_or_strands_a_turn(seed):
    dice, board = random.Random(seed), Board()
    running, taken, allowed, named = [], Counter(), {}, {}
    asks_left = dice.randint(1, 4)
    while running or asks_left:
        if asks_left and (not running or dice.random() < 0.2):
            stages = [
                dice.sample(AGENTS, dice.randint(1, 3)) for _ in range(dice.choice([1, 1, 3]))
            ]
            voice, budget = dice.choice([Voice.PERSON, Voice.BOT]), dice.randint(1, 9)
            request = ask(board, *stages, budget=budget, voice=voice)
            named[request.id] = sum(map(len, stages)) if voice == Voice.PERSON else 0
            allowed[request.id] = max(budget, named[request.id])
            asks_left -= 1
        else:
            job = running.pop(dice.randrange(len(running)))
            teammates = [agent for agent in AGENTS if agent != job.turn.agent]
            board.hand_off(job.turn.id, dice.sample(teammates, dice.randint(0, 3)))
            running += board.plan()  # the message is still on its way
            assert not any(call.after == job.turn.id for each in running for call in each.calls)
            board.end(job.turn.id, State.DONE)
        running += board.plan()
        assert len(set(agents(running))) == len(running), "an agent took two turns at once"
    for turn in board.having(State.DONE):
        taken[turn.request] += not turn.merged_into
    assert not board.having(State.QUEUED, State.RUNNING)
    for id, request in board.requests.items():
        assert taken[id] == request.used <= allowed[id]
        mine = [turn for turn in board.turns.values() if turn.request == id]
        if named[id]:
            assert all(turn.state == State.DONE for turn in mine if turn.rule == Rule.NAMED)
        if any(turn.state == State.PARKED for turn in mine):
            assert request.used >= request.budget, "work was parked though turns were left"


def test_the_one_asked_closes_once_whether_or_not_it_is_mentioned():
    board = Board()
    ask(board, "a")
    b, c = finish(board, *board.plan(), "b", "c")
    assert not finish(board, b, "a")
    (d,) = finish(board, c, "d")
    (closing,) = finish(board, d)
    assert (closing.turn.agent, closing.turn.rule) == ("a", Rule.CLOSING)
    assert not finish(board, closing)


def test_the_budget_keeps_the_closing_turn():
    board = Board()
    ask(board, "a", budget=3)
    (b,) = finish(board, *board.plan(), "b", "c")
    (closing,) = finish(board, b)
    assert closing.turn.rule == Rule.CLOSING and closing.last and not b.last
    assert not finish(board, closing)
    assert [notice.waiting for notice in board.unannounced()] == [("c",)]


def test_what_arrives_meanwhile_is_one_turn_on_the_newest_request():
    board = Board()
    ask(board, "a")
    (first,) = board.plan()
    older, newer = ask(board, "a"), ask(board, "a")
    assert not board.plan()
    (merged,) = finish(board, first)
    assert (len(merged.calls), older.used, newer.used) == (2, 0, 1)


def test_a_silent_stage_is_passed_over_and_a_failed_one_ends_the_pipeline():
    board = Board()
    ask(board, "a", "b", "c")
    (b,) = finish(board, *board.plan(), state=State.SILENT)
    assert agents([b]) == "b" and b.followed
    assert not finish(board, b, state=State.FAILED)
    assert not board.having(State.QUEUED, State.PARKED)


def test_a_hand_off_to_a_later_stage_folds_into_it():
    board = Board()
    request = ask(board, "a", "b")
    assert not finish(board, *finish(board, *board.plan(), "b"))
    assert request.used == 2


def test_continue_works_once_and_for_its_own_notice_only():
    board = Board()
    request = ask(board, "a", budget=1)
    finish(board, *board.plan(), "b")
    request.notice = "second"
    assert not board.resume(request.id, "first", "ann", 1)
    assert board.resume(request.id, "second", "bob", 1)
    assert agents(board.plan()) == "b" and not request.alone
    assert not board.resume(request.id, "second", "bob", 1)


def test_a_persons_new_request_retires_the_button_and_a_bots_does_not():
    board = Board()
    request = ask(board, "a", budget=1)
    finish(board, *board.plan(), "b")
    request.notice = "notice"
    ask(board, "c", voice=Voice.BOT)
    assert not board.retired
    ask(board, "c")
    assert [each.message for each in board.retired] == ["notice"]


def test_a_request_that_was_cut_short_closes_again_after_continue():
    board = Board()
    request = ask(board, "a", budget=3)
    (closing,) = finish(board, *finish(board, *board.plan(), "b", "c"))
    assert closing.cut_short and not finish(board, closing)
    board.resume(request.id, "notice", "ann", 3)
    (c,) = board.plan()
    assert agents([c, *finish(board, c)]) == "ca"
