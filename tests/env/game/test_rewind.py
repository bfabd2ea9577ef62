import collections

import numpy as np
import pytest
from helpers import EVERY_OPTION, games_in_progress

from fantan_env import FanTanError, Game, Games, Rules


def finished(rules, seed):
    """A random game, and each position of its last deal but the end."""
    game, draws, before = Game(rules=rules, seed=seed), np.random.default_rng(seed), []
    while not game.over:
        before = [*(one for one in before if one.deal == game.deal), game.copy()]
        game.play(draws.choice(game.legal_actions()))
    return game, before


@pytest.mark.parametrize("rules", EVERY_OPTION[:-1], ids=str)
def test_rewinding_gives_the_positions_and_choices_that_there_were(rules):
    game, before = finished(rules, 1)
    rewound = Games.of([game] * len(before)).rewound(np.arange(len(before)))
    assert (rewound.observe()[0] == Games.of(before).observe()[0]).all()
    assert (rewound.hands() == Games.of(before).hands()).all()
    last = rewound[-1]
    last.play(game.moves[-1][1])
    assert (last.returns(), last.chips) == (game.returns(), game.chips)

    choices = Games.of([game]).choices()
    offered = [one for one in before if len(one.legal_actions()) > 1]
    assert choices.turn.tolist() == [len(one.moves) for one in offered]
    assert [*zip(choices.seat, choices.action, strict=True)] == [
        game.moves[t] for t in choices.turn
    ]
    for seen, one in zip(choices.observations, offered, strict=True):
        assert (seen == one.observe(one.seat)["observation"]).all()
    assert Games.of([game]).choices(1).turn.tolist() == choices.turn[choices.seat == 1].tolist()


@pytest.mark.parametrize("rules", EVERY_OPTION[::3], ids=str)
def test_resampling_some_cards_keeps_the_rest_and_all_that_is_seen(rules):
    games = Games.of(games_in_progress(rules, 20))
    only = np.random.default_rng(0).random((20, 52)) < 0.5
    worlds = games.resample(1, seed=3, only=only)
    assert (worlds.observe(1)[0] == games.observe(1)[0]).all()
    assert not ((worlds.hands() != games.hands()).any(axis=1) & ~only).any()
    for world in worlds:
        Game.from_record(world.record())  # Every move is legal from those hands.


def test_resampling_some_cards_is_uniform():
    games = Games.of([Game(variant="mini", seed=0)] * 3000)
    cards = [*games[0].hand(1)[:2], *games[0].hand(2)[:2]]
    worlds = games.resample(0, seed=0, only=np.tile(np.isin(np.arange(52), cards), (3000, 1)))
    counts = collections.Counter(hands.tobytes() for hands in worlds.hands())
    assert len(counts) == 6
    assert max(abs(count - 500) for count in counts.values()) < 80


@pytest.mark.parametrize("reward", ["chips", "points", "win"])
def test_a_deal_of_a_series_is_valued_alone(reward):
    game = Game(series_to=100, reward=reward, seed=2)
    while not game.play(game.legal_actions()[0]):
        pass
    games = Games.of([game])
    alone = Games(
        1, dealer=game.dealer, hands=games.hands()[0], reward=reward.replace("win", "points")
    )
    assert (games.value_deal("heuristic") == alone.play_out("heuristic")).all()
    assert games.turn == 0


def test_games_can_be_replaced_and_joined():
    games, others = Games(3, seed=0), Games(2, seed=1)
    games[[0, 2]] = others
    assert (Games.of([games[0], games[2:]]).hands() == others.hands()).all()


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda games: games.rewound(1), "from 0 to 0"),
        (lambda games: games.rewound([0, 0]), "one for each of 3"),
        (lambda games: games.resample(4), "seat of game 0"),
        (lambda games: games.resample(0, only=np.ones((3, 5), bool)), "shape"),
        (lambda games: games.choices(-1), "from 0 to 3"),
        (lambda games: games.value_deal("greedy", "Ks"), "cannot play Ks"),
        (lambda games: (games.play_out("greedy"), games.resample(0)), "is over"),
        (lambda games: games.__setitem__(7, games[0]), "3 games"),
        (lambda games: games.__setitem__(0, Game(rules=Rules(players=3))), "only a Game"),
    ],
)
def test_bad_arguments_are_refused(call, complaint):
    with pytest.raises(FanTanError, match=complaint):
        call(Games(3, seed=0))
