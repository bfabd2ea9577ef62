"""A user's policy is held to one contract, however it is written, given and seated."""

import importlib
import itertools
import random
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import fantan_agents
from fantan_agents import PolicyError, load
from fantan_env import FanTanError, Game, Games, Rules

BOTS = """
import random

import fantan_agents


def move(mask):
    return {move}


def function(seen):
    return move(seen["action_mask"])


class Act:
    def act(self, seen):
        return move(seen["action_mask"])


class Batch:
    def act_batch(self, observations, masks):
        return [move(mask) for mask in masks]


class AgentAct(Act, fantan_agents.Agent):
    pass


class AgentBatch(Batch, fantan_agents.Agent):
    pass


class AgentWithOurNames(AgentBatch):
    bot_style = 99

    def decide(self, observations, masks, keys):
        return [-1 for mask in masks]
"""
FORMS = ["function", "Act", "Batch", "AgentAct", "AgentBatch", "AgentWithOurNames"]
SEATS = {
    "evaluated": lambda agent: fantan_agents.evaluate(agent, deals=3).values,
    "opposing": lambda agent: fantan_agents.evaluate("greedy", agent, deals=3).values,
    "playing out": lambda agent: Games(5, seed=0).play_out(agent),
    "valuing": lambda agent: Games(5, seed=0).value_deal(agent),
    "in Gymnasium": lambda agent: gymnasium.make_vec(
        "fantan_env:FanTan-v0", 30, opponents=agent
    ).reset(seed=0)[0],
}
each_form = pytest.mark.parametrize("form", FORMS)
numbers = itertools.count()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    yield
    for name in ("helper", "deeper", "tools", "tools.pick"):
        sys.modules.pop(name, None)


def ways_to_give(form, move):
    module = f"bots_{next(numbers)}"
    Path(f"{module}.py").write_text(BOTS.format(move=move))
    importlib.invalidate_caches()
    named = [f"{module}.py:{form}", f"{module}:{form}"]
    return [*named, getattr(importlib.import_module(module), form), *map(load, named)]


@each_form
def test_every_way_plays_the_same_games(form):
    ways = ways_to_give(form, "int(mask.argmax())")
    for seated in SEATS.values():
        expected = seated(lambda seen: seen["action_mask"].argmax())
        assert all((seated(given) == expected).all() for given in ways)


@each_form
def test_draws_are_seeded_and_the_generator_is_put_back(form):
    ways = ways_to_give(form, "random.choice(mask.nonzero()[0].tolist())")
    for seated in SEATS.values():
        first = seated(ways[0])
        for given in ways:
            random.random()
            before = random.getstate()
            assert (seated(given) == first).all()
            assert random.getstate() == before


@each_form
@pytest.mark.parametrize(
    ("move", "complaint"),
    [
        ("-1", "outside the range"),
        ("-34", "outside the range"),
        ("4000", "outside the range"),
        ("int(mask.argmin())", "chose the illegal action"),
        ("mask.fill(1) or 0", "chose the illegal action"),
        ("1.0", "must be an integer"),
        ("{}['key']", r"raised KeyError: 'key' \(.*bots_\d+.py, line 8\)"),
    ],
)
def test_a_bad_move_is_never_played(form, move, complaint):
    for given, seated in itertools.product(ways_to_give(form, move), SEATS.values()):
        with pytest.raises(PolicyError, match=complaint):
            seated(given)


def test_a_subclasss_probabilities_are_checked():
    methods = {"act": lambda self, seen: 52, "probabilities": lambda self, seen, masks: masks * 9.0}
    loose = type("Loose", (fantan_agents.Agent,), methods)
    game = Game(seed=0)
    for _ in range(20):
        game.play(game.legal_actions()[0])
    with pytest.raises(PolicyError, match="bad probabilities"):
        fantan_agents.analyse(game.observe(game.seat), opponents=loose, worlds=16)


def test_load_gives_a_subclasss_own_object():
    mine = type("Mine", (fantan_agents.Agent,), {"act": lambda self, seen: 52})(Rules())
    assert load(mine) is mine


