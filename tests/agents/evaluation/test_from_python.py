"""Comparisons, leagues, the suite and reports, through the public names."""

import itertools
import json
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES

import fantan_agents
from fantan_agents import Report, compare, evaluate, league, suite
from fantan_env import FanTanError, Game, Rules


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lowest(seen):
    return int(seen["action_mask"].argmax())


def highest(seen):
    return int(np.flatnonzero(seen["action_mask"])[-1])


@pytest.mark.parametrize(
    ("play", "words"),
    [
        (lambda **size: compare(["greedy", "random"], "random", **size), "--against random"),
        (lambda **size: league(["greedy", "random"], **size), "--league"),
    ],
)
def test_python_and_the_command_find_the_same(fantan, play, words):
    words = f"greedy random {words} --deals 30 --players 3,5 --json out.json --csv out.csv"
    printed = fantan("evaluate", *words.split())
    report = play(deals=30, players=[3, 5])
    assert report.document == json.loads(Path("out.json").read_text())
    assert (f"{report}\n", report.csv()) == (printed, Path("out.csv").read_bytes().decode())


def test_rows_go_straight_into_a_data_frame():
    import pandas as pd

    methods = {"edges": [lowest, highest], "bots": ["greedy", "heuristic"]}
    report = compare({"chance": "random"}, methods=methods, deals=20)
    results = pd.DataFrame(report.rows()).set_index("agent")
    assert list(results.index) == ["chance", "edges #1", "edges #2", "greedy-v1", "heuristic-v1"]
    alone = evaluate(highest, deals=20).chips
    assert tuple(results.loc["edges #2", ["chips", "chips_low"]]) == (alone.mean, alone.low)
    sizes = {"seats": 20, "leaderboard": 5, "comparisons": 10, "methods": 2, "ratings": 0}
    for table, size in (sizes | {"method_comparisons": 1, "results": 5}).items():
        rows = report.rows(table)
        assert len(rows) == size
        assert {type(cell) for row in rows for cell in row.values()} <= {str, int, float}


def test_a_report_is_saved_opened_and_pickled():
    report = suite(["greedy"], players=3, deals=5, out=["a.json", Path("a.HTML")])
    report.save("b.csv", html="page.html")
    assert Path("page.html").read_bytes() == Path("a.HTML").read_bytes()
    for again in (Report.open("a.json"), pickle.loads(pickle.dumps(report))):
        assert again.csv() == Path("b.csv").read_bytes().decode()
        assert again.rows("leaderboard") == report.rows("leaderboard")
    with pytest.raises(FanTanError, match=r"does not end in \.csv"):
        report.save(csv="a.json")


def test_different_objects_of_one_name_are_told_apart():
    one, other = (lambda seen: lowest(seen)), (lambda seen: highest(seen))
    rows = compare([one], tables=[one, other], deals=10).rows()
    assert [(row["against"], row["chips"] == 0) for row in rows] == [
        ("<lambda>", True),
        ("<lambda> (2)", False),
    ]


@pytest.mark.parametrize("rules", [Rules(players=3), Rules(series_to=12, reward="chips")], ids=repr)
def test_the_worst_games_are_those_that_were_played(rules):
    asked, chance = set(), random.SystemRandom()

    def unrepeatable(seen):
        action = chance.choice(np.flatnonzero(seen["action_mask"]))
        asked.add((seen["observation"].tobytes(), action))
        return action

    table = ["random", "heuristic", "random"][: rules.players - 1]
    result = evaluate(unrepeatable, table, rules=rules, deals=8, batch_size=3)
    calls, records = len(asked), result.worst(100)
    assert (len(asked), len(records)) == (calls, 8 * rules.players)
    chips, deals = [], 0
    for record in records:
        seat, game = int(record.split(" in seat ")[1][0]), Game.from_record(record)
        chips, deals = [*chips, game.chips[seat]], deals + game.deal
        positions = list(Game.replay(record))
        for before, after in itertools.pairwise(positions):
            if before.seat == seat and before.deal == after.deal:
                assert (before.observe(seat)["observation"].tobytes(), after.moves[-1][1]) in asked
    assert chips == sorted(chips)
    assert sum(chips) / deals == pytest.approx(result.chips.mean)


