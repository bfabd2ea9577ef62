"""What a worker on another host is sent. `make cluster` tries the same across two hosts."""

import os
import pickle
import socket
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest
from helpers import NEEDS_LINKS, WINDOWS, python
from travellers import AGENTS, NETWORK, write_project

from fantan_agents import load
from fantan_agents.evaluation import user_files
from fantan_agents.loading.spec import parse
from fantan_agents.support import hosts
from fantan_agents.support.importing import MOVED, imported_class, located
from fantan_agents.support.pickling import pickled
from fantan_env import FanTanError

# Without the second, Ray would put this machine's outward address in place of the loopback one.
ON_LOOPBACK = {"RAY_AUTH_TOKEN": "0" * 64, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# The user's folder is gone once it is packed, so that a worker can only have what was sent.
ON_RAY = f"""
import os
import pytest
import ray
import fantan_agents
from fantan_agents.evaluation import api, cluster
from fantan_agents.evaluation.user_files import UserFiles
from fantan_agents.support import append_log
from fantan_agents.local_ray import join_ray, start_local_ray
from fantan_env.errors import FanTanError, PolicyError

start_local_ray(1)
api.require_games_apart = lambda *given: None  # It would play here, from the files that are gone.
os.chdir("project")
from toolkit.players import highest as in_a_module

def in_a_script(seen):
    return in_a_module(seen)

objects = [in_a_module, in_a_script, fantan_agents.Population(["program", "bots/bot.py:act"])]
agents = [*{AGENTS}, os.path.abspath("entry"), *objects]
usual, faulty = UserFiles.contents, lambda seen: "7h"

def pack_and_hide(files):
    files.packed_by, contents = None, usual(files)
    for name in ("bots", "toolkit", "entry", "program", "run"):
        os.rename(name, f"../{{name}}")
    return contents

def play(**keywords):
    with pytest.raises(PolicyError, match="^<lambda> gave a bad action") as raised:
        fantan_agents.compare([*agents, faulty], "bots/rivals.py:rivals", deals=4, **keywords)
    assert (type(raised.value), len(raised.value.report.results)) == (PolicyError, len(agents))
    return raised.value.report.rows(), raised.value.record

alone = play(progress="../alone.jsonl")
UserFiles.contents = pack_and_hide
assert play(progress="../sent.jsonl", ray="auto") == alone
UserFiles.contents = usual

with pytest.raises(FanTanError, match="already joined"):
    join_ray("auto")
assert ray.is_initialized()

# A fault in saving stops the job, which would otherwise play on with nothing saved.
cluster.Queue.get_nowait_batch = lambda *given: [b"a move"]
append_log.append_lines = lambda path, lines: 1 / 0
with pytest.raises(ZeroDivisionError) as raised:
    fantan_agents.evaluate("greedy", progress="../full.jsonl", ray="auto")
assert raised.value.report is None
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


@pytest.fixture
def project(tmp_path, monkeypatch):
    write_project(folder := tmp_path.resolve() / "project")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """As a worker on another host does it. Gives the folder of its copies."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def elsewhere(packed, contents):
        packed.packed_by = None
        packed.unpack(copies := tmp_path.resolve() / "copies", lambda: contents)
        return copies

    yield elsewhere
    MOVED.clear()


def files_for(*names, objects=None):
    return user_files.UserFiles(objects, map(parse, names))


def sent(*names, objects=None):
    files = (path for path, file in files_for(*names, objects=objects).contents().items() if file)
    return sorted(Path(one).relative_to(Path.cwd()).as_posix() for one in files)


def all_in(*folders):
    files = (one for folder in folders for one in Path(folder).rglob("[!.]*") if one.is_file())
    return sorted(one.as_posix() for one in files if one.suffix != ".pyc")


def test_agents_play_alike_from_what_was_sent_and_their_moves_come_home(project):
    python("-c", ON_RAY, cwd=project.parent)
    alone, posted = (
        set(Path(f"../{one}.jsonl").read_text().splitlines()) for one in ("alone", "sent")
    )
    assert len(posted) > 100
    assert posted == alone


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("bots/bot.py:act", "bots"),
        ("bots.bot:act", "bots"),
        ("toolkit.players:highest", "toolkit"),
        ("entry", "entry"),
        ("program", "program"),
    ],
)
def test_a_file_travels_with_its_whole_folder_and_no_other(project, name, folder):
    Path(folder, "weights-4.npy").touch()
    assert sent(name, "greedy", "json:loads", "nowhere.py:act") == all_in(folder)


