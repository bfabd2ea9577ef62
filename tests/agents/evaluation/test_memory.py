"""A policy that remembers gains nothing from the rotation of seats."""

import json
import random
import runpy
from pathlib import Path

import numpy as np
import pytest

from fantan_agents import Population, compare, evaluate, exploit
from fantan_env import PASS, FanTanError, Rules, decode

SOURCE = """
import json, os
from fantan_env import PASS, decode

def play(observation, rules, hands):
    view = decode(observation, rules)
    dealt = frozenset(view.hand + view.played_by[0])
    hands.add(dealt)
    shown = set(view.played_by[1])
    known = len(shown) > 2 and any(shown <= hand and not hand & dealt for hand in hands)
    return (max if known else min)(view.playable, default=PASS)

HANDS = set()

def in_its_module(observation, rules):
    return play(observation, rules, HANDS)

class InItsObject:
    def __init__(self):
        self.hands = set()

    def act(self, observation, rules):
        return play(observation, rules, self.hands)

class InItsClass:
    hands = set()
    act = InItsObject.act

class InItsClassWithDealOver(InItsClass):
    def deal_over(self, deal):
        pass

class Unaware(InItsObject):
    stateless = True

class InBatches(InItsObject):
    def act_batch(self, observations, masks, rules):
        return [play(one, rules, self.hands) for one in observations]

class CountingInItsClass:
    turns = []

    def deal_begins(self):
        self.turns.clear()

    def act(self, observation):
        self.turns.append(legal := observation["action_mask"].nonzero()[0])
        return legal[len(self.turns) % len(legal)]

def honest(observation, rules):
    return play(observation, rules, set())

def raising(observation):
    raise ValueError
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*starts afresh")


@pytest.fixture(autouse=True)
def bots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bots.py").write_text(SOURCE)
    return runpy.run_path("bots.py")


def agents_in(file):
    return [row["agent"] for row in json.loads(Path(file).read_text())["results"]]


@pytest.mark.parametrize(
    "name", ["in_its_module", "InItsObject", "InItsClass", "InItsClassWithDealOver"]
)
def test_an_instance_for_each_game_plays_as_its_honest_self(name):
    kept_apart = evaluate(f"bots.py:{name}", deals=30)
    assert (kept_apart.values == evaluate("bots.py:honest", deals=30).values).all()


@pytest.mark.parametrize("name", ["Unaware", "InBatches", "InItsClass", "InItsClassWithDealOver"])
def test_memory_that_instances_share_is_refused_with_the_route(bots, name):
    with pytest.raises(FanTanError, match=r"remembers cards.*notes on self.*deal_over"):
        evaluate(bots[name], deals=10)


def test_so_are_notes_that_they_mix_up(bots):
    with pytest.raises(FanTanError, match=r"mixes up the notes.*notes on self"):
        evaluate(bots["CountingInItsClass"], deals=10)


def test_so_is_an_opponent_and_only_the_other_matches_are_reported():
    tables = ["random", Population(["greedy", "bots.py:Unaware"])]
    with pytest.raises(FanTanError, match="Unaware remembers") as raised:
        compare(["greedy"], tables=tables, deals=10, out="out.json")
    assert [one.against for one in raised.value.report.results] == ["random-v1"]
    assert agents_in("out.json") == ["greedy-v1"]


@pytest.mark.parametrize("tables", [["heuristic"], ["heuristic", "random"]])
def test_no_untested_figure_is_saved(monkeypatch, tables):
    monkeypatch.setattr("fantan_agents.evaluation.api._SECONDS_BETWEEN_SAVES", -1)
    agents = [f"bots.py:{name}" for name in ("honest", "Unaware", "raising")]
    with pytest.raises(FanTanError, match=r"remembers|raised ValueError") as raised:
        compare(agents, tables=tables, deals=10, out="out.json")
    assert [one.agent for one in raised.value.report.results] == agents_in("out.json") == agents[:1]


def test_exploit_refuses_it_too():
    with pytest.raises(FanTanError, match="remembers cards"):
        exploit("bots.py:Unaware", steps=1, deals=10)


class Drawing:
    def __init__(self):
        self.draws, self.calls = np.random.default_rng(0), 0

    def act_batch(self, observations, masks):
        self.calls += 1
        return (masks * self.draws.random(masks.shape)).argmax(axis=1)


class Counting:
    calls = 0

    def act(self, observation):
        self.calls += 1
        legal = np.flatnonzero(observation["action_mask"])
        return legal[self.calls % len(legal)]


def unseeded(observation):
    return random.SystemRandom().choice(decode(observation, Rules()).playable or [PASS])


@pytest.mark.parametrize("policy", [Drawing, Counting, unseeded])
def test_state_that_holds_no_cards_is_not_refused(policy):
    assert evaluate(policy, deals=10).deals == 10


def test_the_experiment_leaves_an_object_as_the_match_left_it(monkeypatch):
    evaluate(tried := Drawing(), deals=10)
    monkeypatch.setattr("fantan_agents.evaluation.api.require_games_apart", lambda *_: None)
    evaluate(untried := Drawing(), deals=10)
    assert (tried.calls, tried.draws.random()) == (untried.calls, untried.draws.random())
