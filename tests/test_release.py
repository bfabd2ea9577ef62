"""What released programs rely on: their imports, and what a seed gives. Never change a figure."""

import importlib
import zlib

import gymnasium
import numpy as np
import pytest

import fantan_agents
import fantan_env

GYM = "fantan_env:FanTan-v0"
RELEASED = {
    "fantan_env": "PASS BatchEnv FanTanError IllegalMoveError MalformedError Rules Step View "
    "decode env parallel_env raw_env",
    "fantan_env.gym": "FanTanGym FanTanVector",
    "fantan_agents": "Agent PolicyError evaluate load",
    "fantan_agents.commands": "main",
    "fantan_agents.evaluation": "Estimate Result evaluate",
    "fantan_agents.local_ray": "start_local_ray",
    "fantan_agents.openspiel": "GameTree ISMCTS load_game",
    "fantan_agents.sb3": "FanTanVecEnv ModelPolicy",
    "fantan_agents.rllib": "FanTanMultiAgentEnv MaskedModule ModulePolicy",
    "fantan_agents.tianshou": "Critic FanTanVectorEnv MaskedActor TianshouPolicy",
    "fantan_agents.torchrl": "ActorPolicy FanTanTorchEnv",
}
OPTIONAL = {"rllib": "ray.rllib", "tianshou": "tianshou", "torchrl": "torchrl"}
GAMES = {
    "standard": {},
    "three": {"players": 3, "reward": "win"},
    "stalling": {"players": 8, "voluntary_pass": True},
    "series": {"players": 5, "series_to": 20, "reward": "chips"},
    "race": {"variant": "cinquillo", "series_to": 10},
    "pips": {"variant": "badam_satti", "series_to": 60},
    "mini": {"variant": "mini"},
}


def digest(parts):
    total = 0
    for part in map(np.asarray, parts):
        total = zlib.crc32(f"{part.dtype}{part.shape}".encode() + part.tobytes(), total)
    return total


def some_move(masks, turn):
    """A legal action that varies, from no generator whose numbers could change."""
    order = (np.arange(53) * 31 + turn * 17) % 53 + 1
    return (masks * order).argmax(-1)


def aec(game):
    env = fantan_env.env(**game)
    for seed in (0, None, 7):
        env.reset(seed=seed)
        for turn, agent in enumerate(env.agent_iter()):
            seen, reward, over, _, _ = env.last()
            yield from (agent, *seen.values(), reward, over, env.state())
            env.step(None if over else some_move(seen["action_mask"], turn))


def batch(game):
    env = fantan_env.BatchEnv(9, seed=1, **game)
    for seed in (None, None, 2):
        yield from env.reset(seed=seed)
        for _ in range(250):
            yield from env.step(env.sample())
        yield env.state()


def single(game, opponents="random"):
    env = gymnasium.make(GYM, opponents=opponents, **game)
    for seed in (3, None, None, 4):
        (seen, info), done, turn = env.reset(seed=seed), False, 0
        yield from (seen, *info.values())
        while not done:
            seen, reward, done, _, info = env.step(some_move(info["action_mask"], turn := turn + 1))
            yield from (seen, reward, done, *info.values())


def vector(game, opponents="heuristic"):
    env = gymnasium.make_vec(GYM, num_envs=7, opponents=opponents, **game)
    for seed in (5, None):
        seen, info = env.reset(seed=seed)
        for turn in range(80):
            seen, rewards, done, _, info = env.step(some_move(info["action_mask"], turn))
            yield from (seen, rewards, done, info["action_mask"], info["seat"])


def stable_baselines(game):
    from fantan_agents.sb3 import FanTanVecEnv

    env = FanTanVecEnv(5, opponents="greedy", seed=6, **game)
    yield env.reset()
    for turn in range(60):
        yield from env.step(some_move(env.action_masks(), turn))[:3]


def evaluated(game):
    yield fantan_agents.evaluate("random-v1", "greedy-v1", deals=20, seed=8, **game).values


def with_agent(name):
    yield from single({}, [name, "random-v1", name])
    yield from vector({"players": 3}, name) if "search" not in name else ()
    yield fantan_agents.evaluate(name, "heuristic-v1", deals=4, seed=9).values


PLAYS = [aec, batch, single, vector, stable_baselines, evaluated]
BY_GAME = {
    "standard": [2560557934, 4247898275, 3147124705, 2460194221, 3103572391, 4281457635],
    "three": [2867230698, 2526296443, 1130866926, 3806786614, 1954264592, 3523813020],
    "stalling": [3072765862, 4288162344, 3781261597, 2709135060, 1185763310, 1170396851],
    "series": [839160766, 1232437538, 538335966, 2595809064, 3427153748, 3395122457],
    "race": [1153854978, 1776415674, 565925779, 3966569831, 2008784328, 1541368060],
    "pips": [1558636275, 1729162844, 2500970831, 296172926, 2585710892, 2564769188],
    "mini": [622358770, 804812083, 3425953450, 88607946, 1931051223, 3318984595],
}
BY_AGENT = {
    "random-v1": 2222986858,
    "greedy-v1": 2089202081,
    "heuristic-v1": 1122275851,
    "expert-v1": 2222269682,
    "search-v1": 3747421668,
    "expert-v1@100": 2777941405,
}


@pytest.mark.parametrize("module", RELEASED)
def test_released_names_are_at_their_released_paths(module):
    if library := OPTIONAL.get(module.rpartition(".")[2]):
        pytest.importorskip(library, reason="`make adapters` runs this")
    found = importlib.import_module(module)
    for name in RELEASED[module].split():
        assert callable(getattr(found, name)) or name == "PASS"
        assert name in getattr(found, "__all__", [name])


@pytest.mark.parametrize("game", GAMES)
def test_a_seed_gives_what_it_gave(game):
    assert [digest(play(GAMES[game])) for play in PLAYS] == BY_GAME[game]


@pytest.mark.parametrize("name", BY_AGENT)
def test_an_agent_plays_the_games_that_it_played(name):
    assert digest(with_agent(name)) == BY_AGENT[name]
