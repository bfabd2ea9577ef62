"""Sittings, players that learn and populations, in evaluation."""

import re
import threading
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from helpers import dealt_hands

from fantan_agents import (
    PolicyError,
    Population,
    Report,
    compare,
    evaluate,
    exploit,
    league,
    load,
    suite,
)
from fantan_agents.evaluation import adaptive_suite
from fantan_agents.support.statistics import estimate
from fantan_env import FanTanError, Game, Rules

SMALL = Rules(players=3, suits=2)
MIXED = Population(["random", "greedy", "heuristic"])
EVENTS = deque()


class Turning:
    """Plays as `greedy` for two deals, and then as `heuristic`."""

    def __init__(self, rules):
        self.styles, self.deals = [load(one, rules=rules) for one in ("greedy", "heuristic")], 0

    def act_batch(self, observations, masks):
        return self.styles[self.deals >= 2].act_batch(observations, masks)

    def probabilities(self, observations, masks):
        return self.styles[self.deals >= 2].probabilities(observations, masks)

    def deal_over(self, deal):
        self.deals += 1


class Noting:
    stateless, version = True, "1"

    def act(self, seen):
        EVENTS.append((self, None))
        return seen["action_mask"].argmax()

    def deal_over(self, deal):
        EVENTS.append((self, deal))


@pytest.fixture(autouse=True)
def afresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.clear()


@pytest.mark.parametrize("rules", [{}, {"series_to": 10}])
def test_a_sitting_changes_a_plain_agents_interval_and_not_its_mean(rules):
    plain, sat = (evaluate("random", deals=60, sitting=one, **rules) for one in (None, 5))
    assert (plain.by_deal, len(sat.by_deal), sat.deals) == (None, 5, 60)
    assert sat.values == pytest.approx(plain.values.reshape(12, 5).mean(axis=1))
    if not rules:
        assert sat.chips == estimate(sat.values)
        assert sat.by_deal[3] == estimate(plain.values[3::5])


def test_a_learner_improves_within_each_sitting_and_then_starts_afresh():
    settings = {"deals": 40, "sitting": 4, "rules": SMALL}
    ours, before, after = (
        evaluate(one, MIXED, **settings) for one in (Turning, "greedy", "heuristic")
    )
    assert ours.by_deal == before.by_deal[:2] + after.by_deal[2:]


@pytest.mark.parametrize("rules", [{}, {"series_to": 8}])
def test_nobody_is_told_of_hands_that_are_still_in_play(rules, match_alone):
    evaluate(Noting, Noting, deals=6, sitting=3, batch_size=3, rules=SMALL, **rules)
    assert len({player for player, _ in EVENTS}) == 2 * 3 * 3
    moves, told_at = 0, {}
    for _, deal in EVENTS:
        moves += deal is None
        if deal:
            told_at.setdefault(frozenset(map(frozenset, dealt_hands(deal))), []).append(moves)
    assert len(told_at) >= 6
    assert all(len(set(times)) == 1 for times in told_at.values())


def test_a_chunk_holds_few_learners_and_without_a_sitting_there_is_a_warning():
    with pytest.warns(UserWarning, match="Noting learns.*sitting="):
        evaluate(Noting, deals=30, batch_size=1000, rules=SMALL)
    first_told = next(index for index, (_, deal) in enumerate(EVENTS) if deal)
    assert len({player for player, _ in [*EVENTS][:first_told]}) <= 64


def test_every_seat_and_every_agent_meets_the_same_draw():
    rivals, settings = (
        Population(["greedy", "heuristic"]),
        {"deals": 36, "sitting": 3, "players": 2},
    )
    tables = []
    for agent in ("random", "heuristic"):
        mixed, *alone = (evaluate(agent, one, **settings) for one in (rivals, *rivals.members))
        fits = np.array([(mixed.values_by_deal == one.values_by_deal).all(1) for one in alone])
        assert (fits.sum(axis=0) == 1).all()
        tables.append(fits[0].tolist())
    assert tables[0] == tables[1]
    assert 0 < sum(tables[0]) < 12


