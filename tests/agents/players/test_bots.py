"""The baseline bots against their definitions, and the agent interface."""

import numpy as np
import pytest
from helpers import EVERY_OPTION, positions
from scipy.stats import chisquare

import fantan_agents
from fantan_env import PASS, FanTanError, MalformedError, Rules, decode


def arms_beyond(rules, card):
    """The cards outward of this one: on one arm, or on both for a seven."""
    suit, position = divmod(card, 13)
    start = rules.ranks.index(rules.start_rank)
    up = [13 * suit + further for further in range(position + 1, len(rules.ranks))]
    down = [13 * suit + further for further in range(position - 1, -1, -1)]
    return [up] * (position >= start) + [down] * (position <= start)


def greedy(arm, hand):
    return sum(card in hand for card in arm)


def heuristic(arm, hand):
    reach = max((depth for depth, card in enumerate(arm, 1) if card in hand), default=0)
    needed = sum(card not in hand for card in arm[:reach])
    return 2 * needed - len(arm[reach:])


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
@pytest.mark.parametrize("worth", [greedy, heuristic])
def test_a_bot_plays_as_it_is_defined(rules, worth):
    seen, masks = positions(rules, tables=6)
    actions = fantan_agents.load(worth.__name__, rules=rules).act_batch(seen, masks)
    for observation, action in zip(seen, actions, strict=True):
        view = decode(observation, rules)
        values = [sum(worth(a, view.hand) for a in arms_beyond(rules, c)) for c in view.playable]
        assert action == (view.playable[values.index(max(values))] if values else PASS)


def test_random_is_uniform_seeded_and_never_passes_by_choice():
    rules = Rules(voluntary_pass=True)
    seen, masks = positions(rules)
    row = masks.sum(1).argmax()
    many = np.tile(seen[row], (4000, 1)), np.tile(masks[row], (4000, 1))
    first, again, other = (
        fantan_agents.load("random", rules=rules, seed=seed).act_batch(*many) for seed in (0, 0, 1)
    )
    cards, counts = np.unique(first, return_counts=True)
    assert cards.tolist() == np.flatnonzero(masks[row, :PASS]).tolist()
    assert chisquare(counts).pvalue > 0.001
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("name", ["greedy-v1", "heuristic-v1", "expert-v1", "expert-v2"])
def test_one_at_a_time_is_the_same_as_a_batch(name):
    agent, (seen, masks) = fantan_agents.load(name), positions(Rules(), tables=8)
    rows = zip(seen, masks, strict=True)
    singly = [agent.act({"observation": one, "action_mask": mask}) for one, mask in rows]
    assert singly == agent.act_batch(seen.astype(np.float32), masks.astype(bool)).tolist()
    assert agent.name == name


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda seen, masks: (seen[:, 1:], masks), "expected numbers of shape"),
        (lambda seen, masks: (seen + 200, masks), "cannot produce"),
        (lambda seen, masks: (seen * np.nan, masks), "cannot produce"),
        (lambda seen, masks: (seen, masks[1:]), "expected masks of shape"),
        (lambda seen, masks: (seen, masks * 0), "allows no action"),
        (lambda seen, masks: (seen, masks | 1), "cannot play"),
    ],
)
def test_bad_arrays_never_reach_compiled_code(spoil, complaint):
    with pytest.raises(MalformedError, match=complaint):
        fantan_agents.load("expert").act_batch(*spoil(*positions(Rules(), tables=2)))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("heurstic", "did you mean 'heuristic'"),
        ("runs/none", "no run folder or checkpoint"),
        ("no_such_module:act", "cannot import no_such_module"),
        ("json:nothing", "has no attribute 'nothing'"),
        ("greedy@10", "only a network can search"),
        (42, "is not an agent"),
    ],
)
def test_an_unknown_agent_is_named(name, complaint):
    with pytest.raises(FanTanError, match=complaint):
        fantan_agents.load(name)
