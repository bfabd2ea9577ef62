import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_curve(monkeypatch):
    """Drawing it is most of a tiny run's time."""
    monkeypatch.setattr("fantan_agents.training.trainer.draw_curve", lambda validation: b"")