def test_chunks_and_workers_change_nothing():
    rivals = Population(["random", "heuristic", Turning])
    settings = {"deals": 12, "sitting": 3, "luck_free": True, "rules": SMALL}
    one, other = (evaluate(Turning, rivals, batch_size=size, **settings) for size in (1, None))
    assert (one.chips, one.by_deal, one.worst(36)) == (other.chips, other.by_deal, other.worst(36))
    assert one.luck_free_values == pytest.approx(other.luck_free_values)
    chips = []
    for record in one.worst(36):
        chips.append(Game.from_record(record).chips[int(record.split("in seat ")[1][0])])
    assert np.mean(chips) == pytest.approx(one.chips.mean)


def test_processes_change_nothing():
    Path("bot.py").write_text(
        "class Bot:\n side = 0\n def deal_over(self, deal): self.side = -(deal.chips[0] < 0)\n"
        " def act(self, seen): return seen['action_mask'].nonzero()[0][self.side]\n"
    )
    settings = {"deals": 12, "sitting": 3, "batch_size": 3, "rules": SMALL}
    one, two = (evaluate("bot.py:Bot", MIXED, workers=number, **settings) for number in (1, 2))
    assert one == two


def test_a_learner_is_told_of_deals_whose_moves_were_saved(match_alone):
    settings = {"deals": 6, "sitting": 3, "progress": "moves.jsonl", "rules": SMALL}
    first = evaluate(Noting, **settings)
    told = [deal.record() for _, deal in EVENTS if deal]
    EVENTS.clear()
    assert evaluate(Noting, **settings) == first
    assert [deal and deal.record() for _, deal in EVENTS] == told
    with pytest.raises(FanTanError, match="was saved with other"):
        evaluate(Noting, **settings | {"sitting": 2})


def test_a_learner_that_cannot_be_copied_is_refused_before_anyone_plays():
    locked = Noting()
    locked.lock = threading.Lock()
    with pytest.raises(FanTanError, match=r"cannot be copied.*give its class"):
        compare([Noting, locked], deals=4, sitting=2, rules=SMALL)
    assert not EVENTS


def test_a_fault_in_deal_over_says_where():
    class Failing(Turning):
        def deal_over(self, deal):
            self.deals += 1
            assert self.deals < 2

    where = r"test_sittings.py, line \d+.*after shuffle 1, deal 1; game 2 of its sitting"
    with pytest.raises(PolicyError, match=where) as raised:
        evaluate(Failing, deals=6, sitting=3, rules=SMALL)
    assert Game.from_record(raised.value.record).over


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"deals": 100, "sitting": 100}, "at least two sittings"),
        ({"deals": 250, "sitting": 100}, "give 200 or 300"),
        ({"sitting": 0}, "sitting"),
        ({"sitting": 2.5}, "sitting"),
        ({"sitting": 2, "luck_free": True, "series_to": 9}, "single deals"),
        ({"luck_free": True, "against": Population(["random", Noting])}, "Noting cannot say"),
    ],
)
def test_bad_sittings_are_refused_before_play(settings, complaint):
    with pytest.raises(FanTanError, match=complaint):
        evaluate(Noting, **settings)
    assert not EVENTS


@pytest.mark.filterwarnings("ignore:expert never trained")
@pytest.mark.parametrize("reward", ["chips", "win", "points"])
def test_luck_free_figures_against_a_population_are_unbiased_and_narrower(reward):
    rules, metric = {"variant": "mini", "reward": reward}, reward.replace("win", "win_rate")
    found = evaluate("random", MIXED, deals=300, luck_free=True, **rules)
    truth = getattr(evaluate("random", MIXED, deals=30_000, seed=1, **rules), metric).mean
    assert abs(found.luck_free.mean - truth) < 1.5 * found.luck_free.margin
    assert found.luck_free.margin < getattr(found, metric).margin


def test_opponents_that_learn_are_measured_as_they_stood():
    # A weight too small to be drawn gives every table the same effort.
    tables = [Population([one, Turning], [1, 1e-30]) for one in (Turning, "greedy", "heuristic")]
    settings = {"deals": 8, "sitting": 4, "luck_free": True, "rules": SMALL}
    ours, before, after = (evaluate("random", one, **settings) for one in tables)
    fixed = evaluate("random", tables[2], **settings | {"sitting": 2}).luck_free_values
    early = evaluate("random", tables[1], **settings | {"sitting": 2}).luck_free_values
    halves = ours.luck_free_values.reshape(4, 2).mean(axis=1)
    assert halves[::2] == pytest.approx(early[::2].mean(axis=1))
    assert halves[1::2] == pytest.approx(fixed[1::2].mean(axis=1))
    assert before.luck_free != ours.luck_free != after.luck_free


