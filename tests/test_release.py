"""What released programs rely on: names, parameters, flags, and what a seed gives.

Never change a figure here, or a line of `formats/names-2.txt` or `formats/flags-2.txt`.
"""

import importlib
import inspect
import re
import zlib
from inspect import Parameter

import gymnasium
import numpy as np
import pytest
from helpers import FIXTURES

import fantan_agents
import fantan_env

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


NAMES, FLAGS = sections("names-2.txt"), sections("flags-2.txt")


def parameters(function):
    """As a signature has them, but `*` and `**` go unnamed, and a long default is a checksum."""
    found = []
    for one in inspect.signature(function).parameters.values():
        if one.name == "self" or one.name.startswith("_"):
            continue
        if one.kind is Parameter.KEYWORD_ONLY and not {"*", "*_"} & {*found}:
            found.append("*")
        default = repr(one.default)
        default = f"#{zlib.crc32(default.encode())}" if ", " in default else default
        word = one.name if one.default is one.empty else f"{one.name}={default}"
        found.append(
            {Parameter.VAR_POSITIONAL: "*_", Parameter.VAR_KEYWORD: "**"}.get(one.kind, word)
        )
        if one.kind is Parameter.POSITIONAL_ONLY:
            found[-1] += "/"
    return found


def takes_every_call(old, new):
    """Whether parameters have only been added with a default, or been given one."""
    new = [word.partition("=")[0] if word.partition("=")[0] in old else word for word in new]
    by_place = next((old[:place] for place, word in enumerate(old) if word[0] == "*"), old)
    by_place = old[: old.index("*_") + 1] if "*_" in old else by_place
    return (
        new[: len(by_place)] == by_place
        and {*old} - {"*"} <= {*new}
        and all("=" in word or word[0] == "*" for word in {*new} - {*old})
    )


def has_field(owner, name):
    """An instance's fields are not on its class, which declares or assigns them."""
    ours = [base for base in owner.__mro__ if base.__module__.startswith("fantan_")]
    if hasattr(owner, name):
        return not inspect.isfunction(getattr(owner, name))
    return any(
        name in inspect.get_annotations(base)
        or re.search(rf"self\.{name}\b", inspect.getsource(base))
        for base in ours
    )


def still_holds(module, line):
    """A line is `name` or `Class.member`, and then its parameters if it is called."""
    path, called, old = line.removesuffix(")").partition("(")
    name, _, member = path.partition(".")
    if not hasattr(module, name) or name not in getattr(module, "__all__", [name]):
        return False
    thing = getattr(module, name)
    if not called:
        return not member or has_field(thing, member)
    if not callable(thing := getattr(thing, member, None) if member else thing):
        return False
    return takes_every_call(old.split(", ") if old else [], parameters(thing))


def flags(help_text):
    """Each flag, with `VALUE` if it takes one; and again with its default, if that is one word."""
    for entry in re.findall(r"^  (-.*(?:\n {4,}\S.*)?)", help_text, re.MULTILINE):
        for flag, value in re.findall(r"(--[\w-]+)( [^-\s])?", re.split(r"\s\s", entry)[0]):
            yield (flag := f"{flag} VALUE" if value else flag)
            for default in re.findall(r"\(default: ([^\s,)]+)[,)]", entry):
                yield f"{flag} = {default}"


@pytest.mark.parametrize("module", NAMES)
def test_released_names_and_parameters_are_at_their_released_paths(module):
    if library := OPTIONAL.get(module.rpartition(".")[2]):
        pytest.importorskip(library, reason="`make adapters` runs this")
    found = importlib.import_module(module)
    assert [line for line in NAMES[module] if not still_holds(found, line)] == []


@pytest.mark.parametrize(
    ("now", "allowed"),
    [
        (lambda a, b=1, *, c=2, **more: 0, True),
        (lambda a=0, b=1, c=2, d=3, **renamed: 0, True),
        (lambda b=1, a=0, *, c=2, **more: 0, False),
        (lambda a, d=3, b=1, *, c=2, **more: 0, False),
        (lambda a, *, b=1, c=2, **more: 0, False),
        (lambda a, /, b=1, *, c=2, **more: 0, False),
        (lambda a, b=1, *, c=3, **more: 0, False),
        (lambda a, b=1, *, d=2, **more: 0, False),
        (lambda a, b=1, *, c=2, d, **more: 0, False),
        (lambda a, b=1, *, c=2: 0, False),
    ],
)
def test_only_additions_to_a_signature_are_allowed(now, allowed):
    assert takes_every_call(["a", "b=1", "*", "c=2", "**"], parameters(now)) == allowed


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_released_flags(command, fantan, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    assert {*FLAGS[command]} - {*flags(fantan(command, "--help"))} == set()


def test_constants_and_the_kinds_of_errors_are_as_released():
    assert (fantan_env.PASS, fantan_env.POT) == (52, -1)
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


@pytest.mark.parametrize("game", GAMES)
def test_a_seed_gives_what_it_gave(game):
    assert [digest(play(GAMES[game])) for play in PLAYS] == BY_GAME[game]


@pytest.mark.parametrize("name", BY_AGENT)
def test_an_agent_plays_the_games_that_it_played(name):
    assert digest(with_agent(name)) == BY_AGENT[name]
