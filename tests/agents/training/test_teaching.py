"""The tutorial and the examples use public names only. `test_docs.py` runs the tutorial."""

import ast
import importlib.resources
import re
import runpy
import sys

import pytest
from helpers import ROOT, examples_in

SOURCES = {path.name: path.read_text("utf-8") for path in sorted(ROOT.glob("examples/*.py"))}
SOURCES["the manual"] = "".join(one for page in ROOT.glob("docs/*.md") for one in examples_in(page))


def exported(module):
    """A module's `__all__`, read without importing it, since its library may be absent."""
    package, *inner = module.split(".")
    path = importlib.resources.files(package).joinpath(*inner)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    found = re.search(r"^__all__ = (\[.*?\])", file.read_text("utf-8"), re.S | re.M)
    return ast.literal_eval(found[1]) if found else []


def private_names(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module=str(module)) if module.startswith("fantan_"):
                yield from (one.name for one in node.names if one.name not in exported(module))
            case ast.Import():
                names = (one.name for one in node.names if one.name.startswith("fantan_"))
                yield from (name for name in names if not exported(name))
            case ast.Attribute(value=ast.Name(id="fantan_env" | "fantan_agents" as package)):
                yield from {node.attr} - set(exported(package))
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=name) if re.match("_(?!_)", name):
                yield name


@pytest.mark.parametrize("name", SOURCES)
def test_only_public_names_are_used(name):
    assert list(private_names(SOURCES[name])) == []


def test_a_private_name_would_be_caught():
    source = "from fantan_env.core.state import pack\nfantan_agents.training\nenv._tables"
    assert set(private_names(source)) == {"pack", "training", "_tables"}


@pytest.mark.parametrize("script", ["deep_monte_carlo.py", "optuna_search.py"])
def test_an_example_of_your_own_ideas_runs(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, "--brief"])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert "against random-v1, 50 shuffles: chips" in capsys.readouterr().out
