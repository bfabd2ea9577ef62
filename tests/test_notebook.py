"""The quick start runs in Jupyter's kernel, and its first cell asks pip for the right thing."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers import ROOT
from needs import EXTRAS

NOTEBOOK = ROOT / "examples" / "quickstart.ipynb"
CELLS = {cell["id"]: cell for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]}
KEPT = ["numpy==2.0.2", "numba==0.60.0"]
IN_WORKERS = """
alone, shared = (
    fantan_agents.evaluate(lowest, "greedy", deals=5000, workers=workers, verbose=True)
    for workers in (1, 2)
)
alone.chips == shared.chips
"""


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each cell gave, by its id, in a short run with one more cell."""
    importlib.import_module("sb3_contrib")  # Without it, the first cell would install it.
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient

    notebook, folder = nbformat.read(NOTEBOOK, 4), tmp_path_factory.mktemp("notebook")
    nbformat.validate(notebook)
    (settings,) = (cell for cell in notebook.cells if cell.id == "settings")
    settings.source = "STEPS, DEALS = 4_000, 200"
    notebook.cells.append(nbformat.v4.new_code_cell(IN_WORKERS, id="workers"))
    # With no folder of kernels, it is this Python's own.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    variables = {"IPYTHONDIR": str(folder), "PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1"}
    NotebookClient(notebook, km=kernel, timeout=500).execute(
        cwd=folder, env=os.environ | variables, cleanup_kc=True
    )
    return {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def printed(outputs):
    return "".join(one.text for one in outputs if one.output_type == "stream")


def test_the_stored_notebook_has_no_outputs():
    assert not any(cell.get("outputs") for cell in CELLS.values())


def test_it_installs_nothing_that_is_there(outputs):
    assert re.fullmatch(r"Fan Tan \S+ is installed.\n", printed(outputs["install"]))


def test_it_trains_and_shows_the_curve(outputs):
    assert re.search(r"decisions, +\d+ s: \S+ ± ", printed(outputs["train"]))
    assert "finished=True" in outputs["train"][-1].data["text/plain"]
    assert outputs["train"][-1].data["image/png"].startswith("iVBOR")


def test_it_draws_a_deal(outputs):
    assert "Spectator's view" in outputs["draw"][-1].data["text/plain"]
    assert outputs["draw"][-1].data["image/png"].startswith("iVBOR")


@pytest.mark.parametrize(
    ("cell", "words"),
    [("evaluate", "heuristic-v1"), ("compare", "lowest"), ("review", "mean loss")],
)
def test_it_shows_each_finding_as_a_table_and_as_text(outputs, cell, words):
    shown = outputs[cell][-1].data
    assert "<table" in shown["text/html"]
    for form in "text/html", "text/plain":
        assert words in shown[form]
        assert re.search(r"\d ± \d", shown[form])


def test_workers_play_a_bot_from_a_cell(outputs):
    assert outputs["workers"][-1].data["text/plain"] == "True"


def test_a_progress_bar_leaves_nothing_and_no_cell_warns(outputs):
    for cell, bars in ("train", 1), ("workers", 2):
        shown = [one.data for one in outputs[cell] if one.output_type == "display_data"]
        assert shown == [{"text/plain": ""}] * bars
    assert "Warning" not in "".join(map(printed, outputs.values()))


@pytest.fixture
def asked_of_pip(tmp_path, monkeypatch):
    """Run the first cell with only some libraries present, and a stand-in for pip."""
    monkeypatch.chdir(tmp_path)

    def run(source="", status=0, also=()):
        asked, present = [], {"numba": "0.60.0", "numpy": "2.0.2"} | dict.fromkeys(also, "9")

        def distributions(name):
            return [SimpleNamespace(version=present[name])] if name in present else []

        def pip(command, **options):
            assert command[:4] == [sys.executable, "-m", "pip", "install"]
            asked.append(command[4:])
            return subprocess.CompletedProcess(command, status, "its complaint")

        cell = "".join(CELLS["install"]["source"]).replace('SOURCE = ""', f"SOURCE = {source!r}")
        with monkeypatch.context() as patch:
            patch.setattr(importlib.metadata, "distributions", distributions)
            patch.setattr(subprocess, "run", pip)
            exec(cell, {})
        return asked

    return run


@pytest.fixture
def install(asked_of_pip):
    """The address that it installs from, where Fan Tan is absent."""

    def run(source="", status=0):
        ((wanted, *kept),) = asked_of_pip(source, status)
        assert kept == KEPT
        assert wanted.startswith("fantan-env[train] @ ")
        return wanted.partition(" @ ")[2]

    return run


@pytest.mark.parametrize("lacking", ["sb3-contrib", "tomli-w"])
def test_it_keeps_an_installed_copy_and_adds_what_that_lacks(asked_of_pip, monkeypatch, lacking):
    monkeypatch.chdir(NOTEBOOK.parent)
    needed = {one.partition(">=")[0]: one for one in EXTRAS["train"]}
    asked = asked_of_pip(also=["fantan-env", *needed.keys() - {lacking}])
    assert asked == [[needed[lacking], "torch==9", *KEPT]]


def test_a_source_replaces_an_installed_copy_and_nothing_else(asked_of_pip):
    address = "git+https://example.invalid/mine"
    wanted = f"fantan-env[train] @ {address}"
    asked = asked_of_pip(address, also=["fantan-env"])
    assert asked == [["--force-reinstall", "--no-deps", wanted], [wanted, *KEPT]]


def test_it_installs_the_clone_that_it_is_in(install, monkeypatch):
    monkeypatch.chdir(NOTEBOOK.parent)
    assert install() == ROOT.resolve().as_uri()


@pytest.mark.parametrize("name", ["fantan (1).zip", "fantan_env-0.1.0-py3-none-any.whl"])
def test_it_installs_an_upload(install, tmp_path, name):
    for file in name, "notes.zip", "fantan-game-1.txt":
        (tmp_path / file).touch()
    assert install() == (tmp_path / name).as_uri()


def test_it_installs_from_an_address(install):
    assert install("git+https://example.invalid/mine") == "git+https://example.invalid/mine"


def test_it_says_why_it_cannot_install(install, tmp_path):
    with pytest.raises(FileNotFoundError, match="Upload its zip or wheel"):
        install()
    with pytest.raises(FileNotFoundError, match="Set SOURCE to a path or an address"):
        install("fantan-env")
    (tmp_path / "fantan.zip").touch()
    with pytest.raises(RuntimeError, match="its complaint"):
        install(status=1)
    (tmp_path / "fantan-2.zip").touch()
    with pytest.raises(ValueError, match=r"one of fantan-2\.zip, fantan\.zip"):
        install()
