"""The examples whose libraries the tests install. `make examples` runs them all."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import fantan_agents
from fantan_env import Game


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Run one briefly in an empty folder, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        script, *flags = command.split()
        monkeypatch.setattr(sys, "argv", [script, "--brief", *flags])
        runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("command", ["plain_ppo.py", "sb3_ppo.py", "sb3_ppo.py --gymnasium"])
def test_an_example_trains_and_is_scored(command, example):
    assert "against heuristic-v1, 50 shuffles: chips" in example(command)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("recurrent_network.py", "against heuristic-v1, 50 shuffles: chips"),
        ("imitation.py", "against heuristic-v1, 50 shuffles: chips"),
        ("mirror_descent.py", r"NashConv: \d\.\d+ chips"),
        ("league.py", r"Response 2 gains .* against the weights \[\S+ +\S+ *\]"),
    ],
)
def test_an_idea_runs(script, expected, example):
    assert re.search(expected, example(script))


def test_imitation_reads_a_players_choices_from_a_folder_of_records(example):
    import pyarrow.parquet

    game, expected = Game(variant="mini", series_to=6, seed=0), []
    while not game.over:
        *others, action = game.legal_actions()
        if others and game.seat == 1:
            seen = game.observe(1)
            expected.append([seen["observation"].tolist(), seen["action_mask"].tolist(), action])
        game.play(action)
    assert game.deal > 1
    Path("a.txt").write_text(game.record("Seed 0; seat 0: expert, seat 1: you, seat 2: expert"))
    assert "Clone against" in example("imitation.py --records . --player you")
    rows = pyarrow.parquet.read_table("runs/play.parquet").to_pylist()
    assert [list(row.values()) for row in rows] == expected

    for text, complaint in (Game(seed=0).record(), "b.txt is under"), ("notes", "b.txt: "):
        Path("b.txt").write_text(text)
        with pytest.raises(SystemExit, match=complaint):
            example("imitation.py --records .")
    with pytest.raises(SystemExit, match="absent has no"):
        example("imitation.py --records absent")


def test_the_search_bot_beats_greedy():
    bot = f"{ROOT / 'examples' / 'own_search.py'}:act"
    assert fantan_agents.evaluate(bot, "greedy", deals=20).chips.low > 0


def test_the_learning_player_gains_over_a_sitting():
    player = f"{ROOT / 'examples' / 'learning_player.py'}:Copycat"
    result = fantan_agents.evaluate(player, "heuristic", sitting=3, deals=120)
    assert result.by_deal[-1].low > result.by_deal[0].high
