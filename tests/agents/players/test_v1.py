"""`search-v1`."""

import numpy as np
import pytest
from helpers import EVERY_OPTION, positions
from networks import random_model

import fantan_agents
import fantan_env
from fantan_agents.network.agent import NetworkAgent
from fantan_agents.players.search_v1 import SearchV1, replay_and_weigh
from fantan_env import Rules
from fantan_env.compile.jit import compiled
from fantan_env.core.state import pack
from fantan_env.game import Game
from fantan_env.game.game import table_of

weigh = compiled(replay_and_weigh)


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        # At odds of 3 to 1, sharpened to 9 to 1, with 3% of choices made at random.
        ("8c 6d 5c", 1.0),  # It had no choice.
        ("8c 6c 5c", 0.888),
        ("8c 6c 7d", 0.97 * 9 / 11 + 0.01),
    ],
)
def test_a_worlds_weight_is_the_chance_of_the_opponents_choices(left, expected):
    rules = Rules(variant="mini")
    model = random_model(rules, "flat")
    model.tensors["scores.weight"][:] = 0
    model.tensors["scores.bias"][:] = np.log([3, 1, 1, 1, 1])  # It favours the high clubs.
    mine = ["7c", "9c", "9d", "5d"]
    right = {"5c", "6c", "6d", "7d", "8d"} - set(left.split())
    game = Game(rules=rules, dealer=2, hands=[" ".join(mine), left, " ".join(right)])
    world = table_of(game).copy()[0]
    for move in ("7c", "8c"):  # The first is seat 0's only card that can be played.
        game.play(move)
    known, net = table_of(game)[0], NetworkAgent(rules, model).new_net()
    assert weigh(pack(rules), pack(rules), net, known, world, 0.0) == pytest.approx(expected)


def test_search_improves_on_a_network_that_knows_nothing():
    rules = Rules(players=3, ranks="456789T", suits=3)
    network = NetworkAgent(rules, random_model(rules))
    assert fantan_agents.evaluate(SearchV1(network, 400), network, deals=60).chips.low > 0


def test_with_no_evidence_it_keeps_the_networks_move():
    seen = positions(Rules(), tables=4)
    expert, hasty = (
        fantan_agents.load(name).act_batch(*seen) for name in ("expert-v1", "search-v1@1")
    )
    assert (expert == hasty).all()


def test_a_seed_repeats_its_moves():
    batch, expert = fantan_env.BatchEnv(200, seed=0), fantan_agents.load("expert-v1")
    seen = batch.reset()[:2]
    for _ in range(48):  # Late in a deal between experts, there is the most to find.
        seen = batch.step(expert.act_batch(*seen))[:2]
    moves = [fantan_agents.load("search-v1", seed=1).act_batch(*seen) for _ in range(2)]
    assert (moves[0] == moves[1]).all()
    assert (moves[0] != expert.act_batch(*seen)).any()


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_it_moves_legally_under_any_rules(rules):
    agent = SearchV1(NetworkAgent(rules, random_model(rules)), 40)
    seen, masks = positions(rules, tables=1, turns=70)
    assert masks[np.arange(len(masks)), agent.act_batch(seen, masks)].all()
