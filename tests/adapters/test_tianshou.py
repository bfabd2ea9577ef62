"""Tianshou's contract, bare and inside its wrappers."""

import numpy as np
import pytest
import torch
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv, VectorEnvWrapper

import fantan_env
from fantan_agents.tianshou import FanTanVectorEnv, MaskedActor
from fantan_env import FanTanError, Game


class Indifferent(torch.nn.Module):
    def forward(self, observations):
        return torch.zeros(len(observations), 53), torch.zeros(len(observations))


def collector(env):
    policy = DiscreteActorPolicy(
        actor=MaskedActor(Indifferent()),
        dist_fn=lambda logits: torch.distributions.Categorical(logits=logits),
        action_space=env.action_space,
    )
    return Collector(policy, env, VectorReplayBuffer(4000, len(env)))


@pytest.mark.parametrize("wrap", [lambda env: env, VectorEnvWrapper])
def test_a_collector_plays_whole_episodes_and_repeats_from_a_seed(wrap):
    def returns(seed):
        env = wrap(FanTanVectorEnv(5, on_illegal="raise"))
        assert env.seed(seed) == [[seed]] * 5
        torch.manual_seed(0)
        return collector(env).collect(n_episode=12, reset_before_collect=True).returns.tolist()

    assert len(returns(1)) == 12
    assert returns(1) == returns(1) != returns(2)


def test_every_way_of_seeding_takes_effect():
    env = FanTanVectorEnv(3)
    env.seed([7, 8, 9])
    env.reset()
    for game, seed in zip(env.games, (7, 8, 9), strict=True):
        assert game.record().split("moves")[0] == Game(seed=seed).record().split("moves")[0]
    np.testing.assert_equal(env.reset(seed=1)[0].obs, env.reset(seed=1)[0].obs)
    collector(env).reset_env(gym_reset_kwargs={"seed": 3})
    np.testing.assert_equal(env.games.hands(), (env.reset(seed=3), env.games.hands())[1])


def test_some_tables_are_played_before_others_are_dealt():
    env = FanTanVectorEnv(4, opponents="expert-v1", seed=0)
    seen, infos = env.reset([2, 0])
    assert [info["env_id"] for info in infos] == [2, 0]
    assert len(env.step(seen.mask.argmax(1), [2, 0])[0]) == 2
    with pytest.raises(FanTanError, match="reset"):
        env.step(np.array([52]), [1])


def test_attributes_are_read_and_set_through_a_wrapper():
    env = VectorEnvWrapper(FanTanVectorEnv(3, render_mode="ansi"))
    env.set_env_attr("opponents", "greedy", 1)
    env.set_env_attr("seat", 2)
    env.reset()
    assert env.get_env_attr("opponents") == ["heuristic", "greedy", "heuristic"]
    assert all("Seat 2's view" in text for text in env.render())


def test_the_pettingzoo_wrapper_is_seeded():
    envs = DummyVectorEnv([lambda: PettingZooEnv(fantan_env.raw_env())] * 2)
    hands = []
    for _ in range(2):
        envs.seed(0)
        hands.append([seen["obs"].tolist() for seen in envs.reset()[0]])
    assert hands[0] == hands[1]
    assert hands[0][0] != hands[0][1]
