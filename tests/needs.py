"""A test is skipped if it turns out to need an optional library or a program that is absent.

So no list says which tests need what. With `CI` set, they fail instead.
"""

import importlib.util
import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
EXTRAS = tomllib.loads(PYPROJECT.read_text("utf-8"))["project"]["optional-dependencies"]
# The modules that the extras bring. Most are named for their distributions.
OPTIONAL = {"pil", "pygame", "pyspiel"} | {
    re.split(r"[^\w-]", requirement)[0].replace("-", "_").lower()
    for requirements in EXTRAS.values()
    for requirement in requirements
    if not requirement.startswith("fantan-env")
}
# Python's words and our commands'. They are looked for as text, since another process may say them.
MISSING = re.compile(r"(?:No module named '|needs the \w+ extra \()(\w+)")
MAY_SKIP = not os.environ.get("CI")


def installed(*names):
    """The path of the first of these programs that there is."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.skip if MAY_SKIP else pytest.fail)(f"it needs {names[0]} on the PATH")


def skipped_if_lacking(report, node):
    for name in MISSING.findall(report.longreprtext) if report.failed and MAY_SKIP else ():
        if name.lower() in OPTIONAL and not importlib.util.find_spec(name):
            report.outcome, report.longrepr = "skipped", (str(node.path), 1, f"it needs {name}")
            break
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skipped_if_lacking((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skipped_if_lacking((yield), item)