def test_a_luck_free_difference_has_only_the_noise_of_the_departures():
    expert = load("expert")
    agents = {"expert": "expert", "mimic": lambda seen: expert.act(seen)}
    report = compare(agents, MIXED, deals=20, sitting=4, luck_free=True)
    (pair,), (one, other) = report.rows("comparisons"), report.results
    assert (one.luck_free_values == other.luck_free_values).all()
    assert (pair["luck_free"], pair["deals"]) == (0, 20)
    assert 0 < pair["luck_free_high"] < one.luck_free.margin


def test_a_league_and_a_precision_count_in_sittings():
    report = league(["random", "heuristic"], deals=100, sitting=10, rules=SMALL)
    assert [row["agent"] for row in report.rows("ratings")] == ["heuristic-v1", "random-v1"]
    found = evaluate("greedy", MIXED, sitting=7, precision=0.1, rules=SMALL)
    assert found.deals % 7 == 0
    assert 0.06 < found.chips.margin < 0.1


def test_every_report_gives_the_result_by_deal(fantan):
    words = "random greedy --variant mini --sitting 25 --deals 75 --luck-free"
    printed = fantan("evaluate", *words.split(), "--json=a.json", "--csv=b.csv", "--html=c.html")
    report = Report.open("a.json")
    by_deal, stretches = report.rows("by_deal"), report.rows("stretches")
    assert [row["deal"] for row in by_deal] == [*range(1, 26)] * 2
    assert [(row["first"], row["last"]) for row in stretches[7:10]] == [(22, 24), (25, 25), (1, 3)]
    for name in ("score", "luck_free"):
        assert stretches[0][name] == pytest.approx(np.mean([row[name] for row in by_deal[:3]]))
    for text in (printed, Path("c.html").read_text(encoding="utf-8")):
        assert all(part in text for part in ("By deal of the sitting", "22 to 24", "sitting of 25"))
    assert "sitting" in Path("b.csv").read_text()
    plots = re.findall(r"<figure>.*?</figure>", report.html(), re.DOTALL)
    first, second = (re.findall(r'class="end".*?>(.*?)<', plot) for plot in plots)
    assert first == second != []  # Agents at one table are drawn to one scale.


def test_the_adaptive_suite_measures_the_worst_member_on_other_shuffles(fantan, monkeypatch):
    Path("few.py").write_text(
        "from fantan_agents import Population\nrivals = Population(['random', 'heuristic'])"
    )
    monkeypatch.setattr(adaptive_suite, "POPULATION", "few.py:rivals")
    printed = fantan(
        "evaluate", "--suite", "adaptive-v1", "greedy", "--deals", 300, "--json=a.json"
    )
    report = Report.open("a.json")
    (row,), (mean, worst) = report.rows("leaderboard"), report.rows()
    assert (row["score"], row["worst"]) == (mean["chips"], worst["chips"])
    assert (row["worst_against"], worst["stream"], worst["sitting"]) == (
        "heuristic-v1",
        "suite",
        100,
    )
    assert all(part in printed for part in ("Suite adaptive-v1", "at its worst table"))
    assert printed.count("By deal of the sitting") == report.html().count("<figure>") == 1


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"name": "adaptive"}, "adaptive-v1"),
        ({"name": "adaptive-v1", "players": 3}, "for 4 players"),
        ({"name": "adaptive-v1", "deals": 100}, "200"),
        ({"sitting": 10}, "the suite fixes"),
    ],
)
def test_a_suite_refuses_what_it_fixes(settings, complaint):
    with pytest.raises(FanTanError, match=complaint):
        suite("random", **settings)


def test_tools_without_sittings_say_so():
    with pytest.warns(UserWarning, match="starts afresh.*adaptive-v1"):
        suite(Noting, players=3, deals=2)
    with pytest.raises(FanTanError, match="learns between deals"):
        exploit(Noting)
