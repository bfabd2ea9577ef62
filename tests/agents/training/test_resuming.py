"""Training survives signals, kills, a full disk and a NaN."""

import csv
import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import safetensors.torch
from helpers import ROOT, STOP_SIGNALS

import fantan_agents
from fantan_agents.training.ppo import SeatPPO

UPDATES = 6
RUN = "train --tables 128 --rollout 2 --minibatch 256 --width 8 --validation-deals 4 --threads 1"
SHORT = [*RUN.split(), "--steps", 256 * UPDATES, "--checkpoints", 3, "--out", "run"]


class Killed(BaseException):
    """Stands for `kill -9`: nothing in the program catches it."""


def metrics():
    with open("run/metrics.csv") as file:
        return list(csv.DictReader(file))


def assert_whole(updates=UPDATES, name="run"):
    rows, summary = metrics(), json.loads(Path("run/run.json").read_text())
    assert [int(row["update"]) for row in rows] == list(range(1, updates + 1))
    rates = [float(row["learning_rate"]) for row in rows]
    assert rates == pytest.approx([8e-3 * (1 - done / updates) for done in range(updates)])
    assert (summary["finished"], summary["steps"]) == (True, 256 * updates)
    saved = sorted(int(path.stem[5:]) for path in Path("run/checkpoints").glob("step-*"))
    assert saved == [point["steps"] for point in summary["validation"]]
    assert safetensors.torch.load_file("run/state.safetensors")["optimizer/0/step"] == updates
    assert fantan_agents.load(name).rules.players == 4


def on_call(patch, owner, name, number, effect):
    """Have something happen just before the given call of a function."""
    usual, calls = getattr(owner, name), []

    def wrapper(*arguments):
        calls.append(None)
        if len(calls) == number:
            effect(*arguments)
        return usual(*arguments)

    patch.setattr(owner, name, wrapper)


def fail_with(error):
    def effect(*arguments):
        raise error

    return effect


@pytest.mark.parametrize("write", range(2, 17))
def test_a_kill_before_any_write_loses_nothing(fantan, write):
    with pytest.MonkeyPatch.context() as patch:
        on_call(patch, os, "replace", write, fail_with(Killed))
        with pytest.raises(Killed):
            fantan(*SHORT)
    with open("run/metrics.csv", "a") as file:
        file.write("7,half a ro")
    fantan("train", "--resume", "run")
    assert_whole()


def test_a_real_kill_and_a_second_writer(fantan):
    longer = [*RUN.split(), "--steps", "7680", "--checkpoints", "10", "--out", "run"]
    Path("net.py").write_text("import torch\ndef Net(rules): return torch.nn.LazyLinear(53)")
    again = ["--network", "net.py:Net"]
    command = [sys.executable, ROOT / "train.py", *longer[1:], *again, "--learning-rate", "8e-3"]
    with subprocess.Popen(command) as process:
        while not Path("run/best.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.02)
        # On Windows, Python is the child of a virtual environment's launcher.
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        for one in family:
            one.suspend()
        try:
            refusal = fantan("train", "--resume", "run", *again, fails=True)
            assert "another run is writing" in refusal
        finally:
            process.kill()
    psutil.wait_procs(family[1:], timeout=60)
    fantan("train", "--resume", "run", *again)
    assert_whole(30, "run+net.py:Net")


@pytest.mark.parametrize("kind", STOP_SIGNALS)
def test_a_signal_saves_and_leaves_the_schedule_as_it_was(fantan, kind):
    usual = signal.getsignal(kind)
    with pytest.MonkeyPatch.context() as patch:
        on_call(patch, SeatPPO, "train", 3, lambda *unused: signal.raise_signal(kind))
        assert "--resume run" in fantan(*SHORT, fails=True)
    assert (len(metrics()), signal.getsignal(kind)) == (3, usual)
    fantan("train", "--resume", "run")
    assert_whole()
    assert [path.stem[-4:] for path in sorted(Path("run/checkpoints").iterdir())] == [
        f"{256 * update:04}" for update in (2, 3, 4, 6)
    ]


def test_a_full_disk_leaves_the_last_checkpoint_whole(fantan):
    with pytest.MonkeyPatch.context() as patch:
        on_call(patch, os, "fsync", 13, fail_with(OSError(errno.ENOSPC, "No space left on device")))
        assert "No space left on device" in fantan(*SHORT, fails=True)
    assert fantan_agents.load("run").rules.players == 4
    assert not list(Path("run").rglob("*.partial"))
    fantan("train", "--resume", "run")
    assert_whole()


@pytest.mark.parametrize("part", ["actor", "critic"])
def test_a_nan_stops_the_run_and_is_never_saved(fantan, part):
    def poison(ppo):
        next(getattr(ppo.policy, part).parameters()).data.fill_(float("nan"))

    with pytest.MonkeyPatch.context() as patch:
        on_call(patch, SeatPPO, "train", 4, poison)
        assert "not a number at update 4" in fantan(*SHORT, fails=True)
    fantan("train", "--resume", "run")
    assert_whole()


def test_resuming_what_is_not_a_run_says_so(fantan):
    assert "is not a run folder" in fantan("train", "--resume", "nowhere", fails=True)
    old = ROOT / "tests/formats/run-1"
    assert "takes no other settings" in fantan("train", "--resume", old, "--seed", 1, fails=True)
