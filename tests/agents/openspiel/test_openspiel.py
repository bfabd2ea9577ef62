"""Fan Tan as an OpenSpiel game."""

import numpy as np
import pyspiel
import pytest
from helpers import RELATIVES
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability

import fantan_agents
from fantan_agents.openspiel import ISMCTS, GameTree, load_game
from fantan_env import FanTanError

GAMES = [
    {},
    {"players": 7, "voluntary_pass": True},
    {"variant": "mini", "series_to": 4},
    *({"variant": variant} for variant in RELATIVES),
]


@pytest.mark.parametrize("game", GAMES, ids=str)
def test_openspiels_own_check(game):
    pyspiel.random_sim_test(load_game(**game), num_sims=1, serialize=True, verbose=False)


def test_it_is_registered_with_its_settings():
    game = pyspiel.load_game("fantan(variant=mini,players=4)")
    assert (game.num_players(), game.rules.deck_size) == (4, 10)


@pytest.mark.parametrize("game", GAMES[:2], ids=str)
def test_resampled_states_vary_and_look_the_same(game):
    state, draws = load_game(**game).new_initial_state(), np.random.default_rng(0)
    while len(state.history()) < 75:
        state.apply_action(draws.choice(state.legal_actions()))
    others = [state.resample_from_infostate(1, draws.random) for _ in range(5)]
    assert len({str(other) for other in others}) == 5
    for other in others:
        assert other.information_state_string(1) == state.information_state_string(1)
        assert other.information_state_tensor(1) == state.information_state_tensor(1)


def test_ismcts_plays_through_the_evaluator_and_beats_random():
    rules = {"players": 3, "ranks": "456789T", "suits": 2}
    bot = ISMCTS(simulations=20, **rules)
    assert fantan_agents.evaluate(bot, "random", deals=40, **rules).chips.low > 0


def test_the_copied_tree_has_the_nash_conv_of_the_game_itself():
    rules = {"players": 3, "ranks": "678", "suits": 2}
    tree, game = GameTree(**rules), load_game(dealer=2, **rules)
    expected = exploitability.nash_conv(game, policy.UniformRandomPolicy(game))
    assert sum(tree.gains(pyspiel.UniformRandomPolicy(tree.game))) == pytest.approx(expected)
    assert 0 <= sum(tree.gains(tree.policy("heuristic"))) < expected


def test_a_policy_without_probabilities_is_tabulated_only_if_it_never_draws():
    tree, draws = GameTree(players=3, ranks="678", suits=2), np.random.default_rng(0)

    def lowest(seen):
        return seen["action_mask"].argmax()

    def uniform(seen):
        return np.random.choice(np.flatnonzero(seen["action_mask"]))

    def seldom(seen):
        return uniform(seen) if draws.random() < 0.02 else lowest(seen)

    assert all(row[0] == (0, 1) for row in tree.policy(lowest).policy_table().values())
    for drawing in (uniform, seldom):
        with pytest.raises(FanTanError, match="different moves in the same position"):
            tree.policy(drawing)


def test_a_large_game_is_not_walked():
    with pytest.raises(FanTanError, match="too large"):
        GameTree()
