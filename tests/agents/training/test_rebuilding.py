"""The network that is validated, loaded and resumed is the one that was trained."""

import dataclasses
import random
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import nn

from fantan_agents import input_shape, load, train
from fantan_agents.network.checkpoint import read_checkpoint, save_model
from fantan_env import FanTanError, Rules

TINY = {"tables": 32, "rollout": 8, "validation_deals": 2, "threads": 1, "checkpoints": 1}
TINY |= {"steps": 768, "seed": 1}
(SIZE,) = input_shape(Rules())
INPUTS = torch.linspace(0, 1, 3 * SIZE).reshape(3, SIZE)

pytestmark = pytest.mark.filterwarnings("error:.*(answer|draws values)")


class Keep(BaseCallback):
    def _on_step(self):
        return True

    @property
    def module(self):
        return self.model.policy.actor.module.eval()


def once(row):
    return False


class Projecting(nn.Module):
    def __init__(self, rules, size=SIZE, outputs=53):
        super().__init__()
        self.project = torch.randn(size, 8)
        self.register_buffer("shift", torch.randn(8), persistent=False)
        self.order, self.scale = np.random.permutation(8).tolist(), random.random()
        self.head = nn.Linear(8, outputs)
        nn.init.zeros_(self.head.weight)

    def forward(self, inputs):
        return self.head((inputs @ self.project + self.shift)[:, self.order] * self.scale)


def projecting_critic(rules):
    return Projecting(rules, *input_shape(rules, critic=True), rules.players)


class Unseeded(Projecting):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.scale = np.random.default_rng().normal(size=8).astype("f")
        self.scale = torch.from_numpy(self.scale)


class Drifting(Projecting):
    def forward(self, inputs):
        if self.training:
            self.shift += 1
        return super().forward(inputs)


class Plain(nn.Linear):
    def __init__(self, rules):
        super().__init__(SIZE, 53)


class Half(Plain):
    precision = torch.bfloat16

    def __init__(self, rules):
        super().__init__(rules)
        self.to(self.precision)

    def forward(self, inputs):
        return super().forward(inputs.to(self.precision))


class Double(Half):
    precision = torch.float64


class Counting(Plain):
    count = 0

    def forward(self, inputs):
        self.count += self.training
        return super().forward(inputs) * (1 + self.count)

    def get_extra_state(self):
        return torch.tensor(self.count)

    def set_extra_state(self, state):
        self.count = int(state)


class Pickling(Counting):
    def get_extra_state(self):
        return {"count": self.count}


def compiled(rules):
    return torch.compile(Plain(rules), backend="eager")


@pytest.mark.parametrize(
    ("network", "loaded_as", "settings"),
    [
        (Projecting, Projecting, {"critic": projecting_critic}),
        (Half, Half, {}),
        (Half, Half, {"optimizer": "adam"}),
        (Double, Double, {}),
        (Counting, Counting, {}),
        (compiled, Plain, {}),
        (Plain, compiled, {}),
    ],
)
def test_the_agent_is_the_trained_network_after_resuming_and_loading(network, loaded_as, settings):
    first, second = Keep(), Keep()
    run = train(network=network, out="run", callback=[first, once], **TINY | settings)
    assert torch.equal(run.agent.module(INPUTS), first.module(INPUTS))
    run = train(resume="run", network=loaded_as, critic=settings.get("critic"), callback=second)
    assert not torch.equal(first.module(INPUTS), second.module(INPUTS))
    for agent in (run.agent, load("run", network=loaded_as)):
        assert torch.equal(agent.module(INPUTS), second.module(INPUTS))


def test_init_keeps_what_its_source_drew_under_another_seed():
    source = train(network=Projecting, out="source", **TINY).agent.module
    given = TINY | {"seed": 2, "init": "source", "learning_rate": 0}
    begun = train(network=Projecting, out="run", callback=once, **given).agent
    resumed = train(resume="run", network=Projecting).agent
    for agent in (begun, resumed, load("run", network=Projecting)):
        assert torch.equal(agent.module(INPUTS), source(INPUTS))


