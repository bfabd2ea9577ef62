"""The evaluator's figures, and other people's policies."""

import json
import random
import re
from pathlib import Path

import numpy as np
import oracle
import pytest
from helpers import EVERY_OPTION, WINDOWS, game_with_key, hands_of
from scipy import stats

import fantan_agents
from fantan_agents.evaluation import standard_suite
from fantan_agents.evaluation.match import Match
from fantan_agents.evaluation.metrics import bounds_of
from fantan_agents.evaluation.participants import Participant
from fantan_agents.evaluation.runner import Runner
from fantan_agents.support.statistics import estimate, unpaired_difference
from fantan_env import Rules, decode
from fantan_env.game.keys import Stream, episode_keys

BOTS = """
import random
import numpy as np

def lowest(seen):
    return int(np.flatnonzero(seen["action_mask"])[0])

def lucky(seen):
    return random.choice(np.flatnonzero(seen["action_mask"]))

def vandal(seen):
    action = lowest(seen)
    seen["observation"][:] = seen["action_mask"][:] = 1
    return action

class Batched:
    def act_batch(self, observations, masks):
        actions = masks.argmax(1)
        observations[:] = masks[:] = 1
        return actions

def late(seen):
    return seen["observation"][:52].sum() == 9

def raises(seen):
    return 1 / 0 if late(seen) else lowest(seen)

def illegal(seen):
    return int(seen["action_mask"].argmin()) if late(seen) else lowest(seen)

def malformed(seen):
    return "7h" if late(seen) else lowest(seen)

class BadBatch:
    def act_batch(self, observations, masks):
        return np.where(observations[:, :52].sum(1) == 9, 99, masks.argmax(1))
"""


@pytest.fixture
def evaluate(fantan):
    Path("bots.py").write_text(BOTS)

    def run(words):
        fantan("evaluate", *words.split(), "--json", "out.json")
        return json.loads(Path("out.json").read_text())

    return run


def figures(document):
    return [(row["chips"], row["by_seat"]) for row in document["results"]]


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_a_deterministic_agent_against_itself_breaks_even(rules):
    result = fantan_agents.evaluate("heuristic", "heuristic", rules=rules, deals=30)
    assert result.win_rate.mean == pytest.approx(1 / rules.players)
    assert (result.chips is None) == (not rules.has_chips)
    if result.chips:
        assert (result.chips.low, result.chips.mean, result.chips.high) == (0, 0, 0)
    if rules.series_to:
        assert result.series_won.mean == pytest.approx(1 / rules.players)


@pytest.mark.parametrize("players", [3, 8])
def test_the_figures_are_those_of_the_oracle(players):
    rules, deals = Rules(players=players), 12
    names = ["greedy", *(["heuristic", "expert-v1", "greedy"] * 3)[: players - 1]]
    agents = [fantan_agents.load(name, rules=rules) for name in names]
    found = np.zeros((4, deals, players))
    for shuffle, seat in np.ndindex(deals, players):
        key = episode_keys(Stream.EVALUATION, 5, shuffle, 0)
        game = game_with_key(rules, key, dealer=players - 1)
        deal = oracle.Deal(rules, players - 1, hands_of(game))
        while deal.winner is None:
            action = agents[(deal.seat - seat) % players].act(game.observe(deal.seat))
            game.play(action)
            deal.play(rules.name(action))
        passes = deal.moves.count((seat, "pass"))
        found[:, shuffle, seat] = (
            deal.chips[seat],
            deal.winner == seat,
            len(deal.hands[seat]),
            passes,
        )
    result = fantan_agents.evaluate(names[0], names[1:], rules=rules, deals=deals, seed=5)
    for name, values in zip(["chips", "win_rate", "cards_left", "passes"], found, strict=True):
        expected = estimate(values.mean(1), bounds_of(rules, name))
        assert vars(getattr(result, name)) == pytest.approx(vars(expected))


def test_intervals_hold_the_truth_95_times_in_100():
    rules, table = Rules(), (Participant("random", "random"),)
    copies = [Participant("random", "random", copy) for copy in range(2)]
    matches = [Match(copy, table, rules, 10_000, seed) for seed in range(10) for copy in copies]
    values = np.array([result.values for result in Runner(1).results(matches)])
    for sample in (values[::2], values[::2] - values[1::2]):
        held = [one.low <= 0 <= one.high for one in map(estimate, sample.reshape(1000, 100))]
        assert 0.93 <= np.mean(held) <= 0.97


def test_methods_are_compared_by_welchs_interval():
    ours, theirs = np.array([1.0, 1.4, 0.9]), np.array([0.1, 0.7, 0.2, 0.3])
    found = unpaired_difference(ours, theirs)
    expected = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_a_comparison_is_paired_and_has_a_verdict(evaluate):
    document = evaluate("random heuristic heuristic --against greedy --deals 300 --players 3,5")
    assert [row["players"] for row in document["results"]] == [3, 3, 3, 5, 5, 5]
    twins, clear, _ = document["comparisons"][:3]
    assert (twins["difference"]["high"], twins["verdict"]) == (0, "no clear difference")
    assert (clear["other"], clear["verdict"]) == ("random-v1", "heuristic-v1 is better")


def test_fewer_points_are_better(evaluate):
    document = evaluate("random greedy --variant badam_satti --deals 500")
    assert "chips" not in document["results"][0]
    assert document["comparisons"][0]["verdict"] == "greedy-v1 is better"
    assert document["leaderboard"][0]["agent"] == "greedy-v1"


def test_precision_fixes_the_length_from_a_pilot_that_is_thrown_away(evaluate):
    document = evaluate("greedy random --precision 0.1")
    difference, deals = document["comparisons"][0]["difference"], document["results"][0]["deals"]
    assert 0.08 < difference["high"] - difference["mean"] <= 0.1
    assert figures(document) == figures(evaluate(f"greedy random --deals {deals}"))


