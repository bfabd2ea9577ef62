"""Only the want of an optional library skips a test, and never in CI."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT
from needs import OPTIONAL

TESTS = """
import subprocess, sys, needs
needs.OPTIONAL.add("optional")

def test_here(): import optional.part
def test_elsewhere():
    done = subprocess.run([sys.executable, "-Sc", "import optional"], capture_output=True)
    assert not done.returncode, done.stderr.decode()
def test_a_program(): needs.installed("no-such-program")
def test_a_mistake(): import misspelled
def test_a_broken_library(): import pandas.no_such_part
"""


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", "2 failed, 4 skipped in"), ("1", "5 failed, 1 error in")]
)
def test_what_is_skipped(tmp_path, ci, outcome):
    (tmp_path / "test_a.py").write_text(TESTS)
    (tmp_path / "test_b.py").write_text("import optional")
    (tmp_path / "pandas.py").touch()
    flags = ["-pneeds", "--tb=line", "--continue-on-collection-errors"]
    own = {"CI": ci, "PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *flags],
        cwd=tmp_path,
        env=os.environ | own,
        capture_output=True,
        text=True,
    )
    assert outcome in done.stdout


def test_our_own_package_is_not_optional():
    """The extras name it, to include each other."""
    assert "torch" in OPTIONAL
    assert "fantan_env" not in OPTIONAL