def folder(name, **files):
    for file, text in files.items():
        path = Path(name, *file.split("__")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    importlib.invalidate_caches()
    return f"{name}/bot.py:act"


def picks(agent):
    game = Game(seed=0)
    while len(game.legal_actions()) < 2:
        game.play(game.legal_actions()[0])
    move = agent.act(game.observe(game.seat))
    return {game.legal_actions()[0]: "lowest", game.legal_actions()[-1]: "highest"}[move]


PICK = "def pick(seen):\n    return seen['action_mask'].nonzero()[0][{}]\n"
AT_THE_TOP = "import helper\n\ndef act(seen):\n    return helper.pick(seen)\n"
WHEN_CALLED = "def act(seen):\n    import helper\n    return helper.pick(seen)\n"
LAYOUTS = {
    "a module": lambda pick: {"bot": AT_THE_TOP, "helper": pick},
    "through another": lambda pick: {
        "bot": AT_THE_TOP,
        "helper": "from deeper import pick",
        "deeper": pick,
    },
    "a package": lambda pick: {"bot": "from tools.pick import pick as act", "tools__pick": pick},
    "by its name": lambda pick: {
        "bot": "import importlib\nact = importlib.import_module('helper').pick",
        "helper": pick,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_each_folder_gets_its_own_modules(layout):
    ann, bob = (folder(name, **layout(PICK.format(at))) for name, at in (("ann", 0), ("bob", -1)))
    assert [picks(load(one)) for one in (ann, bob, ann)] == ["lowest", "highest", "lowest"]
    apart = [fantan_agents.evaluate(one, deals=20).values for one in (ann, bob)]
    together = fantan_agents.compare([ann, bob], deals=20, workers=2).results
    np.testing.assert_equal([result.values for result in together], apart)
    assert (apart[0] != apart[1]).any()


def test_no_folder_is_given_anothers_module():
    ann, bob = (
        load(folder(name, bot=WHEN_CALLED, helper=PICK.format(at)))
        for name, at in (("ann", 0), ("bob", -1))
    )
    assert [picks(one) for one in (ann, bob, ann)] == ["lowest", "highest", "lowest"]
    with pytest.raises(FanTanError, match="No module named 'helper'"):
        load(folder("cat", bot=AT_THE_TOP))


def test_a_folder_that_a_file_adds_is_its_own_and_the_process_is_left_as_it_was():
    bot = "import sys, pathlib\nsys.path.insert(0, str(pathlib.Path(__file__).parent / 'lib'))\n"
    before = [*sys.path], [*sys.meta_path]
    ann, bob = (
        load(folder(name, bot=bot + WHEN_CALLED, lib__helper=PICK.format(at)))
        for name, at in (("ann", 0), ("bob", -1))
    )
    assert [picks(ann), picks(bob)] == ["lowest", "highest"]
    assert (sys.path, sys.meta_path) == before
    assert "helper" not in sys.modules


def test_a_file_unpickles_its_neighbours_classes_and_an_installed_name_comes_first():
    bot = """
import dataclasses, json, pickle
import helper

@dataclasses.dataclass
class Bot:
    rules: "object"

    def __post_init__(self):
        self.picker = pickle.loads(pickle.dumps(helper.Picker()))

    def act(self, seen):
        return json.loads(str(self.picker.pick(seen)))
"""
    picker = "class Picker:\n    def pick(self, seen):\n        return seen['action_mask'].argmax()"
    name = folder("ann", bot=bot, helper=picker, json="1 / 0").replace(":act", ":Bot")
    lowest = Games(3, seed=0).play_out(lambda seen: seen["action_mask"].argmax())
    assert (Games(3, seed=0).play_out(name) == lowest).all()


@pytest.mark.parametrize("name", ["ann/bot.py:act", "edited:act"])
def test_a_name_means_the_files_as_they_are_now_with_any_workers(name):
    def values(end):
        folder("ann", bot=AT_THE_TOP, helper=PICK.format(end))
        folder(".", edited=AT_THE_TOP, helper=PICK.format(end))
        importlib.import_module("helper")  # The process keeps the first text that it read.
        return fantan_agents.evaluate(name, deals=10).values

    assert (values(" 0") != (now := values("-1"))).any()
    assert (fantan_agents.evaluate(name, deals=10, workers=2).values == now).all()


def test_an_object_means_the_code_in_memory_with_any_workers():
    deeper = "END = 0\ndef pick(seen):\n    return seen['action_mask'].nonzero()[0][END]\n"
    setting = "import deeper\ndef act(seen):\n    deeper.END = -1\n    return deeper.pick(seen)\n"
    folder(".", helper=setting, deeper=deeper)
    act = importlib.import_module("helper").act
    folder(".", helper="1 / 0", deeper="1 / 0")
    highest = fantan_agents.evaluate(lambda seen: seen["action_mask"].nonzero()[0][-1], deals=10)
    for workers in (1, 2):
        assert (
            fantan_agents.evaluate(act, deals=10, workers=workers).values == highest.values
        ).all()


def test_a_fault_at_a_table_that_a_policy_imagines_is_still_a_policy_error():
    def imagining(seen, rules):
        worlds = Games.from_observation(seen, rules, worlds=200, seed=0)
        worlds.play_out(lambda seen: seen["action_mask"].argmax() if random.random() > 0.01 else -1)

    with pytest.raises(PolicyError, match="outside the range"):
        fantan_agents.evaluate(imagining, deals=2)
