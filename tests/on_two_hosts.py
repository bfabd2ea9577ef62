"""`make cluster`: an evaluation, RLlib and torchrun across two hosts that share no user's file.

The hosts are namespaces joined by a veth pair with no route out, and share the installed package.
"""

import json
import shutil
import signal
import sys
import tomllib

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT
from namespaces import ADDRESSES, HOME, two_hosts, what_is_lacking
from travellers import AGENTS, NETWORK, write_project

if lacking := what_is_lacking():
    pytest.exit(f"make cluster needs Linux, root and iproute2. Here it lacks {lacking}.", 1)

RAY = f"{ADDRESSES['head']}:6379"
EVALUATE = [sys.executable, ROOT / "evaluate.py"]
TRAIN = "--tables 32 --rollout 4 --validation-deals 8 --threads 1 --steps 2048 --checkpoints 2"
# `python -m fantan_agents.local_ray`, told its address where Ray would look for a public route.
NODE = """
import runpy, sys
from ray._private import ray_constants, services

ray_constants.ENABLE_RAY_CLUSTER, own = True, sys.argv.pop(1)
services.get_node_ip_address = lambda address=None: own
runpy.run_module("fantan_agents.local_ray", run_name="__main__")
"""
# Gives each host's count of moves, as the size of a file. It is slow enough to be caught midway.
WATCHED = """
import time
from bot import act as usual

version = "1"

def act(seen):
    with open("/tmp/moves", "ab") as file:
        file.write(b".")
    time.sleep(0.001)
    return usual(seen)
"""


@pytest.fixture
def hosts():
    for kind in (signal.SIGTERM, signal.SIGHUP):  # These tidy up, as Ctrl-C does.
        signal.signal(kind, signal.default_int_handler)
    with two_hosts() as (head, worker):
        write_project(head.home, HOME)
        worker.run("mount", "-t", "tmpfs", "none", ROOT / "examples")
        yield head, worker
        assert (head.tries_to_leave(), worker.tries_to_leave()) == (0, 0)


def start_ray(head, worker, cpus):
    """The worker's node."""
    roles = ["--head", "--port=6379", "--include-dashboard=false"], [f"--address={RAY}"]
    for host, role, count in zip((head, worker), roles, cpus, strict=True):
        flags = f"--node-ip-address={host.address} --num-cpus={count} --block"
        flags += " --object-store-memory=200000000"
        node = host.start(sys.executable, "-uc", NODE, host.address, *role, *flags.split())
        node.wait_for(lambda node=node: "Ray runtime started" in node.printed)
        assert any("raylet" in one for one in node.commands())
        # This is the server that reports usage, and that queries the metadata addresses.
        assert not any("dashboard/dashboard.py" in one for one in node.commands())
    return node


def train_own_network(host):
    host.run(sys.executable, ROOT / "train.py", *TRAIN.split(), "--network", NETWORK, "--out=own")


def figures(host, file):
    return json.loads((host.home / file).read_text())["results"]


def moves_on(host):
    return (host.tmp / "moves").stat().st_size if (host.tmp / "moves").exists() else 0


def test_the_hosts_share_no_folder_and_have_no_way_out(hosts):
    head, worker = hosts
    assert "bots" in head.run("ls")
    assert not worker.run("ls", "-A")
    worker.run("test", "-e", head.home, fails=True)
    for host in hosts:
        assert [line.split()[0] for line in host.run("ip", "route").splitlines()] == [
            "10.77.0.0/30"
        ]
        assert len(host.run("ip", "-oneline", "link", "show", "up").splitlines()) == 2


def test_every_kind_of_agent_travels_and_gives_the_same_figures(hosts):
    head, worker = hosts
    train_own_network(head)
    start_ray(head, worker, cpus=(0, 1))
    agents = [*AGENTS, f"own+{NETWORK}", f"{HOME}/bots/bot.py:act", f"{HOME}/entry"]
    words = [*EVALUATE, *agents, "--against=bots/rivals.py:rivals", "--deals=12"]
    head.run(*words, "--json=alone.json")
    head.run(*words, "--json=both.json", "--ray=auto")
    assert len(figures(head, "both.json")) == len(agents)
    assert figures(head, "both.json") == figures(head, "alone.json")
    assert not list(worker.tmp.glob("fantan-*"))


