"""What hooks and callbacks remember is saved with the run, and a resume gives it back."""

import collections
import copy
import enum
import functools
import itertools
import json
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import FIXTURES, ROOT
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback

from fantan_agents import Population, load, train
from fantan_agents.support.importing import Namespace, Source, imported
from fantan_agents.training.hook_state import HookState
from fantan_env import FanTanError

SHORT = {"tables": 32, "rollout": 4, "width": 8, "validation_deals": 4, "threads": 1}
SHORT |= {"steps": 768, "checkpoints": 3}  # six updates, each of one gradient step

pytestmark = pytest.mark.filterwarnings("error:.*callback")


class Killed(BaseException):
    """Stands for `kill -9`: nothing in the program catches it."""


class Scorer(torch.nn.Sequential):
    features = "arms"

    def __init__(self, rules):
        super().__init__(torch.nn.LazyLinear(1), torch.nn.Flatten())


def until(update):
    return lambda row: row["update"] < update


def flat(module):
    return torch.cat([one.detach().flatten() for one in module.parameters()])


def anchored():
    """The manual's loss, and the list in which it keeps its anchor."""
    first = []

    def stay_near_the_start(batch):
        if not first:
            first.append(copy.deepcopy(batch.module))
        with torch.no_grad():
            anchor = batch.logits_of(first[0])
        return 0.1 * (batch.logits.exp() * (batch.logits - anchor)).sum(1).mean()

    return stay_near_the_start, first


@pytest.mark.parametrize("network", [None, Scorer])
def test_an_anchor_is_the_first_network_after_any_number_of_resumes(network):
    loss, first = anchored()
    train(**SHORT, network=network, extra_loss=loss, out="run", callback=until(2))
    start = flat(first[0])
    train(resume="run", network=network, extra_loss=loss, callback=until(3))  # as in a notebook
    for update in (4, 6):
        loss, first = anchored()
        run = train(resume="run", network=network, extra_loss=loss, callback=until(update))
        assert torch.equal(flat(first[0]), start)
    assert run.metrics[2]["extra_loss"] > 1e-7


def test_the_examples_magnet_trails_the_policy_as_if_it_had_never_stopped():
    pytest.importorskip("pyspiel")
    kind, rate = (
        imported(f"{ROOT}/examples/mirror_descent.py:{name}") for name in ("Magnet", "MAGNET_RATE")
    )
    policies = []

    class Watch(BaseCallback):
        stateless = True

        def _on_step(self):
            return True

        def _on_rollout_end(self):
            policies.append(flat(self.model.policy.actor))

    train(**SHORT, extra_loss=kind(), out="run", callback=[Watch(), until(3)])
    train(resume="run", extra_loss=(magnet := kind()), callback=Watch())
    assert len(policies) == 6
    expected = functools.reduce(lambda old, new: old.lerp(new, rate), policies)
    torch.testing.assert_close(flat(magnet.network), expected, rtol=0, atol=1e-7)


ANCHORED = """
import copy, os, torch

anchor, calls = None, 0

def loss(batch):
    global anchor, calls
    anchor, calls = anchor or copy.deepcopy(batch.module), calls + 1
    with open(f"worker-{os.getpid()}", "w") as file:
        print(calls, sum(one.sum().item() for one in anchor.parameters()), file=file)
    return (batch.logits.exp() * (batch.logits - batch.logits_of(anchor).detach())).mean()
"""


def test_every_worker_gets_back_the_globals_of_a_hook_in_a_file():
    Path("ideas.py").write_text(ANCHORED)
    train(**SHORT, extra_loss="ideas.py:loss", out="run", callback=until(2))
    [before] = Path().glob("worker-*")
    calls, anchor = before.read_text().split()
    Path("ideas.py").write_text(f"{ANCHORED}# So that it is imported afresh.")
    train(resume="run", extra_loss="ideas.py:loss", workers=2)
    after = [path.read_text().split() for path in Path().glob("worker-*")]
    assert after == [[str(int(calls) + 2), anchor]] * 2


def test_an_object_of_a_bare_class_in_a_neighbouring_file_is_filled_in():
    Path("ideas").mkdir()
    Path("ideas/boxes.py").write_text("class Box: ...\n")
    Path("ideas/main.py").write_text(
        "from boxes import Box\n"
        "box = Box()\n"
        "def count():\n"
        "    box.calls = getattr(box, 'calls', 0) + 1\n"
        "    return box.calls\n"
    )
    first, again = (Namespace(Source("ideas/main.py")).get("count") for _ in range(2))
    state = HookState({"hook": first}, [])
    first(), first()
    HookState({"hook": again}, []).restore(state.tensors()[1])
    assert again() == 3


def test_a_payoff_and_a_schedule_remember_too():
    def hooks():
        seen = {"games": 0, "rates": []}

        def payoff(games):
            seen["games"] += len(games)
            return games.returns()

        def rate(remaining):
            seen["rates"].append(remaining)
            return 0.001

        return {"payoff": payoff, "learning_rate": rate}, seen

    given, before = hooks()
    train(**SHORT, **given, out="run", callback=until(2))
    given, after = hooks()
    found = []
    start = Starting(lambda model: found.append(copy.deepcopy(after)))
    train(resume="run", **given, callback=start)
    assert found == [before]


