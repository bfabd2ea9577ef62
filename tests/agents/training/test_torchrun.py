"""Under torchrun: meeting, restarting, and having the same files. Threads stand in for hosts."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import FIXTURES

from fantan_agents import Population, load, train
from fantan_agents.support.importing import imported
from fantan_agents.training import torchrun
from fantan_agents.training.distributed import LostWorkerError, WorkerGroup, loopback_interface
from fantan_env import FanTanError

SHORT = {"tables": 32, "rollout": 4, "width": 8, "validation_deals": 5, "threads": 1}
SHORT |= {"steps": 1024, "checkpoints": 4}


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback_interface())


@pytest.fixture
def store(monkeypatch):
    """Makes this the first of two workers, and gives torchrun's store."""
    store = torch.distributed.HashStore()
    monkeypatch.setattr(torchrun, "_rendezvous", lambda: (store, 0, 2))
    monkeypatch.setattr(torchrun, "_calls_of_train", itertools.repeat(0))
    settings = {"TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_USE_AGENT_STORE": "True", "RANK": "0"}
    for name, value in (settings | {"LOCAL_RANK": "3", "LOCAL_WORLD_SIZE": "4"}).items():
        monkeypatch.setenv(name, value)
    return store


@pytest.fixture
def elsewhere():
    with ThreadPoolExecutor(2) as pool:
        yield pool.submit


def test_a_worker_that_is_absent_is_named(store, monkeypatch):
    monkeypatch.setenv("FANTAN_JOIN_SECONDS", "1")
    with pytest.raises(FanTanError, match="worker 1 did not join within 1 seconds"):
        train(**SHORT, out="run")
    assert not Path("run").exists()


def test_a_worker_with_other_code_is_named(store):
    store.set("1/signed/1", "0 9.9")
    with pytest.raises(FanTanError, match=r"worker 1 has fantan-env 9\.9"):
        train(**SHORT, out="run")


def test_a_workers_rank_on_its_host_is_its_turn_for_a_gpu(store, elsewhere):
    other = elsewhere(lambda: WorkerGroup(torchrun._call_the_roll(store, 1, 2, 0), 1, 2).connect())
    with torchrun.joined(None) as workers:
        other.result()
        assert workers.gpu_index == 3


def test_a_bad_interface_shows_torchs_own_error(store, elsewhere, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "nosuch0")
    elsewhere(torchrun._call_the_roll, store, 1, 2, 0)
    with pytest.raises(FanTanError, match=r"cannot connect the workers: .*nosuch0") as caught:
        train(**SHORT)
    assert "set GLOO" not in str(caught.value)


def test_workers_meet_afresh_whatever_was_left_before_a_restart(store, elsewhere):
    for attempt in range(3):
        early = elsewhere(torchrun._call_the_roll, store, 1, 2, 0)
        if attempt == 1:  # A leader opens a roll, and dies.
            store.add("rolls", 1)
        ours, theirs = torchrun._call_the_roll(store, 0, 2, 0), early.result()
        assert not theirs.check(["fault"])
        ours.set("fault", "")
        assert theirs.check(["fault"])


@pytest.mark.parametrize("ahead", [0, 1])
def test_a_worker_that_missed_a_restart_stops_and_is_waited_for(store, elsewhere, ahead):
    restarted = elsewhere(torchrun._call_the_roll, store, 1 - ahead, 2, 0)
    with pytest.raises(LostWorkerError, match=f"worker {1 - ahead} was restarted"):
        torchrun._call_the_roll(store, ahead, 2, 1)
    torchrun._call_the_roll(store, ahead, 2, 0).set("met", "")
    assert restarted.result().check(["met"])


def test_only_a_restart_of_the_launch_that_began_a_run_goes_on_with_it(store, monkeypatch):
    given = SHORT | {"workers": 1, "out": "run"}
    train(**given, callback=lambda row: row["update"] < 2)
    shutil.copytree("run", "anothers")
    with pytest.raises(FanTanError, match="run is not empty"):
        train(**given)
    for restart in "12":
        monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", restart)
        monkeypatch.setattr(torchrun, "_THIS_PROCESS", restart)
        with pytest.raises(FanTanError, match="anothers is not empty"):
            train(**given | {"out": "anothers"})
    updates = []
    assert train(**given, callback=lambda row: updates.append(row["update"])).finished
    assert updates == [3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("changed", ["bot.py", "neighbour.py", "rival/best.safetensors"])
def test_a_file_that_differs_between_hosts_is_named(changed):
    def digests():
        found = []
        host = SimpleNamespace(
            is_under_torchrun=True, all_gather=lambda own: found.append(own) or [own]
        )
        torchrun.check_same_files(host, [load(Population(["greedy", "rival"]), variant="mini")])
        return found[0]

    Path("bot.py").write_text("from neighbour import loss")
    Path("neighbour.py").write_text("def loss(batch): ...")
    shutil.copytree(FIXTURES / "run-2", "rival")
    imported("bot.py:loss")
    leaders = digests()
    second = SimpleNamespace(is_under_torchrun=True, all_gather=lambda own: [leaders, own])
    torchrun.check_same_files(second, [load("rival")])
    if changed.endswith(".py"):
        Path(changed).write_text("# another")
    else:
        shutil.copy(FIXTURES / "run-2/checkpoints/step-000000000256.safetensors", changed)
    name = changed.partition("/")[0]
    with pytest.raises(FanTanError, match=f"^{name} is not the same for worker 1"):
        torchrun.check_same_files(second, [load("rival")])
