"""The sampler against exact enumeration, and the agent that searches with it."""

import collections
import itertools

import numpy as np
import oracle
import pytest
from helpers import EVERY_OPTION, games_in_progress, positions
from networks import logits_by_action, random_actor
from scipy.stats import chisquare

import fantan_agents
import fantan_env
from fantan_agents.network.agent import NetworkAgent
from fantan_agents.search import beliefs
from fantan_agents.search.agent import SearchAgent
from fantan_env import Rules
from fantan_env.checks import GivenDeal
from fantan_env.core.hidden import redeal_hidden
from fantan_env.core.state import new_tables
from fantan_env.game import Game
from fantan_env.notation import cards_in

SMALL = [
    Rules(variant="mini"),
    Rules(variant="mini", players=4),
    Rules(variant="mini", players=4, voluntary_pass=True),
    Rules(variant="mini", opening_card="7d"),
]


def dealt(table, players):
    return tuple((table.hands | table.played)[:players].tolist())


def moves_of(game):
    return game.table.moves[: game.table.turn].tolist()


def every_fitting_deal(game):
    """Try every way to share out the hidden cards, and keep those that the oracle can replay."""
    rules, table = game.rules, game.table
    others = [seat for seat in range(rules.players) if seat != game.seat]
    hidden = [card for seat in others for card in cards_in(table.hands[seat])]
    places = [seat for seat in others for _ in range(table.hand_sizes[seat])]
    for holders in set(itertools.permutations(places)):
        hands = table.played[: rules.players].tolist()
        hands[game.seat] |= int(table.hands[game.seat])
        for card, seat in zip(hidden, holders, strict=True):
            hands[seat] |= 1 << card
        named = [{rules.name(card) for card in cards_in(hand)} for hand in hands]
        deal = oracle.Deal(rules, int(table.dealer), named)
        for move in map(rules.name, moves_of(game)):
            if move not in deal.legal_moves():
                break
            deal.play(move)
        else:
            if deal.leader == table.leader:
                yield tuple(hands)


@pytest.mark.parametrize("rules", SMALL, ids=repr)
def test_the_sampler_draws_every_fitting_deal_equally_often(rules):
    world, p_values = new_tables(1)[0], []
    for game in games_in_progress(rules, 15):
        fitting, drawn = set(every_fitting_deal(game)), collections.Counter()
        for key in range(20 * len(fitting)):
            assert redeal_hidden(game.packed, game.table, game.seat, key, world)
            drawn[dealt(world, rules.players)] += 1
        assert drawn.keys() == fitting
        p_values += [chisquare(list(drawn.values())).pvalue] if len(drawn) > 1 else []
    assert min(p_values) > 0.001 / len(p_values)


def test_a_pass_proves_nothing_when_it_may_be_voluntary():
    holders = {}
    for voluntary_pass in (False, True):
        env = fantan_env.env(ranks="678", suits=2, players=3, voluntary_pass=voluntary_pass)
        env.reset(options={"dealer": 2, "hands": ["6c 8c", "6d 8d", "7c 7d"]})
        env.step(52)
        worlds = [env._game.resampled(1, key).table.hands for key in range(60)]
        holders[voluntary_pass] = {0 if hands[0] >> 1 & 1 else 2 for hands in worlds}
    assert holders == {False: {2}, True: {0, 2}}


@pytest.mark.parametrize("rules", SMALL, ids=repr)
def test_a_worlds_weight_is_the_chance_of_the_opponents_choices(rules):
    agent, world = NetworkAgent(rules, random_actor(rules).export()), new_tables(1)[0]
    for key, game in enumerate(games_in_progress(rules, 30)):
        redeal_hidden(game.packed, game.table, game.seat, key, world)
        replay = Game(rules, given=GivenDeal(int(world.dealer), dealt(world, rules.players)))
        expected = 1
        for move in moves_of(game):
            logits = logits_by_action(agent, replay)
            odds = {action: np.exp(beliefs._SHARPNESS * x) for action, x in logits.items()}
            chance = odds[move] / sum(odds.values())
            chance += beliefs._WHIM * (1 / len(odds) - chance)
            expected *= 1 if replay.seat == game.seat else chance
            replay.play(move)
        packed, net = game.packed, agent.new_net()
        found = beliefs.replay_and_weigh(packed, packed, net, game.table, world, 0.0)
        assert found == pytest.approx(expected, rel=1e-4)


def test_search_improves_on_a_network_that_knows_nothing():
    rules = Rules(players=3, ranks="456789T", suits=3)
    network = NetworkAgent(rules, random_actor(rules).export())
    assert fantan_agents.evaluate(SearchAgent(network, 400), network, deals=60).chips.low > 0


def test_with_no_evidence_it_keeps_the_networks_move():
    seen = positions(Rules(), tables=4)
    expert, hasty = (fantan_agents.load(name).act_batch(*seen) for name in ("expert", "search@1"))
    assert (expert == hasty).all()


def test_a_seed_repeats_its_moves():
    batch, expert = fantan_env.BatchEnv(200, seed=0), fantan_agents.load("expert")
    seen = batch.reset()[:2]
    for _ in range(48):  # Late in a deal between experts, there is the most to find.
        seen = batch.step(expert.act_batch(*seen))[:2]
    moves = [fantan_agents.load("search", seed=1).act_batch(*seen) for _ in range(2)]
    assert (moves[0] == moves[1]).all()
    assert (moves[0] != expert.act_batch(*seen)).any()


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_it_moves_legally_under_any_rules(rules):
    agent = SearchAgent(NetworkAgent(rules, random_actor(rules).export()), 40)
    seen, masks = positions(rules, tables=1, turns=70)
    assert masks[np.arange(len(masks)), agent.act_batch(seen, masks)].all()
