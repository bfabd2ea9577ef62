"""`train` as a function: callbacks, loggers, threads, and the process left as it was."""

import csv
import gc
import json
import random
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import STOP_SIGNALS, positions
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common import callbacks
from stable_baselines3.common.logger import configure

from fantan_agents import evaluate, load, train
from fantan_agents.sb3 import FanTanVecEnv
from fantan_agents.training import validation
from fantan_agents.training.config import Config
from fantan_env import PASS, FanTanError

TINY = {"tables": 32, "rollout": 8, "width": 8, "validation_deals": 4, "threads": 1}
SHORT = TINY | {"steps": 1024, "checkpoints": 2}  # four updates


class OnStep(callbacks.BaseCallback):
    def __init__(self, effect):
        super().__init__()
        self.effect = effect

    def _on_step(self):
        return self.effect(self) is not False


def process_state():
    handlers = [signal.getsignal(kind) for kind in STOP_SIGNALS]
    generators = (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )
    return handlers, generators, torch.get_num_threads(), threading.active_count()


def unruly(observation):
    legal = np.flatnonzero(observation["action_mask"])
    drawn = random.randrange(9) + np.random.randint(9) + int(torch.randint(9, ()))
    return legal[drawn % len(legal)]


def test_the_function_and_the_command_give_a_seeds_weights_and_rows(fantan):
    fantan("train", "--out=run", *(f"--{k.replace('_', '-')}={v}" for k, v in SHORT.items()))
    run = train(**SHORT)
    np.testing.assert_equal(run.agent.model.tensors, load("run").model.tensors)
    other = train(**SHORT, seed=1).agent.model.tensors["judge.weight"]
    assert (other != run.agent.model.tensors["judge.weight"]).any()
    rows = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))
    assert [list(row) for row in rows] == [list(row) for row in run.metrics]
    assert [float(row["loss"]) for row in rows] == [row["loss"] for row in run.metrics]


def test_it_leaves_no_trace(capfd):
    train(**SHORT)  # so that everything is compiled
    capfd.readouterr()
    before, models = process_state(), []
    watch = OnStep(lambda self: models.append(weakref.ref(self.model)))
    run = train(**SHORT | {"threads": torch.get_num_threads() + 1}, callback=watch)
    assert process_state() == before
    assert not list(Path().iterdir())
    assert not any(capfd.readouterr())
    del watch
    gc.collect()
    assert run.finished
    assert models[0]() is None


@pytest.mark.parametrize(("minibatch", "threads"), [(None, 1), (8192, 2)])
def test_torch_gets_more_threads_only_for_large_steps(minibatch, threads):
    seen = set()
    given = SHORT | {"threads": 2, "minibatch": minibatch, "steps": 1}
    train(**given, callback=lambda row: seen.add(torch.get_num_threads()))
    assert seen == {threads}


def test_a_short_run_updates_more_often():
    lengths = {"minutes": 0.2}, {"steps": 100_000}, {}, {"steps": 1, "every_move": False}
    assert [Config(**length).rollout for length in lengths] == [4, 4, 16, 24]


def test_runs_on_two_threads_repeat_a_run_alone():
    def network(rules):
        return torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.LazyLinear(53))

    def weights(network):
        return train(network=network, **SHORT).agent.model.tensors

    kinds, before = [network, "arms", network], torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(weights, kinds))
    np.testing.assert_equal(together, list(map(weights, kinds)))
    assert torch.equal(before, torch.get_rng_state())


def test_opponents_that_draw_from_the_global_generators_repeat():
    given = SHORT | {"opponents": [unruly, "greedy"], "tables": 8, "steps": 128}
    first, again = train(**given), train(**given, out="run", callback=lambda row: None)
    np.testing.assert_equal(first.agent.model.tensors, again.agent.model.tensors)
    with pytest.raises(FanTanError, match="pass opponents= in Python"):
        train(resume="run")
    assert train(resume="run", opponents=given["opponents"]).metrics == again.metrics


def test_validation_seats_every_opponent_as_often_as_training_does():
    names = ["a", "b", "c", "d", "e"]
    tables = validation._mixed_tables(Config(), names)
    for seat in zip(*tables, strict=True):
        assert sorted(seat) == sorted(names * 2)


@pytest.mark.parametrize(("spoiled", "best"), [(None, 3), (3, 2), (2, 3)])
@pytest.mark.parametrize("opponents", ["self", "greedy"])
def test_the_newest_checkpoint_is_best_unless_it_is_clearly_worse(opponents, spoiled, best):
    def spoil(callback):
        # Turned upside down, the expert plays its least favourite card.
        update, scores = callback.model.updates + 1, callback.model.policy.actor.layers["score"]
        if callback.locals["n_steps"] == 0 and spoiled in (update, update - 1):
            scores.weight.data.neg_()

    given = {"tables": 32, "rollout": 8, "steps": 768, "checkpoints": 3, "validation_deals": 60}
    given |= {"init": "expert-v1", "learning_rate": 0, "opponents": opponents, "threads": 1}
    run = train(**given, callback=OnStep(spoil), out="run")
    kept = Path(f"run/checkpoints/step-{256 * best:012}.safetensors")
    assert Path("run/best.safetensors").read_bytes() == kept.read_bytes()
    np.testing.assert_equal(run.agent.model.tensors, load(kept).model.tensors)


