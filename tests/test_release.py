"""What a program that follows the manual relies on: names, calls, flags, and what a seed gives.

Never change a figure here. A line of `formats/names.txt` or `formats/flags.txt` goes only with an
upgrade step in CHANGELOG.md.
`env/in_jax.py` does the same for `fantan_env.jax`, which is not imported beside other tests.
"""

import importlib
import inspect
import random
import re
import zlib

import gymnasium
import numpy as np
import pytest
from helpers import FIXTURES, ROOT

import fantan_agents
import fantan_env
from fantan_env import Game, Games

GYM = "fantan_env:FanTan-v0"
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


def sections(file):
    """The lines under each `[heading]` of a fixture."""
    parts = (FIXTURES / file).read_text(encoding="utf-8").split("\n\n")
    return {heading[1:-1]: lines for heading, *lines in map(str.splitlines, parts)}


NAMES, FLAGS = sections("names.txt"), sections("flags.txt")


def has_field(owner, name):
    """An instance's fields are not on its class, which declares or assigns them."""
    return hasattr(owner, name) or any(
        name in inspect.get_annotations(base)
        or (base.__module__.startswith("fantan_") and f"self.{name}" in inspect.getsource(base))
        for base in owner.__mro__
    )


def check_names(module):
    """A line is `name` or `Class.member`, and then a call: `(by_place, by_keyword=)`."""
    for line in NAMES[module]:
        path, called, call = line.removesuffix(")").partition("(")
        name, _, member = path.partition(".")
        thing = getattr(importlib.import_module(module), name)
        if not called:
            assert not member or has_field(thing, member), line
            continue
        thing = getattr(thing, member) if member else thing
        words = ["self"] * bool(member and inspect.isfunction(thing)) + re.findall(r"\w+=?", call)
        keywords = {word[:-1]: None for word in words if word.endswith("=")}
        try:
            inspect.signature(thing).bind(*words[: len(words) - len(keywords)], **keywords)
        except TypeError as error:
            pytest.fail(f"{line}: {error}")


@pytest.mark.parametrize("module", [module for module in NAMES if module != "fantan_env.jax"])
def test_the_manuals_names_take_its_calls(module):
    if library := OPTIONAL.get(module.rpartition(".")[2]):
        pytest.importorskip(library, reason="`make adapters` runs this")
    check_names(module)


@pytest.mark.parametrize("commands", FLAGS)
def test_commands_have_the_manuals_flags(commands, fantan):
    for command in commands.split():
        usage = fantan(command, "--help").partition("\n\n")[0]
        assert {*" ".join(FLAGS[commands]).split()} <= {*re.findall(r"--[\w-]+", usage)}, command


def test_constants_and_the_kinds_of_errors_are_as_released():
    assert fantan_env.PASS == 52
    errors = [fantan_env.IllegalMoveError, fantan_env.MalformedError, fantan_agents.PolicyError]
    assert all(issubclass(error, fantan_env.FanTanError) for error in errors)
    assert issubclass(fantan_env.FanTanError, ValueError)
    assert issubclass(fantan_agents.UntrainedRulesWarning, UserWarning)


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


def in_the_choice_view(game):
    env = gymnasium.make_vec("fantan_env:FanTanChoice-v0", num_envs=7, **game)
    space = env.single_observation_space
    yield from (space.low, space.high, str(space.fantan), env.reset(seed=20)[0])
    for turn in range(60):
        yield from env.step((np.arange(7) + turn) % env.single_action_space.n)[:3]


def evaluated(game):
    yield fantan_agents.evaluate("random-v1", "greedy-v1", deals=20, seed=8, **game).values


def with_agent(name):
    yield from single({}, [name, "random-v1", name])
    yield from vector({"players": 3}, name) if "search" not in name else ()
    yield fantan_agents.evaluate(name, "heuristic-v1", deals=4, seed=9).values


def whole(*figures):
    """Rewards as whole numbers, whose last bits no processor can change."""
    return (np.rint(np.asarray(figure, float) * 840).astype(np.int64) for figure in figures)


def play_on(game, turns):
    for turn in range(turns):
        if not game.over:
            game.play(some_move(game.observe(game.seat)["action_mask"], turn))
    return game