def test_the_worst_games_do_not_depend_on_the_chunks():
    one, other = (evaluate("random", deals=60, batch_size=size).worst(3) for size in (7, None))
    assert one == other
    assert len(set(one)) == 3


def test_a_network_plays_for_other_stakes_only_when_told(fantan):
    run = FIXTURES / "run-1"
    with pytest.raises(FanTanError, match="other rules"):
        evaluate(run, players=3, card_stake=5, deals=5)
    result = evaluate(run, other_stakes=True, card_stake=5, deals=5)
    assert result.rules == Rules(players=3, card_stake=5)
    assert result.cards_left == evaluate(run, deals=5).cards_left
    words = ["--other-stakes", "--card-stake", 5, "--deals", 5]
    assert f"{result.chips.mean:+.2f}" in fantan("evaluate", run, *words)


NET = """
import torch, fantan_agents

def Net(rules):
    return torch.nn.Linear(*fantan_agents.input_shape(rules), 53)
"""


def test_runs_and_users_networks_are_entered(fantan):
    Path("net.py").write_text(NET)
    small = {"variant": "mini", "steps": 64, "tables": 8, "validation_deals": 4}
    run = fantan_agents.train(network="net.py:Net", out="mine", **small)
    report = compare({"as run": run, "as folder": "mine"}, network="net.py:Net", deals=20)
    assert report.results[0].chips == report.results[1].chips
    assert {row["run"] for row in report.rows("curves")} == {"as run", "as folder"}
    printed = fantan("evaluate", "mine", "greedy", "--network", "net.py:Net", "--deals", 20)
    assert f"{report.results[0].chips.mean:+.2f}" in printed


def test_a_slow_policy_plays_few_shuffles_unless_told():
    def ponder(seen):
        return lowest(seen)

    ponder.slow = True
    assert evaluate(ponder, variant="mini").deals == 200
    assert evaluate("greedy", variant="mini").deals == 20_000


def test_a_policys_libraries_are_recorded():
    class Policy:
        libraries = ("open_spiel",)
        act = staticmethod(lowest)

    assert compare([Policy], deals=2).document["versions"]["open_spiel"][0].isdigit()


def test_a_run_is_read_once_whatever_seats_it_takes():
    shutil.copytree(FIXTURES / "run-1", "run")

    def meddler(seen):
        first = min(Path("run/checkpoints").iterdir())
        shutil.copy(first, "run/best.safetensors")
        return seen["action_mask"].argmax()

    expected = evaluate("run", lowest, deals=12)
    found = evaluate("run", meddler, deals=12, workers=2, batch_size=1)
    assert found.values.tolist() == expected.values.tolist()
    assert evaluate("run", lowest, deals=12).values.tolist() != expected.values.tolist()


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: evaluate("greedy", wrokers=1), "did you mean 'workers'"),
        (lambda: evaluate("greedy", players=[3, 4]), "compare takes several"),
        (lambda: evaluate("greedy", network="net.py:Net"), "no agent here"),
        (lambda: compare(["greedy"], deals=5, precision=1), "not both"),
        (lambda: compare(["greedy"], "random", tables=["random"]), "not both"),
        (lambda: compare(["greedy"], out="result.txt"), "ends in .json"),
        (lambda: compare(methods={"a": [lowest, lowest]}), "two or more different runs"),
        (lambda: compare(["greedy"], deals=2).rows("rating"), "did you mean 'ratings'"),
        (lambda: evaluate("greedy", deals=2).worst(101), "from 1 to 100"),
    ],
)
def test_bad_arguments_are_named(call, complaint):
    with pytest.raises(FanTanError, match=complaint):
        call()
