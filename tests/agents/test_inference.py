import numpy as np
import pytest

from fantan_agents import load
from fantan_agents.inference.opponent_model import OpponentModel
from fantan_agents.inference.rollouts import action_values
from fantan_env import Games


def test_each_place_explains_its_own_moves():
    names, games = ["greedy", "heuristic", "expert-v1"], Games(6, seed=0)
    games.play_out(["random", *names])
    theirs = games.choices(np.tile(np.arange(4) > 0, (6, 1)))
    asked = theirs.seat, theirs.observations, theirs.masks, theirs.action
    agents, anything = tuple(map(load, names)), 1 / theirs.masks.sum(axis=1)
    assert (OpponentModel(agents).likelihoods(*asked) == 1).all()
    assert (OpponentModel(agents[::-1]).likelihoods(*asked) == 0).any()
    assert OpponentModel(agents, 0.2).likelihoods(*asked) == pytest.approx(0.8 + 0.2 * anything)
    softened = OpponentModel(agents, inverse_temperature=1).likelihoods(*asked)
    assert (softened[theirs.seat < 3] == 1).all()
    assert 0.5 < softened[theirs.seat == 3].mean() < 1


def test_a_move_is_valued_for_its_mover_by_either_aim():
    games = Games(12, seed=0, series_to=50)
    policy, *others = (load(name, rules=games.rules) for name in ["greedy", *["heuristic"] * 3])
    moves, model = games.observe()[1].argmax(axis=1), OpponentModel(tuple(others))
    points, lead = (action_values(games, moves, model, policy, aim) for aim in ("points", "lead"))
    assert len(set(games.seat)) > 1
    for row, seat in enumerate(games.seat):
        seated = [*others[:seat], policy, *others[seat:]]
        values = games[[row]].value_deal(seated, moves[row])[0]
        assert (points[row], lead[row]) == (values[seat], values[seat] - values.mean())
