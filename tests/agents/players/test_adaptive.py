"""`adaptive`: what it learns, what it forgets, and what it may not know."""

import copy
import pickle
import zlib

import numpy as np
import pytest
from helpers import games_in_progress

import fantan_agents
from fantan_agents.inference.compiled_rollouts import CompiledRollouts
from fantan_agents.inference.style_learning import ChoiceData
from fantan_agents.players.experts import EXPERTS
from fantan_env import Games, Rules

RULES = Rules()


def deals_among(opponents, number, seed=1000):
    games = Games(number, seed=seed)
    games.play_out(["expert", *opponents])
    return games


def after(agent, deals):
    agent = copy.deepcopy(agent)
    for deal in deals:
        agent.deal_over(deal)
    return agent


def share_foreseen(agent, games, seat):
    evidence = ChoiceData.of(RULES, games.choices(seat))
    mistaken = evidence.contrasts @ agent._posteriors[seat - 1].style >= 0
    return np.mean(np.bincount(evidence.choice, mistaken) == 0)


def moves_of(agent, games):
    choices = games.choices(0)
    return agent.decide(choices.observations, choices.masks, np.arange(len(choices.action)))


@pytest.fixture(scope="module")
def fresh():
    return fantan_agents.load("adaptive", seed=0)


@pytest.fixture(scope="module")
def taught(fresh):
    return after(fresh, deals_among(["heuristic", "greedy", "random"], 50))


def test_it_learns_each_opponent_by_itself(fresh, taught):
    unseen = deals_among(["heuristic", "greedy", "random"], 100, seed=1001)
    for seat in (1, 2):
        assert share_foreseen(taught, unseen, seat) > 0.92 > share_foreseen(fresh, unseen, seat)
    careless = taught._posteriors[2]
    assert np.abs(careless.style).sum() < np.abs(taught._posteriors[0].style).sum() / 2


def test_it_forgets_only_an_opponent_who_changes(taught):
    later = after(taught, deals_among(["greedy", "greedy", "random"], 10, seed=1002))
    assert len(later._posteriors[0].deals) <= 10
    assert len(later._posteriors[1].deals) > 50


def test_a_copy_learns_by_itself(taught):
    before = pickle.dumps(taught)
    after(taught, deals_among(["random"] * 3, 2))
    assert pickle.dumps(taught) == before


def test_its_memory_is_bounded(taught):
    deals = deals_among(["heuristic", "greedy", "random"], 50, seed=1003)
    full = after(taught, deals)
    size, later = (len(pickle.dumps(one._posteriors)) for one in (full, after(full, deals)))
    assert later < 1.1 * size


def test_it_knows_its_own_network_until_somebody_plays_otherwise(fresh):
    games = deals_among(["expert"] * 3, 4)
    mirrored = after(fresh, games)
    assert np.array_equal(moves_of(mirrored, games[:1]), moves_of(fresh._mirror, games[:1]))
    assert mirrored._streak > 40
    assert after(mirrored, deals_among(["expert", "expert", "random"], 1))._streak == 0


def test_hidden_cards_change_none_of_its_moves(taught):
    games = Games.of(games_in_progress(RULES, 30))
    others, keys = games.resample(games.seat, seed=1), np.arange(len(games))
    assert (games.hands() != others.hands()).any()
    moves = taught.decide(*games.observe(), keys)
    assert np.array_equal(taught.decide(*others.observe(), keys), moves)
    assert np.array_equal(taught.decide(*others[20:].observe(), keys[20:]), moves[20:])


@pytest.mark.parametrize("rules", [RULES, Rules(reward="win"), Rules(series_to=100)], ids=str)
@pytest.mark.filterwarnings("ignore::fantan_agents.players.experts.UntrainedRulesWarning")
def test_compiled_rollouts_agree_with_the_game(rules):
    """Where the odds follow the order of the cards, a rollout is plain play by that order."""

    def lowest_card(observation):
        return int(observation["action_mask"].argmax())

    agent = fantan_agents.load("adaptive", rules=rules)
    by_card = np.tile(1e-10 ** np.arange(-26.0, 26), (4, 1))
    odds = agent._odds._replace(by_lie=agent._odds.by_lie * 0 + 1, by_card=by_card)
    odds = odds._replace(epsilons=np.zeros(4))
    for game in games_in_progress(rules, 5):
        start = Games.from_observation(game.observe(game.seat), rules, worlds=1, seed=0)
        moves, hands = np.array(start[0].legal_actions()), start._tables["hands"][:, :4].copy()
        values = start[[0] * len(moves)].value_deal(lowest_card, moves)
        expected = values[:, 0] - values.mean(axis=1)
        found = CompiledRollouts(start, odds, agent._network).values(hands, moves, 0)[0]
        assert found - found[0] == pytest.approx(expected - expected[0])


@pytest.mark.parametrize("rules", EXPERTS["v2"].values(), ids=list(EXPERTS["v2"]))
def test_it_plays_and_learns_wherever_expert_plays(rules):
    agent, games = fantan_agents.load("adaptive", rules=rules), Games(1, seed=1000, rules=rules)
    games.play_out([agent, *["heuristic"] * (rules.players - 1)])
    agent.deal_over(games[0].last_deal_for(0))
    assert games.over.all()
    assert any(one.deals for one in agent._posteriors) != rules.voluntary_pass


def test_adaptive_v1_never_changes_its_play(taught):
    games = deals_among(["heuristic", "greedy", "random"], 8, seed=1004)
    moves = moves_of(taught, games)
    assert (moves != games.choices(0).action).any()
    assert zlib.crc32(moves.astype("u1")) == 4181972753
