import itertools

import numpy as np
import pytest

from fantan_agents import load
from fantan_agents.analysis import luck_free
from fantan_agents.analysis.luck_free_engine import KINDS, STAGES, LuckFree, missed_departures
from fantan_agents.inference.rollouts import par
from fantan_agents.support.statistics import estimate, skewed_estimate
from fantan_env import FanTanError, Game, Games, Rules

SMALL = {"players": 3, "suits": 2, "ranks": "3456789TJ"}


class Highest:
    def act_batch(self, observations, masks):
        return 52 - masks[:, ::-1].argmax(axis=1)


class Straying:
    """`heuristic`, with a share of its choices changed to another legal move."""

    def __init__(self, rules, rate):
        self.usual, self.rate = load("heuristic", rules=rules), rate
        self.random = np.random.default_rng(0)

    def act_batch(self, observations, masks):
        usual = self.usual.act_batch(observations, masks)
        others = masks * (np.arange(53) != usual[:, None])
        strays = others.any(axis=1) & (self.random.random(len(masks)) < self.rate)
        return np.where(strays, (others * self.random.random(masks.shape)).argmax(axis=1), usual)


def rotated(agent, opponents, shuffles, rules, seed=0):
    """Finished games, the agent's seats, and each game's shuffle."""
    players, parts = rules.players, []
    table = [agent, *([opponents] * (players - 1) if isinstance(opponents, str) else opponents)]
    for seat in range(players):
        parts.append(Games(shuffles, rules=rules, seed=seed))
        parts[-1].play_out(table[-seat:] + table[:-seat], seed=seat)
    return Games.of(parts), *np.indices((players, shuffles)).reshape(2, -1)


def plain(games, seats, shuffles):
    rewards = games.returns()[np.arange(len(games)), seats]
    return estimate(np.bincount(shuffles, rewards) / games.rules.players)


@pytest.mark.parametrize(
    ("rules", "opponents"),
    [
        (Rules(**SMALL), "heuristic"),
        (Rules(**SMALL, voluntary_pass=True), "random"),
        (Rules(**SMALL, reward="points"), ["greedy", "random"]),
    ],
    ids=str,
)
def test_the_figure_is_unbiased(rules, opponents):
    truth = plain(*rotated("random", opponents, 20_000, rules, seed=1))
    games, seats, shuffles = rotated("random", opponents, 800, rules)
    engine = LuckFree(rules, opponents, "greedy", effort=0.1)
    gained = estimate(np.bincount(shuffles, engine.gains(games, seats).total) / rules.players)
    baseline = par(rules, engine.opponents, engine.reference, 20_000, seed=0)
    margin = 1.5 * np.linalg.norm([truth.margin, gained.margin, baseline.margin])
    assert abs(baseline.mean + gained.mean - truth.mean) < margin < abs(gained.mean) / 2


def test_the_gains_are_those_of_exact_enumeration():
    """Over every deal of the hidden cards, the gains add up to the true difference."""
    rules = Rules(**SMALL)
    own = {"7c", "6c", "3c", "7d", "8d", "9c"}
    rest = sorted({rank + suit for rank in rules.ranks for suit in "cd"} - own)
    hands = ([[*own], left, [*{*rest} - {*left}]] for left in itertools.combinations(rest, 6))
    games = Games.of(Game(rules=rules, dealer=2, hands=one) for one in hands)
    usual = games.copy().play_out("heuristic")[:, 0].mean()
    actual = games.play_out([Highest, "heuristic", "heuristic"])[:, 0].mean()
    gains = LuckFree(rules, "heuristic", effort=0.2).gains(games, 0)
    found = estimate(gains.total)
    assert found.low < actual - usual < found.high < -10


