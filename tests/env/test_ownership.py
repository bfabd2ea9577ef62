"""Nothing writes to memory that it was only lent: a pickle's buffers, or a caller's arrays."""

import collections
import pickle

import gymnasium
import joblib
import numpy as np
import pytest
from helpers import positions

import fantan_agents
import fantan_env
from fantan_env import BatchEnv, Game, Games, Rules
from fantan_env.arrays import OwnsArrays

GYM = "fantan_env:FanTan-v0"
Scratch = collections.namedtuple("Scratch", "sums")


def started(env):
    env.reset(seed=0)
    return env


def vec_env():
    from fantan_agents.sb3 import FanTanVecEnv

    env = FanTanVecEnv(3, seed=0)
    env.reset()
    return env


def play_game(game):
    game.play(game.legal_actions()[0])
    return game.observe(0)["observation"]


def play_games(games):
    games[0] = games[1]
    games.play(games.observe()[1].argmax(1))
    return games.observe()[0]


def play_aec(env):
    env.step(env.last()[0]["action_mask"].argmax())
    return env.state()


def play_masked(env):
    return env.step(env.unwrapped.action_masks().argmax(-1))[0]


def play_vector(env):
    env.reset(options={"reset_mask": np.array([True, False, False])})
    return play_masked(env)


def ask(agent):
    return agent.act_batch(*positions(Rules(), tables=2, turns=3))


class Counter(OwnsArrays):
    def __init__(self):
        self.kept = (Scratch(np.zeros(3)), "other")

    def count(self):
        self.kept[0].sums[:] += 1
        return self.kept[0].sums.copy()


USES = {
    "Game": (lambda: Game(seed=0), play_game),
    "Games": (lambda: Games(3, seed=0), play_games),
    "BatchEnv": (lambda: started(BatchEnv(3)), lambda env: env.step(env.sample()).observation),
    "AEC": (lambda: started(fantan_env.env()), play_aec),
    "Gymnasium": (lambda: started(gymnasium.make(GYM, opponents="expert")), play_masked),
    "vector": (lambda: started(gymnasium.make_vec(GYM, 3)), play_vector),
    "SB3": (vec_env, play_masked),
    "heuristic": (lambda: fantan_agents.load("heuristic", seed=0), ask),
    "expert": (lambda: fantan_agents.load("expert", seed=0), ask),
    "search": (lambda: fantan_agents.load("search@2", seed=0), ask),
    "arrays in tuples": (Counter, Counter.count),
}


@pytest.mark.parametrize("lent", [bytes, bytearray], ids=["read-only", "shared"])
@pytest.mark.parametrize("name", USES)
def test_a_copy_plays_alike_and_leaves_its_pickles_buffers_alone(name, lent):
    make, use = USES[name]
    original, sent = make(), []
    pickled = pickle.dumps(original, protocol=5, buffer_callback=sent.append)
    buffers = [lent(buffer.raw()) for buffer in sent]
    before = [bytearray(buffer) for buffer in buffers]
    copy = pickle.loads(pickled, buffers=buffers)
    for _ in range(3):
        assert (use(copy) == use(original)).all()
    assert buffers == before


def test_games_are_played_in_a_joblib_worker():
    def first_moves(games):
        games.play(games.observe()[1].argmax(1))
        return games.turn

    games = Games(2000, seed=0)  # large enough that joblib maps it read-only
    with joblib.parallel_config("loky", idle_worker_timeout=1):
        (turns,) = joblib.Parallel(2)([joblib.delayed(first_moves)(games)])
    assert (turns == 1).all()
    assert not games.turn.any()


@pytest.mark.parametrize("writeable", [False, True])
def test_a_callers_arrays_are_only_read(writeable):
    given = []

    def lent(array):
        given.append((np.array(array), np.array(array)))
        given[-1][0].flags.writeable = writeable
        return given[-1][0]

    games, batch = Games(3, seed=0), started(BatchEnv(3, on_illegal="forfeit"))
    seen, masks = map(lent, games.observe())
    for name in ("heuristic", "expert", "search@2"):
        actions = lent(fantan_agents.load(name).act_batch(seen, masks))
    Games.from_observation(seen[0], worlds=2)
    games.value_deal("random", actions)
    games.play(actions)
    games.resample(lent([0, 1, 2]), lent([5, 6, 7]), only=lent(np.ones((3, 52), bool)))
    games.rewound(lent([0, 1, 0])).choices(lent(np.ones((3, 4), bool)))
    for env in (batch, started(gymnasium.make_vec(GYM, 3))):
        with pytest.warns(UserWarning, match="forfeited"):
            env.step(lent([0, 0, 0]))
    assert all((array == before).all() for array, before in given)
