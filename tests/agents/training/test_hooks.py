"""A user's own loss, payoff, schedules and population of opponents."""

import copy
import json
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback

from fantan_agents import Population, compare, evaluate, train
from fantan_env import FanTanError

TINY = {"tables": 32, "rollout": 4, "width": 8, "validation_deals": 4, "threads": 1}
SHORT = TINY | {"steps": 512, "checkpoints": 2}  # four updates
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SHORT.items()]
LEARNERS = pytest.mark.parametrize("every_move", [True, False])


class Scorer(torch.nn.Sequential):
    features = "arms"

    def __init__(self, rules):
        super().__init__(torch.nn.LazyLinear(1), torch.nn.Flatten())


def weights(**settings):
    return train(**SHORT | {"checkpoints": 1} | settings).agent.model.tensors


def counting(calls):
    def act(observation):
        calls.append(None)
        return observation["action_mask"].argmax()

    return act


@LEARNERS
@pytest.mark.parametrize("network", ["arms", Scorer])
def test_an_extra_loss_sees_its_batch_and_can_run_a_frozen_copy(every_move, network):
    frozen, gaps, progress = [], [], []

    def pull(batch):
        rows = len(batch.inputs)
        assert batch.logits.shape == batch.masks.shape == (rows, 9)
        assert (batch.values.shape, batch.values.requires_grad) == ((rows, 4), True)
        assert len(batch.module(batch.inputs)) == rows
        assert batch.logits.exp()[~batch.masks].sum() == 0
        frozen.append(frozen[0] if frozen else copy.deepcopy(batch.module))
        with torch.no_grad():
            first = batch.logits_of(frozen[0])
        gap = (batch.logits.exp() * (batch.logits - first)).sum(1).mean()
        gaps.append(gap.item())
        progress.append(batch.progress)
        return gap

    run = train(**SHORT, every_move=every_move, network=network, extra_loss=pull)
    assert progress == [0, 0, 0.25, 0.5, 0.75]  # The first call is a trial.
    assert gaps[1] == pytest.approx(0, abs=1e-7)
    assert gaps[-1] > 1e-7
    assert [row["extra_loss"] for row in run.metrics] == gaps[1:]


def test_a_network_that_asks_for_several_kinds_has_a_tuple_of_inputs():
    class Both(Scorer):
        features = ("arms", "history")

        def forward(self, arms, history):
            return super().forward(arms)

    assert train(**SHORT, network=Both, extra_loss=lambda b: b.module(*b.inputs).mean()).finished


@pytest.mark.filterwarnings("ignore:.*batch norm")
def test_an_extra_loss_is_tried_in_training_mode_and_the_trial_leaves_no_trace():
    class Normed(Scorer):
        def __init__(self, rules):
            super().__init__(rules)
            self.append(torch.nn.BatchNorm1d(8))

    def nothing(batch):
        assert batch.module.training
        return 0 * batch.values.sum()

    np.testing.assert_equal(weights(network=Normed, extra_loss=nothing), weights(network=Normed))


def test_an_extra_loss_is_learned_from_and_one_of_zero_changes_nothing():
    plain = weights()
    np.testing.assert_equal(weights(extra_loss=lambda batch: 0 * batch.values.sum()), plain)
    shrunk = weights(extra_loss=lambda batch: 100 * batch.module.layers["judge"].weight.norm())
    assert np.abs(shrunk["judge.weight"]).mean() < np.abs(plain["judge.weight"]).mean() - 0.01


@LEARNERS
def test_a_payoff_of_minus_the_chips_learns_to_lose(every_move):
    given = {"steps": 8192, "tables": 128, "rollout": 4, "minibatch": 256, "learning_rate": 0.01}
    given |= {"checkpoints": 1, "threads": 1, "width": 16, "validation_deals": 50}
    run = train(**given, every_move=every_move, payoff=lambda games: -games.returns())
    assert evaluate(run, "random", deals=300).chips.high < 0
    assert (run.validation[-1]["metric"], run.validation[-1]["low"] > 0) == ("payoff", True)


@pytest.mark.parametrize("rules", [{}, {"series_to": 10, "reward": "chips"}], ids=str)
def test_a_payoff_is_given_only_finished_games(rules):
    def doubled(games):
        assert games.over.all()
        return 2 * games.returns() + 5

    given = SHORT | {"learning_rate": 0, "opponents": "random,greedy"} | rules
    plain, paid = (train(**given, payoff=one).validation[-1] for one in (None, doubled))
    assert rules or paid["mean"] == pytest.approx(2 * plain["mean"] + 5)


def test_a_payoff_is_called_only_on_the_callers_thread():
    """Otherwise one that remembers something would meet the games in any order."""
    threads = set()

    def noting(games):
        threads.add(threading.current_thread())
        return games.returns()

    train(**TINY | {"threads": 2}, minutes=0.001, checkpoints=1, payoff=noting)
    assert threads == {threading.current_thread()}


def test_schedules_are_followed():
    lines = {"learning_rate": lambda left: 0.008 * left, "entropy": lambda left: 0.4 * left}
    np.testing.assert_equal(weights(**lines), weights())
    seen = set()
    watch = ConvertCallback(lambda found, _: seen.add(found["self"].ent_coef) or True)
    square = {"learning_rate": lambda left: left**2 / 100, "entropy": lambda left: 1 - left}
    run = train(**SHORT, **square, callback=watch)
    assert [row["learning_rate"] for row in run.metrics] == [n**2 / 1600 for n in (4, 3, 2, 1)]
    assert seen == {0, 0.25, 0.5, 0.75}


