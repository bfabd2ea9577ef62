"""Each keyword, attribute and method that Gymnasium's and PettingZoo's own environments honour."""

import copy
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from helpers import SUITED
from pettingzoo.utils import wrappers as pettingzoo_wrappers

import fantan_env
from fantan_env import BatchEnv, FanTanError

GYM = "fantan_env:FanTan-v0"
MAKERS = {
    "aec": fantan_env.env,
    "parallel": fantan_env.parallel_env,
    "batch": lambda: BatchEnv(2),
    "single": lambda: gymnasium.make(GYM),
    "vector": lambda: gymnasium.make_vec(GYM, 2),
    "choice aec": fantan_env.choice_env,
    "choice single": lambda: gymnasium.make("fantan_env:FanTanChoice-v0"),
    "choice vector": lambda: gymnasium.make_vec("fantan_env:FanTanChoice-v0", 2),
}
each_env = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def dealt(env, **keywords):
    env.reset(**keywords)
    inner = getattr(env, "unwrapped", env)
    return (inner.games[0] if hasattr(inner, "games") else inner.game).record()


@each_env
def test_copies_differ_until_seeded_or_running(make):
    env = make()
    assert len({dealt(copy.deepcopy(env)) for _ in range(8)}) == 8
    for seed in (None, 0):
        env.reset(seed=seed)
        assert dealt(copy.deepcopy(env)) == dealt(env)


@pytest.mark.parametrize("name", ["aec", "single", "vector"])
def test_a_generator_that_is_set_decides_the_deals(name):
    env, records = MAKERS[name](), []
    for seed in (1, 1, 2):
        env.unwrapped.np_random = np.random.default_rng(seed)
        records.append((dealt(env), dealt(env)))
    assert records[0] == records[1] != records[2]


@pytest.mark.parametrize("name", ["single", "vector"])
@pytest.mark.parametrize("read_first", [False, True])
def test_np_random_seed_replays_unseeded_episodes(name, read_first):
    env = MAKERS[name]()
    early = env.unwrapped.np_random_seed if read_first else None
    episodes = [env.reset(), env.reset()]
    seed = env.unwrapped.np_random_seed
    assert early in (None, seed)
    np.testing.assert_equal([env.reset(seed=seed), env.reset()], episodes)


def test_no_one_seed_is_claimed_for_tables_that_it_would_not_replay():
    env, twin = gymnasium.make_vec(GYM, 2), gymnasium.make_vec(GYM, 2)
    for one in (env, twin):
        one.reset(seed=[1, 2])
    assert (env.np_random_seed, env.get_attr("np_random_seed")) == (-1, (-1, -1))
    np.testing.assert_equal(env.reset(), twin.reset())


@each_env
def test_what_is_fixed_when_it_is_made_cannot_be_set(make):
    env = make()
    env = getattr(env, "unwrapped", env)
    sizes = [name for name in ("num_envs", "num_tables") if hasattr(env, name)]
    for name in ("players", "series_to", "reward", *sizes):
        with pytest.raises(FanTanError, match="cannot be set"):
            setattr(env, name, 3)
    with pytest.raises((FanTanError, AttributeError)):
        env.rules = env.rules
    assert not hasattr(env, "players")


@each_env
def test_a_near_miss_of_an_option_is_refused(make):
    with pytest.raises(FanTanError, match="option 'hand'; did you mean 'hands'"):
        make().reset(options={"hand": SUITED})
    with pytest.raises(FanTanError, match="pass players= when the environment is made"):
        make().reset(options={"players": 3})


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 9])
def test_the_vector_form_is_gymnasiums_own_vector_of_single_environments(mode, limit):
    shared = {"opponents": "random", "max_episode_steps": limit, "render_mode": "ansi"}
    envs = (
        gymnasium.make_vec(GYM, 3, autoreset_mode=mode, **shared),
        gymnasium.make_vec(GYM, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **shared),
    )

    def agreed(method, *arguments, **keywords):
        ours, theirs = (getattr(e, method)(*arguments, **copy.deepcopy(keywords)) for e in envs)
        np.testing.assert_equal(ours[:-1], theirs[:-1])
        assert ours[-1].keys() == theirs[-1].keys()
        present = theirs[-1]["_seat"]
        for key in ours[-1].keys() & {"action_mask", "seat", "final_obs"}:
            np.testing.assert_equal(list(ours[-1][key][present]), list(theirs[-1][key][present]))
        return ours

    agreed("reset", seed=[5, 0, 9])
    for turn in range(45):
        actions = np.array(envs[0].call("action_masks")).argmax(1)
        _, _, terminated, truncated, _ = agreed("step", actions)
        again = (terminated | truncated) & (mode == AutoresetMode.DISABLED)
        again[1] |= turn == 20
        if again.any():
            agreed("reset", seed=[None, turn, None], options={"reset_mask": again})
    assert envs[0].render() == envs[1].render()
    assert envs[0].metadata["autoreset_mode"] == mode