def test_a_bot_is_imitated_and_its_interval_narrows():
    rules = Rules(suits=3, players=3)
    games, seats, shuffles = rotated(Highest, "heuristic", 40, rules)
    shares = []
    found = luck_free(games, seats, "heuristic", shuffles=shuffles, on_progress=shares.append)
    truth = plain(*rotated(Highest, "heuristic", 4000, rules, seed=1))
    assert found.reward.margin < plain(games, seats, shuffles).margin / 3**0.5
    assert abs(found.reward.mean - truth.mean) < 1.5 * found.reward.margin
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert found.losses[0]["kind"] == "helps only others"
    assert found.losses[0]["low"] > 0


def test_games_with_no_departure_still_allow_for_rare_ones():
    rules, margins = Rules(ranks="45678"), []
    for size in (5, 50):
        games, seats, shuffles = rotated("heuristic", "heuristic", size, rules)
        found = luck_free(games, seats, "heuristic", shuffles=shuffles)
        assert (found.reward.mean, found.losses) == (0, [])
        assert found.reward.margin == pytest.approx(missed_departures(rules, len(games)))
        margins.append(found.reward.margin)
    assert margins[0] == pytest.approx(10 * margins[1])
    assert 0.005 < margins[1] < 0.1


@pytest.mark.parametrize("rate", [0.001, 0.004, 0.03])
def test_the_interval_holds_the_truth_when_departures_are_rare(rate):
    """Samples of 50 shuffles are drawn from a pool, whose mean is their truth."""
    rules = Rules(players=3, suits=2)
    games, seats, shuffles = rotated(Straying(rules, rate), "heuristic", 1500, rules)
    pool = (
        np.bincount(shuffles, LuckFree(rules, "heuristic", effort=0.2).gains(games, seats).total)
        / 3
    )
    samples, missed = (
        np.random.default_rng(0).choice(pool, (400, 50)),
        missed_departures(rules, 150),
    )
    ours = [skewed_estimate(sample, missed) for sample in samples]
    held, students = (
        np.mean([one.low <= pool.mean() <= one.high for one in found])
        for found in (ours, map(estimate, samples))
    )
    assert students < 0.92 <= held
    assert np.median([one.margin for one in ours]) < 0.4


def test_the_interval_of_a_few_games_holds_only_possible_rewards():
    games, seats, _ = rotated("random", "heuristic", 1, Rules(**SMALL, reward="win"))
    found = luck_free(games, seats, "heuristic").reward
    assert -0.5 == found.low < found.high <= 1


def test_departures_are_sorted_by_stage_and_kind():
    hands = ["7c 6c 8c 9d 7d", "9c 5c 5d 6d 8d"]
    games = Games(1, variant="mini", players=2, voluntary_pass=True, dealer=1, hands=hands)
    for move in ["pass", "pass", "7d", "8d", "9d", "6d", "7c", "5d", "8c", "9c", "6c"]:
        games.play(move)
    found = LuckFree(games.rules, "random", effort=0.1).gains(games, 0).departures
    assert [(STAGES[s], KINDS[k]) for s, k in zip(found.stage, found.kind, strict=True)] == [
        ("early", "passes"),
        ("early", "starts a row"),
        ("early", "ends a row"),
        ("middle", "helps only others"),
    ]


def test_it_refuses_where_the_method_does_not_hold():
    games, seats, _ = rotated("greedy", "random", 3, Rules())
    for call, complaint in [
        (lambda: LuckFree(Rules(series_to=50), "greedy"), "single deals"),
        (lambda: LuckFree(Rules(), load(Highest)), "cannot say how likely"),
        (lambda: luck_free(games, seats, "heuristic"), "never would there"),
        (lambda: luck_free(Games(4), 0, "heuristic"), "finished"),
        (lambda: luck_free(games, seats[1:], "random"), "one for each of 12"),
        (lambda: luck_free(games[:1], 0, "random"), "at least two"),
        (lambda: luck_free(games, 4, "random"), "from 0 to 3"),
    ]:
        with pytest.raises(FanTanError, match=complaint):
            call()
