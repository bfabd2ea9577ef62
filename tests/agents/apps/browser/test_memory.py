"""An agent that learns remembers the folder's finished games, whatever has happened meanwhile."""

import itertools
import json

import numpy as np
import pytest

from fantan_agents.apps.browser import live_games, saved_games
from fantan_env import Game

NAME = "policies:Noting"


class Table:
    """A person against one agent, which notes the moves of each deal that it is shown."""

    def __init__(self, serve, policies):
        self.known, self.shown, self.fatal, table = [], [], [], self

        class Noting:
            deals = ()

            def act(self, seen):
                table.known = list(self.deals)
                return int(np.argmax(seen["action_mask"]))

            def deal_over(self, deal):
                if cards_of(deal) in table.fatal:
                    raise KeyError("that deal")
                self.deals += (cards_of(deal),)
                table.shown.append(self.deals[-1])

        policies.Noting, self._serve = Noting, serve
        self.restart()

    def restart(self):
        self.client = self._serve(NAME)

    def begin(self, **given):
        return self.client.start(NAME, players=2, suits=2, **given)

    def finish(self, state):
        """The games that the agent knew of, as it played this one."""
        self.end = self.client.until(state, "over")
        records = sorted(self.client.folder.glob("*.txt"), key=lambda one: int(one.stem[5:]))
        deals = [(cards_of(Game.from_record(one.read_text())), one) for one in records[::-1]]
        return [int(dict(deals)[deal].stem[5:]) for deal in self.known]


def cards_of(game):
    return tuple(action for _, action in game.moves)


@pytest.fixture
def table(serve, policies, monkeypatch):
    drawn = itertools.count(1000)
    monkeypatch.setattr(live_games, "checked_seed", lambda seed: seed or next(drawn))
    return Table(serve, policies)


def test_games_in_a_row_are_each_shown_once(table):
    assert [table.finish(table.begin()) for _ in range(3)] == [[], [1], [1, 2]]
    assert table.finish(table.begin(seed=7)) == []
    assert table.finish(table.begin()) == [1, 2, 3, 4]
    assert len(table.shown) == 6  # The seeded game was shown to its own agent too.


def test_a_fault_over_an_earlier_game_costs_only_that_memory(table, capsys):
    assert [table.finish(table.begin()) for _ in range(2)] == [[], [1]]
    table.fatal = table.shown[:1]
    table.restart()
    assert table.finish(table.begin()) == [2]
    assert f"Game 1 is not remembered: in deal_over, {NAME} raised" in capsys.readouterr().err


def test_a_fault_over_a_deal_of_this_game_is_put_down_to_the_agent_that_learns(table):
    request = {"rules": {"players": 3, "series_to": 99}, "players": [None, "greedy", NAME]}
    state = table.client.until(table.client.ok("games", request), "between_deals")
    table.fatal = table.shown
    table.restart()
    assert table.client.until(state, "failed", "over")["failed"] == NAME


def test_it_remembers_past_a_restart_even_in_the_middle_of_a_game(table):
    table.finish(table.begin())
    table.restart()
    assert table.finish(table.begin()) == [1]
    begun = table.client.step(table.client.step(table.begin()))
    table.restart()
    assert table.finish(begun) == [1, 2]


def test_an_abandoned_game_costs_nothing_and_takes_its_place_when_it_is_finished(table):
    table.finish(table.begin())
    abandoned = table.client.step(table.client.step(table.begin()))
    assert table.finish(table.begin()) == [1]
    assert table.finish(abandoned) == [1]
    assert table.finish(table.begin()) == [1, 2, 3]


def test_it_remembers_past_a_game_that_could_not_be_saved(table, monkeypatch):
    def full(path, data):
        raise OSError(28, "No space left on device")

    table.finish(table.begin())
    with monkeypatch.context() as patch:
        patch.setattr(saved_games, "write_atomically", full)
        request = {"rules": {"players": 2, "suits": 2}, "players": [None, NAME]}
        table.client.refusal("games", request, 507)
    assert table.finish(table.begin()) == [1]


def test_other_tables_and_damaged_games_teach_it_nothing(table):
    table.client.until(table.client.start("greedy", players=2, suits=2), "over")
    table.client.until(table.begin(ante=2), "over")
    assert [table.finish(table.begin()) for _ in range(2)] == [[], [3]]
    file = table.client.folder / "game-3.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"moves": "2c"}))
    table.restart()
    assert table.finish(table.begin()) == [4]


def test_it_has_never_been_shown_the_shuffle_that_it_plays(table):
    table.finish(table.begin())
    assert table.finish(table.begin()) == [1]
    end, record = table.end, table.client.ok("games/2/record").encode()
    assert table.finish(table.begin(seed=int(end["seed"]))) == []
    assert table.finish(table.client.ok("records/retry", record)) == []
    # Its last choice may leave the agent no turn, so the game is taken back to its first.
    while end["can_take_back"]:
        end = table.client.do(end, "take-back")
    table.known = None
    assert (end["game"], table.finish(end)) == (5, [1])


def test_adaptive_plays_after_a_restart_as_it_would_have_without(serve, monkeypatch):
    seeds = iter([*range(4)] * 2)
    monkeypatch.setattr(live_games, "checked_seed", lambda _: next(seeds))
    styles = []
    for folder in ("unbroken", "restarted"):
        client = serve(folder=folder)
        for _ in range(4):
            client = serve(folder=folder) if folder == "restarted" else client
            client.until(client.start("adaptive", players=2), "over")
        (adaptive,) = client.games._open[4].hosted.sitting.driver.players
        styles.append(adaptive._posteriors[0])
    assert [len(one.deals) for one in styles] == [4, 4]
    assert np.array_equal(styles[0].fit, styles[1].fit)
