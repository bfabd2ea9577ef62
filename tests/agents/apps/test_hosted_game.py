"""The game that the terminal and the browser share."""

import pytest

import fantan_agents
from fantan_agents.apps.hosted_game import HostedGame, price_of_a_pass
from fantan_env import PASS, Game, IllegalMoveError, Rules
from fantan_env.game.keys import child_key

RULES = Rules(variant="mini", series_to=6)


@pytest.mark.parametrize("sees_forced_turns", [False, True])
def test_one_agent_plays_as_a_seeded_agent_in_each_seat_would(sees_forced_turns):
    shared, *own = (fantan_agents.load("random", rules=RULES) for _ in range(4))
    shared.sees_forced_turns = sees_forced_turns
    for seat, agent in enumerate(own):
        agent.seed(child_key(9, seat))
    game, moves = Game(rules=RULES, seed=9), []
    while not game.over:
        legal = game.legal_actions()
        asked = sees_forced_turns or len(legal) > 1
        moves.append(own[game.seat].act(game.observe(game.seat)) if asked else legal[0])
        hosted = HostedGame(RULES, ["random"] * 3, 9, moves[:-1])
        hosted.seat([shared] * 3)
        assert hosted.next_move() == moves[-1]
        game.play(moves[-1])


def test_a_finished_deal_stays_on_the_table_until_the_next_is_dealt():
    hosted = HostedGame(RULES, [None, "a", "b"], 9)
    start = hosted.copy()
    while not hosted.play(hosted.game.legal_actions()[0]):
        pass
    assert (hosted.game.deal, hosted.can_take_back, start.game.moves) == (1, True, [])
    with pytest.raises(IllegalMoveError, match="has not been dealt"):
        hosted.play(0)
    hosted.deal_next()
    assert (hosted.game.deal, hosted.game.moves, hosted.can_take_back) == (2, [], False)


@pytest.mark.parametrize("seed", range(12))
def test_the_price_of_a_pass_is_what_the_ledger_then_charges(seed):
    game = Game(seed=seed, voluntary_pass=True)
    while len(game.moves) < seed or len(game.legal_actions()) < 2:
        game.play(game.legal_actions()[0])
    seat, said = game.seat, price_of_a_pass(game)
    game.play(PASS)
    while not game.over:
        game.play(min(game.legal_actions()))
    fines = sum(one.chips for one in game.payments() if one.payer == seat and one.is_fine)
    price = game.rules.pass_stake + fines
    assert said == f"A pass costs {price} chips{', since you hold a 7' * (price > 3)}."


def test_a_pass_that_is_free_or_not_allowed_has_no_price():
    assert price_of_a_pass(Game(variant="sevens", voluntary_pass=True, seed=0)) is None
    assert price_of_a_pass(Game(variant="sevens", seed=0)) is None
