"""The policy network: its symmetry, its two forward passes, and its checkpoints."""

import json

import numpy as np
import pytest
import safetensors.numpy
import scipy.special
from helpers import dealt_hands, games_in_progress, positions
from networks import logits_by_action, random_model, scored

import fantan_agents
from fantan_agents.network.agent import NetworkAgent
from fantan_agents.network.checkpoint import load_model, save_model
from fantan_env import PASS, FanTanError, Game, Rules

GAMES = [
    Rules(),
    Rules(players=2),
    Rules(players=7, voluntary_pass=True, series_to=20),
    Rules(variant="cinquillo"),
    Rules(variant="mini"),
]


@pytest.mark.parametrize("rules", GAMES, ids=repr)
@pytest.mark.parametrize("shape", [("arms", 24), ("arms", 70, True), ("flat", 20)], ids=str)
def test_the_compiled_pass_agrees_with_torch(rules, shape):
    import torch

    from fantan_agents.network.actor import Actor

    model = random_model(rules, *shape)
    agent, actor = NetworkAgent(rules, model), Actor(rules, model.architecture)
    actor.adopt(model)
    for game in games_in_progress(rules, 25):
        net = scored(agent, game)
        legal = torch.tensor(net.choices >= 0)
        assert sorted(net.choices[net.choices >= 0]) == game.legal_actions()
        expected = actor(torch.tensor(net.features)[None], legal[None])[0][legal]
        found = torch.tensor(net.logits).log_softmax(0)[legal]
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("rules", [Rules(), Rules(players=5, voluntary_pass=True)], ids=repr)
def test_suits_can_be_permuted_and_arms_swapped(rules):
    agent = NetworkAgent(rules, random_model(rules, beliefs=True))
    draws = np.random.default_rng(0)
    for game in games_in_progress(rules, 60):
        rows = [list(range(13 * suit, 13 * suit + 13)) for suit in draws.permutation(4)]
        image = [card for row in rows for card in row[:: draws.choice([1, -1])]] + [PASS]
        hands = [[image[card] for card in hand] for hand in dealt_hands(game)]
        mirror = Game(rules=rules, dealer=game.dealer, hands=hands)
        for _, move in game.moves:
            mirror.play(image[move])
        expected = {image[a]: logit for a, logit in logits_by_action(agent, game).items()}
        assert logits_by_action(agent, mirror) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("rules", GAMES, ids=repr)
def test_an_observation_tells_the_network_all_that_training_did(rules):
    agent = NetworkAgent(rules, random_model(rules, beliefs=True))
    for game in games_in_progress(rules, 60):
        logits = logits_by_action(agent, game)
        assert logits[agent.act(game.observe(game.seat))] == max(logits.values())


def test_sampling_follows_the_softmax():
    model = random_model(Rules())
    agent = NetworkAgent(Rules(), model, sample=True)
    agent.seed(0)
    game = max(games_in_progress(Rules(), 20), key=lambda game: len(game.legal_actions()))
    logits, seen = logits_by_action(agent, game), game.observe(game.seat)
    actions = agent.act_batch(*(np.tile(array, (20_000, 1)) for array in seen.values()))
    shares = [np.mean(actions == action) for action in logits]
    assert shares == pytest.approx(scipy.special.softmax([*logits.values()]), abs=0.015)


@pytest.fixture
def checkpoint(tmp_path):
    path = tmp_path / "net.safetensors"
    save_model(path, random_model(Rules(players=5)), steps=1)
    return path


def test_a_checkpoint_keeps_its_rules_and_its_play(checkpoint):
    loaded, rules = fantan_agents.load(checkpoint), Rules(players=5)
    made = NetworkAgent(rules, random_model(rules))
    assert loaded.rules == rules
    assert (loaded.act_batch(*positions(rules)) == made.act_batch(*positions(rules))).all()
    with pytest.raises(FanTanError, match="made for other rules: players=5, not 4"):
        fantan_agents.load(checkpoint, players=4)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_truncated_checkpoint_is_refused(checkpoint, kept):
    checkpoint.write_bytes(checkpoint.read_bytes()[:kept])
    with pytest.raises(FanTanError, match="truncated"):
        fantan_agents.load(checkpoint)


@pytest.mark.parametrize(
    ("stamped", "stored", "complaint"),
    [
        ({"format_version": 5}, {}, "checkpoint format 5"),
        ({"env_version": 9}, {}, "environment v9"),
        ({"architecture": None}, {}, "stamp is missing or damaged"),
        ({"rules": {"players": 4}}, {}, "lacks a tensor"),
        ({}, {"score.bias": np.float32([np.nan])}, "not finite"),
    ],
)
def test_an_altered_checkpoint_is_refused(checkpoint, stamped, stored, complaint):
    with safetensors.safe_open(checkpoint, "numpy") as file:
        stamp = json.loads(file.metadata()["fantan"]) | stamped
    tensors = {name: t.copy() for name, t in load_model(checkpoint).tensors.items()} | stored
    safetensors.numpy.save_file(tensors, checkpoint, {"fantan": json.dumps(stamp)})
    with pytest.raises(FanTanError, match=complaint):
        fantan_agents.load(checkpoint)
