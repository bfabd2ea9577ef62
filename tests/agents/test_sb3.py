"""Stock Stable-Baselines3 on the public environments."""

import functools

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import SubprocVecEnv

import fantan_agents
from fantan_agents.sb3 import FanTanVecEnv
from fantan_env.envs.spaces import observation_space

make = functools.partial(gymnasium.make, "fantan_env:FanTan-v0", on_illegal="raise")


def briefly_trained(env):
    return MaskablePPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1).learn(64)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_own_check():
    check_env(make(on_illegal="forfeit").unwrapped)


def test_training_in_subprocesses():
    env = SubprocVecEnv([make, make], start_method="fork")
    assert briefly_trained(env).num_timesteps == 64
    env.close()


def test_a_zip_needs_the_flag_and_then_gets_its_mask(fantan):
    briefly_trained(make()).save("stock.zip")
    assert "--allow-pickle" in fantan("evaluate", "stock.zip", "--deals", 20, fails=True)
    # Unmasked, an untrained network would make an illegal move at once.
    assert "stock.zip" in fantan("evaluate", "stock.zip", "--deals", 20, "--allow-pickle")
    other = fantan("evaluate", "stock.zip", "--players", 3, "--allow-pickle", fails=True)
    assert "was not trained on the observations" in other


def test_the_vec_env_shows_no_hidden_card_and_never_reuses_a_buffer():
    env = FanTanVecEnv(16, seed=0, on_illegal="raise")
    assert env.observation_space == observation_space(env.rules)
    first = env.reset()
    kept = first.copy()
    env.step(env.action_masks().argmax(1))
    assert (first == kept).all()
    assert briefly_trained(env).num_timesteps == 512


def test_the_vec_env_counts_deals_in_which_the_learner_has_no_choice():
    """Leaving them out would make a bot seem to beat a table of itself."""
    env, bot = FanTanVecEnv(2000, players=8, seed=0), fantan_agents.load("heuristic", players=8)
    seen, first_returns, choiceless = env.reset(), np.full(2000, np.nan), 0
    while np.isnan(first_returns).any():
        masks = env.action_masks()
        seen, rewards, done, _ = env.step(bot.act_batch(seen, masks))
        assert done[masks.sum(1) == 1].all()
        choiceless += (masks.sum(1) == 1).sum()
        first_returns = np.where(done & np.isnan(first_returns), rewards, first_returns)
    assert choiceless > 400
    assert abs(first_returns.mean()) < 3 * first_returns.std() / 2000**0.5
