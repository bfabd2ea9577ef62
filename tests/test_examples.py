"""The examples whose libraries the tests install. `make examples` runs them all."""

import runpy
import sys

import pytest
from helpers import ROOT

import fantan_agents


@pytest.mark.parametrize("command", ["plain_ppo.py", "sb3_ppo.py", "sb3_ppo.py --gymnasium"])
def test_an_example_trains_and_is_scored(command, monkeypatch, capsys):
    script, *flags = command.split()
    monkeypatch.setattr(sys, "argv", [script, "--brief", *flags])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert "against random-v1, 50 shuffles: chips" in capsys.readouterr().out


def test_the_search_bot_beats_greedy():
    bot = f"{ROOT / 'examples' / 'own_search.py'}:act"
    assert fantan_agents.evaluate(bot, "greedy", deals=20).chips.low > 0


def test_the_learning_player_gains_over_a_sitting():
    player = f"{ROOT / 'examples' / 'learning_player.py'}:Copycat"
    result = fantan_agents.evaluate(player, "heuristic", sitting=3, deals=120)
    assert result.by_deal[-1].low > result.by_deal[0].high