def test_the_vector_form_works_inside_its_wrappers():
    env = gymnasium.make_vec(GYM, 4, render_mode="rgb_array")
    for wrapper in (wrappers.NormalizeReward, wrappers.RecordEpisodeStatistics):
        env = wrapper(env)
    env, episodes = wrappers.DictInfoToList(env), []
    _, infos = env.reset(seed=0)
    for _ in range(30):
        *_, infos = env.step(np.array([info["action_mask"].argmax() for info in infos]))
        episodes += [info["episode"] for info in infos if "episode" in info]
    assert len(episodes) >= 4
    assert np.shape(env.render()) == (4, 720, 960, 3)


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda env: env.reset(seed=[1]), "1 seeds for 2 tables"),
        (lambda env: env.reset(options={"reset_mask": np.ones(3, bool)}), "2 booleans"),
        (lambda env: env.reset(options={"reset_mask": np.array([True, False])}), "call reset"),
        (lambda env: env.step(np.zeros(2, int)), "call reset"),
        (lambda env: env.set_attr("players", 3), "make a new environment"),
        (lambda env: env.call("fly"), "one batch"),
        (lambda env: setattr(env, "render_seat", 1), "the learner's view"),
        (lambda env: gymnasium.make_vec(GYM, 2, autoreset_mode="never"), "unknown autoreset_mode"),
        (lambda env: gymnasium.make_vec(GYM, 2, render_mode="human"), "vectorization_mode='sync'"),
        (lambda env: gymnasium.make(GYM, seed=1), "pass it to reset"),
        (lambda env: setattr(BatchEnv(1), "on_illegal", "forfeit"), "pass it when you make one"),
    ],
)
def test_what_cannot_take_effect_is_refused_with_the_route_that_does(misuse, complaint):
    with pytest.raises(FanTanError, match=complaint):
        misuse(gymnasium.make_vec(GYM, 2))


def test_settings_take_effect_when_they_are_set():
    aec, single, vector = (MAKERS[name]() for name in ("aec", "single", "vector"))
    aec.render_mode, aec.render_seat = "ansi", 2
    aec.reset()
    assert "Seat 2's view" in aec.render()
    single.set_wrapper_attr("opponents", "greedy")
    single.set_wrapper_attr("seat", 0)
    made = (gymnasium.make(GYM, opponents=name, seat=0) for name in ("greedy", "heuristic"))
    ours, greedy, usual = ([dealt(env, seed=n) for n in range(9)] for env in (single, *made))
    assert ours == greedy != usual
    vector.set_attr("seat", [3, 1])
    assert vector.reset()[1]["seat"].tolist() == list(vector.get_attr("seat")) == [3, 1]


@pytest.mark.parametrize("everyone", [True, False])
def test_truncation_from_outside_ends_the_episode(everyone):
    env = pettingzoo_wrappers.OrderEnforcingWrapper(fantan_env.raw_env())
    env.reset(options={"dealer": 3, "hands": SUITED})
    for agent in env.agents if everyone else ["player_2"]:
        env.truncations[agent] = True
    for _ in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        assert (reward, terminated) == (0, False)
        env.step(None if truncated else seen["action_mask"].argmax())
    assert len(env.game.moves) == (0 if everyone else 2)
    env.reset(options={"dealer": 0, "hands": SUITED})
    assert env.agent_selection == "player_1"


def test_an_opponent_that_draws_from_random_repeats_from_the_seed():
    def lucky(seen):
        return random.choice(np.flatnonzero(seen["action_mask"]))

    def game():
        env = gymnasium.make(GYM, opponents=lucky)
        info, done = env.reset(seed=0)[1], False
        while not done:
            _, _, done, _, info = env.step(info["action_mask"].argmax())
            random.random()
        return env.unwrapped.game.record()

    assert game() == game()


def test_after_an_opponent_fails_no_move_is_made_for_it():
    env = gymnasium.make(GYM, opponents=lambda seen: 1 / 0, seat=0).unwrapped
    env.reset(options={"dealer": 3, "hands": SUITED})
    for complaint in ("ZeroDivisionError", "call reset"):
        with pytest.raises(FanTanError, match=complaint):
            env.step(6)
