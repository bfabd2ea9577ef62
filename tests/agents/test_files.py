"""An output never replaces an input, or a file of another kind."""

import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES, ROOT

from fantan_agents.files import check_outputs
from fantan_env import FanTanError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "run-1", "run")
    for name in ("game.txt", "record.png"):
        shutil.copy(ROOT / "tests/games/mini.txt", name)
    shutil.copy("run/best.safetensors", "weights.json")
    shutil.copy(FIXTURES / "result-1.json", "result")
    Path("notes.txt").write_text("mine")
    Path("old.JSON").write_text("half of a")
    Path("empty").touch()
    Path("soft.json").symlink_to("run/run.json")
    Path("hard").hardlink_to("result")


@pytest.mark.parametrize(
    ("kind", "path", "complaint"),
    [
        ("png", "game.txt", "replace an input"),
        ("json", "hard", "replace an input"),
        ("png", "record.png", "another kind"),
        ("json", "weights.json", "another kind"),
        ("html", "notes.txt", "another kind"),
        ("json", "run/checkpoints/step-000000000512.safetensors", "another kind"),
        ("json", "soft.json", "part of a run"),
        ("csv", "run/metrics.csv", "part of a run"),
        ("csv", "run", "a folder that can be written to"),
    ],
)
def test_what_would_be_lost_is_refused(folder, kind, path, complaint):
    with pytest.raises(FanTanError, match=complaint):
        check_outputs({kind: path}, ["game.txt", "result", "expert", None])


@pytest.mark.parametrize("path", ["new", "empty", "result", "old.JSON", "run/result.json"])
def test_an_earlier_output_of_the_same_kind_may_be_replaced(folder, path):
    assert check_outputs({"json": path, "csv": None}, ["game.txt"]) is None
