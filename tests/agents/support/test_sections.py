"""What findings give Jupyter to show."""

import html
import re

import pytest

import fantan_agents
from fantan_env import Game, draw

NAME = "<img src=x>&\x1b[2J"


def played_at_random():
    game, player = Game(seed=5), fantan_agents.load("random", seed=0)
    while not game.over:
        game.play(player.act(game.observe(game.seat)))
    return game


@pytest.fixture(scope="module")
def findings():
    bot = fantan_agents.load("heuristic")
    bot.name = NAME
    return {
        "result": fantan_agents.evaluate(bot, "greedy", deals=20),
        "sittings": fantan_agents.evaluate(bot, "greedy", deals=40, sitting=2),
        "comparison": fantan_agents.compare({NAME: bot, "other": "random"}, "greedy", deals=20),
        "review": fantan_agents.review(played_at_random(), opponents=bot, judge=bot, worlds=16),
    }


@pytest.mark.parametrize("kind", ["result", "sittings", "comparison", "review"])
def test_a_name_stays_text(findings, kind):
    shown = findings[kind]._repr_mimebundle_()
    assert "&lt;img src=x&gt;&amp;" in shown["text/html"]
    assert "<img" not in shown["text/html"]
    assert "<img src=x>&" in shown["text/plain"]
    assert "\x1b" not in "".join(shown.values())


@pytest.mark.parametrize("kind", ["comparison", "review"])
def test_both_forms_give_every_figure_that_is_printed(findings, kind):
    figures = re.findall(r"\S+ ± \d+\.\d+", str(findings[kind]))
    assert len(figures) > 4
    for form in findings[kind]._repr_mimebundle_().values():
        assert [figure for figure in figures if figure not in form] == []


def test_a_result_shows_its_chips_and_each_seats(findings):
    result = findings["result"]
    cells = re.findall(r">([+-][\d.]+) ±", result._repr_mimebundle_()["text/html"])
    means = [result.chips.mean, *(seat["chips"].mean for seat in result.by_seat)]
    assert list(map(float, cells)) == pytest.approx(means, abs=0.006)


def test_a_review_shows_what_the_seat_saw_before_its_costliest_move(findings):
    move, game = findings["review"].costliest, Game(seed=5)
    for _, action in played_at_random().moves[: move.turn]:
        game.play(action)
    assert draw(game, move.seat) in html.unescape(
        findings["review"]._repr_mimebundle_()["text/html"]
    )


def test_the_styles_take_the_themes_colour_and_stay_inside(findings, page):
    notebook = (
        '<body style="color: rgb(1, 2, 3)"><div id="others"><p class="words">a</p><table><tr>'
        '<th class="chart">b<td class="figure">c</table><details><summary>d</summary></details>'
        '<svg class="bar"><circle/><text class="grid">e</text></svg></div>'
    )
    styles = """() => [...document.querySelectorAll("#others *")].map(one => getComputedStyle(one))
        .map(style => [...style].map(name => `${name}: ${style.getPropertyValue(name)}`))"""
    cells = "".join(one._repr_mimebundle_()["text/html"] for one in findings.values())
    page.set_content(notebook)
    before = page.evaluate(styles)
    page.set_content(notebook + cells)
    assert page.evaluate(styles) == before
    figure = page.locator(".fantan td.figure").first
    assert figure.evaluate("cell => getComputedStyle(cell).color") == "rgb(1, 2, 3)"
    assert page.locator(".fantan td.chart svg").first.is_visible()

    # Jupyter takes the styles and the drawings out of a notebook that is not trusted.
    page.evaluate("document.querySelectorAll('style').forEach(style => style.remove())")
    assert page.locator(".fantan .chart:visible").count() == 0
