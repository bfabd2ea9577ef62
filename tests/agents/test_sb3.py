"""Stock Stable-Baselines3 on the public environments."""

import functools

import gymnasium
import numpy as np
import pytest
from helpers import SUITED, WINDOWS, positions
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor, VecNormalize

import fantan_agents
from fantan_agents.sb3 import FanTanVecEnv, ModelPolicy
from fantan_env import FanTanError, Rules
from fantan_env.envs.spaces import observation_space

make = functools.partial(gymnasium.make, "fantan_env:FanTan-v0", on_illegal="raise")


def briefly_trained(env):
    return MaskablePPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1).learn(64)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_own_check():
    check_env(make(on_illegal="forfeit").unwrapped)


def test_training_in_subprocesses():
    env = SubprocVecEnv([make, make], start_method="spawn" if WINDOWS else "fork")
    assert briefly_trained(env).num_timesteps == 64
    env.close()


def test_a_zip_needs_the_flag_and_then_gets_its_mask(fantan):
    briefly_trained(make()).save("stock.zip")
    assert "--allow-pickle" in fantan("evaluate", "stock.zip", "--deals", 20, fails=True)
    # Unmasked, an untrained network would make an illegal move at once.
    assert "stock.zip" in fantan("evaluate", "stock.zip", "--deals", 20, "--allow-pickle")
    other = fantan("evaluate", "stock.zip", "--players", 3, "--allow-pickle", fails=True)
    assert "was made for other rules: players=4, not 3" in other


def test_the_vec_env_never_reuses_a_buffer():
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


def test_the_vec_env_shows_no_hidden_card():
    """The other hands change places, and nothing that the learner is given can tell."""
    hands = [SUITED[0].replace("Kc", "7d"), SUITED[1].replace("7d", "Kc"), *SUITED[2:]]
    shown = []
    for others in (hands[1:], hands[:0:-1]):
        env = FanTanVecEnv(1, seat=0, seed=0)
        env.set_options({"dealer": 3, "hands": [hands[0], *others]})
        shown.append((env.reset(), env.action_masks(), env.reset_infos, env.games.hands()))
    np.testing.assert_equal(shown[0][:3], shown[1][:3])
    assert (shown[0][3] != shown[1][3]).any()


def test_setting_the_opponents_through_wrappers_changes_them():
    asked = []

    def spy(seen):
        asked.append(seen)
        return seen["action_mask"].argmax()

    env = VecNormalize(VecMonitor(FanTanVecEnv(3, seed=0, render_mode="rgb_array")))
    env.reset()
    env.set_attr("opponents", spy, indices=[1])
    assert env.get_attr("opponents") == ["heuristic", spy, "heuristic"]
    env.step(env.env_method("action_masks").argmax(1))
    assert asked
    env.env_method("set_wrapper_attr", "opponents", "greedy")
    asked.clear()
    env.step(env.env_method("action_masks").argmax(1))
    assert not asked
    assert env.render().shape == (2 * 720, 2 * 960, 3)
    assert not env.has_attr("gravity")
    for name in ("players", "rules", "oponents"):
        with pytest.raises(FanTanError, match="make a new environment"):
            env.set_attr(name, 3)


def test_a_model_keeps_the_normalisation_that_it_learned_under(tmp_path):
    env, (seen, masks) = VecNormalize(FanTanVecEnv(4, seed=0)), positions(Rules(), tables=8)
    model = briefly_trained(env)
    trained, raw = (
        model.predict(one, action_masks=masks, deterministic=True)[0]
        for one in (env.normalize_obs(seen), seen)
    )
    assert (trained != raw).any()
    assert (ModelPolicy(model).act_batch(seen, masks) == trained).all()

    model.save(tmp_path / "model.zip")
    with pytest.raises(FanTanError, match="preprocess="):
        fantan_agents.load(tmp_path / "model.zip", allow_pickle=True)
    again = ModelPolicy(MaskablePPO.load(tmp_path / "model.zip"), preprocess=env, sample=True)
    assert (fantan_agents.load(again).probabilities(seen, masks).argmax(1) == trained).all()


def test_a_model_of_rescaled_observations_is_refused():
    model = MaskablePPO("MlpPolicy", gymnasium.wrappers.NormalizeObservation(make()))
    with pytest.raises(FanTanError, match="preprocess="):
        ModelPolicy(model)
