"""Luck-free figures, as evaluation asks for them and reports them."""

import json
from pathlib import Path

import pytest
from helpers import FIXTURES

from fantan_agents import Report, compare, evaluate, load
from fantan_env import FanTanError


class Counted:
    calls = 0

    def act(self, seen):
        self.calls += 1
        return seen["action_mask"].argmax()


@pytest.mark.parametrize(
    ("reward", "metric"), [("chips", "chips"), ("win", "win_rate"), ("points", "points")]
)
def test_it_is_the_same_figure_with_a_narrower_interval(reward, metric):
    rules = {"variant": "mini", "reward": reward}
    result = evaluate("random", deals=150, luck_free=True, **rules)
    truth = getattr(evaluate("random", deals=30_000, seed=1, **rules), metric).mean
    assert abs(result.luck_free.mean - truth) < 1.5 * result.luck_free.margin
    assert result.luck_free.margin < getattr(result, metric).margin
    assert sum(row["loss"].mean for row in result.losses) > 0
    assert f"luck_free {result.luck_free}" in str(result)


@pytest.mark.parametrize("reward", ["chips", "win"])
def test_only_an_agent_against_itself_is_exact(reward):
    rules = {"players": 3, "suits": 2, "reward": reward}
    usual = load("heuristic", **rules)
    agents = {"itself": "heuristic", "mimic": lambda seen: usual.act(seen)}
    report = compare(agents, deals=20, luck_free=True, **rules)
    (itself, mimic), (pair,) = report.results, report.rows("comparisons")
    assert itself.luck_free.mean == pytest.approx(mimic.luck_free.mean)
    assert itself.luck_free.margin == 0
    assert 0.005 < mimic.luck_free.margin < 0.5
    assert pair["luck_free_high"] == pytest.approx(mimic.luck_free.margin)


def test_the_agent_is_asked_nothing_more_and_the_chunks_change_nothing():
    agents, size = [Counted() for _ in range(3)], {"variant": "mini", "deals": 20}
    plain = evaluate(agents[0], **size)
    one = evaluate(agents[1], luck_free=True, **size)
    assert (plain.luck_free, one.chips) == (None, plain.chips)
    assert one == evaluate(agents[2], luck_free=True, batch_size=3, **size)
    assert len({agent.calls for agent in agents}) == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"series_to": 10}, "for single deals"),
        ({"against": lambda seen: 0}, "cannot say how likely"),
        ({"deals": 100_000}, "up to 62,500 shuffles"),
    ],
)
def test_it_is_refused_before_any_game_where_it_does_not_hold(arguments, complaint):
    with pytest.raises(FanTanError, match=complaint):
        evaluate(agent := Counted(), luck_free=True, **arguments)
    assert agent.calls == 0


def test_every_report_has_it_and_says_where_the_agent_loses(fantan):
    files = ["--json=a.json", "--csv=b.csv", "--html=c.html"]
    words = "random greedy --variant mini --deals 40 --luck-free"
    printed, document = (
        fantan("evaluate", *words.split(), *files),
        json.loads(Path("a.json").read_text()),
    )
    row, (pair,) = document["results"][0], document["comparisons"]
    assert document["complete"]
    for text in (printed, Path("c.html").read_text(encoding="utf-8")):
        assert f"{row['luck_free']['mean']:+.2f} ±" in text
        assert f"{pair['luck_free']['mean']:+.2f} ±" in text
        assert "Where random-v1 loses" in text
        assert row["losses"][0]["kind"] in text
    assert str(row["luck_free"]["low"]) in Path("b.csv").read_text()
    assert Report.open("a.json").rows("losses")[0]["loss_low"] == row["losses"][0]["loss"]["low"]


def test_a_stored_result_with_the_optional_parts_opens():
    report = Report.open(FIXTURES / "result-1-luck-free.json")
    assert {"luck_free_low", "fallbacks"} <= report.rows()[0].keys()
    assert all(words in report.text() for words in ("luck-free", "loses to", "fallbacks"))
