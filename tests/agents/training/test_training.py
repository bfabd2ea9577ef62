"""Training: it learns, it repeats, and it refuses bad settings."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, python

import fantan_agents
from fantan_agents.network.agent import NetworkAgent
from fantan_agents.training import monitoring, trainer
from fantan_agents.training.config import make_config, read_settings
from fantan_agents.training.distributed import WorkerGroup
from fantan_agents.training.validation import Validation

TINY = "--tables 32 --rollout 8 --minibatch 128 --width 8 --validation-deals 8 --threads 1".split()  # noqa: SIM905


def test_a_short_run_beats_random_and_describes_itself(fantan, monkeypatch):
    monkeypatch.setattr(trainer, "draw_curve", monitoring.draw_curve)
    fantan("train", "--steps", 16_000, "--threads", 1, "--checkpoints", 2, "--out", "run")
    assert fantan_agents.evaluate("run", "random", deals=500).chips.low > 3
    summary = json.loads(Path("run/run.json").read_text())
    assert summary["finished"]
    assert {"torch", "numba", "fantan-env"} <= summary["versions"].keys()
    assert [point["against"] for point in summary["validation"]] == ["greedy"] * 2
    with open("run/metrics.csv") as file:
        last = list(csv.DictReader(file))[-1]
    assert all(float(last[f"{part}_seconds"]) for part in ("environment", "inference", "learning"))
    assert Path("run/curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(Path("run/tensorboard").iterdir())
    assert make_config(read_settings("run/config.toml")).tables == 256


@pytest.mark.parametrize(
    "flags",
    [
        "--voluntary-pass",
        "--series-to 20 --players 3",
        "--variant cinquillo --opponents random,greedy",
        "--variant badam_satti --series-to 50",
        "--variant mini --network flat --no-history --no-critic-sees-hands",
        "--init expert --width 64 --opponents expert",
        "--no-every-move --optimizer soap",
        "--optimizer adam --pool-share 0.5",
    ],
)
def test_every_kind_of_game_trains_and_is_evaluated(fantan, flags):
    fantan("train", *TINY, *flags.split(), "--steps", 600, "--checkpoints", 2, "--out", "run")
    assert "heuristic-v1" in fantan("evaluate", "run", "--deals", 10)


def test_a_config_reads_the_same_however_it_is_typed(tmp_path):
    clean, typed = tmp_path / "clean.toml", tmp_path / "typed.toml"
    clean.write_text('variant = "sevens"\nopening_card = "7h"\nlearning_rate = 0.01\n')
    text = '\ufeff\r\nVARIANT =  "Sevens"\r\n\r\nOpening-Card="7♥"\r\nlearning-rate = 1e-2\r\n'
    typed.write_bytes(text.encode())
    assert make_config(read_settings(typed)) == make_config(read_settings(clean))


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/*.toml")), ids=lambda path: path.name)
def test_a_recipe_is_self_play(recipe):
    assert make_config(read_settings(recipe)).opponents == "self"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("lerning_rate = 0.1", "unknown setting 'lerning_rate'; did you mean 'learning_rate'"),
        ("tables = many", "line 1"),
        ('tables = "many"', "tables must be a whole number"),
        ("steps = 1\nminutes = 1", "minutes or steps, not both"),
        ("entropy = nan", "entropy must be from 0 to 1"),
        ("players = 9", "players must be"),
        ('opponents = "nobody"', "unknown agent 'nobody'"),
        ('device = "abacus"', "device 'abacus' cannot be used"),
        ('init = "greedy"', "init needs a network"),
        pytest.param("#" * 1_000_001, "over the limit", id="huge"),
    ],
)
def test_a_bad_config_is_named_and_writes_nothing(fantan, text, complaint):
    Path("bad.toml").write_text(text)
    assert complaint in fantan("train", "--config", "bad.toml", "--out", "run", fails=True)
    assert not Path("run").exists()


def test_a_run_is_never_overwritten(fantan):
    Path("run").mkdir()
    Path("run/notes.txt").write_text("mine")
    assert "never overwritten" in fantan("train", "--out", "run", fails=True)
    assert [path.name for path in Path("run").iterdir()] == ["notes.txt"]


def test_without_the_extra_it_says_what_to_install(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; sys.stderr = sys.stdout\n"
        "from fantan_agents.commands import main\n"
        "assert main(['evaluate', 'expert', '--deals', '2']) == 0\n"
        "assert main(['train']) == 1"
    )
    assert 'pip install ".[train]"' in python("-c", script, cwd=tmp_path)


def test_a_default_run_shows_its_learning_from_the_untrained_network(capsys, monkeypatch):
    monkeypatch.setattr(trainer, "draw_curve", monitoring.draw_curve)
    given = {"steps": 3456, "tables": 8, "rollout": 2, "width": 8, "validation_deals": 20}
    given |= {"every_move": False, "threads": 1}  # It has a pool, which no early one may join.
    early = fantan_agents.train(
        **given, out="run", verbose=True, callback=lambda r: r["steps"] < 432
    )
    points = early.validation
    assert [point["steps"] for point in points] == [0, 16, 48, 144, 432]
    assert points[0]["high"] < 0 < points[0]["expert"]
    told = f"of greedy, with its 95% interval. The expert scores {points[0]['expert']:+.2f}.\n"
    assert capsys.readouterr().err.count(told) == 1
    even = fantan_agents.train(**given, checkpoints=8, callback=lambda row: row["steps"] < 432)
    assert [point["steps"] for point in even.validation] == [432]
    np.testing.assert_equal(early.agent.model.tensors, even.agent.model.tensors)


def test_a_timed_run_has_the_expert_play_before_its_clock_starts(monkeypatch):
    """Otherwise compiling it would take from the run's minutes."""
    asked, choose = set(), NetworkAgent._decide

    def noting(agent, *turn):
        asked.add(agent.name)
        return choose(agent, *turn)

    monkeypatch.setattr(NetworkAgent, "_decide", noting)
    validation = Validation(make_config({"validation_deals": 2}), None, WorkerGroup())
    validation.play_against([], "")
    validation.warm_up(fantan_agents.load("random"))
    assert asked == {"expert-v2"}
