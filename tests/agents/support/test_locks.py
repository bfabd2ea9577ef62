"""A lock keeps a second writer out, and a disk that has no locks is named as the cause."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import WINDOWS

from fantan_agents.support.locks import locked
from fantan_env import FanTanError

HOLDER = """
import os, sys
from fantan_agents.support.locks import locked

with locked(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
    os._exit(1)
"""


def test_a_lock_keeps_others_out_until_its_process_dies(tmp_path):
    path, pipes = tmp_path / ".lock", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], **pipes) as holder:
        holder.stdout.readline()
        complaint = re.escape(f"busy: it holds the lock {path}")
        with pytest.raises(FanTanError, match=complaint), locked(path, "busy"):
            pass
    with locked(path, "busy"):
        assert holder.returncode == 1


@pytest.mark.skipif(WINDOWS, reason="Windows has no flock")
@pytest.mark.filterwarnings("error:flock")
@pytest.mark.parametrize("cause", ["ENOSYS", "ENOLCK", "EOPNOTSUPP"])
@pytest.mark.parametrize("command", ["train --steps 1", "contest entries --deals 2"])
def test_a_disk_with_no_flock_is_named_and_left_fit_for_use(fantan, monkeypatch, command, cause):
    def flock(*unused):
        raise OSError(number, os.strerror(number))

    number = getattr(errno, cause)
    Path("entries").mkdir()
    Path("entries/first.py").write_text("def act(seen): return seen['action_mask'].argmax()")
    with monkeypatch.context() as patch:
        patch.setattr("fcntl.flock", flock)
        for _ in range(2):  # What the first try left is not taken for a holder.
            complaint = fantan(*command.split(), "--out", "out", fails=True)
            assert f"out/.lock: {os.strerror(number)}" in complaint
    with locked(Path("out/.lock"), "busy"):
        assert not Path("out/config.toml").exists()
