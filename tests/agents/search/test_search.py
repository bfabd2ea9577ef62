"""The agent that searches."""

import numpy as np
import pytest
from helpers import EVERY_OPTION, games_in_progress, positions
from networks import logits_by_action, random_actor

import fantan_agents
import fantan_env
from fantan_agents.network.agent import NetworkAgent
from fantan_agents.search import beliefs
from fantan_agents.search.agent import SearchAgent
from fantan_env import Rules
from fantan_env.core.hidden import redeal_hidden
from fantan_env.core.jit import compiled
from fantan_env.core.state import new_tables, pack
from fantan_env.game import Game
from fantan_env.game.single import table_of
from fantan_env.notation import cards_in

weigh = compiled(beliefs.replay_and_weigh)
SMALL = [
    Rules(variant="mini"),
    Rules(variant="mini", players=4),
    Rules(variant="mini", players=4, voluntary_pass=True),
    Rules(variant="mini", opening_card="7d"),
]


@pytest.mark.parametrize("rules", SMALL, ids=repr)
def test_a_worlds_weight_is_the_chance_of_the_opponents_choices(rules):
    agent, world = NetworkAgent(rules, random_actor(rules).export()), new_tables(1)[0]
    for key, game in enumerate(games_in_progress(rules, 30)):
        packed, known = pack(rules), table_of(game)[0]
        redeal_hidden(packed, known, game.seat, key, world)
        hands = [cards_in(hand) for hand in world.hands[: rules.players]]
        replay = Game(rules=rules, dealer=game.dealer, hands=hands)
        expected = 1
        for _, move in game.moves:
            logits = logits_by_action(agent, replay)
            odds = {action: np.exp(beliefs._SHARPNESS * x) for action, x in logits.items()}
            chance = odds[move] / sum(odds.values())
            chance += beliefs._WHIM * (1 / len(odds) - chance)
            expected *= 1 if replay.seat == game.seat else chance
            replay.play(move)
        found = weigh(packed, packed, agent.new_net(), known, world, 0.0)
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
