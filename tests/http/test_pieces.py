"""Whatever previews do, the stream of pieces ends up right."""

import random

import pytest

from bots.http.pieces import Pieces, Step
from bots.transcript import Speech, Transcript
from shared.souls.roster import BUNDLED_SOULS, SoulFolder
from shared.surface import Post, Presence
from shared.text.names import Names

ROSTER = SoulFolder(BUNDLED_SOULS).current()
WORDS = ["@go dev", "＠IOS_DEV", "<@Go-Dev>", "@Go-Dev", "@Google", "a@b.c", "look", "x < y", "好"]


@pytest.mark.parametrize("seed", range(5))
def test_speeches_never_interleave_and_end_exact(seed):
    chance = random.Random(seed)
    for _ in range(100):
        transcript = Transcript()
        speeches = [Speech(agent) for agent in ROSTER.souls]
        transcript.speeches += speeches
        pieces, floor, given, finals = Pieces(transcript, ROSTER), None, "", {}
        while unfinished := [speech for speech in speeches if not speech.final]:
            speech = chance.choice(unfinished)
            text = speech.post.text
            kept = text if chance.random() < 0.8 else text[: chance.randint(0, len(text))]
            speech.post = Post(kept + chance.choice(["", *WORDS]))
            speech.final = chance.random() < 0.15
            for piece in pieces.take():
                assert floor in (None, piece.speech)
                floor = None if piece.step == Step.FINAL else piece.speech
                if piece.step == Step.FINAL:
                    finals[piece.speech] = given
                given = given + piece.text if piece.step == Step.WORDS else ""
        assert finals == {speech: speech.text for speech in speeches}


@pytest.mark.parametrize("seed", range(5))
def test_repairing_a_mention_withdraws_nothing(seed):
    chance, names = random.Random(seed), Names(ROSTER, Presence())
    for _ in range(40):
        raw = " ".join(chance.choices([*WORDS, "thanks"], k=chance.randint(1, 12)))
        transcript = Transcript()
        transcript.speeches.append(speech := Speech("tech-lead"))
        pieces, given = Pieces(transcript, ROSTER), ""
        for end in range(len(raw) + 2):
            speech.final = end > len(raw)
            speech.post = Post(names.repair(raw[:end], "tech-lead", done=speech.final).text)
            given += "".join(piece.text for piece in pieces.take())
        assert given == speech.text, raw
