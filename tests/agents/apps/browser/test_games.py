"""Whole games through the server: saving them, the results, and agents that misbehave."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import FIXTURES, ROOT, wait_until

import fantan_agents
from fantan_agents.apps.browser import live_games, results, saved_games
from fantan_agents.apps.browser.page_data import frame_of, ledger_of
from fantan_agents.apps.browser.threads import MOST_OVERDUE
from fantan_agents.support.statistics import estimate
from fantan_env import Game, Rules, limits

TWO_AGENTS = {"rules": {"players": 2}, "players": ["greedy"] * 2}


def at_a_choice(client, state):
    while len(state["legal"]) < 2:
        state = client.step(state)
    return state


@pytest.mark.parametrize(
    "rules",
    [
        {"players": 2},
        {"players": 8, "voluntary_pass": True},
        {"variant": "sevens"},
        {"variant": "badam_satti", "players": 5},
        {"variant": "cinquillo", "series_to": 4},
        {"variant": "mini", "series_to": 5, "voluntary_pass": True},
    ],
    ids=str,
)
def test_a_whole_game_is_played_and_recorded(serve, rules):
    client = serve()
    state = client.until(client.start("random", **rules), "over")
    record = (client.folder / "game-1.txt").read_text()
    game, ledger = Game.from_record(record), state["ledger"]["seats"]
    assert (game.over, game.rules, client.ok("games/1/record")) == (True, Rules(**rules), record)
    assert f"Seed {state['seed']}; seat 0: you, seat 1: random-v1" in record
    assert [seat["total_chips"] for seat in ledger] == game.chips
    assert [seat["total_points"] for seat in ledger] == game.scores
    assert all(sum(item["chips"] for item in seat["items"]) == seat["chips"] for seat in ledger)
    assert client.ok("results")["rows"][0]["plain"] == {"mean": game.returns()[0]}


def test_every_move_of_an_opponent_has_a_frame(serve):
    client = serve()
    state, turns = client.start(seed=4), []
    while state["status"] != "over":
        state = client.step(state)
        turns += [frame["turn"] for frame in state["frames"]]
    assert turns == list(range(1, len(state["moves"]) + 1))


def test_watching_shows_every_hand_and_goes_a_move_at_a_time(serve):
    client = serve()
    state = client.ok("games", {"rules": {"players": 3}, "players": ["greedy", "random", "expert"]})
    state = client.step(client.step(state))
    assert (state["you"], len(state["moves"])) == (None, 2)
    assert all(seat["hand"] for seat in state["frames"][-1]["seats"])
    assert "not your turn" in client.refusal("games/1/coach", {"at": 2}, 409)
    assert client.ok("results")["rows"] == []


def test_a_game_goes_on_after_a_restart_as_if_there_had_been_none(serve):
    unbroken, client = serve(folder="unbroken"), serve()
    rules = {"seed": 7, "variant": "mini", "series_to": 6}
    unbroken.until(unbroken.start("random", **rules), "over")
    state = client.start("random", **rules)
    for stop in ("your_move", "between_deals", "waiting", "over"):
        state = client.until(state, stop)
        client.stop()
        client = serve()
        assert client.ok("games/1") == state | {"frames": state["frames"][-1:]}
    assert client.ok("games/1/record") == unbroken.ok("games/1/record")
    assert client.start()["game"] == 2


def test_table_format_1_goes_on(serve, tmp_path):
    (tmp_path / "games").mkdir()
    shutil.copy(FIXTURES / "table-1.json", tmp_path / "games" / "game-3.json")
    client = serve()
    state = client.ok("games/3")
    frame = state["frames"][-1]
    assert (state["status"], state["aids"]) == ("your_move", ["chosen seed", "take-back"])
    assert (frame["deal"], frame["turn"]) == (2, 12)
    assert " ".join(frame["seats"][0]["hand"]) == "Ac Tc Qc 2d 3d 5d 6d 9d 5h 8h 9h Th Jh 3s Js Ks"
    assert client.until(state, "over")["seed"] == "11"


def test_table_format_2_goes_on(serve, tmp_path):
    (tmp_path / "games").mkdir()
    shutil.copy(FIXTURES / "table-2.json", tmp_path / "games" / "game-1.json")
    client = serve()
    state = client.ok("games/1")
    frame = state["frames"][-1]
    assert (state["aids"], state["you"], frame["deal"], frame["turn"]) == (["retry"], 1, 2, 5)
    assert " ".join(frame["seats"][1]["hand"]) == "Ac 2c 3c 4c 5c 9c 9d Td Ah 3h 4h 8h 9h 9s Ts"
    assert client.until(state, "over")["seed"] is None


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"version": 3}, "version 3.*upgrade"), ({"players": 3}, "it is damaged")],
)
def test_a_saved_game_that_cannot_be_read_is_left_alone(serve, tmp_path, change, complaint):
    (tmp_path / "games").mkdir()
    file = tmp_path / "games" / "game-1.json"
    text = json.dumps(json.loads((FIXTURES / "table-1.json").read_text()) | change)
    file.write_text(text)
    with pytest.warns(UserWarning, match=f"game-1.json cannot be read: .*{complaint}"):
        client = serve()
    assert (client.start()["game"], file.read_text()) == (2, text)
    assert client.ok("results")["damaged"] == [client.refusal("games/1")]
    assert client.ok("menu")["damaged"] == [1]


def test_a_saved_game_cannot_bring_in_an_agent_that_is_not_on_offer(serve, policies):
    policies.low = lambda seen: int(np.argmax(seen["action_mask"]))
    state = serve("policies:low").start("policies:low", seed=4)
    client = serve()
    assert "--against" in client.refusal("games/1/go-on", {"at": 0})
    searching = {"rules": {"players": 2}, "players": [None, "expert-v1@800"]}
    assert "--against" in client.refusal("games", searching)
    assert client.ok("games/1") == state


def test_a_game_against_an_agent_that_has_been_removed_opens_but_cannot_go_on(serve):
    client = serve()
    client.until(client.start(seed=4), "over")
    client.until(client.start(seed=4), "your_move")
    client.start(seed=4)
    paths = ("games/1", "games/1/record", "games/2", "games/3", "results")
    before = json.dumps([client.ok(path) for path in paths])
    for file in client.folder.glob("*.json"):
        file.write_text(file.read_text().replace("heuristic-v1", "search-v1"))
    files = {file: file.read_bytes() for file in client.folder.iterdir()}

    client = serve()
    for number, path, fields in [
        (1, "take-back", {}),
        (2, "move", {"move": "7h"}),
        (3, "go-on", {}),
    ]:
        body = {"at": client.ok(f"games/{number}")["at"], **fields}
        why = client.refusal(f"games/{number}/{path}", body)
        assert "'search-v1' is not on offer here: this release lacks that version" in why
        assert why.endswith("start a new game against search-v2")
    after = json.dumps([client.ok(path) for path in paths])
    assert after == before.replace("heuristic-v1", "search-v1")
    assert {file: file.read_bytes() for file in client.folder.iterdir()} == files


def test_a_stale_or_illegal_move_changes_nothing_and_says_why(serve):
    client = serve()
    state = client.until(client.start(seed=4), "your_move")
    before, at = client.ok("games/1"), {"at": state["at"]}
    assert state["refusals"]["3c"] == "You cannot play 3c: 4c is not on the table yet."
    assert state["refusals"]["pass"] == "You cannot pass: 8c or 7d or 7h or 7s must be played."
    for path, body, status, why in [
        ("move", at | {"move": "3c"}, 409, "4c is not on the table yet"),
        ("move", at | {"move": "pass"}, 409, "8c or 7d or 7h or 7s must be played"),
        ("move", at | {"move": "seven"}, 400, "is not a card"),
        ("move", {"at": 0, "move": "7h"}, 409, "has moved on"),
        ("move", {"move": "7h"}, 400, "needs 'at'"),
        ("go-on", at, 409, "no agent is to move"),
        ("next-deal", at, 409, "no deal is waiting"),
        ("take-back", at, 409, "no move to take back"),
    ]:
        assert why in client.refusal(f"games/1/{path}", body, status)
    assert client.ok("games/1") == before

    with ThreadPoolExecutor(4) as clicks:
        moves = [at | {"move": card} for card in state["legal"]]
        answers = list(clicks.map(client.call, ["/api/games/1/move"] * 4, moves))
    assert sorted(status for status, *_ in answers) == [200, 409, 409, 409]
    assert len(client.ok("games/1")["moves"]) == len(state["moves"]) + 1


def test_a_move_that_cannot_be_saved_is_not_made(serve, monkeypatch):
    def full(path, data):
        raise OSError(28, "No space left on device")

    client = serve()
    state = client.start(seed=4)
    with monkeypatch.context() as patch:
        patch.setattr(saved_games, "write_atomically", full)
        assert "No space left" in client.refusal("games/1/go-on", {"at": 0}, 507)
        assert "No space left" in client.refusal("games", TWO_AGENTS, 507)
    assert (client.ok("games/1"), serve().ok("menu")["damaged"]) == (state, [])
    monkeypatch.setattr(saved_games, "MOST_GAMES", 1)
    assert "is full" in client.refusal("games", TWO_AGENTS)


def test_the_coach_gives_the_analysis_of_the_persons_observation(serve):
    client = serve()
    players = ["heuristic", "greedy", None, "heuristic"]
    state = at_a_choice(client, client.ok("games", {"rules": {}, "players": players, "seed": 7}))
    game = Game(seed=7)
    for move in state["moves"]:
        game.play(move["move"])
    leftward = ["heuristic", "heuristic", "greedy"]
    expected = fantan_agents.analyse(
        game.observe(2), game.rules, opponents=leftward, then="expert", stray=0.1, seed=0
    )

    advice = client.do(state, "coach")
    assert advice["best"] == game.rules.name(expected.best)
    assert {game.rules.action(move): value["mean"] for move, value in advice["values"].items()} == {
        action: value.mean for action, value in expected.values.items()
    }
    assert advice["best"] not in advice["close"]
    hidden = [card for seat in (0, 1, 3) for card in game.hand(seat)]
    assert advice["beliefs"].keys() == set(map(game.rules.name, hidden))
    cards_each = np.sum(list(advice["beliefs"].values()), axis=0)
    sizes = [len(game.hand(seat)) * (seat != 2) for seat in range(4)]
    assert cards_each == pytest.approx(sizes, abs=0.05)
    card = game.rules.name(hidden[0])
    assert advice["beliefs"][card][3] == pytest.approx(expected.beliefs[1, hidden[0]], abs=1e-3)


@pytest.mark.parametrize("place", [0, -1], ids=["best", "worst"])
def test_the_review_agrees_with_the_coach_and_knows_the_opponents(serve, place):
    client, advised = serve(), []
    players = [None, "random", "search"]
    state = client.ok("games", {"rules": {"variant": "mini"}, "players": players, "seed": 3})
    while (state := client.until(state, "your_move", "over"))["status"] != "over":
        advice = client.do(state, "coach")
        advised += [advice] * (len(state["legal"]) > 1)
        state = client.do(client.ok("games/1"), "move", move=list(advice["values"])[place])
    found = client.ok("records/review?seat=0", client.ok("games/1/record").encode())
    assert (found["opponents"][1:], found["stand_ins"]) == (["random-v1", "expert-v2"], [0, 2])
    assert advised
    for advice, move in zip(advised, found["moves"], strict=True):
        values = [value["mean"] for value in advice["values"].values()]
        assert move["loss"] == values[0] - values[place]
        assert move["mistake"] == (move["played"] not in (advice["best"], *advice["close"]))
        assert all(advice[key] == (found | move)[key] for key in advice.keys() - {"aids"})


def test_taking_back_returns_to_the_last_choice_and_the_opponents_answer_alike(serve):
    client = serve()
    choice = at_a_choice(client, client.start("random", seed=4))
    later = client.step(client.step(choice))
    back = client.do(later, "take-back")
    assert (back["moves"], back["legal"]) == (choice["moves"], choice["legal"])
    assert "has moved on" in client.refusal("games/1/go-on", {"at": choice["at"]}, 409)
    assert client.step(client.step(back))["moves"] == later["moves"]


@pytest.mark.parametrize("seed", [None, 4])
def test_a_finished_game_can_be_taken_back_but_a_counted_result_stands(serve, seed):
    client, end = serve(), {"can_take_back": False}
    while not end["can_take_back"]:  # A hand may offer no choice at all.
        end = client.until(client.start(seed=seed), "over")
    (before,) = client.ok("results")["rows"]
    back = client.do(end, "take-back")
    assert (back["game"], len(back["legal"]) > 1) == (end["game"] + (seed is None), True)
    assert "take-back" in back["aids"]
    assert client.until(back, "over")["moves"] == end["moves"]
    assert client.ok("results")["rows"][0]["plain"] == before["plain"]


@pytest.mark.parametrize("rules", [{}, {"series_to": 100}])
def test_a_learner_never_plays_a_deal_that_it_has_been_shown(serve, policies, rules):
    known = []

    class Noting:
        deals = 0

        def act(self, seen):
            known.append(self.deals)
            return int(np.argmax(seen["action_mask"]))

        def deal_over(self, deal):
            self.deals += 1

    policies.Noting = Noting
    client = serve("policies:Noting")
    end = client.until(client.start("policies:Noting", seed=4, **rules), "over", "between_deals")
    again = client.ok("records/retry?turn=0", client.ok("games/1/record").encode())
    for state in (client.do(end, "take-back"), again):
        known.clear()
        assert client.until(state, "over", "between_deals")["moves"] == end["moves"]
        assert set(known) == {0}


def test_any_position_of_a_record_can_be_tried_again(serve):
    client = serve()
    header, rest = (ROOT / "tests" / "games" / "series.txt").read_text().split("\n", 1)
    record = f"{header}\n# seat 0: greedy-v1, seat 1: you, seat 2: ./nowhere\n{rest}"
    position = [game for game in Game.replay(record) if game.deal == 2][5]
    state = client.ok("records/retry?deal=2&turn=5&seat=1", record.encode())
    frame, stranger = state["frames"][-1], state["players"][2]
    assert (state["players"][:2], state["aids"]) == (["greedy-v1", None], ["retry"])
    assert stranger.startswith(("expert-v", "heuristic-v"))
    assert (frame["deal"], frame["turn"], frame["to_move"]) == (2, 5, position.seat)
    assert frame["seats"][1]["hand"] == [*map(position.rules.name, position.hand(1))]
    assert [seat["score"] for seat in frame["seats"]] == position.scores
    assert serve().ok("games/1") == state
    for query, why in [("turn=999", "turn must be"), ("seat=8", "seat must"), ("deal=9", "deal")]:
        assert why in client.refusal(f"records/retry?{query}", record.encode())


def test_a_retry_keeps_an_opponent_with_a_long_name(serve, policies):
    name = f"policies:{'long' * 25}"
    setattr(policies, "long" * 25, lambda seen: int(np.argmax(seen["action_mask"])))
    record = Game(players=2, seed=0).record(f"seat 0: you, seat 1: {name}")
    assert serve(name).ok("records/retry", record.encode())["players"] == [None, name]


def test_practice_is_kept_apart_from_the_running_result(serve):
    client = serve()

    def reward(state):
        return client.until(state, "over")["ledger"]["seats"][0]["chips"]

    def with_help(action):
        state = {"status": "over"}
        while state["status"] == "over":  # A hand may offer no choice at all.
            state = client.start()
            while len(state["legal"]) < 2 and state["status"] != "over":
                state = client.step(state)
            counted.extend([reward(state)] if state["status"] == "over" else [])
        client.do(state if action == "coach" else client.step(state), action)
        return reward(client.ok(f"games/{state['game']}"))

    counted = [reward(client.start()) for _ in range(5)]
    practice = [with_help("coach"), with_help("take-back"), reward(client.start(seed=1))]
    client.start()
    reward(client.start("greedy"))

    greedy, row = serve().ok("results/luck-free")["rows"]
    assert (greedy["against"], greedy["luck_free_note"]) == ("greedy-v1", "It needs two games")
    assert (row["games"], row["practice_games"], row["unfinished"]) == (len(counted), 3, 1)
    assert row["plain"] == pytest.approx(
        vars(estimate(np.array(counted), limits.return_bounds(Rules())))
    )
    assert row["practice"]["mean"] == pytest.approx(np.mean(practice))
    assert row["luck_free"]["low"] < row["luck_free"]["mean"] < row["luck_free"]["high"]


def test_a_win_rate_over_few_games_is_within_what_can_happen(serve):
    client, row = serve(), {"plain": {}}
    while "low" not in row["plain"]:  # until one game is won and another lost
        client.until(client.start(variant="mini", players=2, reward="win"), "over")
        (row,) = client.ok("results")["rows"]
    (row,) = client.ok("results/luck-free")["rows"]
    assert row["plain"]["low"] == -1 or row["plain"]["high"] == 1
    assert all(-1 <= row[name]["low"] < row[name]["high"] <= 1 for name in ("plain", "luck_free"))


def test_a_failing_agent_ends_only_its_own_game_and_the_record_is_saved(serve, policies, capsys):
    def failing(observation):
        raise RuntimeError("secret detail")

    policies.failing = failing
    client = serve("policies:failing")
    other = client.start()
    state = client.until(client.start("policies:failing", seed=4), "failed")
    assert state["failed"] == "policies:failing"
    record = (client.folder / "game-2.txt").read_text()
    assert "Ended early: policies:failing failed" in record
    assert Game.from_record(record).seat == 1
    assert "RuntimeError: secret detail (" in capsys.readouterr().err
    assert "secret detail" not in repr(client.heard)
    assert "the game is over" in client.refusal("games/2/go-on", {"at": state["at"]}, 409)
    client.until(other, "over")


def test_fifty_games_go_on_while_an_agent_thinks(serve, policies, monkeypatch):
    thinking, may_answer = threading.Event(), threading.Event()

    def slow(observation):
        thinking.set()
        may_answer.wait()
        return int(np.argmax(observation["action_mask"]))

    policies.slow, slow.stateless = slow, True
    monkeypatch.setattr(live_games, "_MOST_OPEN", 10)
    client = serve("policies:slow")
    stuck = client.start("policies:slow", seed=4)
    with ThreadPoolExecutor(10) as pool:
        asked, asked_again = (pool.submit(client.step, stuck) for _ in range(2))
        try:
            thinking.wait(60)
            games = [client.start("random", seed=1, variant="mini") for _ in range(49)]
            ends = list(pool.map(lambda state: client.until(state, "over")["moves"], games))
            assert ends == [ends[0]] * 49
            assert client.ok("games/1") == stuck
            assert len(client.games._open) == 10
        finally:
            may_answer.set()
    assert asked.result() == asked_again.result()
    assert asked.result()["status"] == "your_move"


def test_a_hung_move_costs_its_own_game_and_only_a_few_threads_may_hang(serve, policies, capsys):
    hung, hangs, may_answer = [], threading.Event(), threading.Event()

    def hanging(seen):
        if hangs.is_set():
            hung.append(1)
            may_answer.wait()
        return int(np.argmax(seen["action_mask"]))

    def after_the_first_replies(patience):
        client.games.agents.patience = patience
        return client.step(client.start("policies:hanging", seed=4))["status"]

    policies.hanging, hanging.stateless = hanging, True
    client = serve("policies:hanging")
    assert after_the_first_replies(60) == "your_move"
    hangs.set()
    assert after_the_first_replies(0.2) == "failed"
    assert "gave no answer in 0.2 seconds" in capsys.readouterr().err
    wait_until(lambda: hung)
    hangs.clear()
    assert after_the_first_replies(60) == "your_move"
    hangs.set()
    assert {after_the_first_replies(0.2) for _ in range(MOST_OVERDUE + 1)} == {"failed"}
    wait_until(lambda: len(hung) >= MOST_OVERDUE)
    assert len(hung) == MOST_OVERDUE
    assert "overdue moves; restart" in capsys.readouterr().err
    may_answer.set()


def test_a_game_against_a_language_model(serve, server):
    model = f"tiny@{server.url}"
    client = serve(model)
    assert client.ok("offer", {"rules": {}})["agents"][0]["name"] == model
    client.until(client.start(model, seed=4, variant="mini"), "over")
    assert Game.from_record(client.ok("games/1/record")).over
    assert {call["model"] for call in server.calls} == {"tiny"}


BOT = "def act(seen):\n    return int(seen['action_mask'].argmax())\n"


def test_a_game_that_two_versions_of_an_agent_played_counts_for_neither(serve, tmp_path):
    file = tmp_path / "bot.py"
    file.write_text(BOT)
    client = serve(f"{file}:act")
    client.until(client.start(f"{file}:act", variant="mini"), "over")
    state = client.until(client.start(f"{file}:act"), "your_move")
    file.write_text(f"{BOT}# changed\n")
    client = serve(f"{file}:act")
    assert client.until(state, "over")["aids"] == ["changed agent"]
    new, old = client.ok("results")["rows"]
    assert (new["games"], new["practice_games"]) == (0, 1)
    assert new["against"] != old["against"]


def test_two_spellings_of_a_path_are_one_agent(serve, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    client = serve("run-1/", "run-1")
    offered = [one["name"] for one in client.ok("offer", {"rules": {}})["agents"]]
    assert [name for name in offered if "run-1" in name] == ["run-1/"]
    client.until(client.start("run-1/", players=3), "over")
    begun = client.start("run-1/", players=3)
    client = serve("./run-1")
    client.until(begun, "over")
    client.until(client.start("./run-1", players=3), "over")
    assert [row["games"] for row in client.ok("results")["rows"]] == [3]


def test_every_unfinished_game_is_listed_and_a_broken_one_is_not_among_them(
    serve, policies, monkeypatch
):
    policies.bot = lambda seen: 99 if broken else int(np.argmax(seen["action_mask"]))
    monkeypatch.setattr(results, "_RECENT", 1)
    client, broken = serve("policies:bot"), False
    client.start("policies:bot", variant="mini")
    client.until(client.start("policies:bot", variant="mini"), "over")
    broken = True
    client.until(client.start("policies:bot", variant="mini"), "failed")
    found = client.ok("results")
    assert [(row["unfinished"], row["ended_early"]) for row in found["rows"]] == [(1, 1)]
    assert [one["game"] for one in found["recent"]] == [3, 1]
    assert [one["game"] for one in client.ok("results/every-game")["recent"]] == [3, 2, 1]


@pytest.mark.filterwarnings("ignore:game-2.json cannot be read")
@pytest.mark.parametrize("when", ["after a look", "before a look", "before a restart"])
@pytest.mark.parametrize("harm", ["removed", "a card", "cut short", "its reward"])
def test_a_damaged_game_is_named_and_left_out_until_it_is_mended(serve, harm, when):
    client = serve()
    for _ in range(3):
        client.until(client.start(variant="mini"), "over")
    file, look = client.folder / "game-2.json", "results/luck-free"
    whole = (client if when == "after a look" else serve()).ok(look)
    state = json.loads(text := file.read_text())
    moves = state["moves"].split()
    spoilt = {"moves": " ".join(["5c", *moves[1:]] if harm == "a card" else moves[:-1])}
    file.write_text(json.dumps(state | ({"reward": 99} if harm == "its reward" else spoilt)))
    if harm == "removed":
        file.unlink()
    client = serve() if when == "before a restart" else client

    found = client.ok(look)
    ((row,), (why,)) = found["rows"], found["damaged"]
    assert (row["games"], "luck_free" in row, why[:26]) == (2, True, "game-2.json cannot be read")
    file.write_text(text)
    assert client.ok(look) == whole


@pytest.mark.parametrize("variant", ["cinquillo", "sevens", "badam_satti"])
def test_the_rules_explain_any_points_that_the_ledger_shows(serve, variant):
    setting = serve().start(variant=variant)["setting"]
    assert setting["about_points"]
    assert any(" left in a hand" in line for line in setting["lesson"])


def test_the_last_ledger_of_a_series_stars_its_winners_and_names_each_side_of_a_fine(serve):
    games = (Game(variant="mini", series_to=4, seed=seed) for seed in range(99))
    for game in games:
        while not game.over:
            game.play(game.legal_actions()[0])
        if game.winner not in game.winners():
            break
    assert ledger_of(game)["starred"] == frame_of(game, 0)["starred"] == game.winners()
    assert game.winner not in game.winners()

    fined = Game.from_record((ROOT / "tests" / "games" / "fines.txt").read_text())
    items = [one for seat in ledger_of(fined)["seats"] for one in seat["items"]]
    sides = {(one["chips"] > 0, one["reason"][:10]) for one in items if one["other"] is not None}
    assert sides == {(True, "blocked by"), (False, "fine for a")}


def test_with_fines_the_usual_opponent_keeps_the_rules_and_the_others_are_explained(serve):
    client = serve()
    offer = client.ok("offer", {"rules": {"voluntary_pass": True, "series_to": 50}})
    agents = {one["name"]: one for one in offer["agents"]}
    assert agents["expert-v2"]["traits"] == ["bluffs"]
    assert agents["adaptive-v1"]["traits"] == ["bluffs", "learns"]
    assert "on Fan Tan, 4 players, with fines, series to 50 points;" in agents["expert-v2"]["note"]
    assert "Rules(" not in str(offer)
    assert client.ok("offer", {"rules": {}})["usual"] == "expert-v2"

    client.until(client.start(offer["usual"], seed=3, voluntary_pass=True), "over")
    paid = Game.from_record(client.ok("games/1/record")).payments()
    assert not any(one.is_fine for one in paid)
    fines = {one["title"]: one["fines"]["allowed"] for one in client.ok("menu")["variants"]}
    assert (fines["Fan Tan"], fines["Cinquillo"]) == (True, False)


def test_each_earlier_step_of_a_watched_game_can_be_seen_again(serve):
    client, rules = serve(), {"variant": "mini", "series_to": 4}
    seen = [client.ok("games", {"rules": rules, "players": ["random"] * 3, "seed": 1})]
    while seen[-1]["status"] != "over":
        seen.append(client.step(seen[-1]))
    assert any(state["status"] == "between_deals" for state in seen)
    for step, state in enumerate(seen):
        assert client.ok(f"games/1/steps/{step}") == state | {"at": seen[-1]["at"]}
    client.start()
    assert "between agents" in client.refusal("games/2/steps/0", status=409)
