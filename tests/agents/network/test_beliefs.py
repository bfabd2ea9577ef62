"""Reading the hidden cards from the play."""

import numpy as np
import pytest
from helpers import EVERY_OPTION, games_in_progress

import fantan_agents
from fantan_agents.network import beliefs
from fantan_agents.network.inputs import feature_sizes, features_of
from fantan_env import Game, Games, Rules
from fantan_env.game.game import table_of

SUMMARIES = beliefs.ENDS_AT_GAP + 1


def chances_told(game):
    """What the network is told of each hidden card, as {card: [each opponent's chance]}."""
    rules, (size, _) = game.rules, feature_sizes(game.rules, beliefs=True)
    row = features_of(rules, table_of(game), beliefs=True)[0]
    arms = row[: 2 * rules.suits * size].reshape(-1, size)[:, feature_sizes(rules)[0] :]
    hidden = {card for seat in range(rules.players) for card in game.hand(seat)}
    start, told = rules.ranks.index(rules.start_rank), {}
    for arm, numbers in enumerate(arms):
        ranks = range(start, -1, -1) if arm % 2 else range(start, len(rules.ranks))
        to_come = [card for rank in ranks if (card := arm // 2 * 13 + rank) in hidden]
        by_card = numbers.reshape(rules.players - 1, -1)[:, SUMMARIES:].T
        told |= dict(zip(to_come, by_card, strict=False))
    return {card: chances for card, chances in told.items() if card not in game.hand(game.seat)}


def holder_of(game, card):
    places = range(1, game.rules.players)
    return next(p - 1 for p in places if card in game.hand((game.seat + p) % game.rules.players))


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_each_hidden_card_is_somewhere_and_may_be_where_it_is(rules):
    for game in games_in_progress(rules, 12):
        assert np.isfinite(features_of(rules, table_of(game), beliefs=True)).all()
        for card, chances in chances_told(game).items():
            assert chances.sum() == pytest.approx(1, abs=1e-3)
            assert chances[holder_of(game, card)] > 0


@pytest.mark.parametrize("rules", [Rules(), Rules(players=6, voluntary_pass=True)], ids=repr)
def test_they_owe_nothing_to_the_hidden_cards_or_to_the_position_before(rules):
    games = list(games_in_progress(rules, 40))
    together = features_of(rules, np.concatenate([*map(table_of, games)]), beliefs=True)
    for game, expected in zip(games, together, strict=True):
        other = table_of(game.resample(game.seat, seed=1))
        assert (features_of(rules, other, beliefs=True)[0] == expected).all()


def test_a_pass_rules_the_open_cards_out_unless_it_may_be_voluntary():
    hands = ["7c 7d 5c 9c Tc", "8d Td 4c 4d 5d", "6c 6d 9d 8c"]
    chances = {}
    for voluntary_pass in (False, True):
        rules = Rules(players=3, suits=2, ranks="456789T", voluntary_pass=voluntary_pass)
        game = Game(rules=rules, dealer=2, hands=hands)
        for move in ("7c", "pass", "6c"):
            game.play(move)
        chances[voluntary_pass] = chances_told(game)[rules.action("8c")][0]
    assert chances[False] < 1e-4 < 0.1 < chances[True] < 0.5


def test_they_are_calibrated_and_beat_uniform_worlds():
    games, expert = Games(150, seed=0), fantan_agents.load("expert-v1")
    for _ in range(32):
        games.play(expert.act_batch(*games.observe()))
    told, uniform, held = [], [], []
    for game in games:
        worlds = Games.from_observation(game.observe(game.seat), game.rules, worlds=300, seed=0)
        shares = worlds.hands().mean(axis=0)[1:]
        for card, chances in chances_told(game).items():
            told.append(chances)
            uniform.append(shares[:, card])
            held.append(np.arange(3) == holder_of(game, card))
    told, uniform, held = map(np.array, (told, uniform, held))
    assert np.log(told[held]).mean() > np.log(uniform[held]).mean() + 0.07
    for low, high in ((0, 0.2), (0.2, 0.4), (0.4, 0.6), (0.6, 1.1)):
        rows = (low <= told) & (told < high)
        assert held[rows].mean() == pytest.approx(told[rows].mean(), abs=0.05)
