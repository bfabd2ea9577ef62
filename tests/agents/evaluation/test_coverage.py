"""Intervals hold the truth where values are mostly alike, and where runs share their shuffles."""

import numpy as np
import pytest
from scipy import stats

from fantan_agents import compare, evaluate, load
from fantan_agents.support.statistics import estimate, over_runs, student_margin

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
