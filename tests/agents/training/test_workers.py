"""Several workers: they agree, they repeat, and none outlives its run."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from helpers import WINDOWS, python
from stable_baselines3.common.callbacks import ConvertCallback

from fantan_agents import load, train
from fantan_agents.support.importing import imported
from fantan_agents.training.config import Config
from fantan_agents.training.distributed import WorkerGroup, loopback_interface
from fantan_agents.training.validation import Validation
from fantan_env import FanTanError

TINY = {"tables": 32, "rollout": 4, "width": 8, "validation_deals": 5, "threads": 1}
SHORT = TINY | {"steps": 1024, "checkpoints": 2}  # four updates of two workers
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SHORT.items()]

# Two runs from Python, and then one command, whose leader is killed in its third update.
UNDER_TORCHRUN = f"""
import os, signal
import fantan_agents
from fantan_agents.commands import main

if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    if os.environ["RANK"] == "1":  # It has a folder of its own, as it would on another host.
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
    hooks = {{"payoff": lambda games: -games.returns()}}
    fantan_agents.train(**{SHORT}, **hooks, out="launched", callback=lambda row: row["update"] < 2)
    stopped = fantan_agents.train(resume="launched", **hooks)
    assert (stopped.finished, stopped.steps) == (True, 1024)
    os.chdir(".." if os.environ["RANK"] == "1" else ".")
if hasattr(signal, "SIGKILL"):
    raise SystemExit(main(["train", *{FLAGS}, "--checkpoints=4", "--learning-rate=dying.py:rate"]))
"""
DYING = """
import os, signal

def rate(remaining):
    if remaining < 0.6 and os.environ["RANK"] == os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os.kill(os.getpid(), signal.SIGKILL)
    return 0.002 if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0" else 0.001
