"""`search-v2`: its worlds against exact enumeration, and its moves."""

import collections
import pickle

import numpy as np
import pytest
from helpers import EVERY_OPTION, dealt_hands, games_in_progress, positions
from networks import random_model

import fantan_agents
from fantan_agents.inference.opponent_model import OpponentModel
from fantan_agents.inference.worlds import weighted_worlds
from fantan_agents.network.agent import NetworkAgent
from fantan_agents.players.search import Search
from fantan_env import FanTanError, Game, Games, Rules


def network(rules, sample=False):
    return NetworkAgent(rules, random_model(rules, beliefs=True), sample=sample)


def all_like(agent):
    return OpponentModel((agent,) * (agent.rules.players - 1), epsilon=1e-6)


@pytest.mark.parametrize("voluntary_pass", [False, True])
def test_a_worlds_weight_is_how_often_play_leads_to_it(voluntary_pass):
    """Deal many games, play them, and count the hands behind the commonest observations."""
    rules = Rules(players=3, suits=1, ranks="456789TJ", voluntary_pass=voluntary_pass)
    agent = NetworkAgent(rules, random_model(rules), sample=True)
    games = Games(60_000, rules=rules, seed=0, dealer=1)
    agent.seed(0)
    for _ in range(4):
        games.play(agent.act_batch(*games.observe()))
    games = games[~games.over]
    seen, differences = games.observe()[0], []
    names = seen @ np.random.default_rng(0).integers(2**40, size=seen.shape[1])
    for name, _ in collections.Counter(names.tolist()).most_common(10):
        alike = games[names == name]
        start = Games.from_observation(alike.observe()[0][0], rules, worlds=1, seed=0)
        worlds = weighted_worlds(start, np.array([1]), all_like(agent), 4000, 0.5)
        found = np.average(worlds.games.hands(), axis=0, weights=worlds.weight)
        differences.append(np.abs(found - alike.hands().mean(axis=0)).max())
    assert max(differences) < 0.1


@pytest.mark.parametrize("rules", [Rules(), Rules(players=5, voluntary_pass=True, series_to=9)])
def test_each_world_is_a_real_game_that_looks_the_same(rules):
    for game in games_in_progress(rules, 10):
        seen = game.observe(game.seat)
        start = Games.from_observation(seen, rules, worlds=1, seed=0)
        worlds = weighted_worlds(
            start, np.array([1]), all_like(network(rules, True)), 20, 0.02
        ).games
        assert (worlds.observe()[0] == seen["observation"]).all()
        again = Game(rules=rules, dealer=worlds[-1].dealer, hands=dealt_hands(worlds[-1]))
        for _, move in worlds[-1].moves:
            again.play(move)
        assert (Games.of([again]).value_deal("greedy") == worlds[-1:].value_deal("greedy")).all()


def test_it_improves_on_a_network_that_knows_nothing():
    agent = network(Rules(players=3, ranks="456789T", suits=3))
    assert fantan_agents.evaluate(Search(agent, 48), agent, deals=60).chips.low > 0


def test_a_move_depends_on_its_key_and_not_on_the_batch():
    games, expert = Games(40, seed=0), fantan_agents.load("expert")
    for _ in range(44):  # Late in a deal between experts, there is the most to find.
        games.play(expert.act_batch(*games.observe()))
    seen, masks = games[~games.over].observe()
    search, keys = pickle.loads(pickle.dumps(fantan_agents.load("search"))), np.arange(len(seen))
    moves = search.decide(seen, masks, keys)
    rows = keys[::-2]
    assert (search.decide(seen[rows], masks[rows], keys[rows]) == moves[rows]).all()
    assert (moves != expert.act_batch(seen, masks)).any()
    assert (fantan_agents.load("search@1").act_batch(seen, masks) == expert.act_batch(seen)).all()


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_it_moves_legally_under_any_rules(rules):
    seen, masks = positions(rules, tables=1, turns=70)
    assert masks[np.arange(len(masks)), Search(network(rules), 6).act_batch(seen, masks)].all()


def test_a_loaded_search_is_not_moved_to_other_stakes():
    with pytest.raises(FanTanError, match="by its name"):
        fantan_agents.load(fantan_agents.load("search"), other_stakes=True, ante=3)