def test_a_league_has_the_full_matrix_and_ratings(evaluate):
    document = evaluate("--league random heuristic greedy --deals 400")
    assert len({(row["agent"], row["against"]) for row in document["results"]}) == 6
    ratings = {row["agent"]: row["rating"] for row in document["ratings"]}
    assert list(ratings) == ["heuristic-v1", "greedy-v1", "random-v1"]
    assert ratings["greedy-v1"]["low"] < ratings["greedy-v1"]["mean"] < ratings["greedy-v1"]["high"]
    assert ratings["greedy-v1"]["high"] < ratings["heuristic-v1"]["low"]
    assert sum(rating["mean"] for rating in ratings.values()) == pytest.approx(0, abs=1e-6)


def test_seeds_are_summarised_as_runs_not_pooled(evaluate):
    document = evaluate(
        "--method a greedy heuristic expert-v1 --method b random bots.py:lowest --deals 40"
    )
    means = [row["chips"]["mean"] for row in document["results"][:3]]
    low, high = stats.ttest_1samp(means, 0).confidence_interval()
    assert document["methods"][0]["chips"] == pytest.approx(
        {"mean": np.mean(means), "low": low, "high": high}
    )
    assert len(document["method_comparisons"]) == 1


def test_the_suites_shuffles_are_fixed_and_are_no_other_streams(evaluate):
    key = episode_keys(Stream.SUITE, standard_suite.SEED, 0, 0)
    assert key == 5688707160958802169
    assert {episode_keys(one, 1, n, 0) >> 60 for one in Stream for n in range(99)} == set(Stream)
    document = evaluate("--suite greedy --deals 50")
    at_four = [row["chips"]["mean"] for row in document["results"] if row["players"] == 4]
    assert at_four[:3] == pytest.approx([5.00, 0, -2.15], abs=0.006)
    assert document["leaderboard"][1]["score"]["mean"] == pytest.approx(np.mean(at_four))
    assert (document["suite"], len(document["results"])) == ("standard-v1", 12)


def test_slow_agents_play_a_prefix_of_the_suite():
    participants = [Participant(name, name) for name in ("greedy", "search")]
    matches = standard_suite.matches_for(participants, [4], None, luck_free=False)
    assert [match.deals for match in matches] == [10_000] * 4 + [200] * 4


@pytest.mark.parametrize(
    ("agents", "workers"), [("random expert-v1 expert-v1@16 --sample", 2), ("bots.py:lucky", 1)]
)
def test_threads_and_batch_size_change_no_figure(evaluate, agents, workers):
    """Processes and Ray have their test among the faults."""
    scales = ["--workers 1", f"--workers {workers} --batch-size 7", "--workers 1 --batch-size 1"]
    first, *others = (evaluate(f"{agents} --against random --deals 20 {one}") for one in scales)
    assert others == [first, first]


def test_every_form_of_a_policy_plays_alike_and_cannot_touch_the_game(evaluate):
    document = evaluate("bots.py:lowest bots:lowest bots.py:vandal bots.py:Batched --deals 30")
    first, *others = figures(document)
    assert others == [first] * 3
    assert len(document["agents"]["bots.py:lowest"]["sha256"]["4"]) == 64


def test_a_function_is_evaluated_from_python_and_leaves_random_as_it_was():
    def highest(seen, rules):
        return max(decode(seen, rules).playable, default=52)

    before = random.getstate()
    assert fantan_agents.evaluate(highest, players=3, deals=10).agent == "highest"
    assert random.getstate() == before


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("raises", "raised ZeroDivisionError"),
        ("illegal", "chose the illegal action"),
        ("malformed", "gave a bad action"),
        ("BadBatch", "gave a bad action"),
    ],
)
@pytest.mark.usefixtures("evaluate")
def test_a_fault_is_named_and_replays_and_finished_matches_are_kept(fantan, policy, cause):
    name = f"bots.py:{policy}"
    complaint = fantan("evaluate", "greedy", name, "--deals", 9, "--json", "out.json", fails=True)
    assert re.search(rf"{name} {cause}.*seat \d at shuffle \d, deal 1, turn \d+", complaint)
    document = json.loads(Path("out.json").read_text())
    assert [row["agent"] for row in document["results"]] == ["greedy-v1"]
    assert not document["complete"]
    assert cause in fantan("replay", "fantan-fault-1.txt", "--ask", name, fails=True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "name an agent"),
        ("greedy --players 9", "players must be a whole number from 2 to 8"),
        ("greedy --players 5-3", "players must be like"),
        ("greedy --deals 1", "deals must be"),
        ("greedy --seed -1", "seed must be"),
        ("greedy --workers 0", "workers must be"),
        ("greedy --precision 0", "precision must be"),
        ("greedy --precision 1e-9", "more than the limit"),
        ("greedy --against random,greedy", "2 agents cannot fill 3 seats"),
        ("greedy --league", "at least two agents"),
        ("greedy --suite --seed 1", "the suite fixes"),
        ("greedy --suite --players 5", "the suite has tables of"),
        ("greedy --checkpoints", "needs a run folder"),
        ("--method a greedy", "two or more different runs"),
        ("greedy --json nowhere/out.json", "a folder that can be written to"),
        ("greedy --json out.json --csv out.json", "does not end in .csv"),
        ("--show nowhere.json", "error: nowhere.json: " + ("" if WINDOWS else "No such file")),
    ],
)
def test_bad_flags_are_named(fantan, words, complaint):
    assert complaint in fantan("evaluate", *words.split(), fails=True)
