"""Intervals hold the truth, hold only what can happen, and are exact only by symmetry."""

import numpy as np
import pytest
from scipy import stats

from fantan_agents import analyse, compare, evaluate, league, load
from fantan_agents.support.statistics import (
    Estimate,
    estimate,
    independent_difference,
    over_runs,
    student_margin,
    within,
)
from fantan_env import Games, limits

BOUNDS = {"win_rate": (0, 1), "series_won": (0, 1), "cards_left": (0, 5), "passes": (0, np.inf)}
WIDE = (-100, 100)


class Slipping:
    """`heuristic`, but for a random move in a hundred."""

    def __init__(self, **rules):
        self.usual, self.draws = load("heuristic", **rules), np.random.default_rng(0)

    def act_batch(self, observations, masks):
        at_random = (masks * self.draws.random(masks.shape)).argmax(axis=1)
        slips = self.draws.random(len(masks)) < 0.01
        return np.where(slips, at_random, self.usual.act_batch(observations, masks))


def held(intervals, truth):
    return np.mean([one.low <= truth <= one.high for one in intervals])


@pytest.fixture(scope="module")
def slips():
    return evaluate(Slipping(), deals=8000).values


@pytest.mark.parametrize(("size", "widest"), [(50, 3.5), (200, 1.3), (1000, 1.05)])
def test_a_bot_that_seldom_differs_from_its_opponents(slips, size, widest):
    samples = np.random.default_rng(0).choice(slips, (1500, size))
    found = [estimate(one, WIDE) for one in samples]
    assert held(found, slips.mean()) >= 0.94
    assert np.median([one.margin for one in found]) < widest * 1.96 * slips.std() / size**0.5


@pytest.mark.parametrize("rules", [{"players": 3, "suits": 2}, {"variant": "mini"}], ids=str)
def test_the_same_bot_with_a_small_deck_where_often_no_shuffle_differs(rules):
    values = evaluate(Slipping(**rules), deals=20_000, **rules).values
    samples = np.random.default_rng(0).choice(values, (3000, 200))
    assert held([estimate(one, WIDE) for one in samples], values.mean()) >= 0.95


def test_a_name_that_is_shared_makes_no_figure_exact_unless_the_play_is_too(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from fantan_agents import load\n"
        "expert = load('expert', variant='mini')\n"
        "class Mine(type(expert)): ...\n"
        "agent = Mine(expert.rules, expert.model)\n"
    )
    name = f"{tmp_path}/mine.py:agent"
    found = [
        evaluate(name, name, variant="mini", deals=2, seed=seed, sample=False).chips
        for seed in range(4)
    ]
    assert any(one.mean == 0 for one in found)
    assert all(one.margin > 0 for one in found)


def test_values_that_are_nearly_alike_count_as_alike():
    values = np.r_[np.zeros(197), -3, -1, 2]
    jittered = values + np.random.default_rng(0).normal(0, 0.002, 200)
    assert estimate(jittered).margin == pytest.approx(estimate(values).margin, rel=0.01)
    assert estimate(values).margin > 2 * student_margin(values)


@pytest.mark.parametrize("size", [5, 30, 1000])
def test_a_well_spread_sample_gets_students_interval(size):
    values = np.random.default_rng(0).normal(size=size)
    found, expected = estimate(values, WIDE), stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_one_win_in_many_gets_no_more_than_clopper_and_pearsons_limit():
    found = estimate(np.eye(200)[0], (0, 1))
    assert (found.low, found.high) == pytest.approx((0, stats.binomtest(1, 200).proportion_ci()[1]))


def test_a_wanted_precision_is_reached_where_few_shuffles_differ():
    assert compare([Slipping()], precision=0.3).results[0].chips.margin <= 0.3


@pytest.mark.parametrize("methods", [1, 2])
@pytest.mark.parametrize("spreads", [(0, 1, 0.3), (0.07, 1, 1), (1, 1, 1), (0, 0, 1)], ids=str)
def test_runs_that_share_their_shuffles(spreads, methods):
    shapes = [(400, methods, *shape) for shape in ((5, 1), (1, 200), (5, 200))]
    samples = sum(map(np.random.default_rng(0).normal, (0, 0, 0), spreads, shapes))
    found = [over_runs(*one, bounds=WIDE) for one in samples]
    assert held(found, 0) >= 0.93
    assert np.median([one.margin for one in found]) < 1.5 * 1.96 * np.std([x.mean for x in found])


def test_a_method_is_no_surer_than_its_shuffles_allow():
    def runs(name):
        return [load(name, variant="mini") for _ in range(3)]

    methods = {"a": runs("random"), "b": runs("greedy")}
    report = compare(methods=methods, variant="mini", deals=200)
    ours, theirs = np.reshape([one.values for one in report.results], (2, 3, 200)).mean(axis=1)
    (method, _), (lead,) = report.rows("methods"), report.rows("method_comparisons")
    for row, name, values in ((method, "chips", ours), (lead, "difference", ours - theirs)):
        assert row[name] == pytest.approx(values.mean())
        assert row[f"{name}_high"] - row[name] >= student_margin(values) - 1e-9


