"""The two built-in populations."""

import itertools
import pickle
import shutil
import zlib

import numpy as np
import pytest
from helpers import FIXTURES

from fantan_agents import load
from fantan_agents.inference.choice_model import worths_from
from fantan_agents.inference.choice_players import ChoiceAgent
from fantan_agents.loading.spec import BUILT_IN
from fantan_agents.players.experts import EXPERTS
from fantan_agents.players.populations import POPULATIONS
from fantan_agents.players.populations.members import NEVER_PASS
from fantan_env import PASS, FanTanError, Games, Rules

PRINTS = {"population-v1": 3717557262, "population-test-v1": 2683193608}


def played(rules, games=6, lineup="random"):
    finished = Games(games, seed=0, rules=rules)
    finished.play_out(lineup)
    return finished


def asked(games):
    choices = games.choices()
    return choices.observations, choices.masks


@pytest.mark.parametrize("name", POPULATIONS)
def test_a_version_never_changes_its_play(name):
    games, moves = played(Rules(), 12), []
    for member in load(name).members:
        member.seed(0)
        for game in games:
            member.deal_over(game.last_deal_for(0))
        moves.append(member.act_batch(*asked(games)))
    moves.append(played(Rules(), 12, name).returns())
    assert zlib.crc32(np.concatenate(moves, axis=None).astype("<i2")) == PRINTS[name]


def test_no_two_members_play_alike():
    populations, seen = [load(name).members for name in POPULATIONS], asked(played(Rules(), 40))
    assert min(map(len, populations)) >= 24
    chances = {one.name: one.probabilities(*seen) for one in itertools.chain(*populations)}
    for one, other in itertools.combinations(chances, 2):
        assert np.minimum(chances[one], chances[other]).sum(axis=1).mean() < 0.95, (one, other)


@pytest.mark.parametrize("rules", EXPERTS["v2"].values(), ids=list(EXPERTS["v2"]))
@pytest.mark.parametrize("name", POPULATIONS)
def test_every_member_plays_wherever_the_expert_does(name, rules):
    games = played(rules, 3)
    observations, masks = asked(games)
    for member in load(name, rules=rules).members:
        member.deal_over(games[0].last_deal_for(1))
        chances, moves = (ask(observations, masks) for ask in (member.chances, member.act_batch))
        np.testing.assert_allclose((chances * masks).sum(axis=1), 1)
        assert chances[np.arange(len(moves)), moves].all()
        is_network = hasattr(getattr(member, "base", member), "network")
        assert is_network or not chances[:, PASS].any()


@pytest.mark.parametrize("name", POPULATIONS)
def test_members_answer_alike_alone_in_a_batch_and_in_a_worker(name):
    games = Games(8, seed=0)
    games.play_out("random")
    observations, masks = games.rewound(np.minimum(np.arange(8) * 5, games.turn)).observe()
    assert 0 < masks[:, PASS].sum() < len(masks)
    for member in load(name).members:
        member.deal_over(games[0].last_deal_for(0))
        sent = pickle.loads(pickle.dumps(member))
        alone = list(map(sent.probabilities, observations, masks))
        np.testing.assert_allclose(alone, member.probabilities(observations, masks), atol=1e-6)


def test_a_choice_model_draws_by_its_temperature_and_epsilon():
    rules = Rules(voluntary_pass=True)
    observations, masks = asked(played(rules))
    row = masks.sum(axis=1).argmax()
    cards, biases = np.flatnonzero(masks[row, :PASS]), NEVER_PASS + np.arange(PASS + 1) / 10
    agent = ChoiceAgent(
        rules, worths_from(rules, lambda arm: 0), biases, temperature=2, epsilon=0.2
    )
    expected = np.zeros(PASS + 1)
    expected[cards] = 0.8 * np.exp(cards / 20) / np.exp(cards / 20).sum() + 0.2 / len(cards)
    np.testing.assert_allclose(agent.probabilities(observations[row], masks[row]), expected)
    agent.seed(0)
    moves = agent.act_batch(observations[[row] * 10_000], masks[[row] * 10_000])
    np.testing.assert_allclose(np.bincount(moves, minlength=PASS + 1) / 10_000, expected, atol=0.02)


@pytest.mark.parametrize("rules", [Rules(), Rules(variant="cinquillo")])
def test_arms_are_measured_as_the_bots_measure_them(rules):
    seen = asked(played(rules, 20))
    worths = worths_from(rules, lambda arm: 2 * arm.needed - arm.freed)
    moves = ChoiceAgent(rules, worths, NEVER_PASS).act_batch(*seen)
    assert (moves == load("heuristic", rules=rules).act_batch(*seen)).all()


def test_a_reader_finds_the_tell_of_a_predictable_opponent_at_its_own_seat():
    given = load("population/reader")
    reader, other = given.for_seats(np.arange(2))
    for game in played(Rules(), 150, ["random", "random", "greedy", "random"]):
        reader.deal_over(game.last_deal_for(0))
    assert reader.tells[2] > 2 * max(reader.tells[[1, 3]])
    assert not np.any([given.tells, other.tells])


def test_a_member_can_be_named_alone():
    assert load("Population-Test").name == "population-test-v1"
    assert load("population/gap").name == "population-v1/gap"
    member, seen = load("population-test").members[0], asked(played(Rules()))
    assert (load(member.name).act_batch(*seen) == member.act_batch(*seen)).all()
    with pytest.raises(FanTanError, match=r"unknown population-v1 member 'gapp'.*gap"):
        load("population/gapp")
    assert not any("population" in name for name in BUILT_IN)


def test_a_run_in_a_folder_of_that_name_still_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "run-1", "population/first")
    assert load("population/first").rules == Rules(players=3)


def test_without_an_expert_only_the_other_members_play():
    with pytest.raises(FanTanError, match="population-v1 needs an expert for these rules"):
        load("population", suits=3)
    assert played(Rules(suits=3), lineup="population/reader").over.all()
