import dataclasses
import json
import re

import numpy as np
import pytest
from helpers import FIXTURES, ROOT

from fantan_agents import analyse, load, review
from fantan_env import Game, Games, Rules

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


def assert_follows_from_its_values(move):
    values, played, best = move["values"], move["played"], move["best"]
    assert move["loss"] == values[best]["mean"] - values[played]["mean"]
    assert move["mistake"] == (played not in (best, *move["close"]))
    assert move["loss_low"] is None or move["mistake"] == (move["loss_low"] > 0)


def test_it_uses_neither_hidden_cards_nor_hindsight():
    games = played("random", seed=1)
    game = games.rewound(30)[0]
    other = game.resample(2, seed=1)
    assert other.hand(0) != game.hand(0)
    own = figures(review(game, **QUICK), 2)
    assert len(own) > 2
    assert own == figures(review(other.record(), seat=2, **QUICK), 2)
    assert own == figures(review(games[0], seat=2, **QUICK), 2)[: len(own)]


@pytest.mark.parametrize("name", ["fines", "mini", "badam_satti", "sevens"])
def test_every_choice_is_reviewed_and_the_result_is_split(name):
    text = (GAMES / f"{name}.txt").read_text()
    found, positions = review(text, **QUICK), list(Game.replay(text))
    offered = [turn for turn, game in enumerate(positions) if len(game.legal_actions()) > 1]
    assert [move.turn for move in found.moves] == offered
    for move in found.moves:
        assert (move.seat, move.played) == positions[-1].moves[move.turn]
        assert move.beliefs[move.seat].nonzero()[0].tolist() == positions[move.turn].hand(move.seat)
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
    found = review(game, seat=0, **QUICK)
    assert found.moves[0].mistake  # It passes with two sevens.
    worst = max(found.moves, key=lambda move: move.mistake * move.loss.mean)
    assert f"was seat 0's {game.rules.name(worst.played)} at turn {worst.turn + 1}," in str(found)
    assert f"{game.rules.name(worst.best)} was better by {worst.loss.mean:.2f} ±" in str(found)


@pytest.mark.parametrize(
    ("name", "skill", "luck", "words"),
    [
        ("fantan", -3.0, 2.0, r"cost 3\.00 ± \S+ +gained 2\.00"),
        ("badam_satti", -17.9, 12.9, r"cost 17\.90 ± \S+ +saved 12\.90"),
        ("sevens", -1.7, 1.4, r"cost \d\d?% ± \S+ a choice +helped"),
    ],
)
def test_skill_and_luck_are_in_words(name, skill, luck, words):
    found = review((GAMES / f"{name}.txt").read_text(), seat=0, **QUICK)
    seat = dataclasses.replace(found.seats[0], skill=skill, luck=luck)
    assert re.search(words, str(dataclasses.replace(found, seats=(seat,))))


def test_a_mean_loss_below_zero_keeps_its_sign():
    found = review((GAMES / "fines.txt").read_text(), seat=0, **QUICK)
    seat = dataclasses.replace(found.seats[0], mean_loss=-77.25)
    assert " -77.25 " in str(dataclasses.replace(found, seats=(seat,)))


def test_a_pass_that_has_the_best_value_and_is_not_called_best_is_explained():
    games = Games(1, players=3, suits=2, voluntary_pass=True, seed=1)
    games.play_out("random")
    asked = (one for one in Game.replay(games[0].record()) if len(one.legal_actions()) > 1)
    explained = set()
    for game in asked:
        advice = analyse(game.observe(game.seat), game.rules, opponents="random", worlds=16, seed=0)
        is_ahead = max(one.mean for one in advice.values.values()) > advice.values[advice.best].mean
        assert ("only if it is clearly better" in str(advice)) == is_ahead
        explained.add(is_ahead)
    assert explained == {True, False}


def test_worse_play_loses_more():
    def lost(agent):
        games = (played([agent, "heuristic"] * 2, seed)[0] for seed in range(4))
        return np.mean([review(game, seat=0, **QUICK).seats[0].skill for game in games])

    assert lost("random") < -2
    assert lost("heuristic") == 0


def test_the_command_writes_json(fantan, tmp_path):
    out = fantan("review", GAMES / "fantan.txt", "--seat", 1, "--json", "r.json", *QUICKLY)
    data = json.loads((tmp_path / "r.json").read_text())
    assert data == review((GAMES / "fantan.txt").read_text(), seat=1, **QUICK).to_dict()
    assert {"turn": 3, "seat": 1, "played": "6d"}.items() <= data["moves"][0].items()
    assert (
        f"{'cost' if (luck := data['seats'][0]['luck']) < 0 else 'gained'} {abs(luck):.2f}" in out
    )


def test_the_command_refuses_bad_input_and_keeps_its_record(fantan, tmp_path):
    text = (GAMES / "fantan.txt").read_text()
    (tmp_path / "game.txt").write_text(text)
    (tmp_path / "bad.txt").write_text(text.replace("moves: 7d", "moves: 8d"))
    assert "replace an input" in fantan("review", "game.txt", "--json", "game.txt", fails=True)
    assert "end in .html" in fantan("review", "game.txt", "--html", "bad.txt", fails=True)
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