# A sample with no spread has a margin, unless symmetry makes it exact.


def test_no_win_gives_clopper_and_pearsons_limit():
    found = estimate(np.zeros(10), (0, 1))
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(0, 10).proportion_ci()))
    assert str(found) == "+0.000 (+0.000 to +0.308)"


def test_a_few_shuffles_with_no_win_cover_the_truth():
    truth = evaluate("random", players=8, deals=3000)
    few = [evaluate("random", players=8, deals=2, seed=seed) for seed in range(40)]
    winless = [result for result in few if result.win_rate.mean == 0]
    assert winless
    for result in winless:
        assert result.win_rate.low <= truth.win_rate.mean <= result.win_rate.high
        assert result.by_seat[0]["win_rate"].high > truth.by_seat[0]["win_rate"].mean
    assert all(figure.margin for one in few for seat in one.by_seat for figure in seat.values())


def test_only_an_agent_against_itself_is_exact():
    greedy = load("greedy")

    def mimic(seen):
        return greedy.act(seen)

    assert evaluate(mimic, mimic, deals=5).chips.margin == 0
    assert evaluate(greedy, "greedy", deals=5).chips.margin == 0
    report = compare(["greedy", "greedy", mimic], "greedy", deals=5)
    assert [row["chips"] for row in report.rows()] == [0, 0, 0]
    assert [row["score_low"] < 0 for row in report.rows("leaderboard")] == [False, False, True]
    assert [row["difference_low"] < 0 for row in report.rows("comparisons")] == [False, True, True]
    assert "+0.00 (-" in str(report)


def test_runs_and_contests_that_all_end_alike_have_a_margin():
    def copies():
        return [lambda seen: seen["action_mask"].argmax() for _ in range(2)]

    report = compare(methods={"a": copies(), "b": copies()}, deals=5)
    (difference,), method = report.rows("method_comparisons"), report.rows("methods")[0]
    assert difference["difference_low"] < 0 == difference["difference"]
    assert method["chips_low"] == report.results[0].chips.low < method["chips"]
    for row in league(copies(), deals=5).rows("ratings"):
        assert row["rating_low"] < -10 < 10 < row["rating_high"]


# An interval holds only what can happen, and is written so that it seems to hold no more.


@pytest.mark.parametrize(
    ("found", "text"),
    [
        (estimate(np.array([1, 1, 1, 1, 0]), (0, 1)), "+0.800 (+0.245 to +1.000)"),
        (within(Estimate(0.9, 0.79, 1.01), (0, 1)), "+0.900 (+0.790 to +1.000)"),
        (Estimate(0, -1e-4, 1e-4), "+0.000 ± 0.001"),
        (Estimate(0, 0, 0), "+0.000 ± 0.000"),
    ],
)
def test_a_cut_interval_shows_its_ends_and_only_an_exact_one_no_margin(found, text):
    assert str(found) == text


def test_a_mean_past_a_bound_is_kept_and_its_interval_does_not_vanish():
    found = within(Estimate(-0.2, -0.3, -0.1), (0, 1))
    assert vars(found) == pytest.approx({"mean": -0.2, "low": 0, "high": 0.1})


def test_a_difference_keeps_the_long_side_of_each_interval():
    found = independent_difference(Estimate(1, 0.7, 1), Estimate(0, 0, 0.4))
    assert vars(found) == pytest.approx({"mean": 1, "low": 0.5, "high": 1})


@pytest.mark.parametrize("series", [{}, {"series_to": 4}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_every_table_of_a_short_comparison_is_possible(seed, series):
    settings = {"variant": "mini", "players": 2, "reward": "win", "deals": 2, "seed": seed} | series
    methods = {"a": ["random", "greedy"], "b": ["heuristic", "random"]}
    report = compare(methods=methods, against="random", luck_free=not series, **settings)
    tables = "results seats leaderboard methods comparisons method_comparisons"
    for table in tables.split():
        least = -1 if "comparisons" in table else 0
        bounds = BOUNDS | dict.fromkeys(["score", "luck_free", "difference"], (least, 1))
        figures = [(row, name) for row in report.rows(table) for name in bounds if name in row]
        assert figures
        for row, name in figures:
            assert bounds[name][0] <= row[f"{name}_low"] <= row[f"{name}_high"] <= bounds[name][1]


def test_points_are_never_below_zero():
    result = evaluate("greedy", "random", variant="sevens", reward="points", deals=2)
    assert result.by_seat[0]["points"].low >= 0


@pytest.mark.parametrize("reward", ["win", "points", "chips"])
def test_rewards_and_the_values_of_moves_are_within_the_bounds(reward):
    games = Games(200, seed=0, variant="mini", reward=reward)
    least, most = limits.return_bounds(games.rules)
    rewards = games.play_out("random")
    assert least - 1e-6 <= rewards.min() < rewards.max() <= most
    for seen in games[:3].choices().observations:
        advice = analyse(seen, games.rules, opponents="random", worlds=16, seed=0)
        assert all(least <= one.low < one.high <= most for one in advice.values.values())
