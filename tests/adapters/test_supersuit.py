"""SuperSuit's wrappers, which vectorise by copying an environment."""

import gymnasium
import numpy as np
import supersuit

import fantan_env


def test_copies_of_the_parallel_environment_are_dealt_different_cards():
    tables = supersuit.pettingzoo_env_to_vec_env_v1(fantan_env.parallel_env(on_illegal="raise"))
    env = supersuit.concat_vec_envs_v1(tables, 3)
    seen, _ = env.reset()
    assert len(np.unique(seen["observation"][:, :52], axis=0)) == 12
    ends = 0
    for _ in range(90):
        seen, rewards, done, _, _ = env.step(seen["action_mask"].argmax(1))
        assert rewards.sum() == 0
        ends += done.sum()
    assert ends >= 12


def test_copies_of_the_gymnasium_environment_are_dealt_different_cards():
    env = supersuit.gym_vec_env_v0(gymnasium.make("fantan_env:FanTan-v0"), 4)
    assert len(np.unique(env.reset()[0][:, :52], axis=0)) == 4


def test_a_wrapped_game_keeps_its_seed_and_its_rewards():
    env = supersuit.reward_lambda_v0(fantan_env.raw_env(), lambda reward: 2 * reward)
    env.reset(seed=3)
    assert env.unwrapped.game.record() == fantan_env.Game(seed=3).record()
    totals = dict.fromkeys(env.agents, 0)
    for agent in env.agent_iter():
        seen, reward, over, _, _ = env.last()
        totals[agent] += reward / 2
        env.step(None if over else seen["action_mask"].argmax())
    assert list(totals.values()) == env.unwrapped.game.returns()


def test_the_choice_view_takes_observation_wrappers():
    env = supersuit.frame_stack_v1(supersuit.agent_indicator_v0(fantan_env.choice_env()), 2)
    env.reset(seed=0)
    totals = dict.fromkeys(env.agents, 0)
    for agent in env.agent_iter():
        seen, reward, over, _, _ = env.last()
        assert seen.shape == env.observation_space(agent).shape
        totals[agent] += reward
        env.step(None if over else 1)
    assert list(totals.values()) == env.unwrapped.game.returns()
