"""What a worker on another host is sent. `make cluster` tries the same across two hosts."""

import dataclasses
import os
import pickle
import socket
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest
from helpers import NEEDS_LINKS, WINDOWS, python
from travellers import AGENTS, write_project

from fantan_agents import hosts, load
from fantan_agents.importing import located
from fantan_agents.loading import luggage
from fantan_agents.loading.luggage import Luggage
from fantan_agents.pickling import pickled
from fantan_env import FanTanError

# Without the second, Ray would put this machine's outward address in place of the loopback one.
ON_LOOPBACK = {"RAY_AUTH_TOKEN": "0" * 64, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# The user's folder is gone once it is packed, so that a worker can only have what was sent.
ON_RAY = f"""
import dataclasses, os, time
import pytest
import ray
import fantan_agents
from fantan_agents.evaluation import cluster
from fantan_agents.local_ray import join_ray, start_local_ray
from fantan_env import FanTanError

start_local_ray(1)
os.chdir("project")
from toolkit.players import highest as in_a_module

def in_a_script(seen):
    import toolkit.players
    return toolkit.players.highest(seen)

objects = [in_a_module, in_a_script, fantan_agents.Population(["program", "bots/bot.py:act"])]
agents = [*{AGENTS}, os.path.abspath("entry"), *objects]
usual = cluster.Luggage.of

def pack_and_hide(*given, **keywords):
    packed = dataclasses.replace(usual(*given, **keywords), packed_by=None)
    for name in ("bots", "toolkit", "entry", "run"):
        os.rename(name, f"../{{name}}")
    return packed

def play(**keywords):
    return fantan_agents.compare(agents, "bots/rivals.py:rivals", deals=4, **keywords).rows()

alone = play(progress="../alone.jsonl")
cluster.Luggage.of = pack_and_hide
assert play(progress="../sent.jsonl", ray="auto") == alone

with pytest.raises(FanTanError, match="already joined"):
    join_ray("auto")
assert ray.is_initialized()

with pytest.raises(ZeroDivisionError), cluster._collecting(lambda lines: 1 / 0) as mailbox:
    mailbox().put(b"a move")
    with pytest.raises(ZeroDivisionError):  # at once, and not only at the end of the job
        while mailbox() is not None:  # An empty queue is false.
            time.sleep(0.05)
ray.shutdown()
"""
# Three jobs: this one, and another process's trial connection and real one.
UNDER_UV = """
import subprocess, sys
import ray
from ray._private.state import jobs
from fantan_agents.local_ray import start_local_ray

start_local_ray(1)
join = "import sys, fantan_agents.local_ray as ours; ours.connect(sys.argv[1])"
subprocess.run([sys.executable, "-c", join, ray.get_runtime_context().gcs_address], check=True)
print(len(jobs()), ray.experimental.internal_kv._internal_kv_list("gcs://"))
ray.shutdown()
"""
A_WORKERS_LIFE = """
import os, pickle
import ray
from fantan_agents.evaluation import cluster

os.dup2(1, 2)
ray.get = lambda packed: packed
luggage = pickle.dumps(cluster.Luggage.of(None, []))
os.mkdir("first")
os.chdir("first")
print(cluster.work("job", [luggage], None, pickle.dumps(("{}{}{}".format, 1, 2, 3, None))))
os.rmdir("first")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    write_project(folder := tmp_path.resolve() / "project")
    monkeypatch.chdir(folder)
    return folder


def from_elsewhere(*agents, objects=None):
    """Luggage, as a host that did not pack it finds it."""
    return dataclasses.replace(Luggage.of(objects, agents), packed_by=None)


def sent(*agents, objects=None):
    files = Luggage.of(objects, agents).files
    return sorted(Path(one).relative_to(Path.cwd()).as_posix() for one in files)


def test_a_worker_ends_with_no_traceback(tmp_path):
    assert python("-c", A_WORKERS_LIFE, cwd=tmp_path) == "123\n"


def test_agents_play_alike_from_what_was_sent_and_their_moves_come_home(project):
    python("-c", ON_RAY, cwd=project.parent)
    alone, posted = (
        set(Path(f"../{one}.jsonl").read_text().splitlines()) for one in ("alone", "sent")
    )
    assert len(posted) > 100
    assert posted == alone


def test_only_the_files_that_are_named_or_imported_travel(project):
    assert sent("bots/rivals.py:rivals", "entry", "greedy", "nowhere.py:act") == [
        "bots/bot.py",
        "bots/data/place.txt",
        "bots/helper.py",
        "bots/late.py",
        "bots/rivals.py",
        "entry/any.cfg",
        "entry/bot.py",
        "run/best.safetensors",
    ]


def test_no_folder_travels_whole_by_chance(project):
    with open("bots/bot.py", "a") as file:
        file.write("\nSEPARATOR, LABEL = '.', 'notes:today'\n")
    Path("notes").mkdir()
    Path("notes/diary.txt").touch()
    assert not [one for one in sent("bots/bot.py:act") if "diary" in one or "unused" in one]


def test_a_package_travels_with_its_data(project):
    Path("toolkit/weights-4.npy").touch()
    assert "toolkit/weights-4.npy" in sent("toolkit.players:highest")


def test_a_scripts_function_may_name_files_in_a_list_or_a_default(project):
    script, names = {"__name__": "__main__"}, ["a.npy", "b.npy", "c.npy"]
    exec("def act(seen, a='a.npy'):\n    return [open(one) for one in ('b.npy', 'c.npy')]", script)
    for name in names:
        Path(name).touch()
    assert sent(objects=script["act"]) == names


def test_a_bots_neighbours_hide_no_library_on_a_worker(project, tmp_path):
    Path("bots/colorsys.py").touch()
    with from_elsewhere("bots/colorsys.py:act").unpacked(tmp_path / "copies"):
        found = PathFinder.find_spec("colorsys")
    assert Path(found.origin).parent == Path(os.__file__).parent


def test_a_hosts_older_modules_and_earlier_copies_give_way(project, tmp_path, monkeypatch):
    name, copies = f"{project / 'bots/bot.py'}:act", tmp_path.resolve() / "copies"
    older = from_elsewhere(name)
    Path("bots/late.py").write_text("SIGN = 0")
    newer = from_elsewhere(name)
    monkeypatch.syspath_prepend(project / "bots")  # as Ray does for the folder of a script
    with older.unpacked(copies):
        assert Path(PathFinder.find_spec("late").origin).is_relative_to(copies)
        assert located(name) != name
        with newer.unpacked(copies):
            assert located(name) == name


def test_the_host_that_packed_keeps_to_files_that_a_bot_has_written_to(project, tmp_path):
    packed = Luggage.of(None, ["bots/bot.py:act"])
    Path("bots/data/place.txt").write_text("0")
    with packed.unpacked(tmp_path / "copies"):
        assert Path.cwd() == project


def test_a_program_is_sent_as_itself_whatever_its_name_now_means(project, monkeypatch):
    program = load("program", seed=3)
    Path("entry").rename("bots/program")
    monkeypatch.chdir("bots")
    twin = pickle.loads(pickled(program))
    assert (twin.folder, twin.name, twin.salt) == (project / "program", "program", program.salt)


def test_a_host_uses_its_own_files_only_if_they_are_the_same(project, tmp_path):
    packed, before = from_elsewhere("bots/bot.py:act"), list(sys.path)
    with packed.unpacked(copies := tmp_path.resolve() / "copies"):
        assert (Path.cwd(), copies.exists()) == (project, False)
    Path("bots/late.py").write_text("SIGN = 0")
    with packed.unpacked(copies):
        assert Path.cwd().is_relative_to(copies)
        assert Path("bots/late.py").read_text() == "SIGN = -1"
    assert (Path.cwd(), sys.path) == (project, before)


def test_files_that_are_too_large_must_be_there_already(project, tmp_path, monkeypatch):
    monkeypatch.setattr(luggage, "MOST_BYTES", 1000)
    packed = from_elsewhere("run")
    with packed.unpacked(tmp_path / "copies"):  # Retraining leaves a checkpoint's size as it was.
        Path("run/best.safetensors").write_bytes(bytes(os.path.getsize("run/best.safetensors")))
    refusal = pytest.raises(FanTanError, match=r"best\.safetensors takes .* on every host")
    with refusal, packed.unpacked(tmp_path / "copies"):
        pass


@pytest.mark.skipif(WINDOWS, reason="it needs a shell that can pose as uv")
def test_under_uv_run_ray_uploads_nothing(tmp_path):
    """Ray looks for a parent process whose command begins with `uv run`."""
    (tmp_path / ".env").write_text("KEY=secret")
    (tmp_path / "job.py").write_text(UNDER_UV)
    (tmp_path / "run").write_text(f"'{sys.executable}' job.py || exit 1")
    settings = os.environ | ON_LOOPBACK
    how = {"executable": "sh", "cwd": tmp_path, "env": settings, "timeout": 500}
    printed = subprocess.check_output(["uv", "run", "job.py"], text=True, **how)
    assert printed.splitlines()[-1] == "3 []"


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
    for name, value in ON_LOOPBACK.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as held:
        address = f"127.0.0.1:{held.getsockname()[1]}"
        complaint = fantan("evaluate", "greedy", "--ray", address, fails=True)
    assert f"cannot reach Ray at {address}: it did not answer within 2 seconds" in complaint
    assert complaint.count("\n") == 1


@NEEDS_LINKS
def test_folders_that_link_to_each_other_are_followed_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, other in ("ab", "ba"):
        (tmp_path / "entry" / name).mkdir(parents=True)
        (tmp_path / "entry" / name / "data").write_text(name)
        (tmp_path / "entry" / name / "link").symlink_to(f"../{other}")
    (tmp_path / "entry" / "bot.py").write_text("act = None")
    sent = {Path(one).relative_to(tmp_path / "entry") for one in Luggage.of(None, ["entry"]).files}
    assert {*map(str, sent)} == {"bot.py", "a/data", "b/data", "a/link/data", "b/link/data"}
