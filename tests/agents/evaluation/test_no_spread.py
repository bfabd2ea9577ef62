"""A sample with no spread has a margin, unless symmetry makes it exact."""

import numpy as np
import pytest
from scipy import stats

from fantan_agents import compare, evaluate, league, load
from fantan_agents.support.statistics import estimate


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
