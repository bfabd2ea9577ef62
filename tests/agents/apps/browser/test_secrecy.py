"""Until a deal ends, nothing that the server says depends on a hidden card."""

import functools

import numpy as np
import pytest
from helpers import dealt_hands

from fantan_env import PASS, Game, Rules

TRIED = range(0, 53, 4)  # moves, the pass among them


@pytest.fixture
def everything_heard(serve, policies, monkeypatch):
    """Deal a game's hands, make its moves, and ask for all that can be asked on the way."""

    def run(game, folder):
        rules, script = game.rules, iter(action for seat, action in game.moves if seat)
        policies.scripted = lambda observation: next(script)
        policies.scripted.stateless = True  # so that the seats share the script
        dealt = functools.partial(Game, dealer=game.dealer, hands=dealt_hands(game))
        monkeypatch.setattr("fantan_agents.apps.hosted_game.Game", dealt)
        client = serve("policies:scripted", folder=folder)
        state = client.start("policies:scripted", **rules.keywords())
        while True:
            at, turn = {"at": state["at"]}, len(state["moves"])
            for path in ("games/1", "games/1/record", "menu", "results"):
                client.call(f"/api/{path}")
            client.call("/api/games/1/move", {"at": -1, "move": "7h"})
            for move in map(rules.name, TRIED if turn < 9 else ()):
                if move not in state["legal"] and (move != "pass" or state["legal"]):
                    client.call("/api/games/1/move", at | {"move": move})
            if turn == len(game.moves):
                client.call("/api/games/1/coach", at)
                return state, sorted(client.heard, key=repr)
            if state["status"] == "your_move":
                state = client.do(state, "move", move=rules.name(game.moves[turn][1]))
            else:
                state = client.step(state)

    return run


def played_at_random(rules, seed, enough):
    game, draws = Game(rules=rules, seed=seed), np.random.default_rng(seed)
    while not enough(game):
        game.play(int(draws.choice(game.legal_actions())))
    return game


def had_a_choice(game):
    """For each of the opponents' turns."""
    positions = list(Game.replay(game.record()))[:-1]
    return [len(one.legal_actions()) > 1 for one in positions if one.seat]


@pytest.mark.parametrize("fines", [False, True])
def test_responses_are_the_same_whatever_the_hidden_cards(everything_heard, fines):
    def at_a_choice(game):
        return len(game.moves) > 20 and game.seat == 0 and len(game.legal_actions()) > 1

    game = played_at_random(Rules(voluntary_pass=fines), 5, at_a_choice)
    twins = (game.resample(0, seed=seed) for seed in range(99))
    twin = next(one for one in twins if had_a_choice(one) != had_a_choice(game))
    assert any(seat and action == PASS for seat, action in game.moves)

    state, heard = everything_heard(game, "one")
    assert everything_heard(twin, "other")[1] == heard
    assert (state["seed"], state["has_record"], state["ledger"]) == (None, False, None)
    statuses = {(path.rpartition("/")[2], status) for path, status, *_ in heard}
    assert {("coach", 200), ("record", 409), ("move", 409)} <= statuses
    assert ("record", 200) not in statuses


def test_a_finished_deal_of_a_series_tells_nothing_of_the_next(everything_heard):
    ended = played_at_random(Rules(series_to=100), 2, lambda game: game.last_deal).last_deal
    state, heard = everything_heard(ended, "one")
    assert everything_heard(ended, "other")[1] == heard  # though each server drew its own seed
    assert (state["status"], state["seed"]) == ("between_deals", None)
    (record,) = (text for path, status, _, text in heard if "record" in path and status == 200)
    assert record.count("dealer:") == 1
    assert "Seed" not in record


def test_in_a_later_deal_the_record_holds_only_the_finished_ones(serve):
    client = serve()
    state = client.step(client.until(client.start(series_to=100), "between_deals"))
    assert state["frames"][-1]["deal"] == 2
    assert [seat["hand"] is None for seat in state["frames"][-1]["seats"]] == [0, 1, 1, 1]
    assert client.ok("games/1/record").count("dealer:") == 1
    assert "no move to take back" in client.refusal("games/1/take-back", {"at": state["at"]}, 409)