class Starting(BaseCallback):
    stateless = True

    def __init__(self, act):
        super().__init__()
        self.act = act

    def _on_training_start(self):
        self.act(self.model)

    def _on_step(self):
        return True


Phase = enum.Enum("Phase", "EARLY LATE")


class Slotted:
    __slots__ = ("count",)


class Own:
    def __init__(self):
        self.counter = itertools.count()

    def state_dict(self):
        self.counter = itertools.count(upto := next(self.counter))
        return {"upto": upto}

    def load_state_dict(self, state):
        self.counter = itertools.count(state["upto"])


def of_every_kind():
    class Hook:
        shared = 0

        def __init__(self, weight=1):
            self.weight, self.phase, self.own, self.slotted = weight, Phase.EARLY, Own(), Slotted()
            self.window, self.tally = collections.deque(maxlen=2), collections.defaultdict(int)
            self.mean = self.last = np.zeros(2)
            self.draws = np.random.default_rng(0), random.Random(0), torch.Generator()
            self.layer = torch.nn.Linear(1, 1)
            torch.nn.init.ones_(self.layer.weight), torch.nn.init.ones_(self.layer.bias)
            self.optimizer = torch.optim.Adam(self.layer.parameters())

        @torch.enable_grad()
        def __call__(self, seen=set()):  # noqa: B006
            type(self).shared += 1
            self.phase, self.slotted.count = Phase.LATE, getattr(self.slotted, "count", 0) + 1
            seen.add(number := next(self.own.counter))
            self.window.append((number, float("nan"), np.float32(number), torch.ones(0)))
            self.tally[number % 2] += 1
            self.mean, self.last = self.mean + 1, self.last - 1
            self.half = getattr(self, "half", torch.ones((), dtype=torch.bfloat16)) * 2
            self.layer(torch.ones(1)).square().backward()
            self.optimizer.step()
            drawn = [one.random() for one in self.draws[:2]], torch.rand(1, generator=self.draws[2])
            kept = self.shared, self.slotted.count, self.window, self.tally, self.mean, self.last
            return repr((seen, drawn, kept, self.half, flat(self.layer).tolist()))

    return Hook


def test_every_kind_of_variable_comes_back_and_what_never_changed_may_be_edited():
    memory = HookState({"hook": (hook := of_every_kind()())}, [])
    for _ in range(3):
        hook()
    _, saved = memory.tensors()
    HookState({"hook": (fresh := of_every_kind()(weight=2))}, []).restore(saved)
    assert (fresh.weight, fresh.phase, Phase.EARLY.name) == (2, Phase.LATE, "EARLY")
    assert [fresh(), fresh()] == [hook(), hook()]


def test_copies_of_the_network_that_are_made_late_come_back():
    def hook():
        def loss(batch):
            kept.module = batch.module
            if batch.progress:
                kept.past.append(copy.deepcopy(batch.module).requires_grad_(False).eval())
            return 0 * batch.values.sum()

        kept = SimpleNamespace(past=[])
        return loss, kept

    loss, before = hook()
    train(**SHORT, extra_loss=loss, out="run", callback=until(3))
    loss, after = hook()
    train(resume="run", extra_loss=loss)
    assert len(after.past) == 5
    for ours, theirs in zip(before.past, after.past[:2], strict=True):
        assert torch.equal(flat(ours), flat(theirs))
        assert not theirs.training
        assert not any(one.requires_grad for one in theirs.parameters())
    assert after.module is not before.module


def counting():
    steps = (step for step in range(99))
    return lambda batch: next(steps) * batch.values.mean()


def switching():
    def loss(batch):
        chosen[0] = late if batch.progress else early
        return chosen[0](batch)

    def early(batch):
        return batch.values.mean()

    def late(batch):
        return -batch.values.mean()

    chosen = [early]
    return loss


@pytest.mark.parametrize(
    ("first", "again", "lost"),
    [
        (counting, counting, "steps .a generator"),
        (switching, switching, "chosen .a function"),
        (lambda: anchored()[0], switching, "first, which this one does not have"),
    ],
)
def test_memory_that_cannot_be_given_back_is_refused_with_routes_that_work(first, again, lost):
    train(**SHORT, extra_loss=first(), out="run", callback=until(2))
    state = Path("run/state.safetensors").read_bytes()
    with pytest.raises(FanTanError, match=f"^extra_loss cannot go on .*{lost}.*init=.*stateless"):
        train(resume="run", extra_loss=again())
    assert Path("run/state.safetensors").read_bytes() == state
    loss = again()
    loss.stateless = True
    assert train(resume="run", extra_loss=loss).finished


def test_an_anchor_from_before_the_run_must_be_given_again():
    loss, _ = anchored()
    train(**SHORT | {"steps": 1}, extra_loss=loss)
    train(**SHORT, extra_loss=loss, seed=1, out="run", callback=until(2))
    with pytest.raises(FanTanError, match="had its first before the run began"):
        train(resume="run", extra_loss=anchored()[0])
    assert train(resume="run", extra_loss=loss).finished