@LEARNERS
def test_self_takes_its_share_of_a_populations_seats(every_move):
    shares = []

    def note(found, _):
        shares.append(found["env"].positions().learning[:, 1:].mean())
        return True

    rivals = Population(["self", "random"], weights=[3, 1])
    given = SHORT | {"tables": 128, "every_move": every_move}
    run = train(**given, opponents=rivals, callback=ConvertCallback(note))
    assert np.mean(shares) == pytest.approx(0.75, abs=0.08)
    assert run.validation[-1]["against"] == "random-v1"


@pytest.mark.parametrize("route", ["population", "model"])
def test_a_callback_changes_the_opponents(route):
    calls, asked = [], []
    rivals, newcomer = Population(["self"]), counting(calls)

    def grow(row):
        asked.append(len(calls))
        if row["update"] == 2 and route == "population":
            rivals.members, rivals.weights = ["self", newcomer], [1, 3]

    def replace(found, _):
        if found["self"].updates == 1 and route == "model":
            found["self"].opponents = newcomer
        return True

    run = train(**SHORT, opponents=rivals, callback=[grow, ConvertCallback(replace)])
    assert asked[1] == 0 < asked[2]
    assert [point["against"] for point in run.validation] == ["greedy", "act"]
    [curve] = compare({"run": run}, deals=2).document["curves"]
    assert curve["about"].startswith("against the opponents of the time")


IDEAS = """\
import fantan_agents
open("imported", "w").close()
def loss(batch): return batch.logits.exp().square().mean()
def payoff(games): return -games.returns()
def rate(remaining): return 0.001
rivals = fantan_agents.Population(["self", "greedy"])
"""


def test_hooks_come_from_the_command_line_and_are_named_again_to_resume(fantan):
    Path("ideas.py").write_text(IDEAS)
    names = {"extra_loss": "loss", "payoff": "payoff", "learning_rate": "rate", "entropy": "rate"}
    hooks = {setting: f"ideas.py:{name}" for setting, name in names.items()}
    flags = [f"--{setting.replace('_', '-')}={text}" for setting, text in hooks.items()]
    rivals = "ideas.py:rivals"
    fantan("train", *FLAGS, *flags, "--opponents", rivals, "--out", "whole")
    train(**SHORT, **hooks, opponents=rivals, out="run", callback=lambda row: False)

    Path("imported").unlink()
    for name in [
        name for name in sys.modules if name.startswith("fantan_agents.support.importing.")
    ]:
        del sys.modules[name]
    refusal = fantan("train", "--resume", "run", fails=True)
    assert all(f"{flag.partition('=')[0]} file.py:name" in refusal for flag in flags)
    assert not Path("imported").exists()
    fantan("train", "--resume", "run", *flags, "--opponents", rivals)
    assert {row["learning_rate"] for row in train(resume="run", **hooks).metrics} == {0.001}
    assert "no other settings" in fantan("train", "--resume", "run", "--entropy=1", fails=True)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"extra_loss": lambda batch: batch.logits.sum(1)}, r"scalar tensor.*shape \[32\]"),
        ({"extra_loss": lambda batch: 0.0}, "scalar tensor"),
        ({"extra_loss": lambda batch: batch.logits.detach().mean()}, "no gradient"),
        ({"extra_loss": lambda batch: torch.ones((), requires_grad=True)}, "no gradient for"),
        ({"extra_loss": lambda batch: batch.logits.log().mean()}, "gave nan"),
        ({"extra_loss": lambda batch: (0 * batch.values).sqrt().sum()}, "in its gradient"),
        ({"extra_loss": lambda batch: batch.logit}, "raised AttributeError"),
        ({"payoff": lambda games: games.returns()[:, 0]}, r"shape \[1024, 4\]"),
        ({"payoff": lambda games: None}, "not None"),
        ({"payoff": lambda games: games.returns() * np.nan}, "NaN"),
        ({"entropy": lambda remaining: -1}, "from 0 to 10"),
        ({"learning_rate": lambda remaining: float("nan")}, "not nan"),
        ({"learning_rate": lambda: 0.1}, "raised TypeError"),
    ],
)
def test_a_faulty_hook_is_placed_and_nothing_is_written(settings, complaint):
    with pytest.raises(FanTanError, match=complaint) as caught:
        train(**SHORT | settings, out="run")
    [(name, hook)] = settings.items()
    assert str(caught.value).startswith(name)
    assert f"test_hooks.py, line {hook.__code__.co_firstlineno})" in str(caught.value)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"payoff": 3}, "payoff must be a function"),
        ({"extra_loss": "ideas.py"}, "file.py:name"),
        ({"entropy": abs, "final_entropy": 0.1}, "takes no final_entropy"),
    ],
)
def test_what_is_no_hook_is_refused(settings, complaint):
    with pytest.raises(FanTanError, match=complaint):
        train(**SHORT | settings)


def test_a_late_fault_leaves_the_last_checkpoint_whole():
    def fading(batch):
        return batch.values.mean() * (np.nan if batch.progress > 0.6 else 0)

    with pytest.raises(FanTanError, match=r"extra_loss .*line \d+\) gave nan"):
        train(**SHORT, extra_loss=fading, out="run")
    assert json.loads(Path("run/run.json").read_text())["best_steps"] == 256
    assert train(resume="run", extra_loss=lambda batch: 0 * batch.values.mean()).steps == 512
