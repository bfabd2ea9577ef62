import itertools

import numpy as np
import pytest
from helpers import EVERY_OPTION, games_in_progress

from fantan_agents import Agent, PolicyError, analyse, load
from fantan_agents.analysis import sample_worlds
from fantan_env import PASS, FanTanError, Game, Games, Rules, limits
from fantan_env.game.rewind import as_one_deal

MINI = Rules(variant="mini")


def odds(agent, game):
    return agent.probabilities(game.observe(game.seat))


def expected(agent, game, move, seat):
    """By the whole tree of play."""
    game = game.copy()
    if game.play(move):
        return game.returns()[seat]
    chances = odds(agent, game)
    return sum(chances[one] * expected(agent, game, int(one), seat) for one in chances.nonzero()[0])


def enumerated(agent, game):
    """The values and beliefs of the seat to move, over every deal of the hidden cards."""
    viewer, (left, right) = game.seat, ((game.seat + one) % 3 for one in (1, 2))
    played = [[a for s, a in game.moves if s == seat and a != 52] for seat in range(3)]
    hidden, total = {*game.hand(left), *game.hand(right)}, 0
    values, beliefs = dict.fromkeys(game.legal_actions(), 0), 0
    for cards in itertools.combinations(hidden, len(game.hand(left))):
        held = {viewer: game.hand(viewer), left: cards, right: hidden - {*cards}}
        world = Game(
            rules=MINI, dealer=game.dealer, hands=[[*held[s], *played[s]] for s in range(3)]
        )
        chance = 1
        for seat, move in game.moves:
            chance *= odds(agent, world)[move] if seat != viewer else 1
            if chance:
                world.play(move)
        if chance:
            total += chance
            beliefs += chance * Games.of([world]).hands()[0, [viewer, left, right]]
            values = {m: v + chance * expected(agent, world, m, viewer) for m, v in values.items()}
    return {move: value / total for move, value in values.items()}, beliefs / total


@pytest.mark.parametrize("name", ["heuristic", "random"])
def test_it_agrees_with_exact_enumeration(name):
    agent, games, held, misses = load(name, rules=MINI), Games(200, rules=MINI, seed=0), [], []
    games.play_out(agent)
    choices = games.choices()
    for row in np.flatnonzero(choices.turn >= 2)[:30]:
        game = games[[choices.game[row]]].rewound(choices.turn[row])[0]
        advice = analyse(game.observe(game.seat), MINI, opponents=agent, seed=int(row))
        values, beliefs = enumerated(agent, game)
        held += [
            advice.values[m].low <= value <= advice.values[m].high for m, value in values.items()
        ]
        misses.append(abs(advice.beliefs - beliefs).max())
    assert np.mean(held) >= 0.9
    assert np.mean(misses) < 0.06


def test_beliefs_beat_uniform_worlds():
    games = Games(12, seed=0)
    games.play_out("heuristic")
    games, gained = games.rewound(24), []
    for seen, hands in zip(games.observe(0)[0], games.hands(), strict=True):
        beliefs = sample_worlds(seen, opponents="heuristic", worlds=128, seed=0).beliefs
        uniform = Games.from_observation(seen, seed=0).hands().mean(axis=0)
        assert np.allclose(beliefs.sum(axis=0), hands.sum(axis=0))
        assert np.allclose(beliefs.sum(axis=1), hands.sum(axis=1))
        assert (beliefs[0] == hands[0]).all()
        gained.append(np.log(beliefs[hands] / uniform[hands]).mean())
    assert np.mean(gained) > 0.02


@pytest.mark.parametrize("rules", EVERY_OPTION[:-1], ids=str)
def test_it_works_under_any_rules_and_whatever_the_others_played(rules):
    (game,) = games_in_progress(rules, 1)
    advice = analyse(game.observe(game.seat), rules, opponents="greedy", worlds=16, seed=0)
    assert sorted(advice.values) == game.legal_actions()
    cards = [value.mean for move, value in advice.values.items() if move != PASS]
    assert advice.values[advice.best].mean >= max(cards, default=-np.inf)
    least, most = limits.return_bounds(as_one_deal(rules))
    for value in advice.values.values():  # An interval stops only at what can happen.
        assert value.low < value.mean or value.low == pytest.approx(least)
        assert value.mean < value.high or value.high == pytest.approx(most)
    assert advice.losses[advice.best].mean == 0


def test_opponents_sit_leftward_and_a_seed_repeats():
    games = Games(1, seed=5, dealer=3)
    games.play_out(["random", "greedy", "random", "heuristic"])
    seen, table = games.rewound(20).observe(0)[0][0], ["greedy", "random", "heuristic"]
    advice, again = (analyse(seen, opponents=table, seed=1) for _ in range(2))
    assert advice.values == again.values
    assert advice.worlds.stray == 0
    for seat in (1, 3):
        theirs = advice.worlds.games.choices(seat)
        assert (load(table[seat - 1]).act_batch(theirs.observations) == theirs.action).all()


def test_the_default_opponent_is_the_strongest_that_plays_the_rules():
    for rules, name in ((Rules(), "expert"), (Rules(ranks="6789"), "heuristic")):
        game = Game(rules=rules, seed=0)
        assert analyse(game.observe(game.seat), rules, worlds=16).opponents[0].startswith(name)


def test_worlds_are_spent_where_it_is_close():
    games, spent = Games(2, seed=0), {True: [], False: []}
    games.play_out("random")
    for seen in games.choices(0).observations:
        advice = analyse(seen, opponents="random", seed=0)
        if any((one != advice.outcomes[advice.best]).any() for one in advice.outcomes.values()):
            spent[bool(advice.close)].append(len(advice.worlds.games))
        assert ("too close to call" in str(advice)) == bool(advice.close)
    assert min(spent[False]) <= 64 < min(spent[True])
    assert 512 < max(spent[True]) <= 1024


def test_a_tie_never_goes_to_a_fined_pass():
    games, ties = Games(2, seed=3, variant="mini", voluntary_pass=True, reward="points"), 0
    games.play_out("heuristic")
    for seen in games.choices().observations:
        advice = analyse(seen, games.rules, opponents="heuristic", worlds=64, seed=0)
        assert advice.best != PASS or not advice.close
        ties += PASS in advice.close
    assert ties
    assert "Only points count" in str(advice)


class Careless(Agent):
    def act_batch(self, observations, masks=None):
        return masks.argmax(axis=1)

    def probabilities(self, observations, masks=None):
        return np.full(masks.shape, np.nan)


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"opponents": lambda seen: 52}, "cannot say how likely"),
        ({"opponents": ["greedy", "greedy"]}, "a list of 3"),
        ({"opponents": Careless(Rules())}, "bad probabilities"),
        ({"worlds": 1}, "worlds must be"),
        ({"stray": float("nan")}, "stray must be"),
        ({"players": 5}, "expected numbers of shape"),
    ],
)
def test_bad_arguments_are_refused(keywords, complaint):
    games = Games(1, seed=0)
    games.play_out("random")
    with pytest.raises((FanTanError, PolicyError), match=complaint):
        analyse(games.rewound(20).observe()[0][0], **{"opponents": "greedy"} | keywords)


def test_only_the_seat_to_move_has_moves_to_value():
    game = Game(seed=0)
    with pytest.raises(FanTanError, match="not to move"):
        analyse(game.observe(game.dealer))