def test_a_hook_may_be_a_module_whose_state_cannot_be_read_until_its_first_call():
    class Loss(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.calls = torch.nn.LazyBatchNorm1d(affine=False), 0

        def forward(self, batch):
            self.calls += 1
            return self.norm(batch.values).square().mean()

    train(**SHORT, extra_loss=Loss(), out="run", callback=until(2))
    train(resume="run", extra_loss=(loss := Loss()))
    assert loss.calls == loss.norm.num_batches_tracked == 7  # The first was a trial.


def test_a_run_of_format_4_gives_back_its_anchor_and_its_callbacks_changes():
    shutil.copytree(FIXTURES / "run-4", "run")
    loss, first = anchored()
    found = []
    start = Starting(lambda model: found.append(model.ent_coef))
    run = train(resume="run", extra_loss=loss, callback=start)
    untrained = load("run/checkpoints/step-000000000000.safetensors").model.tensors
    np.testing.assert_equal(first[0].export().tensors, untrained)
    assert (found, run.validation[-1]["against"]) == ([0.125], "random-v1")


def test_an_older_run_is_refused_only_a_hook_that_remembers():
    shutil.copytree(FIXTURES / "run-3", "run")
    with open("run/config.toml", "r+") as file:
        text = file.read()
        file.seek(0)
        file.write(f'extra_loss = "<loss>"\n{text}')
    with pytest.raises(FanTanError, match="remembers first, which the run did not save"):
        train(resume="run", extra_loss=anchored()[0])
    assert train(resume="run", extra_loss=lambda batch: batch.values.mean()).finished


class Recorder:
    def __init__(self, fatal=None):
        self.updates, self.fatal = [], fatal

    def __call__(self, row):
        if row["update"] == self.fatal:
            raise Killed
        self.updates.append(row["update"])


def test_a_callbacks_attributes_are_as_they_were_at_the_last_save():
    with pytest.raises(Killed):
        train(**SHORT, out="run", callback=[CheckpointCallback(5, "saved"), Recorder(fatal=5)])
    train(resume="run", callback=[recorder := Recorder(), CheckpointCallback(5, "later")])
    assert recorder.updates == [1, 2, 3, 4, 5, 6]
    assert {path.name for path in Path("later").iterdir()} == {"rl_model_640_steps.zip"}


def test_a_callback_never_changes_the_programs_variables_and_says_so():
    def going_on(row):
        flags["stop"] |= row["update"] == 2
        return not flags["stop"]

    flags = {"stop": False}
    train(**SHORT, out="run", callback=going_on)
    flags["stop"] = False
    with pytest.warns(UserWarning, match="the callback going_on goes on without flags"):
        assert train(resume="run", callback=going_on).finished


def test_what_a_callback_set_lasts_for_the_rest_of_the_run():
    def change(model):
        model.ent_coef, model.batch_size, model.rollout_buffer.gae_lambda = 0.5, np.int64(64), 0.3
        model.policy.actor.layers["judge"].requires_grad_(False)
        model.policy.optimizer.param_groups[1]["betas"] = (0.5, 0.6)
        model.clip_range = lambda remaining: 0.1

    def note(model):
        found.append((model.ent_coef, model.batch_size, model.rollout_buffer.gae_lambda))
        found.append(model.policy.actor.layers["judge"].weight.requires_grad)
        found.append(tuple(model.policy.optimizer.param_groups[1]["betas"]))

    found = []
    train(**SHORT, optimizer="adam", out="run", callback=[Starting(change), until(2)])
    with pytest.warns(UserWarning, match="model.clip_range to a function"):
        train(resume="run", callback=until(3))
    train(resume="run", callback=Starting(note))
    assert found == [(0.5, 64, 0.3), False, (0.5, 0.6)]


def test_the_opponents_that_a_callback_chose_are_seated_again():
    def grow(row):
        rivals.members, rivals.weights = ["self", "random"], [1, 3]
        return False

    rivals = Population(["self"])
    train(**SHORT, opponents=rivals, out="run", callback=grow)
    run = train(resume="run", opponents=(again := Population(["self"])), callback=until(3))
    assert (again.members, again.weights.tolist()) == (["self", "random"], [1, 3])
    assert run.validation[-1]["against"] == "random-v1"
    assert train(resume="run", opponents="heuristic").validation[-1]["against"] == "heuristic-v1"


def test_an_opponent_that_a_callback_added_as_an_object_must_be_given_again():
    def lowest(observation):
        return observation["action_mask"].argmax()

    seat = Starting(lambda model: setattr(model, "opponents", lowest))
    train(**SHORT, out="run", callback=[seat, until(2)])
    with pytest.raises(FanTanError, match=r"added the opponent <lowest>.*give opponents="):
        train(resume="run")
    assert train(resume="run", opponents=lowest).validation[-1]["against"] == "lowest"
    assert json.loads(Path("run/run.json").read_text())["opponents"]["first"] == ["self"]
