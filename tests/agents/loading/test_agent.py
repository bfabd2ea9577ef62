"""The agent interface: probabilities, and users' subclasses wherever they sit."""

import copy
import random
import sys

import gymnasium
import numpy as np
import pytest
from helpers import positions

import fantan_agents
from fantan_agents import Agent, PolicyError, TextAgent
from fantan_env import FanTanError, Game, Games, Rules

RULES = Rules()
SEATS = {
    "evaluated": lambda agent: fantan_agents.evaluate(agent, deals=5).values,
    "opposing": lambda agent: fantan_agents.evaluate("greedy", agent, deals=5).values,
    "playing out": lambda agent: Games(5, seed=0).play_out(agent),
    "in Gymnasium": lambda agent: gymnasium.make_vec(
        "fantan_env:FanTan-v0", 30, opponents=agent
    ).reset(seed=0)[0],
}
each_seat = pytest.mark.parametrize("seated", SEATS.values(), ids=SEATS)


def subclass(base=Agent, *arguments, **methods):
    return type("Mine", (base,), {"__module__": __name__, **methods})(RULES, *arguments)


@each_seat
def test_a_subclass_may_give_narrow_integers_or_overrule_a_bot(seated):
    bot = type(fantan_agents.load("greedy"))
    agents = [
        subclass(act_batch=lambda self, seen, masks: masks.argmax(1).astype(np.uint8)),
        subclass(bot, "greedy", act=lambda self, seen: int(seen["action_mask"].argmax())),
    ]
    for agent in agents:
        assert (seated(agent) == seated(lambda seen: seen["action_mask"].argmax())).all()


@each_seat
def test_too_few_moves_are_refused(seated):
    with pytest.raises(PolicyError, match="expected actions of shape"):
        seated(subclass(act_batch=lambda self, seen, masks: masks.argmax(1)[1:]))


def test_an_inherited_act_batch_checks_each_move():
    wrong = subclass(act=lambda self, seen: seen["action_mask"].argmin(), stateless=True)
    with pytest.raises(PolicyError, match="chose the illegal action"):
        wrong.act_batch(*positions(RULES))


def torch_random():
    import torch

    return torch.rand(1).item()


@each_seat
@pytest.mark.parametrize("draw", [np.random.random, torch_random])
def test_a_policys_draws_repeat_and_leave_the_generators_as_they_were(seated, draw):
    def lucky(seen):
        legal = np.flatnonzero(seen["action_mask"])
        return legal[int(draw() * len(legal))]

    def states():
        torch = sys.modules.get("torch")
        return random.getstate(), np.random.get_state(), torch and torch.get_rng_state().numpy()

    draw()  # which imports its library
    before, first = states(), seated(lucky)
    np.testing.assert_equal(states(), before)
    draw()
    assert (seated(lucky) == first).all()


@pytest.mark.parametrize(
    ("name", "sample"),
    [("random", False), ("heuristic", False), ("expert", False), ("expert", True)],
)
def test_probabilities_are_how_an_agent_really_plays(name, sample):
    rules = Rules(voluntary_pass=True)
    agent = fantan_agents.load(name, rules=rules, seed=0, **({"sample": True} if sample else {}))
    seen, masks = positions(rules, tables=2, turns=20)
    chances = agent.probabilities(seen, masks)
    moves = agent.act_batch(seen.repeat(1000, axis=0), masks.repeat(1000, axis=0))
    assert np.eye(53)[moves].reshape(-1, 1000, 53).mean(1) == pytest.approx(chances, abs=0.06)
    assert chances.sum(1) == pytest.approx(1)
    assert not chances[masks == 0].any()
    assert (chances.max(1) == 1).all() == (name != "random" and not sample)


def test_the_dict_and_the_bare_array_both_do():
    agent, game = fantan_agents.load("heuristic"), Game(seed=0)
    seen = game.observe(game.seat)
    assert agent.act(seen) == agent.act(seen["observation"]) == agent.probabilities(seen).argmax()
    rows = {key: array[None] for key, array in seen.items()}
    assert agent.act_batch(rows) == agent.probabilities(rows["observation"]).argmax(1)


def test_an_agent_that_cannot_know_its_probabilities_says_so():
    class Loose:
        def act_batch(self, observations, masks):
            return masks.argmax(1)

        def probabilities(self, observations, masks):
            return np.full(masks.shape, 1 / 53)

    seen = positions(RULES, tables=1, turns=3)
    for agent in map(fantan_agents.load, ("search", lambda seen: 52)):
        assert not agent.knows_probabilities
        with pytest.raises(FanTanError, match="cannot know its probabilities"):
            agent.probabilities(*seen)
    with pytest.raises(PolicyError, match="bad probabilities"):
        fantan_agents.load(Loose).probabilities(*seen)


def test_a_subclass_knows_its_probabilities_only_if_it_defines_them():
    agent = subclass(act_batch=lambda self, seen, masks: masks.argmax(1))
    with pytest.raises(FanTanError, match="cannot say how likely its moves are"):
        fantan_agents.evaluate("greedy", agent, deals=2, luck_free=True)

    class Even(TextAgent):
        def probabilities(self, observations, masks):
            return masks / masks.sum(1, keepdims=True)

    assert (Even(str).knows_probabilities, TextAgent(str).knows_probabilities) == (True, False)


def test_act_gives_the_move_of_a_text_subclasss_own_act_batch():
    class Highest(TextAgent):
        def act_batch(self, observations, masks):
            return np.array([np.flatnonzero(mask)[-1] for mask in masks])

    seen, masks = positions(RULES)
    agent = Highest(str, fallback="stop")
    assert list(map(agent.act, seen, masks)) == agent.act_batch(seen, masks).tolist()


def test_loads_seed_repeats_a_subclasss_draws():
    class Lucky(Agent):
        stateless = True

        def act(self, observation):
            return random.choice(np.flatnonzero(observation["action_mask"]))

    seen = positions(RULES)
    one, same, other = (fantan_agents.load(Lucky, seed=seed).act_batch(*seen) for seed in (3, 3, 4))
    assert one.tolist() == same.tolist() != other.tolist()


def test_copies_of_an_unseeded_agent_draw_differently():
    agent, seen = fantan_agents.load("random"), positions(RULES)
    assert (copy.deepcopy(agent).act_batch(*seen) != agent.act_batch(*seen)).any()
