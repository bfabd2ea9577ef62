import os
import signal

import hypothesis
import pytest

pytest_plugins = ["needs"]

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The workers share the cores.
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def fantan(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder. Returns its output, or its complaint if it `fails`."""
    from fantan_agents.commands import main

    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run


@pytest.fixture
def match_alone(monkeypatch):
    """For counting what a match asks, without the test for memory that follows it."""
    monkeypatch.setattr("fantan_agents.evaluation.api.require_games_apart", lambda *_: None)
