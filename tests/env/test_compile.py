"""Both ways to compile: their caches, and what they use of Numba."""

import ast
import os
import shutil

import numba
import pytest
from helpers import ROOT, python

DOCUMENTED = {"numba", "numba.extending", "numba.core.cgutils", "numba.core.event"}
LATER = "0.680.0"
SCRIPT = """
import sys; sys.stderr = sys.stdout
sys.modules["scipy.linalg"] = None  # Numba imports it if it can, which is slow.
from fantan_env.core.chance import any_of
from fantan_env.compile.jit import compiled
print(compiled(any_of)(0, 0b1100), "fantan_env.compile.pipeline" in sys.modules)
"""


class Copy:
    """A copy of the game with a cache of its own, under a Numba that claims this version."""

    def __init__(self, folder, cache, version):
        shutil.copytree(
            ROOT / "fantan_env", folder / "fantan_env", ignore=lambda *_: ["__pycache__"]
        )
        (folder / "fantan_env" / "__init__.py").write_text("")  # It would import Gymnasium.
        self.folder, self.cache, self.version = folder, cache, version

    def run(self, prelude=""):
        """Whether it compiled, and the kernel's answer."""
        script = f"import numba; numba.__version__ = {self.version!r}\n{prelude}{SCRIPT}"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(self.cache)}
        words = python("-B", "-c", script, cwd=self.folder, env=environment).split()
        assert words[-1] == str(self.version.startswith("0.68."))
        return words[0] == "Compiling", int(words[-2])

    def edit_beneath_the_kernel(self):
        bits = self.folder / "fantan_env" / "core" / "bits.py"
        bits.write_text(
            bits.read_text().replace("return lowest(cards)", "return lowest(cards) + 40")
        )

    def files(self):
        return {path for path in self.cache.rglob("*") if path.is_file()}


@pytest.fixture(params=[numba.__version__, LATER], ids=["this Numba", "a later Numba"])
def copy(request, tmp_path):
    return Copy(tmp_path / "one", tmp_path / "cache", request.param)


def test_an_edit_beneath_a_kernel_recompiles_it_and_prunes_only_its_old_files(copy, tmp_path):
    assert copy.run() == (True, 2)
    old = copy.files()
    other = Copy(tmp_path / "other", copy.cache, copy.version)
    other.edit_beneath_the_kernel()
    assert other.run() == (True, 42)
    assert copy.run() == (False, 2)
    copy.edit_beneath_the_kernel()
    with (copy.folder / "fantan_env" / "core" / "bits.py").open("a") as bits:
        bits.write("# unlike the other copy\n")
    assert copy.run() == (True, 42)
    assert not old & copy.files()
    assert len(copy.files()) == 2 * len(old)


def test_a_file_cut_short_or_made_without_bounds_checks_is_compiled_again(copy):
    copy.run()
    assert copy.run("numba.config.BOUNDSCHECK = 1") == (True, 2)
    for path in copy.files():
        path.write_bytes(path.read_bytes()[:-40])
    assert copy.run() == (True, 2)


def test_a_cache_that_cannot_be_read_is_done_without(copy):
    copy.cache /= "too long" * 40
    assert copy.run() == (True, 2)


def test_numba_never_writes_new_code_under_an_old_name(tmp_path):
    copy = Copy(tmp_path, tmp_path / "cache", LATER)
    copy.run()
    old = copy.files()
    os.utime(tmp_path / "fantan_env" / "core" / "chance.py", (1e9, 1e9))
    assert copy.run() == (True, 2)
    assert len(copy.files() - old) == len(copy.files()) == len(old)


def test_a_full_disk_leaves_no_file(copy):
    pytest.importorskip("resource", reason="Windows cannot limit the size of a file")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert copy.run(full) == (True, 2)
    assert copy.files() == set()


@pytest.mark.skipif(not numba.__version__.startswith("0.68."), reason="only the pipeline does this")
def test_the_pipeline_checks_its_files_and_deletes_those_long_unused(tmp_path):
    copy = Copy(tmp_path, tmp_path / "cache", numba.__version__)
    copy.run()
    (file,) = copy.files()
    file.write_bytes(file.read_bytes().replace(b"any_of", b"any_if"))
    stale, recent, foreign = (
        copy.cache / name for name in ("fantan_env.core-1", "fantan_env.core-2", "theirs.nbc")
    )
    for path in (stale, recent, foreign):
        path.touch()
    for path in (stale, foreign):
        os.utime(path, (1e9, 1e9))
    assert copy.run() == (True, 2)
    assert copy.files() == {file, recent, foreign}


def undocumented_names(path):
    """What a file that imports Numba takes from its insides, or from anything's but its own."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    imported = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module in DOCUMENTED:
            imported.add(node.module)
        elif isinstance(node, ast.ImportFrom):
            imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    if not (imported := {name for name in imported if name.partition(".")[0] == "numba"}):
        return set()
    return (imported - DOCUMENTED) | {
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Attribute)
        and ast.unparse(node.value) not in ("self", "super()")
        and (node.attr == "core" or (node.attr[0] == "_" and node.attr[-1] != "_"))
    }


def test_only_the_pipeline_uses_what_numba_does_not_document():
    source = [*(ROOT / "fantan_env").rglob("*.py"), *(ROOT / "agents").rglob("*.py")]
    assert [path.name for path in source if undocumented_names(path)] == ["pipeline.py"]
