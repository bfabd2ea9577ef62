"""TorchRL's contract, bare and inside its wrappers."""

import copy
import pickle

import pytest
import torch
from helpers import SUITED
from torchrl.collectors import Collector
from torchrl.envs import ActionMask, Compose, RewardSum, StepCounter, TransformedEnv
from torchrl.envs.libs.pettingzoo import PettingZooWrapper
from torchrl.envs.utils import check_env_specs

import fantan_env
from fantan_agents.torchrl import FanTanTorchEnv
from fantan_env import FanTanError

WRAPPERS = {
    "bare": lambda env: env,
    "transformed": lambda env: TransformedEnv(env, Compose(StepCounter(), RewardSum())),
    "masked": lambda env: TransformedEnv(env, ActionMask()),
    "copied": lambda env: copy.deepcopy(TransformedEnv(env, StepCounter())),
    "unpickled": lambda env: pickle.loads(pickle.dumps(env)),
    "unpickled inside": lambda env: pickle.loads(pickle.dumps(TransformedEnv(env, StepCounter()))),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


def strict(size=4, **keywords):
    return FanTanTorchEnv(size, on_illegal="raise", seed=0, **keywords)


@each_wrapper
def test_its_own_check_and_random_play_are_legal(wrap):
    env = wrap(strict())
    check_env_specs(env)
    steps = env.rollout(40, break_when_any_done=False)
    assert steps["next", "done"].sum() > 10
    assert steps["action_mask"].gather(-1, steps["action"][..., None]).all()


@each_wrapper
def test_a_collector_with_no_policy_plays_legally(wrap):
    (steps,) = Collector(wrap(strict(device="cpu")), None, frames_per_batch=120, total_frames=120)
    assert steps["next", "done"].sum() > 5


@each_wrapper
def test_a_partial_step_leaves_the_other_tables(wrap):
    env = wrap(strict())
    before = env.rand_action(env.reset())
    before["_step"] = torch.tensor([True, False, True, False])
    before["action"][1] = before["action_mask"][1].int().argmin()
    after = env.step(before)["next"]
    assert (after["observation"] != before["observation"]).any(1).tolist() == [1, 0, 1, 0]


@each_wrapper
def test_a_rollout_to_every_end_pays_each_table(wrap):
    env = wrap(strict(16))
    steps = env.rollout(30, break_when_any_done=False, break_when_all_done=True)
    assert env.games.over.all()
    paid = env.games.returns()[range(16), env._tables.seats]
    # TorchRL pads a finished table's rollout with its last step.
    assert steps["next", "reward"][:, -1, 0].tolist() == paid.tolist()


def test_seeds_options_and_settings_take_effect():
    env = strict(seat=1)
    first = env.reset(seed=5)["observation"]
    env.set_seed(5)
    assert (env.reset()["observation"] == first).all()
    assert (env.reset()["observation"] != first).any()
    env.seat = 0
    assert env.reset(options={"dealer": 3, "hands": SUITED})["observation"][:, :13].sum() == 4 * 12
    with pytest.raises(FanTanError, match="not hands="):
        env.reset(hands=SUITED)


def test_the_pettingzoo_wrapper_plays_legally():
    env = PettingZooWrapper(fantan_env.raw_env(), use_mask=True, categorical_actions=True)
    assert env.rollout(300)["next", "done"][-1]