@pytest.mark.parametrize("rules", [{"voluntary_pass": True}, {"series_to": 100}], ids=str)
def test_a_run_under_new_rules_begins_with_its_sources_play(rules):
    agent = train(init="expert-v1", steps=4096, checkpoints=1, threads=1, **rules).agent
    observations, masks = positions(agent.rules, tables=16)
    choice = masks.sum(1) > 1
    ours, theirs = (
        one.act_batch(observations[choice], masks[choice])
        for one in (agent, load("expert-v1", **rules))
    )
    assert (ours == theirs).mean() > 0.98
    assert (ours == PASS).mean() < 0.01


def test_init_takes_its_architecture_from_the_source_and_is_not_needed_again():
    train(**SHORT, network="flat", history=False, out="source")
    Path("source/best.safetensors").rename("start.safetensors")
    given = {name: value for name, value in SHORT.items() if name != "width"}
    train(**given, init="start.safetensors", out="run", callback=lambda row: False)
    Path("start.safetensors").unlink()
    shape = train(resume="run").agent.model.architecture
    assert (shape.kind, shape.width, shape.history) == ("flat", 8, False)


@pytest.mark.parametrize("kind", ["function", "sb3"])
@pytest.mark.parametrize("ending", [False, KeyError("mine"), KeyboardInterrupt()], ids=repr)
def test_a_callback_stops_the_run_and_it_is_saved(kind, ending):
    def after(steps):
        if steps >= 768 and ending:
            raise ending
        return steps < 768

    callback = {
        "function": lambda row: after(row["steps"]),
        "sb3": OnStep(lambda self: after(self.num_timesteps - 1)),
    }[kind]
    if ending:
        with pytest.raises(type(ending)):
            train(**SHORT, out="run", callback=callback)
    else:
        assert not train(**SHORT, out="run", callback=callback).finished
    assert json.loads(Path("run/run.json").read_text())["steps"] == 768
    assert [row["update"] for row in train(resume="run").metrics] == [1, 2, 3, 4]


def test_a_second_ctrl_c_stops_a_slow_opponent_at_once():
    rows, asked = [], []

    def slow(observation):
        if rows:
            asked.append(None)
            signal.raise_signal(signal.SIGINT)
        return observation["action_mask"].argmax()

    slow.stateless = True  # So it is not copied, with the lists that it reads.
    with pytest.raises(KeyboardInterrupt):
        train(**SHORT, opponents=slow, callback=rows.append, out="run")
    assert len(asked) == 2


def test_stable_baselines3s_callbacks_and_logger_attach():
    scoring = {"eval_freq": 16, "n_eval_episodes": 3, "verbose": 0, "warn": False}
    stock = callbacks.EvalCallback(gymnasium.make("fantan_env:FanTan-v0"), **scoring)
    masked = MaskableEvalCallback(FanTanVecEnv(2, on_illegal="raise"), **scoring)
    saver = callbacks.CheckpointCallback(16, "saved")
    logger = configure("logs", ["csv"])
    run = train(**SHORT, callback=[saver, stock, masked], logger=logger)
    logger.close()
    assert min(stock.best_mean_reward, masked.best_mean_reward) > -30  # better than a forfeit
    assert evaluate("saved/rl_model_512_steps.zip", deals=2).deals == 2
    saver.model.set_parameters("saved/rl_model_512_steps.zip")
    np.testing.assert_equal(
        saver.model.policy.actor.export().tensors,
        load("saved/rl_model_512_steps.zip").model.tensors,
    )
    rows = list(csv.DictReader(Path("logs/progress.csv").read_text().splitlines()))
    losses = [float(row["train/loss"]) for row in rows if row["train/loss"]]
    assert losses == [row["loss"] for row in run.metrics]
    assert {"rollout/ep_len_mean", "eval/mean_reward", "validation/chips"} <= rows[0].keys()
    enough = callbacks.StopTrainingOnMaxEpisodes(1)
    assert not train(**SHORT | {"steps": 10**6}, callback=enough).finished


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"learning_rat": 0.1}, "did you mean 'learning_rate'"),
        ({"callbacks": print}, "did you mean 'callback'"),
        ({"width": 64.0}, "width must be a whole number"),
        ({"entropy": "high"}, "entropy must be from 0"),
        ({"history": "no"}, "history must be True or False"),
        ({"callback": 3}, "a callback is a function"),
        ({"logger": "logs"}, "logger must be"),
        ({"every_move": True, "critic_sees_hands": False}, "needs a critic that sees hands"),
        ({"opponents": []}, "opponents is empty"),
        ({"network": lambda rules: torch.nn.Linear(2**30, 2**30)}, "allocate"),
    ],
)
def test_a_bad_keyword_is_named(settings, complaint):
    with pytest.raises(FanTanError, match=complaint):
        train(out="run", **settings)
    assert not Path("run").exists()


def test_running_out_of_memory_is_one_line():
    with pytest.raises(FanTanError, match="too little memory"):
        train(**SHORT, callback=lambda row: torch.empty(2**60))


def test_a_damaged_summary_or_edited_tables_still_resume():
    train(**SHORT, out="run", callback=lambda row: False)
    summary, config = Path("run/run.json"), Path("run/config.toml")
    summary.write_bytes(summary.read_bytes()[:40])
    text = config.read_text()
    config.write_text(text.replace("width = 8", "width = 6"))
    with pytest.raises(FanTanError, match="does not fit"):
        train(resume="run")
    config.write_text(text.replace("tables = 32", "tables = 48"))

    def unmapped(row):
        maps = Path("/proc/self/maps")
        assert not maps.exists() or "state.safetensors" not in maps.read_text()

    assert train(resume="run", callback=unmapped).steps == 1024
    assert json.loads(summary.read_text())["finished"]
