"""A policy that remembers gains nothing from the rotation of seats."""

import json
import random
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

class InItsObjectWithDealOver(InItsObject):
    def deal_over(self, deal):
        pass

def honest(observation, rules):
    return play(observation, rules, set())
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*starts afresh")


@pytest.fixture(autouse=True)
def bots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bots.py").write_text(SOURCE)


@pytest.mark.parametrize(
    "name", ["in_its_module", "InItsObject", "InItsClass", "InItsClassWithDealOver"]
)
def test_a_policy_that_remembers_is_refused_with_the_route(name):
    with pytest.raises(FanTanError, match=r"remembers cards.*deal_over.*fantan contest"):
        evaluate(f"bots.py:{name}", deals=10)


def test_so_is_an_opponent_and_only_the_other_matches_are_reported():
    tables = ["random", Population(["greedy", "bots.py:InItsObject"])]
    with pytest.raises(FanTanError, match="InItsObject remembers") as raised:
        compare(["greedy"], tables=tables, deals=10, out="out.json")
    assert [one.against for one in raised.value.report.results] == ["random-v1"]
    assert len(json.loads(Path("out.json").read_text())["results"]) == 1


def test_no_refused_figure_is_left_in_a_file(monkeypatch):
    monkeypatch.setattr("fantan_agents.evaluation.api._SECONDS_BETWEEN_SAVES", -1)
    with pytest.raises(FanTanError, match="remembers") as raised:
        compare(["bots.py:InItsObject", "bots.py:InItsClass"], deals=10, out="out.json")
    assert raised.value.report is None
    assert not Path("out.json").exists()


def test_exploit_refuses_it_too():
    with pytest.raises(FanTanError, match="remembers cards"):
        exploit("bots.py:InItsObject", steps=1, deals=10)


def test_the_route_scores_it_as_its_honest_self():
    kept_apart = evaluate("bots.py:InItsObjectWithDealOver", deals=30)
    assert (kept_apart.values == evaluate("bots.py:honest", deals=30).values).all()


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
    monkeypatch.setattr("fantan_agents.evaluation.api.rememberers_in", lambda matches: [])
    evaluate(untried := Drawing(), deals=10)
    assert (tried.calls, tried.draws.random()) == (untried.calls, untried.draws.random())
