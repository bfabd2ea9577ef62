"""Training: it learns, it repeats, and it refuses bad settings."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from helpers import ROOT, python

import fantan_agents
from fantan_agents.network.checkpoint import load_model
from fantan_agents.training.config import Config, make_config, read_settings
from fantan_agents.training.ppo import SeatBuffer
from fantan_agents.training.rewards import Shaper
from fantan_agents.training.tables import PracticeTables
from fantan_env import Rules

TINY = "--tables 32 --rollout 8 --minibatch 128 --width 8 --validation-deals 8 --threads 1".split()  # noqa: SIM905


def weights(run):
    return load_model(max(Path(run).glob("checkpoints/*"))).tensors


def test_a_short_run_beats_random_and_describes_itself(fantan):
    fantan("train", "--steps", 100_000, "--tables", 256, "--checkpoints", 2, "--out", "run")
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


def test_the_same_seed_and_steps_give_the_same_weights(fantan):
    for run, seed in (("first", 3), ("again", 3), ("other", 4)):
        fantan("train", *TINY, "--steps", 2000, "--checkpoints", 3, "--seed", seed, "--out", run)
    np.testing.assert_equal(weights("first"), weights("again"))
    assert (weights("first")["judge.weight"] != weights("other")["judge.weight"]).any()


@pytest.mark.parametrize(
    "flags",
    [
        "--voluntary-pass",
        "--series-to 20 --players 3",
        "--variant cinquillo --opponents random,greedy",
        "--variant badam_satti --series-to 50",
        "--variant mini --network flat --no-history --no-critic-sees-hands",
        "--init expert --width 64 --opponents expert",
    ],
)
def test_every_kind_of_game_trains_and_is_evaluated(fantan, flags):
    fantan("train", *TINY, *flags.split(), "--steps", 600, "--checkpoints", 2, "--out", "run")
    assert "heuristic-v1" in fantan("evaluate", "run", "--deals", 10)


def test_an_advantage_is_the_movers_own():
    buffer = SeatBuffer(
        4,
        Box(0, 1, (1,)),
        Discrete(2),
        torch.device("cpu"),
        n_envs=1,
        gae_lambda=1,
        gamma=1,
        players=3,
    )
    buffer.movers[:, 0] = [2, 0, 1, 0]
    buffer.rewards[2, 0], buffer.ended[2] = [-1, 5, -4], 1
    buffer.values[:, 0, 0] = 1
    buffer.compute_advantages(last_values=np.float32([[7, 8, 9]]), last_movers=np.array([1]))
    # The last row is a new deal, whose seat 0 is two places left of the next mover.
    assert buffer.advantages[:, 0].tolist() == [-4 - 1, -1 - 1, 5 - 1, 9 - 1]


def test_shaped_rewards_add_up_to_the_real_one():
    shaper = Shaper(Rules(series_to=20), 1)
    scores = np.array([[[0, 3, 2, 8]], [[9, 3, 4, 12]], [[9, 5, 14, 21]]])
    final = np.array([[-1 / 3, 1, -1 / 3, -1 / 3]])
    paid = [shaper.shaped(final * (n == 2), scores[n], np.array([n == 2])) for n in range(3)]
    assert paid[0].argmax() == 0
    assert sum(paid) * shaper._scale == pytest.approx(final, abs=1e-5)


def test_the_pool_seats_a_rival_whose_moves_are_not_learned_from():
    tables = PracticeTables(Config(tables=40, pool_share=0.25), [])
    tables.seat_rival(fantan_agents.load("random"))
    tables.reset()
    movers = []
    for _ in range(40):
        tables.step(tables.action_masks().argmax(1))
        movers.append(tables.movers)
    assert set(np.array(movers)[:, :10].flat) == {0, 2}
    assert set(np.array(movers)[:, 10:].flat) == {0, 1, 2, 3}


def test_a_config_reads_the_same_however_it_is_typed(tmp_path):
    clean, typed = tmp_path / "clean.toml", tmp_path / "typed.toml"
    clean.write_text('variant = "sevens"\nopening_card = "7h"\nlearning_rate = 0.01\n')
    text = '\ufeff\r\nVARIANT =  "Sevens"\r\n\r\nOpening-Card="7♥"\r\nlearning-rate = 1e-2\r\n'
    typed.write_bytes(text.encode())
    assert make_config(read_settings(typed)) == make_config(read_settings(clean))


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/*.toml")), ids=lambda path: path.name)
def test_a_recipe_is_self_play(recipe):
    assert make_config(read_settings(recipe)).self_play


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


def test_exploit_reports_a_gain_over_the_target(fantan):
    flags = "--steps 50000 --tables 256 --checkpoints 1 --deals 300 --json gain.json"
    assert "lower bound" in fantan("exploit", "random", *flags.split())
    assert json.loads(Path("gain.json").read_text())["gain"]["low"] > 2


def test_without_the_extra_it_says_what_to_install(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; sys.stderr = sys.stdout\n"
        "from fantan_agents.commands import main\n"
        "assert main(['evaluate', 'expert', '--deals', '2']) == 0\n"
        "assert main(['train']) == 1"
    )
    assert 'pip install ".[train]"' in python("-c", script, cwd=tmp_path)
