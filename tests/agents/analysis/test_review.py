import json

import numpy as np
import pytest
from helpers import FIXTURES, ROOT

from fantan_agents import review
from fantan_agents.web.replays import review_page
from fantan_env import Game, Games

GAMES = ROOT / "tests" / "games"
QUICK = {"opponents": "heuristic", "judge": "heuristic", "worlds": 16}
QUICKLY = [word for name, value in QUICK.items() for word in (f"--{name}", value)]
HAND = "3c 5c 4d 5d 6d 7d 9d Td 7h 4s 6s Js Ks"


def played(agent, seed=0):
    games = Games(1, seed=seed)
    games.play_out(agent)
    return games


def figures(found, seat):
    return [move for move in found.to_dict()["moves"] if move["seat"] == seat]


def test_it_uses_neither_hidden_cards_nor_hindsight():
    games = played("random", seed=1)
    game = games.rewound(30)[0]
    other = game.resample(2, seed=1)
    assert other.hand(0) != game.hand(0)
    own = figures(review(game, **QUICK), 2)
    assert len(own) > 2
    assert own == figures(review(other.record(), **QUICK), 2)
    assert own == figures(review(games[0], seat=2, **QUICK), 2)[: len(own)]


@pytest.mark.parametrize("name", ["fines", "mini", "badam_satti", "sevens"])
def test_every_choice_is_reviewed_and_the_result_is_split(name):
    text = (GAMES / f"{name}.txt").read_text()
    found, positions = review(text, **QUICK), list(Game.replay(text))
    offered = [turn for turn, game in enumerate(positions) if len(game.legal_actions()) > 1]
    assert [move.turn for move in found.moves] == offered
    for move in found.moves:
        assert (move.seat, move.played) == positions[-1].moves[move.turn]
        shortfall = move.values[move.best].mean - move.values[move.played].mean
        assert move.loss.mean == pytest.approx(shortfall)
        assert move.beliefs[move.seat].nonzero()[0].tolist() == positions[move.turn].hand(move.seat)
        assert not move.mistake or move.loss.low > 0
    assert [seat.result for seat in found.seats] == positions[-1].returns()
    for seat in found.seats:
        assert seat.par + seat.skill + seat.luck == pytest.approx(seat.result)
        assert (seat.par < 0) == (found.unit == "points")


def test_turns_are_counted_over_a_series():
    text = (GAMES / "series.txt").read_text()
    first, second = [game for game in Game.replay(text) if game.winner is not None][:2]
    found = review(text, seat=0, deal=2, **QUICK)
    assert all(second.moves[m.turn - len(first.moves)] == (0, m.played) for m in found.moves)
    assert (found.deal, found.unit, found.seats[0].result) == (2, "points", -second.points(0))


def test_a_needless_fine_is_a_mistake():
    game = Game.from_record((GAMES / "fines.txt").read_text())
    assert review(game, seat=0, **QUICK).moves[0].mistake  # It passes with two sevens.


def test_worse_play_loses_more():
    def lost(agent):
        reviews = (review(played([agent, "heuristic"] * 2, seed)[0], **QUICK) for seed in range(4))
        return np.mean([seat.skill for found in reviews for seat in found.seats[::2]])

    assert lost("random") < -2
    assert lost("heuristic") == 0


def test_the_command_writes_json(fantan, tmp_path):
    out = fantan("review", GAMES / "fantan.txt", "--seat", 1, "--json", "r.json", *QUICKLY)
    data = json.loads((tmp_path / "r.json").read_text())
    assert data == review((GAMES / "fantan.txt").read_text(), seat=1, **QUICK).to_dict()
    assert {"turn": 3, "seat": 1, "played": "6d"}.items() <= data["moves"][0].items()
    assert f"{data['seats'][0]['luck']:+.2f}" in out


def test_the_command_refuses_bad_input_and_keeps_its_record(fantan, tmp_path):
    text = (GAMES / "fantan.txt").read_text()
    (tmp_path / "game.txt").write_text(text)
    (tmp_path / "bad.txt").write_text(text.replace("moves: 7d", "moves: 8d"))
    assert "replace an input" in fantan("review", "game.txt", "--json", "game.txt", fails=True)
    assert "another kind" in fantan("review", "game.txt", "--html", "bad.txt", fails=True)
    assert "bad.txt, line 10" in fantan("review", "bad.txt", fails=True)
    assert "from 0 to 4" in fantan("review", "game.txt", "--seat", 5, fails=True)
    assert (tmp_path / "game.txt").read_text() == text


def test_advice_by_flags_or_from_a_file(fantan, tmp_path):
    (tmp_path / "now.txt").write_text(f"dealer: 1\nseat 2: {HAND}\nmoves: 7d 7c p 8c")
    flags = ["--hand", HAND, "--seat", 2, "--dealer", 1, *QUICKLY]
    out = fantan("advise", *flags, "--moves", "7d", "7c", "p", "8c")
    assert out == fantan("advise", "now.txt", *QUICKLY)
    assert "Play 6d." in out or "Play 7h." in out
    assert "Seat 3 is to move, not seat 2" in fantan("advise", *flags, "--moves", "7d")
    assert "--moves: at move 2" in fantan("advise", *flags, "--moves", "7d 7h", fails=True)
    assert "put players in now.txt" in fantan("advise", "now.txt", "--players", 5, fails=True)


def test_review_format_1_keeps_its_keys_and_is_drawn():
    stored = json.loads((FIXTURES / "review-1.json").read_text())
    fresh = review(stored["record"], **QUICK).to_dict()
    assert stored.keys() <= fresh.keys()
    for part in ("moves", "seats"):
        assert stored[part][0].keys() <= fresh[part][0].keys()
    assert '"mean_loss"' in review_page(stored)
