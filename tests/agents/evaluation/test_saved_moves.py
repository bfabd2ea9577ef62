"""Saved moves are reused only for a policy that states its version."""

from pathlib import Path

import pytest

from fantan_agents import evaluate

BOT = """
import helper
{}
turns = 0

def act(seen):
    global turns
    turns += 1
    with open("asked", "a") as asked:
        asked.write(".")
    return helper.pick(seen["action_mask"].nonzero()[0], turns)
"""
PICK = "def pick(legal, turns):\n    return legal[{} % len(legal)]\n"
pytestmark = pytest.mark.usefixtures("match_alone")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def played(version, pick, agent="bot.py:act", against="heuristic", **keywords):
    """Its values, and how often it was asked."""
    Path("bot.py").write_text(BOT.format(version))
    Path("helper.py").write_text(PICK.format(pick))
    Path("asked").write_text("")
    result = evaluate(agent, against, deals=4, **keywords)
    return result.values.tolist(), len(Path("asked").read_text())


def test_an_edit_to_an_imported_module_gives_the_new_score():
    with pytest.warns(UserWarning, match="bot.py:act saved, give it a version"):
        old, new = (played("", pick, progress="p.jsonl") for pick in ("0", "-1"))
    assert old != new == played("", "-1")


def test_a_version_has_its_moves_reused_until_it_changes():
    first = played("version = '1'", "0", progress="p.jsonl")
    assert played("version = '1'  # as before", "0", progress="p.jsonl") == (first[0], 0)
    assert played("version = 2", "-1", progress="p.jsonl") == played("", "-1") != first


@pytest.mark.parametrize("rules", [{}, {"series_to": 15}])
def test_notes_are_whole_after_a_stop(rules):
    whole = played("version = 1", "turns", progress="p.jsonl", **rules)
    lines = Path("p.jsonl").read_text().splitlines(keepends=True)
    Path("p.jsonl").write_text("".join(lines[: len(lines) * 2 // 3]))
    assert played("version = 1", "turns", progress="p.jsonl", **rules)[0] == whole[0]


@pytest.mark.filterwarnings("ignore:.*give it a version")
def test_a_learners_moves_are_not_reused_against_an_opponent_that_may_have_changed():
    class Learner:
        version = "1"

        def act_batch(self, observations, masks):
            return masks.argmax(axis=1)

        def deal_over(self, deal):
            pass

    played("", "0", Learner, "bot.py:act", progress="p.jsonl", sitting=2)
    assert not Path("p.jsonl").exists()