@pytest.mark.parametrize("name", ["mine.py:act", "mine:act"])
def test_hidden_files_and_environments_stay_but_what_git_ignores_travels(project, name):
    for file in ("mine.py", "weights.npy"):
        Path(file).touch()
    expected = all_in(".")
    for file in (".env", ".git/config", "venv/pyvenv.cfg", "conda/conda-meta/a", "__pycache__/a"):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).touch()
    Path(".gitignore").write_text("*.npy")
    assert sent(name) == expected


def test_a_run_sends_the_file_that_plays_and_the_folder_of_its_network(project):
    Path("run/state.safetensors").touch()
    assert sent("run@200") == sent("run/best.safetensors") == ["run/best.safetensors"]
    assert sent(f"run+{NETWORK}") == [*all_in("nets"), "run/best.safetensors"]


def test_an_object_needs_files_only_if_it_was_loaded_by_name(project):
    assert sent(objects=[lambda seen: 0, load("run")]) == []
    assert sent(objects=load("bots/bot.py:act")) == all_in("bots")
    assert sent(objects=load("program")) == all_in("program")
    assert sent(objects=imported_class(NETWORK)) == all_in("nets")


@pytest.mark.parametrize(("limit", "most"), [("MOST_BYTES", 100), ("MOST_FILES", 3)])
def test_a_folder_that_is_too_large_is_refused_unread(project, monkeypatch, limit, most):
    monkeypatch.setattr(user_files, limit, most)
    monkeypatch.setattr(user_files, "_read", None)
    with pytest.raises(FanTanError, match=r"/bots takes your files over .* a folder of its own"):
        sent("bots/bot.py:act")


def test_a_hosts_older_files_give_way_to_the_copies(project, unpack):
    sys.path.insert(0, str(project))  # as Ray does on a worker
    packed = files_for(name := str(project / "entry"), "toolkit.players:highest")
    copies = unpack(packed, packed.contents())
    for path in (Path.cwd(), parse(name).path, PathFinder.find_spec("toolkit").origin):
        assert Path(path).is_relative_to(copies)


def test_a_bots_neighbours_hide_no_library_on_a_worker(project, unpack):
    Path("colorsys.py").touch()
    sys.path.append(str(project))
    packed = files_for("colorsys.py:act")
    unpack(packed, packed.contents())
    assert Path(PathFinder.find_spec("colorsys").origin).parent == Path(os.__file__).parent


def test_the_workers_of_a_host_share_one_copy(project, unpack):
    packed = files_for("bots/bot.py:act")
    unpack(packed, packed.contents())
    Path("bots/data/place.txt").write_text("a bot wrote this")
    unpack(packed, None)
    assert Path("bots/data/place.txt").read_text() == "a bot wrote this"


def test_the_host_that_packed_keeps_to_the_originals(project, tmp_path, unpack):
    packed = files_for("bots/bot.py:act")
    os.chdir(tmp_path)
    packed.unpack(tmp_path / "copies", None)
    assert (Path.cwd(), (tmp_path / "copies").exists()) == (project, False)


def test_a_program_is_sent_as_itself_whatever_its_name_now_means(project, monkeypatch):
    program = load("program", seed=3)
    Path("entry").rename("bots/program")
    monkeypatch.chdir("bots")
    twin = pickle.loads(pickled(program))
    assert (twin.folder, twin.name, twin.salt) == (project / "program", "program", program.salt)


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
    files = {one.removeprefix("entry/") for one in sent("entry")}
    assert files == {"bot.py", "a/data", "b/data", "a/link/data", "b/link/data"}


@NEEDS_LINKS
def test_a_link_to_a_file_leads_to_its_copy_among_its_own_neighbours(project, unpack):
    Path("latest.py").symlink_to("bots/bot.py")
    assert sent("latest.py:act") == all_in("bots")
    packed = files_for("latest.py:act")
    unpack(packed, packed.contents())
    assert Path(located("latest.py")) == Path.cwd() / "bots/bot.py"
