"""Ctrl-C, dead workers, odd streams: finished work is kept, and the process is left as it was."""

import errno
import gc
import io
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import ROOT, python

from fantan_agents import Agent, compare, evaluate
from fantan_agents.commands import main
from fantan_env import FanTanError, Rules

BOTS = """
import os, signal

def lowest(seen):
    return seen["action_mask"].argmax()

def interrupted(seen):
    signal.raise_signal(signal.SIGINT)

def killed(seen):
    os.kill(os.getpid(), 9)
"""
AS_IT_WAS = """
import os, random, signal, sys
import multiprocessing, numpy, fantan_env

def state():
    handlers = [signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM)]
    generators = random.getstate(), numpy.random.get_state()[1].tolist()
    return dict(os.environ), handlers, generators, sys.excepthook, multiprocessing.active_children()

before = state()
import fantan_agents
lucky = lambda seen: random.choice(seen["action_mask"].nonzero()[0])
for scale in ({}, {"workers": 2}, {"ray": "local", "batch_size": 3}):
    print(fantan_agents.compare([lucky, "greedy"], "random", deals=8, **scale).rows())
    assert state() == before, (scale, [one == other for one, other in zip(state(), before)])
assert not sys.modules["ray"].is_initialized()
assert "ray" not in sys.modules["joblib"].parallel.BACKENDS
"""


@pytest.fixture
def bots(fantan):
    Path("bots.py").write_text(BOTS)


def test_a_ray_that_fails_to_start_is_named(monkeypatch):
    def too_slow(*_, **__):
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr("ray.init", too_slow)
    with pytest.raises(FanTanError, match="cannot reach Ray at local: The current node timed out"):
        evaluate("greedy", deals=2, ray="local")


def agents_in(file):
    return [row["agent"] for row in json.loads(Path(file).read_text())["results"]]


@pytest.mark.usefixtures("bots")
def test_ctrl_c_reports_the_finished_matches(capsys):
    words = "evaluate greedy bots.py:lowest bots.py:interrupted --deals 5 --json out.json"
    assert main(words.split()) == 130
    assert agents_in("out.json") == ["greedy-v1", "bots.py:lowest"]
    assert "Not every match was finished" in capsys.readouterr().out


def test_ctrl_c_keeps_a_match_that_overtook_another():
    overtaken = threading.Event()

    class Stuck(Agent):
        thread_safe = True

        def act_batch(self, observations, masks):
            overtaken.wait(60)
            return masks.argmax(1)

    class Signalling(Stuck):
        """The only free thread comes to this one after the match before it."""

        thread_safe = True

        def act_batch(self, observations, masks):
            if not overtaken.is_set():
                signal.raise_signal(signal.SIGINT)
            return super().act_batch(observations, masks)

    try:
        with pytest.raises(KeyboardInterrupt) as stop:
            compare([Stuck(Rules()), "greedy", Signalling(Rules())], deals=5, workers=2)
    finally:
        overtaken.set()
    assert [result.agent for result in stop.value.report.results] == ["greedy-v1"]


@pytest.mark.usefixtures("bots")
def test_a_killed_worker_gives_one_line(fantan):
    complaint = fantan("evaluate", "bots.py:killed", "--deals", 5, "--workers", 2, fails=True)
    assert complaint.count("\n") == 1
    assert "a worker was killed" in complaint


def test_a_full_disk_still_leaves_the_printed_report(fantan, monkeypatch, capsys):
    def refuse(path, data):
        raise OSError(28, "No space left on device", str(path))

    monkeypatch.setattr("fantan_agents.evaluation.report.write_atomically", refuse)
    assert main(["evaluate", "greedy", "--deals", "5", "--json", "out.json"]) == 1
    printed, complaint = capsys.readouterr()
    assert "greedy-v1" in printed
    assert "out.json: No space left" in complaint


def test_an_agent_that_cannot_travel_is_refused():
    agent = Slow(Rules())
    agent.lock = threading.Lock()
    with pytest.raises(FanTanError, match="cannot be sent to a worker"):
        evaluate(agent, deals=5, workers=2)


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("Alloc: can't allocate memory")])
def test_too_little_memory_gives_one_line(fantan, monkeypatch, error):
    def refuse(*_):
        raise error

    monkeypatch.setattr("fantan_env.game.driver.new_tables", refuse)
    complaint = fantan("evaluate", "greedy", fails=True)
    assert complaint.startswith("fantan evaluate: error: too little memory")
    assert complaint.count("\n") == 1


@pytest.mark.parametrize("words", ["evaluate grün.py:lowest --deals 5", "evaluate --help"])
def test_an_ascii_only_output_is_written(fantan, monkeypatch, words):
    Path("grün.py").write_text(BOTS)
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    fantan(*words.split())
    assert rb"\xb1" in out.buffer.getvalue()
    assert out.errors == "strict"


def test_a_closed_pipe_is_quiet_and_loses_no_file(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, ROOT / "evaluate.py", "greedy", "--deals", "5", "--json", "out.json"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writing)
    assert (done.returncode, b"Error" in done.stderr) == (141, False)
    assert agents_in(tmp_path / "out.json") == ["greedy-v1"]


@pytest.mark.parametrize(("agent", "fails"), [("greedy", False), ("nobody", True)])
def test_a_command_leaves_the_garbage_collector_as_it_was(fantan, agent, fails):
    before = gc.get_threshold()
    fantan("evaluate", agent, "--deals", 5, fails=fails)
    assert gc.get_threshold() == before


def test_processes_and_ray_change_no_figure_and_leave_the_process_as_it_was():
    first, *others = (line for line in python("-c", AS_IT_WAS).splitlines() if "chips" in line)
    assert others == [first, first]


class Slow(Agent):
    """Its moves are saved as they come."""

    slow, version = True, "1"

    def act_batch(self, observations, masks):
        return masks.argmax(1)


def test_saved_moves_that_another_program_holds_do_not_cost_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = Path.unlink

    def as_on_windows(path, missing_ok=False):
        if path.suffix == ".jsonl":
            raise PermissionError(errno.EACCES, "Access is denied")
        usual(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    monkeypatch.setattr("fantan_agents.support.files._PATIENCE", 0)
    assert evaluate(Slow(Rules()), deals=2, progress=True).deals == 2
    assert len(list(Path().glob("fantan-progress-*.jsonl"))) == 1


def test_moves_go_unsaved_in_a_folder_that_only_seems_writable(tmp_path, monkeypatch):
    """On Windows, `os.access` says yes to any folder."""
    monkeypatch.chdir(tmp_path)

    def refuse(path, **options):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "touch", refuse)
    assert evaluate(Slow(Rules()), deals=2, progress=True).deals == 2
