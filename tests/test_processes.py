"""Behaviour that only a fresh interpreter shows: imports, workers, and no JIT."""

import os
import runpy

import numpy
import pytest
from helpers import WINDOWS, python

import fantan_env

WORKERS = """
import multiprocessing, sys, zlib
import fantan_env
from fantan_env.compile.threads import thread_count

def play(_):
    batch = fantan_env.BatchEnv(4096, seed=0, threads=2)
    batch.reset()
    steps = [batch.step(batch.sample()) for _ in range(5)]
    return zlib.crc32(steps[-1].observation), thread_count()

if __name__ == "__main__":
    here, _ = play(0)
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        assert pool.map(play, range(2)) == [(here, 1)] * 2
"""
UNDISTURBED = """
import os, pickle, random, signal, warnings
import gymnasium, numba, numpy, pettingzoo
from numba.core import event

def state():
    handlers = [signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM)]
    generators = pickle.dumps((random.getstate(), numpy.random.get_state()))
    listeners = sum(map(len, event._registered.values()))
    return dict(os.environ), handlers, generators, numba.config.CACHE_DIR, listeners, numpy.geterr()

before = state()
import fantan_agents, fantan_env
lucky = lambda seen: random.choice(numpy.flatnonzero(seen["action_mask"]))
gymnasium.make("FanTan-v0", opponents=lucky, render_mode="human").reset()
fantan_agents.evaluate(lucky, deals=2)
assert state() == before

@numba.experimental.jitclass([("count", numba.int64)])
class Counter:
    def __init__(self):
        self.count = 1

names = {}
exec("def add(x): return x + 2", names)
print(numba.njit(names["add"])(Counter().count))
"""
HELP = """
import contextlib, fantan_agents.commands
with contextlib.suppress(SystemExit):
    fantan_agents.commands.main(["--help"])
"""
SOME_GAMES = """
import fantan_agents
for name, rules in [("expert", {}), ("random", {"voluntary_pass": True, "series_to": 5})]:
    print(fantan_agents.evaluate(name, deals=3, **rules))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_run_on_one_thread_after_the_batch_has_been_used(tmp_path, method):
    if method == "fork" and WINDOWS:
        pytest.skip("Windows has no fork")
    (tmp_path / "workers.py").write_text(WORKERS)
    assert python(tmp_path / "workers.py", method) == ""


def test_the_core_plays_the_same_with_the_jit_off(capsys):
    exec(SOME_GAMES)
    plain = python("-c", SOME_GAMES, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert plain == capsys.readouterr().out


def test_a_numpy_with_narrow_integers_is_refused(monkeypatch):
    """As NumPy 1 has on Windows."""
    monkeypatch.setattr(numpy, "dtype", lambda kind: numpy.int32(0).dtype)
    with pytest.raises(ImportError, match="32-bit integers"):
        runpy.run_path(fantan_env.__file__, run_name="fantan_env.again")


def test_the_process_is_left_as_it_was():
    assert python("-c", UNDISTURBED) == "3\n"


@pytest.mark.parametrize(
    ("script", "absent"),
    [
        (HELP, {"numba", "numpy", "rich"}),
        (
            "import fantan_env; fantan_env.env(render_mode='ansi').reset()",
            {"torch", "fantan_agents", "PIL", "pygame"},
        ),
        (
            "import fantan_agents; fantan_agents.evaluate('search@2', deals=2)._repr_mimebundle_()",
            {"torch", "ray", "IPython", "PIL", "matplotlib", "pandas"},
        ),
    ],
)
def test_nothing_heavy_is_imported_unasked(script, absent):
    assert not absent & set(python("-c", f"{script}\nimport sys; print(*sys.modules)").split())
