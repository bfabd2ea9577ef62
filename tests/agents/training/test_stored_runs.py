"""Stored runs and checkpoints still open. Never regenerate the files in `formats/`."""

import csv
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import FIXTURES, positions
from torch import nn

from fantan_agents import load, train


class Scorer(nn.Sequential):
    features = "arms"

    def __init__(self, rules):
        super().__init__(nn.LazyLinear(1), nn.Flatten())


class Weighing(Scorer):
    def __init__(self, rules):
        super().__init__(rules)
        self.shift = torch.tensor(np.random.rand(8), dtype=torch.float32)  # not in the state_dict

    def forward(self, arms):
        return super().forward(arms) + self.shift


class Recalling(nn.Module):
    features = ("arms", "history")

    def __init__(self, rules):
        super().__init__()
        self.now, self.past = nn.LazyLinear(1), nn.LazyLinear(1)

    def forward(self, arms, history):
        return self.now(arms)[..., 0] + (history[..., :8] * self.past(history)).sum(1)


@pytest.mark.filterwarnings("error:.*(answer|draws values)")
@pytest.mark.parametrize(
    ("name", "network", "expected"),
    [
        ("run-2", None, 2784756784),
        ("own-network-2.safetensors", Scorer, 1573950628),
        ("own-network-3.safetensors", Weighing, 745290397),
        ("own-network-4.safetensors", Recalling, 3772014403),
    ],
)
def test_a_stored_checkpoint_plays_as_it_did(name, network, expected):
    agent = load(FIXTURES / name, network=network)
    assert zlib.crc32(agent.act_batch(*positions(agent.rules, tables=8)).astype("u1")) == expected


@pytest.mark.parametrize(
    ("name", "every_move", "rate"),
    [("run-1", False, 3e-3), ("run-2", True, 8e-3), ("run-3", True, 8e-3)],
)
def test_a_run_resumes_with_the_learner_that_it_began_with(name, every_move, rate):
    shutil.copytree(FIXTURES / name, "run")
    run = train(resume="run")
    before = [0, *(row["steps"] for row in run.metrics[:-1])]
    assert run.finished
    assert [row["learning_rate"] for row in run.metrics] == pytest.approx(
        [rate * (1 - done / run.steps) for done in before]
    )
    assert (b"right_spread" in Path("run/state.safetensors").read_bytes()) == every_move
    assert len(set(map(len, csv.reader(Path("run/metrics.csv").read_text().splitlines())))) == 1
