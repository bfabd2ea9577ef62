"""What a worker on another host is sent. `make cluster` tries the same across two hosts."""

import pickle
import shutil
import socket
import sys
from pathlib import Path

import pytest
from helpers import python
from travellers import AGENTS, write_project

from fantan_agents import hosts
from fantan_agents.loading import luggage
from fantan_agents.loading.luggage import Luggage, pickled
from fantan_env import FanTanError

# The user's folder is gone once it is packed, so that a worker can only have what was sent.
ON_RAY = f"""
import os
import ray
import fantan_agents
from fantan_agents.evaluation import cluster
from fantan_agents.local_ray import start_local_ray

start_local_ray(1)
os.chdir("project")
from toolkit.players import highest as in_a_module

def in_a_script(seen):
    import toolkit.players
    return toolkit.players.highest(seen)

objects = [in_a_module, in_a_script, fantan_agents.Population(["program", "bots/bot.py:act"])]
agents = [*{AGENTS}, os.path.abspath("entry"), *objects]
usual = cluster.Luggage.of

def pack_and_hide(*given):
    packed = usual(*given)
    for name in ("bots", "toolkit", "entry", "run"):
        os.rename(name, f"../{{name}}")
    return packed

def play(**keywords):
    return fantan_agents.compare(agents, "bots/rivals.py:rivals", deals=4, **keywords).rows()

alone = play(progress="../alone.jsonl")
cluster.Luggage.of = pack_and_hide
assert play(progress="../sent.jsonl", ray="auto") == alone
assert ray.is_initialized()
ray.shutdown()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    write_project(folder := tmp_path.resolve() / "project")
    monkeypatch.chdir(folder)
    return folder


def test_agents_play_alike_from_what_was_sent_and_their_moves_come_home(project):
    python("-c", ON_RAY, cwd=project.parent)
    alone, sent = (
        set(Path(f"../{one}.jsonl").read_text().splitlines()) for one in ("alone", "sent")
    )
    assert len(sent) > 100
    assert sent == alone


def test_only_the_files_that_are_named_or_imported_travel(project):
    packed = Luggage.of(None, ["bots/rivals.py:rivals", "entry", "greedy", "nowhere.py:act"])
    assert sorted(Path(one).relative_to(project).as_posix() for one in packed.files) == [
        "bots/bot.py",
        "bots/data/place.txt",
        "bots/helper.py",
        "bots/late.py",
        "bots/rivals.py",
        "entry/any.cfg",
        "entry/bot.py",
        "run/best.safetensors",
    ]


def test_a_host_uses_its_own_files_only_if_they_are_the_same(project, tmp_path):
    packed, before = Luggage.of(None, ["bots/bot.py:act"]), list(sys.path)
    with packed.unpacked(copies := tmp_path.resolve() / "copies"):
        assert (Path.cwd(), copies.exists()) == (project, False)
    Path("bots/late.py").write_text("SIGN = 0")
    with packed.unpacked(copies):
        assert Path.cwd().is_relative_to(copies)
        assert Path("bots/late.py").read_text() == "SIGN = -1"
    assert (Path.cwd(), sys.path) == (project, before)


def test_files_that_are_too_large_must_be_there_already(project, tmp_path, monkeypatch):
    monkeypatch.setattr(luggage, "MOST_BYTES", 1000)
    packed = Luggage.of(None, ["run"])
    with packed.unpacked(tmp_path / "copies"):
        shutil.rmtree("run")
    refusal = pytest.raises(FanTanError, match=r"best\.safetensors takes .* on every host")
    with refusal, packed.unpacked(tmp_path / "copies"):
        pass


def test_a_host_with_other_code_or_none_is_named(monkeypatch):
    check = pickled(hosts.version_check())
    assert pickle.loads(check)() is None
    monkeypatch.setattr(hosts, "code_version", lambda: "9.9")
    assert f"on {socket.gethostname()} has fantan-env 9.9, and this" in pickle.loads(check)()
    hide = "import sys; sys.modules['fantan_env'] = None"
    run = f"{hide}; import pickle; print(pickle.loads(bytes.fromhex('{check.hex()}'))())"
    assert "cannot import fantan-env" in python("-c", run)


def test_a_ray_address_that_does_not_answer_gives_one_line(fantan, monkeypatch):
    monkeypatch.setattr("fantan_agents.local_ray.SECONDS_TO_ANSWER", 2)
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 64)
    # Or Ray would put this machine's outward address in place of the loopback one.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    with socket.create_server(("127.0.0.1", 0)) as held:
        address = f"127.0.0.1:{held.getsockname()[1]}"
        complaint = fantan("evaluate", "greedy", "--ray", address, fails=True)
    assert f"cannot reach Ray at {address}: it did not answer within 2 seconds" in complaint
    assert complaint.count("\n") == 1