def one_game(rules):
    for seed, episode in [(0, 0), (0, 2), (2**40, 0)]:
        game = play_on(Game(seed=seed, episode=episode, **rules), 5)
        seen = game.observe(game.seat)
        for twin in (
            game.copy(),
            game.resample(1, seed=3),
            Game.from_observation(seen, game.rules, seed=4),
            Game.from_record(game.record(), seed=5),
            game,
        ):
            yield from (twin.dealer, *map(twin.hand, range(game.rules.players)))
            play_on(twin, 1000)
            yield from (twin.record(), twin.moves, twin.winners(), twin.scores, twin.chips)
            yield from whole(twin.returns())


def many_games(rules):
    games = Games(12, seed=10, **rules)
    for turn in range(5):
        games.play(some_move(games.observe()[1], turn))
    yield from (*games.observe(), games.seat, games.turn, games[3].record(), *games.choices())
    for twins in (
        games.copy(),
        games.rewound(2),
        games.resample(0, seed=11),
        games.resample(games.seat, seed=np.arange(12), only=games.hands()[:, 1:].any(axis=1)),
        Games.from_observation(games[0].observe(1), games.rules, worlds=12, seed=12),
        Games.of([games[1], games[0]]),
    ):
        yield twins.hands()
        yield from whole(twins.value_deal("random-v1", some_move(twins.observe()[1], 0), seed=13))
        yield from whole(twins.copy().play_out("random-v1", seed=14))
        seated = ["heuristic-v1", "random-v1", "greedy-v1"] * 3
        yield from whole(twins.play_out(seated[: games.rules.players]))
        yield from (twins.scores, twins.hands(), twins[0].moves)


def positions(rules, turns=60):
    """The observations and masks of the choices that `heuristic-v1` meets."""
    games, met = Games(16, seed=15, **rules), []
    agent = fantan_agents.load("heuristic-v1", **rules)
    for _ in range(turns):
        met.append(games.observe())
        games.play(agent.act_batch(*met[-1]))
    observations, masks = map(np.concatenate, zip(*met, strict=True))
    return observations[masks.sum(axis=1) > 1], masks[masks.sum(axis=1) > 1]


def expert(rules):
    agent = fantan_agents.load("expert-v2", seed=0, **rules)  # In `mini`, it draws its moves.
    observations, masks = positions(rules)
    yield agent.act_batch(observations, masks).astype(np.int64)
    yield agent.probabilities(observations, masks).argmax(axis=1)
    yield [agent.act(*one) for one in zip(observations[::10], masks[::10], strict=True)]
    drawing = fantan_agents.load("expert-v2", sample=True, seed=16, **rules)
    yield drawing.act_batch(observations[::4], masks[::4]).astype(np.int64)
    yield from whole(Games(4, seed=17, **rules).play_out("expert-v2"))
    yield from single(rules, "expert-v2") if "series_to" not in rules else ()
    yield from vector(rules, "expert-v2")


def by_random(observation):
    return random.choice(np.flatnonzero(observation["action_mask"]))


def by_numpy(observation):
    return np.random.choice(np.flatnonzero(observation["action_mask"]))


class InBatches:
    def act_batch(self, observations, masks):
        return (np.random.random(masks.shape) * masks).argmax(axis=1)


class Subclass(fantan_agents.Agent):
    def act(self, observation, mask=None):
        return by_random(observation if mask is None else {"action_mask": mask})