def test_an_evaluation_gives_the_same_figures_though_the_worker_is_killed_midway(hosts):
    head, worker = hosts
    (head.home / "bots/watched.py").write_text(WATCHED)
    node = start_ray(head, worker, cpus=(1, 1))
    words = [*EVALUATE, "bots/watched.py:act", "--against=run", "--deals=400", "--batch-size=10"]
    head.run(*words, "--json=alone.json", "--progress=alone.jsonl")
    whole = set((head.home / "alone.jsonl").read_text().splitlines())
    (head.tmp / "moves").unlink()

    job = head.start(*words, "--json=both.json", "--progress=both.jsonl", f"--ray={RAY}")
    job.wait_for(lambda: moves_on(worker) > len(whole) / 5)
    node.kill()
    saved = set((head.home / "both.jsonl").read_text().splitlines())
    assert moves_on(head) < len(saved) < len(whole)  # So the worker's moves had come home.
    job.ended()
    assert figures(head, "both.json") == figures(head, "alone.json")
    assert set((head.home / "both.jsonl").read_text().splitlines()) == whole
    assert not list(worker.tmp.rglob("*.jsonl"))


def test_a_worker_with_other_code_or_none_is_refused_in_one_line(hosts):
    head, worker = hosts
    start_ray(head, worker, cpus=(0, 1))

    def complaint():
        printed = head.run(*EVALUATE, "greedy", "--deals=4", f"--ray={RAY}", fails=True)
        assert printed.count("\n") == 1, printed
        assert "install the same version on every host" in printed
        return printed

    change_the_code(worker)
    assert "the worker on worker has fantan-env" in complaint()
    example = [sys.executable, ROOT / "examples/rllib_self_play.py", "--brief", "--address", RAY]
    assert "the worker on worker has fantan-env" in head.run(*example, fails=True)
    worker.run("mount", "-t", "tmpfs", "none", ROOT / "agents")
    assert "the worker on worker cannot import fantan-env" in complaint()


def change_the_code(host):
    ours = ROOT / "agents/agent.py"
    (host.home / "changed.py").write_text(ours.read_text() + "# changed\n")
    host.run("mount", "--bind", "changed.py", ours)


def test_rllib_trains_with_its_runners_on_the_worker(hosts):
    head, worker = hosts
    node = start_ray(head, worker, cpus=(0, 2))
    job = head.start(
        sys.executable, ROOT / "examples/rllib_self_play.py", "--brief", "--address", RAY
    )
    job.wait_for(lambda: sum("ray::MultiAgentEnvRunner" in one for one in node.commands()) == 2)
    assert "chips" in job.ended().splitlines()[-1]


def copy_the_files(head, worker):
    shutil.copytree(head.home, worker.home, dirs_exist_ok=True)


def torchrun(host, *program, **environment):
    rank = list(ADDRESSES).index(host.name)
    flags = f"--nnodes 2 --nproc-per-node 1 --node-rank {rank} --master-addr {ADDRESSES['head']}"
    launch = [sys.executable, "-m", "torch.distributed.run", *flags.split()]
    return host.start(*launch, *program, **environment)


def test_torchrun_trains_as_two_workers_do_here_and_only_the_first_host_writes(hosts):
    head, worker = hosts
    train_own_network(head)
    words = [ROOT / "train.py", *TRAIN.split(), "--network", NETWORK, "--init", "own"]
    words += ["--opponents", f"{HOME}/run,bots/rivals.py:rivals"]
    copy_the_files(head, worker)
    head.run(sys.executable, *words, "--out=alone", "--workers=2")
    for job in [torchrun(host, *words, "--out=both") for host in hosts]:
        job.ended()
    assert tomllib.loads((head.home / "both/config.toml").read_text())["workers"] == 2
    last = "checkpoints/step-000000002048.safetensors"
    weights = (safetensors.numpy.load_file(head.home / one / last) for one in ("alone", "both"))
    np.testing.assert_equal(*weights)
    assert not (worker.home / "both").exists()


def test_under_torchrun_a_file_that_a_host_lacks_or_has_changed_is_named(hosts):
    head, worker = hosts
    words = [ROOT / "train.py", *TRAIN.split(), "--network", NETWORK, "--opponents=run", "--out=no"]

    def complaint():
        printed, _ = [job.ended(fails=True) for job in [torchrun(host, *words) for host in hosts]]
        [line] = [line for line in printed.splitlines() if line.startswith("fantan train: error")]
        return line

    assert "worker 1 stopped: there is no file nets/net.py" in complaint()
    copy_the_files(head, worker)
    (worker.home / "nets/layers.py").write_text("from torch.nn import LazyLinear  # older")
    assert "nets/layers.py is not the same for worker 1" in complaint()
    copy_the_files(head, worker)
    other = ROOT / "agents/players/experts/expert-v2-4p.safetensors"
    shutil.copy(other, worker.home / "run/best.safetensors")
    assert "run is not the same for worker 1" in complaint()
    assert not (head.home / "no").exists()


