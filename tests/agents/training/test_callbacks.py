"""What a Stable-Baselines3 callback reads is as in MaskablePPO, and what it writes counts."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from fantan_agents import train
from fantan_agents.sb3 import FanTanVecEnv
from fantan_env import FanTanError

SHORT = {"tables": 32, "rollout": 8, "width": 8, "validation_deals": 2, "threads": 1}
SHORT |= {"steps": 512, "checkpoints": 1, "minibatch": 64}  # two updates
ARRAYS = "actions", "rewards", "values", "log_probs", "returns", "advantages", "episode_starts"
CUT_SHORT = {"TimeLimit.truncated": True}


class On(BaseCallback):
    def __init__(self, step=id, end=id):
        super().__init__()
        self.step, self.end = step, end

    def _on_step(self):
        self.step(self)
        return True

    def _on_rollout_end(self):
        self.end(self)


def setting(**attributes):
    return On(lambda self: [setattr(self.model, *pair) for pair in attributes.items()])


def raising(name, by=1):
    def in_locals(self):
        self.locals[name] += by

    return On(in_locals)


def raising_at_the_end(name):
    def in_buffer(self):
        getattr(self.model.rollout_buffer, name)[::2] += 5

    return On(end=in_buffer)


def losses(callback=None, **settings):
    return [row["loss"] for row in train(**SHORT | settings, callback=callback).metrics]


def reader(found):
    def step(self):
        model, given = self.model, self.locals
        for name in ("actions", "rewards", "dones", "values", "log_probs"):
            found[name] = type(given[name]), tuple(given[name].shape)
        found["grad"], found["pos"] = torch.is_grad_enabled(), model.rollout_buffer.pos
        found["is the observation new"] = model._last_obs is given["new_obs"]
        found["logged"] = {name for name in self.logger.name_to_value if "train/" in name}
        found["total"] = given["total_timesteps"]
        chances = model.policy.get_distribution(given["obs_tensor"], given["action_masks"])
        logs = chances.log_prob(torch.as_tensor(given["actions"]))
        assert logs.requires_grad
        torch.testing.assert_close(logs, given["log_probs"])

    def end(self):
        buffer = self.model.rollout_buffer
        found["buffer"] = [getattr(buffer, name).shape for name in ARRAYS], buffer.full
        assert buffer.returns == pytest.approx(buffer.advantages + buffer.values, abs=1e-5)
        found["batch"] = next(buffer.get(16)).advantages.shape

    return On(step, end)


@pytest.mark.parametrize("every_move", [True, False])
def test_a_callback_reads_what_it_would_in_maskable_ppo_and_disturbs_nothing(every_move):
    stock, ours = {}, {}
    env = FanTanVecEnv(32, opponents="random")
    policy = "MultiInputPolicy" if hasattr(env.observation_space, "spaces") else "MlpPolicy"
    MaskablePPO(policy, env, n_steps=8, n_epochs=1).learn(512, reader(stock))
    assert losses(reader(ours), every_move=every_move) == losses(every_move=every_move)
    assert ours == stock


def test_the_last_updates_figures_are_in_the_users_own_logger():
    logger, read = Logger(None, []), []
    look = On(end=lambda self: read.append(logger.name_to_value.get("train/value_loss")))
    run = train(**SHORT, callback=look, logger=logger, out="run")
    assert read == [None, run.metrics[0]["value_loss"]]
    assert logger.output_formats == []


def test_a_changed_reward_is_the_movers():
    paid = []
    keep = On(end=lambda self: paid.append(self.model.rollout_buffer.seats.rewards.copy()))
    for bonus in (0, 100):
        losses([raising("rewards", bonus), keep], every_move=False, steps=256)
    movers = keep.model.rollout_buffer.seats.movers[..., None] == np.arange(4)
    assert paid[1] - paid[0] == pytest.approx(100 * movers, abs=1e-4)


@pytest.mark.parametrize(
    "callback",
    [
        raising("rewards"),
        raising_at_the_end("advantages"),
        raising_at_the_end("returns"),
        On(lambda self: self.locals["new_obs"]["features"].fill(0)),
        On(lambda self: setattr(self.model.rollout_buffer, "gae_lambda", 0.1)),
        setting(batch_size=32),
        setting(clip_range=lambda remaining: 1e-4),
        setting(clip_range_vf=lambda remaining: 1e-4),
        setting(lr_schedule=lambda remaining: 0.1),
        setting(max_grad_norm=1e-9),
        setting(n_epochs=2),
        setting(normalize_advantage=False),
        setting(target_kl=1e-12),
        setting(vf_coef=0.1),
    ],
)
def test_a_change_takes_effect(callback):
    assert losses(callback, every_move=False) != losses(every_move=False)


def test_a_callbacks_setting_replaces_the_schedule():
    callback = setting(ent_coef=0.3, batch_size=32)
    by_hand = losses(callback, minibatch=None)
    assert by_hand == pytest.approx(losses(entropy=0.3, final_entropy=0.3, minibatch=32))


def test_predict_follows_weights_that_a_callback_changes():
    observations = FanTanVecEnv(64, opponents="random").reset()

    def turn_over(self):
        before = self.model.predict(observations, deterministic=True)[0]
        self.model.policy.actor.layers["score"].weight.data.neg_()
        assert (self.model.predict(observations, deterministic=True)[0] != before).any()

    losses(On(end=turn_over))


@pytest.mark.parametrize(
    ("callback", "complaint"),
    [
        (raising("rewards"), "change rewards .* every_move=False"),
        (raising("actions"), "change actions .* MaskablePPO itself"),
        (raising("values"), "change values"),
        (raising("log_probs"), "change log_probs"),
        (raising("dones", True), "change dones"),
        (On(lambda self: [one.update(CUT_SHORT) for one in self.locals["infos"]]), "episode ends"),
        (On(lambda self: self.model.rollout_buffer.values.fill(0)), "MaskablePPO itself"),
        (On(end=lambda self: setattr(self.model.rollout_buffer, "rewards", 0)), "in _on_step"),
        (raising_at_the_end("advantages"), "change advantages .* every_move=False"),
        (raising_at_the_end("rewards"), "in _on_step"),
        (
            On(end=lambda self: self.model.rollout_buffer.compute_returns_and_advantage()),
            "_on_step",
        ),
        (On(lambda self: setattr(self.model.rollout_buffer, "gamma", 0.9)), "discounted"),
        (setting(gamma=0.9), "discounted"),
        (setting(n_steps=4), "rollout="),
        (setting(env=None), "init="),
        (On(lambda self: self.model.set_random_seed(1)), "seed="),
        (On(lambda self: self.training_env.reset()), "FanTanVecEnv of its own"),
        (On(lambda self: self.model.policy(self.locals["obs_tensor"])), "get_distribution"),
    ],
)
def test_what_could_not_take_effect_is_refused_with_a_route(callback, complaint):
    with pytest.raises(FanTanError, match=complaint):
        losses(callback)


def test_a_timed_run_does_not_invent_a_total():
    with pytest.raises(FanTanError, match="give steps="):
        losses(On(lambda self: self.locals["total_timesteps"]), steps=None, minutes=0.01)
