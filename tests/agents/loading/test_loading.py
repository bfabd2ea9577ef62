"""`load`: which agent a name gives, and what travels with it."""

import hashlib
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, positions, python

from fantan_agents import Agent, Population, compare, evaluate, load
from fantan_env import FanTanError, Rules

BOTS = """
import fantan_agents

def low(observation):
    return observation["action_mask"].argmax()

class Low(fantan_agents.Agent):
    def __init__(self):
        pass

    def act(self, observation):
        return low(observation)
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_run_named_like_a_built_in_agent_gets_a_warning():
    shutil.copytree(FIXTURES / "run-1", "greedy")
    with pytest.warns(UserWarning, match=r"write \./greedy"):
        assert load("greedy").name == "greedy-v1"
    with pytest.raises(FanTanError, match=r"write \./greedy\+net"):
        load("greedy+net.py:Net")
    digest = hashlib.sha256(Path("greedy/best.safetensors").read_bytes()).hexdigest()
    assert load("./greedy").sha256 == digest


def test_sample_takes_effect_on_an_object_or_is_refused():
    agent = load("expert-v1")
    seen = positions(agent.rules, tables=2)
    drawn = load(agent, sample=True).probabilities(*seen)
    assert drawn == pytest.approx(load("expert-v1", sample=True).probabilities(*seen))
    assert drawn.max(1).min() < agent.probabilities(*seen).max(1).min() == 1
    with pytest.raises(FanTanError, match="sample=True is for a network"):
        load(lambda observation: 0, sample=True)
    drawing = load("expert", sample=True)
    for holder in (load("search", sample=True), Population([drawing])):
        with pytest.raises(FanTanError, match="by name with sample=False"):
            load(holder, sample=False)


def test_an_attribute_called_samples_does_not_make_a_network_of_a_subclass():
    class Rollouts(Agent):
        samples = 100

        def act_batch(self, observations, masks):
            return masks.argmax(1)

    report = compare([Rollouts], deals=2, sample=False)
    assert report.document["agents"]["agent"]["sample"] is False


@pytest.mark.parametrize(("sample", "draws"), [(None, True), (True, True), (False, False)])
def test_sample_overrules_how_a_network_was_trained_and_the_report_is_true(sample, draws):
    agent = load("expert", variant="mini", sample=sample)  # It was trained to draw its moves.
    seen = positions(agent.rules, tables=8, turns=4)
    for one in (agent, load(load("expert", variant="mini"), sample=sample)):
        assert (one.probabilities(*seen).max(1) < 1).any() == draws
    report = compare(["expert", "greedy"], "random", variant="mini", deals=50, sample=sample)
    assert (report.results[0].values == evaluate(agent, "random", deals=50).values).all()
    rows = report.document["agents"]
    assert [row["sample"] for row in rows.values()] == [draws, False, False]
    assert rows["expert-v2"]["networks"] == {"3": "expert-v2-mini"}


class Mine(Agent):
    def act(self, observation):
        legal = observation["action_mask"].nonzero()[0]
        return legal[-1 if self.rules.reward_mode == "win" else 0]


def by_its_rules(observation, rules):
    return Mine(rules).act(observation)


@pytest.mark.parametrize("given", [Mine, by_its_rules, "expert", "search", "adaptive"])
def test_another_reward_takes_effect_on_an_object_and_leaves_it_as_it_was(given):
    first = load(given)
    second, seen = load(first, reward="win"), positions(Rules(), tables=2, turns=6)
    assert (first.rules.reward_mode, second.rules.reward_mode) == ("chips", "win")
    if not isinstance(given, str):
        assert (second.act_batch(*seen) == 52 - seen[1][:, ::-1].argmax(1)).all()
        assert (first.act_batch(*seen) == seen[1].argmax(1)).all()


def test_other_stakes_must_be_asked_for():
    run, dear = FIXTURES / "run-1", Rules(players=3, pass_stake=50)
    with pytest.raises(FanTanError, match="pass_stake=1, not 50"):
        load(run, rules=dear)
    seen = positions(dear, tables=2)
    by_path, by_object = (load(one, rules=dear, other_stakes=True) for one in (run, load(run)))
    assert (by_path.act_batch(*seen) == by_object.act_batch(*seen)).all()
    with pytest.raises(FanTanError, match="players=3, not 4"):
        load(run, players=4, other_stakes=True)


def test_agents_from_a_file_unpickle_in_a_new_process():
    Path("my bots.py").write_text(BOTS)
    agents = [load(f"my bots.py:{name}") for name in ("low", "Low")]
    assert all(isinstance(agent, Agent) for agent in agents)
    observations, masks = positions(Rules(), tables=1)
    seen = {"observation": observations[0], "action_mask": masks[0]}
    Path("agents.pickle").write_bytes(pickle.dumps((agents, seen)))
    script = (
        "import pickle; agents, seen = pickle.load(open('agents.pickle', 'rb'))\n"
        "print(*(agent.act(seen) for agent in agents))"
    )
    assert python("-c", script, cwd=Path()).split() == [str(np.argmax(masks[0]))] * 2


@pytest.mark.parametrize("path", ["C:/runs/absent", "runs/12:30/absent", "runs/absent"])
def test_a_colon_before_a_slash_is_part_of_a_path(path):
    with pytest.raises(FanTanError, match="no run folder or checkpoint at"):
        load(path)


def test_a_file_that_fails_to_import_gives_its_line():
    Path("broken.py").write_text("\nimport nothing_of_the_kind\n")
    with pytest.raises(FanTanError, match=r"nothing_of_the_kind.*broken.py, line 2"):
        load("broken.py:act")