# The second host fails once before the workers meet, so its count of restarts is one ahead.
RESTARTED = """
import os, signal
import fantan_agents

rank, restarts = os.environ["RANK"], os.environ["TORCHELASTIC_RESTART_COUNT"]
assert (rank, restarts) != ("1", "0")

def die_once(row):
    print("update", row["update"], flush=True)
    if row["update"] == 5 and restarts == "0":
        os.kill(os.getpid(), signal.SIGKILL)

sizes = dict(tables=32, rollout=4, width=8, validation_deals=8, threads=1, checkpoints=2)
assert fantan_agents.train(**sizes, steps=2048, callback=die_once, out="long").finished
"""


def test_torchrun_restarts_a_killed_run_and_refuses_a_new_launch_its_folder(hosts):
    def launch():
        return [torchrun(host, "--max-restarts=2", "restarted.py") for host in hosts]

    for host in hosts:
        (host.home / "restarted.py").write_text(RESTARTED)
    printed, _ = [job.ended() for job in launch()]
    updates = [int(line.split()[1]) for line in printed.splitlines() if line.startswith("update")]
    assert updates == [1, 2, 3, 4, 5, 5, 6, 7, 8]
    state = (hosts[0].home / "long/state.safetensors").read_bytes()
    for host in hosts:
        (host.home / "restarted.py").write_text(RESTARTED.replace('!= ("1", "0")', "or 0"))
    printed, _ = [job.ended(fails=True) for job in launch()]
    assert printed.count("long is not empty") == 3
    assert (hosts[0].home / "long/state.safetensors").read_bytes() == state


LEAGUE = """
import fantan_agents

rivals = fantan_agents.Population(["self", "greedy"])

def add_a_snapshot(row):
    if row["update"] == 1:
        rivals.members[1] = fantan_agents.load("run")  # Only this host has its file.
    return row["update"] < 3

sizes = dict(tables=32, rollout=4, width=8, validation_deals=8, threads=1)
fantan_agents.train(**sizes, steps=2048, opponents=rivals, callback=add_a_snapshot, out="league")
assert fantan_agents.train(resume="league", opponents=rivals).finished
"""


def test_under_torchrun_a_loaded_opponent_travels_and_a_run_resumes(hosts):
    for host in hosts:
        (host.home / "league.py").write_text(LEAGUE)
    for job in [torchrun(host, "league.py") for host in hosts]:
        job.ended()
    summary = json.loads((hosts[0].home / "league/run.json").read_text())
    assert summary["validation"][-1]["against"] == "run"


def test_torchrun_says_what_is_wrong_with_the_other_host(hosts):
    head, worker = hosts
    words = [ROOT / "train.py", *TRAIN.split(), "--out=never"]

    def complaint(*workers_program):
        patience = {"FANTAN_JOIN_SECONDS": "5" if workers_program else "30"}
        jobs = (
            torchrun(head, *words, **patience),
            torchrun(worker, *workers_program or words, **patience),
        )
        heads, _ = (job.ended(fails=True) for job in jobs)
        return heads

    assert "error: worker 1 did not join within 5 seconds" in complaint("--no-python", "false")
    # As Debian has it, so that gloo offers an address that no other host can reach.
    for host in hosts:
        other = next(one for one in hosts if one is not host)
        (host.tmp / "names").write_text(f"127.0.1.1 {host.name}\n{other.address} {other.name}\n")
        host.run("mount", "--bind", "/tmp/names", "/etc/hosts")
    assert "set GLOO_SOCKET_IFNAME" in complaint()
    waiting = torchrun(head, *words, FANTAN_JOIN_SECONDS="30")
    mistaken = torchrun(worker, *words, GLOO_SOCKET_IFNAME="nosuch0")
    assert "Unable to find address for: nosuch0" in mistaken.ended(fails=True)
    assert "did not connect within 30 seconds" in waiting.ended(fails=True)
    change_the_code(worker)
    assert "error: worker 1 has fantan-env" in complaint()
    assert not (head.home / "never").exists()