def test_a_maker_that_gives_the_same_module_each_time_still_has_snapshots():
    module = Plain(Rules())
    agent = train(network=lambda rules: module, **TINY).agent
    assert agent.module is not module
    assert torch.equal(agent.module(INPUTS), module(INPUTS))


@pytest.mark.parametrize(
    ("network", "complaint"),
    [
        (Unseeded, "register_buffer"),
        (Drifting, "register_buffer"),
        (Pickling, "_extra_state in its state_dict must be a plain tensor"),
        (lambda rules: Plain(rules).bfloat16(), "given inputs of shape .* dtype"),
        (type("Both", (Plain,), {"features": ["arms", "beliefs"]}), r"shape \[.*\] and \["),
        (type("Typo", (Plain,), {"features": ["belief"]}), "beliefs"),
    ],
)
def test_what_no_checkpoint_could_hold_is_refused_before_training(network, complaint):
    with pytest.raises(FanTanError, match=complaint):
        train(network=network, out="run", **TINY)
    assert not Path("run").exists()


def test_a_critic_that_could_not_be_resumed_is_refused():
    def critic(rules):
        return Unseeded(rules, *input_shape(rules, critic=True), rules.players)

    with pytest.raises(FanTanError, match="resuming would not give the critic"):
        train(network=Plain, critic=critic, out="run", **TINY)


def test_loading_another_network_than_was_trained_is_refused():
    train(network=Projecting(Rules()), out="run", **TINY)
    with pytest.raises(FanTanError, match="not the network that was trained"):
        load("run", network=Projecting)


def test_a_checkpoint_without_its_seed_takes_its_runs():
    trained = train(network=Projecting, out="run", **TINY).agent.module
    for path in (Path("run/best.safetensors"), *Path("run/checkpoints").iterdir()):
        save_model(path, dataclasses.replace(read_checkpoint(path)[0], seed=None, answers=None), 0)
    with pytest.warns(UserWarning, match="only if the run's seed was 0"):
        load(shutil.copy("run/best.safetensors", "alone.safetensors"), network=Projecting)
    assert torch.equal(load("run", network=Projecting).module(INPUTS), trained(INPUTS))
    resumed = train(resume="run", network=Projecting).agent.module
    assert torch.equal(resumed(INPUTS), trained(INPUTS))


@pytest.mark.parametrize("features", [["beliefs"], ("beliefs",), {"beliefs"}])
def test_features_may_be_a_list_of_one(features):
    def network(rules):
        module = nn.Sequential(nn.LazyLinear(1), nn.Flatten())
        module.features = features
        return module

    agent = train(network=network, **TINY).agent
    assert agent.module[0].in_features == input_shape(Rules(), "beliefs")[1]


@pytest.mark.parametrize("layer", [nn.Dropout(0.3), nn.BatchNorm1d(53), nn.LayerNorm(53)], ids=repr)
def test_there_is_a_warning_exactly_when_a_still_policy_would_be_clipped(layer):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run = train(network=nn.Sequential(Plain(Rules()), layer), learning_rate=0, **TINY)
    is_warned = any("dropout or batch norm" in str(one.message) for one in caught)
    assert is_warned == (run.metrics[0]["clip_fraction"] > 0) != isinstance(layer, nn.LayerNorm)


def test_metrics_that_were_deleted_begin_again_with_a_header():
    train(network=Plain, out="run", callback=once, **TINY)
    metrics = Path("run/metrics.csv")
    metrics.unlink()
    train(resume="run", network=Plain, callback=once)
    with metrics.open("a") as file:  # As after a kill, there are rows that were never saved.
        file.write("3,768\n4,10")
    assert [row["update"] for row in train(resume="run", network=Plain).metrics] == [2, 3]
    assert [line[:2] for line in metrics.read_text().splitlines()] == ["up", "2,", "3,"]
