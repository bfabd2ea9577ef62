"""A user's module gets all that the built-in network gets, and a bad one is refused."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import positions
from torch import nn

import fantan_agents
from fantan_agents import arm_actions, features, input_shape, load, train
from fantan_agents.loading.spec import with_network
from fantan_env import PASS, FanTanError, Rules

TINY = {"tables": 32, "rollout": 8, "validation_deals": 4, "threads": 1, "checkpoints": 2}
FILE = """
from pathlib import Path
from torch import nn

Path("imported").touch()

def Net(rules):
    return nn.Sequential(nn.LazyLinear(8), nn.ReLU(), nn.Linear(8, 53))
"""


def plain(rules):
    return nn.Sequential(nn.LazyLinear(8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 53))


class Arms(nn.Module):
    features = "arms"

    def __init__(self, rules):
        super().__init__()
        _, size = input_shape(rules, self.features)
        self.score = nn.Sequential(nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, 1))
        self.rest = nn.Parameter(torch.zeros(1, int(rules.voluntary_pass)))

    def forward(self, arms):
        return torch.cat([self.score(arms)[..., 0], self.rest.expand(len(arms), -1)], 1)


class Believing(Arms):
    features = "beliefs"


class Remembering(nn.Module):
    """It keeps its last arguments, and scores each arm or each action."""

    features = ("beliefs", "history")
    critic, width = False, 9

    def __init__(self, rules):
        super().__init__()
        (_, per_arm), (_, per_card) = input_shape(rules, self.features, critic=self.critic)
        self.memory = nn.GRU(per_card, 4, batch_first=True)
        self.score = nn.Linear(per_arm + 4, self.width)

    def forward(self, arms, history):
        self.given = arms, history
        return self.score(torch.cat([arms.mean(1), self.memory(history)[0][:, -1]], 1))


class RememberingCritic(Remembering):
    critic, width = True, 4


def plain_critic(rules):
    return nn.Linear(*input_shape(rules, critic=True), rules.players)


class ArmCritic(nn.Linear):
    features = "arms"

    def __init__(self, rules):
        super().__init__(input_shape(rules, "arms", critic=True)[1], rules.players)

    def forward(self, arms):
        return super().forward(arms).mean(1)


class Faulty(nn.Linear):
    def __init__(self, spoil):
        super().__init__(*input_shape(Rules()), 53)
        self.spoil = spoil

    def forward(self, observations):
        return self.spoil(super().forward(observations))


def test_a_small_module_on_the_arms_learns_to_beat_random():
    run = train(network=Arms, steps=25_000, threads=1, checkpoints=1)
    assert fantan_agents.evaluate(run.agent, "random", deals=300).chips.low > 3


@pytest.mark.parametrize(
    ("network", "settings"),
    [
        (plain, {"critic": plain_critic, "series_to": 20, "pool_share": 0.5}),
        (Believing, {"critic": ArmCritic, "voluntary_pass": True, "players": 3}),
        (Remembering, {"critic": RememberingCritic, "ranks": "678", "series_to": 4}),
        (plain, {"every_move": False, "variant": "mini", "critic": ArmCritic}),
    ],
)
def test_it_repeats_resumes_and_loads(network, settings):
    given = {"network": network, "critic": settings["critic"]}
    runs = [train(steps=1024, **TINY | settings | given) for _ in range(2)]
    np.testing.assert_equal(*(run.agent.model.tensors for run in runs))

    train(steps=1024, out="run", callback=lambda row: row["update"] < 3, **TINY | settings | given)
    with pytest.raises(FanTanError, match="pass critic="):
        train(resume="run", network=network)
    run = train(resume="run", **given)
    assert (run.finished, [row["update"] for row in run.metrics]) == (True, [1, 2, 3, 4])
    seen = positions(run.agent.rules, tables=2)
    assert (load("run", network=network).act_batch(*seen) == run.agent.act_batch(*seen)).all()


def test_its_probabilities_are_the_modules_own_and_its_draws_follow_them():
    agent = train(network=plain, steps=256, **TINY).agent
    observations, masks = positions(agent.rules, tables=2)
    logits = agent.module(torch.tensor(observations, dtype=torch.float32)).detach()
    expected = logits.masked_fill(torch.tensor(masks == 0), -torch.inf).softmax(1).numpy()
    drawing = load(agent, sample=True, seed=0)
    assert drawing.probabilities(observations, masks) == pytest.approx(expected, abs=1e-5)
    assert (agent.probabilities(observations, masks).argmax(1) == expected.argmax(1)).all()
    row = expected.max(1).argmin()
    drawn = drawing.act_batch(observations[[row] * 4000], masks[[row] * 4000])
    assert np.bincount(drawn, minlength=PASS + 1) / 4000 == pytest.approx(expected[row], abs=0.03)


@pytest.mark.parametrize("width", [8, 53])
def test_it_plays_on_the_public_features_and_its_scores_count_as_documented(width):
    network = type("Net", (Remembering,), {"width": width})
    train(network=network, steps=256, out="run", ranks="678", **TINY)
    agent = load("run", network=network, sample=True)
    rules, (seen, masks) = agent.rules, positions(agent.rules, tables=2)
    seen, masks = seen[masks.sum(1) > 1], masks[masks.sum(1) > 1]
    found, inputs = agent.probabilities(seen, masks), features(seen, rules, network.features)
    np.testing.assert_equal(tuple(one.numpy() for one in agent.module.given), inputs)

    logits = agent.module(*map(torch.from_numpy, inputs)).detach()
    if width == 8:
        actions = torch.from_numpy(arm_actions(seen, rules)[:, :8])
        logits = torch.zeros(len(seen), 53).scatter_add(1, actions, logits)
    expected = logits.masked_fill(torch.tensor(masks == 0), -torch.inf).softmax(1)
    assert found == pytest.approx(expected.numpy(), abs=1e-5)
    searching = load("run@4", network=network).act_batch(seen[:2], masks[:2])
    assert masks[[0, 1], searching].all()


def test_the_command_line_names_a_network_wherever_it_names_an_agent(fantan):
    Path("a+b.py").write_text(FILE)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
    flags.append("--steps=256")
    said = fantan("train", "--network", "a+b.py:Net", "--out", "c+d", *flags)
    assert said.endswith("The agent is c+d+a+b.py:Net\n")
    name = "c+d+a+b.py:Net"
    assert name in fantan("evaluate", name, "--against", name, "--deals", 4)
    fantan("train", "--init", name, "--opponents", f"{name},greedy", "--out", "next", *flags)
    assert load("next", network="a+b.py:Net").model.name == "Net"
    assert with_network("c+d@8", "a+b.py:Net") == f"{name}@8"
    assert with_network("expert", "a+b.py:Net") == "expert"

    Path("imported").unlink()
    Path("a+b.py").write_text(FILE + "# edited")
    assert "write c+d+file.py:Net" in fantan("evaluate", "c+d", fails=True)
    assert "--network file.py:Name" in fantan("train", "--resume", "c+d", fails=True)
    assert "--network file.py:Name" in fantan("train", "--config", "c+d/config.toml", fails=True)
    assert not Path("imported").exists()
    assert "no run folder or checkpoint at e" in fantan("evaluate", "e+a.py:Net", fails=True)


def test_the_wrong_network_is_refused():
    train(network=plain, steps=256, out="run", **TINY)
    with pytest.raises(FanTanError, match="weights of plain do not fit Arms"):
        load("run", network=Arms)
    with pytest.raises(FanTanError, match="expert needs none"):
        load("expert", network=Arms)
    with pytest.raises(FanTanError, match="init needs a run of Arms"):
        train(network=Arms, init="expert")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"network": Faulty(lambda out: out[:, :52])}, r"shape \[11, 53\] .* not \[11, 52\]"),
        ({"network": Faulty(lambda out: (out, out))}, "not tuple"),
        ({"network": Faulty(lambda out: out * torch.nan)}, "NaN"),
        ({"network": Faulty(torch.Tensor.detach)}, "no trainable parameters"),
        ({"network": Faulty(lambda out: 1 / 0)}, r"ZeroDivisionError.*test_own_networks.py, line"),
        ({"network": lambda rules: nn.AdaptiveAvgPool1d(53)}, "no parameters"),
        ({"network": lambda rules: 3}, "must give a torch.nn.Module, not a int"),
        ({"network": lambda: 3}, "TypeError"),
        ({"network": "net.py"}, "as in file.py:Name"),
        ({"critic": plain}, r"shape \[32, 4\]"),
    ],
)
def test_a_bad_module_is_refused_before_the_folder_is_made(settings, complaint):
    with pytest.raises(FanTanError, match=complaint):
        train(out="run", **TINY | settings)
    assert not Path("run").exists()


def test_a_later_nan_leaves_the_last_checkpoint_whole():
    rows = []
    network = Faulty(lambda out: out * (torch.nan if len(rows) == 3 else 1))
    with pytest.raises(FanTanError, match="not a number at update 4"):
        train(network=network, steps=1024, callback=rows.append, out="run", **TINY)
    rows.clear()
    assert np.isfinite(load("run", network=network).model.tensors["weight"]).all()