def test_advice_takes_its_opponents_from_the_record_as_a_review_does(fantan, tmp_path):
    names = "# seat 0: greedy-v1, seat 1: random-v1, seat 2: you, seat 3: heuristic-v1"
    (tmp_path / "now.txt").write_text(f"{names}\ndealer: 1\nseat 2: {HAND}\nmoves: 7d 7c p 8c")
    asked = "advise", "now.txt", "--judge", "heuristic", "--worlds", 16
    assert fantan(*asked) == fantan(*asked, "--opponents", "heuristic,greedy,random")
    assert "play like random-v1:" in fantan(*asked, "--opponents", "random")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_review_keeps_its_keys(version):
    stored = json.loads((FIXTURES / f"review-{version}.json").read_text())
    fresh = review(stored["record"], **QUICK).to_dict()
    assert stored.keys() <= fresh.keys()
    for part in ("moves", "seats"):
        assert stored[part][0].keys() <= fresh[part][0].keys()


@pytest.mark.parametrize("fines", [False, True])
def test_following_the_advice_is_never_a_mistake(fines):
    game, advised = Game(seed=3, players=3, suits=2, voluntary_pass=fines), []
    bots = {"opponents": "random", "then": "heuristic", "stray": 0.1, "seed": 0}
    while not game.over:
        move = game.legal_actions()[0]
        if game.seat == 0 and len(game.legal_actions()) > 1:
            advised.append(analyse(game.observe(0), game.rules, **bots))
            move = advised[-1].best
        game.play(move)
    record = game.record("seat 0: you, seat 1: random-v1, seat 2: random-v1")
    found = review(record, seat=0, judge="heuristic")
    assert [move.values for move in found.moves] == [one.values for one in advised] != []
    assert (found.seats[0].mistakes, found.seats[0].total_loss) == (0, 0)


@pytest.mark.parametrize(
    ("rules", "seed"),
    [
        (Rules(), 0),
        (Rules(players=3, suits=2, voluntary_pass=True), 1),
        (Rules(variant="mini", voluntary_pass=True, series_to=3), 2),
        (Rules(variant="badam_satti"), 0),
        (Rules(variant="cinquillo"), 1),
        (Rules(variant="sevens"), 2),
    ],
    ids=str,
)
def test_every_figure_and_verdict_follows_from_the_values_that_the_coach_gives(rules, seed):
    games, judge = Games(1, rules=rules, seed=seed), load("heuristic", rules=rules)
    games.play_out("random")
    found = review(games[0], seat=0, **QUICK)
    turns = [game for game in Game.replay(found.record) if game.winner is None]
    rows = [line for line in str(found).splitlines() if line.startswith("  ")][1:-2]
    coach = {"opponents": judge, "stray": 0.1, "worlds": 64, "seed": 0}
    assert found.moves
    for move, stored, row in zip(found.moves, found.to_dict()["moves"], rows, strict=True):
        seen = turns[move.turn].observe(0)
        advice = analyse(seen, rules, **coach)
        assert (move.values, move.best, move.close) == (advice.values, advice.best, advice.close)
        assert move.loss == advice.losses[move.played]
        assert_follows_from_its_values(stored)
        own, usual = (move.values[one].mean for one in (move.played, judge.act(seen)))
        assert move.skill.mean == pytest.approx(own - usual)
        assert row.endswith("mistake") == move.mistake
        assert row.endswith("too close to call") == (move.played in move.close)
        if move.played != move.best:
            _, own, _, best, loss = row.replace("%", "").split()[2 + bool(rules.series_to) :][:5]
            last_digit = 1 if found.unit == "win" else 0.01
            assert abs(float(best) - float(own)) == pytest.approx(
                abs(float(loss)), abs=1.01 * last_digit
            )
    mistakes = [move.loss.mean for move in found.moves if move.mistake]
    assert (found.costliest and found.costliest.loss.mean) == max(mistakes, default=None)
    assert found.seats[0].total_loss == sum(move.loss.mean for move in found.moves)


def test_a_record_names_only_bots_and_experts_and_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bot.py").write_text("open('ran', 'w')")
    seating = "seat 0: bot.py:act, seat 1: greedy-v1, seat 2: search-v2, seat 3: expert-v1"
    found = review(Game(rules=Rules(ranks="678"), seed=0).record(seating))
    assert found.opponents == ("heuristic-v1", "greedy-v1", "heuristic-v1", "heuristic-v1")
    assert "heuristic-v1 stands in for seats 0, 2 and 3" in str(found)
    for folder in ("greedy", "greedy-v1"):  # With these, the name below is a run and its network.
        (tmp_path / folder).mkdir()
    assert 0 in review(Game(seed=0).record("seat 0: greedy+bot.py:Net")).stand_ins
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["badam_satti", "series", "sevens"])
def test_the_text_has_the_ledgers_signs_units_and_turns(name):
    text = (GAMES / f"{name}.txt").read_text()
    last = Game.from_record(text)
    seat = (last.winner + 1) % last.rules.players
    found = review(text, seat=seat, deal=last.deal, **QUICK)
    rows = [line.split() for line in str(found).splitlines() if line.startswith("  ")]
    assert rows[-1][4] == ("0%" if name == "sevens" else f"{last.points(seat):.2f}")
    for row in rows[1:-2]:
        turn, _, move = row[name == "series" :][:3]
        assert last.moves[int(turn) - 1] == (seat, last.rules.action(move))
