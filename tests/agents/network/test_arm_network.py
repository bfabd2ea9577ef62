"""The built-in network as a plain torch module."""

import copy
import pickle

import numpy as np
import pytest
import torch
from helpers import positions

import fantan_agents
from fantan_agents import ArmNetwork
from fantan_env import PASS, FanTanError, Game, Rules, Symmetries


def opinionated(rules=None):
    torch.manual_seed(0)
    network = ArmNetwork(rules, width=16)
    with torch.no_grad():
        for weights in network.parameters():
            weights.normal_(0, 0.2)
    return network


@pytest.mark.parametrize(
    "rules",
    [Rules(), Rules(variant="mini"), Rules(players=6, voluntary_pass=True, series_to=9)],
    ids=repr,
)
def test_its_checkpoint_plays_as_it_does(rules, tmp_path):
    network, (seen, masks) = opinionated(rules), positions(rules, tables=8)
    logits, values = network(torch.as_tensor(seen))
    assert (logits.shape, values.shape) == ((len(seen), 53), (len(seen),))
    assert ((logits > -1e8).numpy() == masks).all()
    network.save(tmp_path / "arm.safetensors")
    for given in (tmp_path / "arm.safetensors", network):
        agent = fantan_agents.load(given, sample=True)
        assert agent.rules == rules
        expected = logits.softmax(1).detach().numpy()
        np.testing.assert_allclose(agent.probabilities(seen, masks), expected, atol=1e-4)


def test_it_takes_any_leading_axes_and_any_type_and_every_weight_learns():
    rules = Rules(voluntary_pass=True)
    network, seen = opinionated(rules), positions(rules, tables=6, turns=9)[0]
    logits, values = network(torch.as_tensor(seen).float().reshape(10, 6, -1))
    torch.testing.assert_close((logits.flatten(0, 1), values.flatten()), network(seen))
    torch.testing.assert_close((logits[1, 2], values[1, 2]), network(seen[8]))
    assert network(seen[:0])[0].shape == (0, 53)
    (logits[..., PASS].exp().sum() + values.sum()).backward()
    assert all(weights.grad.any() for weights in network.parameters())
    for twin in (copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        torch.testing.assert_close(twin(seen), network(seen))


def test_relabelling_the_cards_only_relabels_its_logits():
    network, symmetries, seen = opinionated(), Symmetries(), positions(Rules(), tables=4)[0]
    with torch.no_grad():
        (logits, values), moved = network(seen), network(symmetries.observations(seen, 217))
    np.testing.assert_allclose(moved[0], symmetries.masks(logits.numpy(), 217), atol=1e-3)
    np.testing.assert_allclose(moved[1], values, atol=1e-3)


def test_a_waiting_seat_a_finished_game_and_padding_can_only_pass():
    game = Game(seed=0)
    waiting = game.observe((game.seat + 1) % 4)["observation"]
    game.forfeit()
    logits, values = opinionated()(np.stack([waiting, game.observe(0)["observation"], 0 * waiting]))
    assert (logits.softmax(1)[:, PASS] == 1).all()
    assert values.isfinite().all()


def test_training_can_begin_from_it():
    run = fantan_agents.train(
        init=ArmNetwork(Rules(variant="mini"), width=16),
        variant="mini",
        steps=64,
        tables=8,
        validation_deals=2,
    )
    assert run.agent.model.architecture.width == 16


def test_bad_input_is_named(tmp_path):
    class Bolder(ArmNetwork):
        def forward(self, observations):
            return [2 * part for part in super().forward(observations)]

    seen, broken = positions(Rules(), tables=2)[0], ArmNetwork()
    next(broken.parameters()).data[0] = torch.nan
    scrambled = seen.copy()
    scrambled[:, 52:104] = 1
    for call, complaint in [
        (lambda: ArmNetwork()(seen / 2), "as they come"),
        (lambda: ArmNetwork(Rules(players=3))(seen), "players=3"),
        (lambda: ArmNetwork()(scrambled), "no deal could lead"),
        (lambda: ArmNetwork(width=0), "width"),
        (lambda: ArmNetwork().save(tmp_path / "model.zip"), "ends in .safetensors"),
        (lambda: broken.save(tmp_path / "arm.safetensors"), "not finite"),
        (lambda: fantan_agents.load(ArmNetwork(), variant="sevens"), "made for other rules"),
        (lambda: fantan_agents.load(Bolder()), "give it act_batch"),
    ]:
        with pytest.raises(FanTanError, match=complaint):
            call()
    assert not [*tmp_path.iterdir()]


def test_the_optimizer_resumes_at_its_saved_rate_and_takes_a_closure():
    weights = torch.nn.Parameter(torch.ones(2, 2))
    first, second = (fantan_agents.Soap([weights], rate) for rate in (0.1, 1.0))
    second.load_state_dict(first.state_dict())

    def loss():
        (total := weights.sum()).backward()
        return total

    assert second.step(loss) == 4
    torch.testing.assert_close(weights.data, torch.full((2, 2), 0.9))