"""


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """The folder of that script, which torchrun is slow to start."""
    folder = tmp_path_factory.mktemp("launch")
    (folder / "launch.py").write_text(UNDER_TORCHRUN)
    (folder / "dying.py").write_text(DYING)
    flags = "--standalone --local-addr 127.0.0.1 --nproc-per-node 2 --max-restarts 2"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", loopback_interface())
        python("-m", "torch.distributed.run", *flags.split(), "launch.py", cwd=folder)
    return folder


@pytest.fixture
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback_interface())


def children():
    return {one.pid for one in psutil.Process().children()}


def test_workers_average_gradients_and_share_values(on_loopback):
    store = torch.distributed.HashStore()

    def work(rank):
        workers = WorkerGroup(store, rank, 3)
        workers.connect()
        both, rare, unused = (torch.nn.Parameter(torch.zeros(2)) for _ in range(3))
        (rank * both.sum() + (3 * rare.sum() if rank == 1 else 0)).backward()
        figures = workers.average_gradients([both, rare, unused], torch.tensor([2.0 * rank]))
        state = [torch.tensor(rank + 7), torch.full((2, 3), rank + 0.5, dtype=torch.bfloat16).T]
        workers.broadcast_tensors(state)
        found = [one.tolist() for one in (both.grad, rare.grad, figures, *state)]
        return *found, unused.grad, workers.broadcast(rank), workers.all_gather("x" * rank)

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(work, range(3)))
    assert found == [([1, 1], [1, 1], [2], 7, [[0.5] * 2] * 3, None, 0, ["", "x", "xx"])] * 3


def test_many_workers_can_validate():
    last = SimpleNamespace(rank=63, size=64, all_gather=lambda own: [own])
    validation = Validation(Config(steps=1, validation_deals=128), None, last)
    validation.play_against([], "")
    assert np.isfinite(validation.warm_up(load("random")))


def test_workers_repeat_here_and_under_torchrun_and_leave_no_trace(launch, capfd):
    def payoff(games):
        with open(f"dealt-{os.getpid()}", "a") as file:
            print(*(hash(tuple(game.moves)) for game in games[:8]), file=file)
        return -games.returns()

    before = dict(os.environ), children()
    given = SHORT | {"payoff": payoff, "workers": 2}
    run = train(**given, out="run", callback=lambda row: row["update"] < 2)
    assert (dict(os.environ), children()) == before
    assert not torch.distributed.is_initialized()
    from_an_empty_cache = "Compiling Fan Tan for this machine; later runs reuse it."
    assert {*"".join(capfd.readouterr()).splitlines()} <= {from_an_empty_cache}
    assert [row["steps"] for row in run.metrics] == [256, 512]
    # After the sample that sets the scale, they have no game in common.
    ours, theirs = (set(path.read_text().split()[8:]) for path in Path().glob("dealt-*"))
    assert min(len(ours), len(theirs)) > 10
    assert not ours & theirs
    # Validation is shared out, but its figures are those of one worker.
    alone = train(**given | {"workers": 1, "steps": 1}, init="run", learning_rate=0)
    assert alone.validation[-1]["mean"] == run.validation[-1]["mean"]

    halfway = "checkpoints/step-000000000512.safetensors"
    runs = Path("run"), launch / "launched"
    np.testing.assert_equal(*(load(one / halfway).model.tensors for one in runs))
    assert json.loads((launch / "launched/run.json").read_text())["finished"]
    assert not list((launch / "elsewhere").iterdir())


@pytest.mark.skipif(WINDOWS, reason="It has no SIGKILL")
def test_a_job_whose_leader_is_killed_goes_on_in_the_folder_that_it_chose(launch):
    [folder] = (launch / "runs").iterdir()
    assert json.loads((folder / "run.json").read_text())["finished"]
    run = train(resume=folder, learning_rate=lambda remaining: 0)
    assert [row["learning_rate"] for row in run.metrics] == [0.002, 0.002, 0.001, 0.001]


def test_a_dead_worker_stops_the_run_which_resumes_with_any_number():
    others = children()

    def kill(row):
        if row["steps"] == 768:
            psutil.Process(*children() - others).kill()

    train(**SHORT, out="run", callback=lambda row: row["steps"] < 512)
    cause = "exit status 15" if WINDOWS else "signal 9"
    with pytest.raises(FanTanError, match=rf"^worker 1 died, with {cause}; .* is whole$"):
        train(resume="run", workers=2, callback=kill)
    assert children() == others
    assert json.loads(Path("run/run.json").read_text())["steps"] == 768
    steps = [row["steps"] for row in train(resume="run").metrics]
    assert steps == [128, 256, 384, 512, 768, 896, 1024]


def test_a_callbacks_changes_reach_every_worker_and_a_workers_fault_comes_back():
    # Given by name, so each worker imports a population of its own.
    Path("ideas.py").write_text("import fantan_agents\nrivals = fantan_agents.Population(['self'])")
    leader, rivals, frozen = os.getpid(), imported("ideas.py:rivals"), set()

    def homesick(observation):
        if os.getpid() != leader:
            raise LookupError
        return observation["action_mask"].argmax()

    def change(found, _):
        # If the other worker did not follow, they would take different numbers of steps.
        found["self"].batch_size, found["self"].n_epochs = 32, 2
        judge = found["self"].policy.actor.layers["judge"].requires_grad_(False)
        frozen.add(judge.weight.sum().item())
        if found["self"].updates == 1:
            rivals.members = [homesick]
        return True

    given = {"opponents": "ideas.py:rivals", "callback": ConvertCallback(change)}
    with pytest.raises(FanTanError, match=r"worker 1 stopped: homesick raised .*workers.py, line"):
        train(**SHORT, **given, workers=2, out="run")
    assert json.loads(Path("run/run.json").read_text())["steps"] == 512
    assert len(frozen) == 1


def test_what_cannot_reach_a_worker_is_refused():
    lock = threading.Lock()
    with pytest.raises(FanTanError, match="cannot be sent to a worker"):
        train(**SHORT, workers=2, entropy=lambda remaining: lock and 0.1, out="run")
    with pytest.raises(FanTanError, match="workers must be"):
        train(**SHORT, workers=0, out="run")
    assert not Path("run").exists()