def with_own_policy(policy):
    for rules in ({}, {"players": 3, "voluntary_pass": True}):
        for seats in ((policy, "random-v1"), ("greedy-v1", policy)):
            yield from whole(fantan_agents.evaluate(*seats, deals=6, seed=18, **rules).values)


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
BY_CHOICE_VIEW = {
    "standard": 55207394,
    "three": 2788669568,
    "stalling": 1525055670,
    "series": 3854320491,
    "race": 1231683956,
    "pips": 1480123814,
    "mini": 4137900594,
}
BY_AGENT = {
    "random-v1": 2222986858,
    "greedy-v1": 2089202081,
    "heuristic-v1": 1122275851,
    "expert-v1": 2222269682,
    "expert-v2": 4094095443,
    "search-v2": 587324704,
}
BY_GAME_OBJECT = {
    "standard": [2080598879, 2020878969],
    "three": [2764164885, 1607476895],
    "stalling": [3831651495, 1320327893],
    "series": [1967532394, 3533086849],
    "race": [1776805939, 4056572624],
    "pips": [879730154, 1903805955],
    "mini": [3317529546, 3630635645],
}
BY_POLICY = {
    by_random: 2878573664,
    by_numpy: 1725499820,
    InBatches: 535868523,
    Subclass: 2878573664,
}
BY_EXPERT = [
    ({"players": 2}, 3003018818),
    ({"players": 3}, 1420601754),
    ({"players": 4}, 661534544),
    ({"players": 5}, 1962939959),
    ({"players": 6}, 2474038884),
    ({"players": 7}, 3867715432),
    ({"players": 8}, 2281291444),
    ({"voluntary_pass": True}, 4059096831),
    ({"series_to": 100}, 3112141388),
    ({"variant": "sevens"}, 318411398),
    ({"variant": "badam_satti"}, 495671093),
    ({"variant": "cinquillo"}, 3088556707),
    ({"variant": "mini"}, 1521471899),
]
# Search seldom overrules the expert. These rows of `positions` are some where it does.
BY_SEARCH = [
    ({}, [110, 303, 310, 312, 324, 327, 338, 360], 66985481),
    ({"players": 3}, [258, 314, 336, 357, 364, 378, 401, 450], 3668827150),
    ({"players": 6}, [19, 197, 232, 248, 262, 264, 286, 287], 270803888),
    ({"voluntary_pass": True}, [512, 524, 532, 562, 579, 602, 613, 636], 1743835382),
    ({"series_to": 100}, [627, 716, 811, 1091, 1119, 1131, 1145, 1162], 2774541039),
    ({"variant": "badam_satti"}, [230, 287, 291, 304, 323, 337, 359, 405], 178920424),
]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("play", PLAYS)
def test_a_seed_gives_what_it_gave(game, play):
    assert digest(play(GAMES[game])) == BY_GAME[game][PLAYS.index(play)]


@pytest.mark.parametrize("game", GAMES)
def test_the_choice_view_is_what_stored_models_learned_from(game):
    assert digest(in_the_choice_view(GAMES[game])) == BY_CHOICE_VIEW[game]


def test_the_classes_that_an_archive_names_stay_where_it_looks():
    from fantan_agents.sb3 import ArmPolicy

    homes = [kind.__module__ for kind in (ArmPolicy, fantan_agents.Soap, fantan_env.Rules)]
    assert homes == ["fantan_agents.sb3", "fantan_agents.training.soap", "fantan_env.rules"]


@pytest.mark.parametrize("name", BY_AGENT)
def test_an_agent_plays_the_games_that_it_played(name):
    assert digest(with_agent(name)) == BY_AGENT[name]


@pytest.mark.parametrize("game", GAMES)
def test_game_and_games_give_what_they_gave(game):
    assert [digest(play(GAMES[game])) for play in (one_game, many_games)] == BY_GAME_OBJECT[game]


@pytest.mark.parametrize(("rules", "expected"), BY_EXPERT, ids=[str(r) for r, _ in BY_EXPERT])
def test_expert_v2_plays_as_it_did(rules, expected):
    assert digest(expert(rules)) == expected


@pytest.mark.parametrize(
    ("rules", "rows", "expected"), BY_SEARCH, ids=[str(r) for r, *_ in BY_SEARCH]
)
def test_search_v2_overrules_the_expert_where_it_did(rules, rows, expected):
    seen = [part[rows * 3] for part in positions(rules, 150)]  # Each copy draws other worlds.
    search = fantan_agents.load("search-v2", seed=19, **rules)
    moves = search.act_batch(*seen)
    assert np.mean(moves != fantan_agents.load("expert-v2", **rules).act_batch(*seen)) > 0.4
    singly = [search.act(*one) for one in zip(*(part[: len(rows)] for part in seen), strict=True)]
    assert digest([moves.astype(np.int64), singly]) == expected


@pytest.mark.parametrize(("policy", "expected"), BY_POLICY.items())
def test_a_users_policy_draws_what_it_drew(policy, expected):
    assert digest(with_own_policy(policy)) == expected


def test_the_version_is_the_same_everywhere(fantan):
    version = fantan_env.__version__
    assert fantan("--version").split() == ["fantan", version]
    assert fantan_agents.compare(["greedy"], deals=2).document["versions"]["fantan-env"] == version
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
