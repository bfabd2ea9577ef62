"""Redrawn games are uniform over the deals that fit, and hold no secret."""

import collections
import itertools
import pickle

import numpy as np
import oracle
import pytest
from helpers import EVERY_OPTION, dealt_hands, games_in_progress
from scipy.stats import chisquare

from fantan_env import FanTanError, Game, Games, MalformedError, Rules, slices

SMALL = [
    Rules(variant="mini"),
    Rules(variant="mini", players=4),
    Rules(variant="mini", players=4, voluntary_pass=True),
    Rules(variant="mini", opening_card="7d"),
]


def every_fitting_deal(game, viewer):
    """Try every way to share out the hidden cards, and keep those that the oracle can replay."""
    rules, leader = game.rules, game.moves[0][0] if game.moves else game.seat
    others = [seat for seat in range(rules.players) if seat != viewer]
    hidden = [card for seat in others for card in game.hand(seat)]
    for holders in set(itertools.permutations(s for s in others for _ in game.hand(s))):
        hands = [set(hand) - set(hidden) for hand in dealt_hands(game)]
        for card, seat in zip(hidden, holders, strict=True):
            hands[seat].add(card)
        deal = oracle.Deal(rules, game.dealer, [set(map(rules.name, hand)) for hand in hands])
        for _, action in game.moves:
            if rules.name(action) not in deal.legal_moves():
                break
            deal.play(rules.name(action))
        else:
            if deal.leader == leader:
                yield tuple(tuple(sorted(hand)) for hand in hands)


def by_resample(game, viewer, number):
    return (dealt_hands(game.resample(viewer, seed)) for seed in range(number))


def by_observation(game, viewer, number):
    for world in Games.from_observation(game.observe(viewer), game.rules, worlds=number, seed=0):
        hands = dealt_hands(world)
        yield hands[-viewer:] + hands[:-viewer]


@pytest.mark.parametrize("rules", SMALL, ids=repr)
@pytest.mark.parametrize("draw", [by_resample, by_observation])
def test_every_fitting_deal_is_drawn_equally_often(rules, draw):
    p_values = []
    for number, game in enumerate(games_in_progress(rules, 8)):
        viewer = number % rules.players
        fitting = set(every_fitting_deal(game, viewer))
        drawn = collections.Counter(draw(game, viewer, 14 * len(fitting)))
        assert drawn.keys() == fitting
        p_values += [chisquare(list(drawn.values())).pvalue] if len(drawn) > 1 else []
    assert min(p_values) > 0.001 / len(p_values)


def test_a_pass_proves_nothing_when_it_may_be_voluntary():
    holders = {}
    for voluntary in (False, True):
        rules = Rules(ranks="678", suits=2, players=3, voluntary_pass=voluntary)
        game = Game(rules=rules, dealer=2, hands=["6c 8c", "6d 8d", "7c 7d"])
        game.play("pass")
        holders[voluntary] = {0 if 1 in game.resample(1, n).hand(0) else 2 for n in range(60)}
    assert holders == {False: {2}, True: {0, 2}}


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_not_one_byte_depends_on_the_hidden_cards_or_the_key(rules):
    for seed, game in enumerate(games_in_progress(rules, 6)):
        viewer = seed % rules.players
        other = game.resample(viewer, 99)
        assert pickle.dumps(game.resample(viewer, seed)) == pickle.dumps(
            other.resample(viewer, seed)
        )


def test_a_series_keeps_its_scores_but_neither_its_past_nor_its_future():
    game = Game(series_to=40, reward="chips", seed=0)
    while game.deal < 3:
        game.play(game.legal_actions()[0])
    worlds = [game.resample(0, seed=0), Game.from_observation(game.observe(0), game.rules, seed=0)]
    assert (worlds[0].deal, worlds[0].returns()) == (3, game.returns())
    for world in worlds:
        assert (world.scores, world.last_deal) == (game.scores, None)
        assert world.record().count("dealer") == 1
    next_hands = set()
    for one in (game, *worlds, game.resample(0), game.resample(0)):
        while not one.play(one.legal_actions()[0]):
            pass
        next_hands.add(dealt_hands(one))
    assert len(next_hands) == 5


@pytest.mark.parametrize("field", slices(Rules()))
def test_an_observation_with_any_field_altered_fits_no_deal(field):
    game = next(game for game in games_in_progress(Rules(), 9) if len(game.moves) > 20)
    seen = game.observe(game.seat)["observation"]
    seen[slices(game.rules)[field].stop - 1] ^= 1
    with pytest.raises(MalformedError, match="no deal"):
        Game.from_observation(seen, game.rules)


@pytest.mark.parametrize(
    ("made", "read"),
    [
        ({"players": 3}, {}),
        ({"ante": 2}, {}),
        ({"variant": "cinquillo"}, {}),
        ({"voluntary_pass": True}, {}),
        ({"series_to": 50, "scores": [9, 0, 0, 0]}, {}),
        ({}, {"variant": "sevens"}),
    ],
    ids=str,
)
def test_an_observation_from_other_rules_is_refused(made, read):
    game = Game(seed=2, **made)
    while len(game.legal_actions()) == 1:
        game.play(game.legal_actions()[0])
    with pytest.raises(MalformedError):
        Games.from_observation(game.observe(game.seat), Rules(**read))


def test_a_finished_games_observation_is_refused():
    games = Games(1, seed=0)
    games.play_out("greedy")
    with pytest.raises(FanTanError, match="nobody is to move"):
        Game.from_observation(np.squeeze(games.observe()[0]))
