"""The examples that need these libraries. RLlib's starts Ray, so `make examples` runs it."""

import runpy
import sys

import pytest
from helpers import ROOT


@pytest.mark.parametrize("script", ["torchrl_ppo.py", "tianshou_ppo.py"])
def test_an_example_trains_and_is_scored(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, "--brief"])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert "against heuristic-v1, 50 shuffles: chips" in capsys.readouterr().out
