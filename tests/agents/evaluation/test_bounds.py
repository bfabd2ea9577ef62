"""An interval holds only what can happen, and is written so that it seems to hold no more."""

import numpy as np
import pytest

from fantan_agents import analyse, compare, evaluate
from fantan_agents.support.statistics import Estimate, estimate, independent_difference, within
from fantan_env import Games, limits

BOUNDS = {"win_rate": (0, 1), "series_won": (0, 1), "cards_left": (0, 5), "passes": (0, np.inf)}


def test_four_wins_in_five_are_not_eighty_percent_give_or_take_fifty_six():
    assert str(estimate(np.array([1, 1, 1, 1, 0]), (0, 1))) == "+0.800 (+0.245 to +1.000)"


def test_an_interval_that_is_barely_cut_shows_its_ends():
    assert str(within(Estimate(0.9, 0.79, 1.01), (0, 1))) == "+0.900 (+0.790 to +1.000)"


def test_a_mean_past_a_bound_is_kept_and_its_interval_does_not_vanish():
    found = within(Estimate(-0.2, -0.3, -0.1), (0, 1))
    assert vars(found) == pytest.approx({"mean": -0.2, "low": 0, "high": 0.1})


def test_only_an_exact_figure_shows_no_margin():
    assert str(Estimate(0, -1e-4, 1e-4)) == "+0.000 ± 0.001"
    assert str(Estimate(0, 0, 0)) == "+0.000 ± 0.000"


def test_a_difference_keeps_the_long_side_of_each_interval():
    found = independent_difference(Estimate(1, 0.7, 1), Estimate(0, 0, 0.4))
    assert vars(found) == pytest.approx({"mean": 1, "low": 0.5, "high": 1})


@pytest.mark.parametrize("series", [{}, {"series_to": 4}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_every_table_of_a_short_comparison_is_possible(seed, series):
    settings = {"variant": "mini", "players": 2, "reward": "win", "deals": 2, "seed": seed} | series
    methods = {"a": ["random", "greedy"], "b": ["heuristic", "random"]}
    report = compare(methods=methods, against="random", luck_free=not series, **settings)
    for table in (
        "results",
        "seats",
        "leaderboard",
        "methods",
        "comparisons",
        "method_comparisons",
    ):
        least = -1 if "comparisons" in table else 0
        bounds = BOUNDS | dict.fromkeys(["score", "luck_free", "difference"], (least, 1))
        figures = [(row, name) for row in report.rows(table) for name in bounds if name in row]
        assert figures
        for row, name in figures:
            assert bounds[name][0] <= row[f"{name}_low"] <= row[f"{name}_high"] <= bounds[name][1]


def test_points_are_never_below_zero():
    assert (
        evaluate("greedy", "random", variant="sevens", reward="points", deals=2)
        .by_seat[0]["points"]
        .low
        >= 0
    )


@pytest.mark.parametrize("reward", ["win", "points", "chips"])
def test_rewards_and_the_values_of_moves_are_within_the_bounds(reward):
    games = Games(200, seed=0, variant="mini", reward=reward)
    least, most = limits.return_bounds(games.rules)
    rewards = games.play_out("random")
    assert least - 1e-6 <= rewards.min() < rewards.max() <= most
    for seen in games[:3].choices().observations:
        advice = analyse(seen, games.rules, opponents="random", worlds=16, seed=0)
        assert all(least <= one.low < one.high <= most for one in advice.values.values())
