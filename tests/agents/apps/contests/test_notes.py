"""An entry, a program or an opponent sees every turn of one seat of one game, in order."""

import gc
import json
import os
import shutil
import sys

import gymnasium
import pytest
from helpers import FIXTURES, WINDOWS

import fantan_agents
from fantan_env import PASS, FanTanError, Game

# It plays as `heuristic` does, but only while its notes are right.
TWIN = """
import fantan_agents, fantan_env
hand, turns = None, 0
def act(observation, rules):
    global hand, turns
    view = fantan_env.decode(observation, rules)
    hand = set(view.hand) if hand is None else hand
    assert hand == set(view.hand) and turns == sum(seat == 0 for seat, _ in view.moves)
    move = fantan_agents.load("heuristic", rules=rules).act(observation)
    hand, turns = hand - {move}, turns + 1
    return move
"""
LEARNING_TWIN = f"""{TWIN}
deals = 0
def deal_begins():
    global hand, turns
    hand, turns = None, 0
def deal_over(deal):
    global deals
    deals += 1
    print("deal", deals)
"""
STATELESS = """
import multiprocessing, fantan_agents
multiprocessing.set_start_method("spawn")  # which fails if the file is run twice
stateless, heuristic = True, fantan_agents.load("heuristic")
def act(observation):
    assert observation["action_mask"].sum() > 1
    return heuristic.act(observation)
"""
# It plays its first legal move, but only while its notes are right.
PROGRAM = """
import json, os, sys
open("started", "a").write(".")
for message in map(json.loads, sys.stdin):
    if message["type"] == "deal_begins":
        hand, turns = None, 0
    if message["type"] == "move":
        if sys.argv[1] == "false":
            hand = set(message["hand"]) if hand is None else hand
            own = sum(seat == 0 for seat, _ in message["moves"])
            if (hand, turns) != (set(message["hand"]), own):
                message["legal"].reverse()
            hand, turns = hand - {message["legal"][0]}, turns + 1
        else:
            assert message["legal"][1:]
        print(message["legal"][0], flush=True)
"""


def program(folder, stateless="false"):
    folder.mkdir(parents=True)
    (folder / "main.py").write_text(PROGRAM)
    command = json.dumps([sys.executable, "-S", "main.py", stateless])
    (folder / "bot.toml").write_text(f"command = {command}\nstateless = {stateless}")
    return folder


class First:
    def act_batch(self, observations, masks):
        return masks.argmax(axis=1)


def marks(standings):
    assert [row["first_fault"] for row in standings.rows() if row["faults"]] == []
    return {row["name"]: row["chips"] for row in standings.rows()}


def cut_short(out, lines):
    for file in out.glob("standings.*"):
        file.unlink()
    saved = (out / "progress.jsonl").read_text().splitlines(keepends=True)
    (out / "progress.jsonl").write_text("".join(saved[:lines]))


def test_entries_that_keep_notes_score_as_those_that_keep_none(tmp_path):
    entries, out = tmp_path / "entries", tmp_path / "out"
    program(entries / "program")
    program(entries / "stateless-program", "true")
    for name, text in {"twin": TWIN, "learner": LEARNING_TWIN, "stateless": STATELESS}.items():
        (entries / f"{name}.py").write_text(text)
    options = {"against": "heuristic", "deals": 8, "seed": 0, "out": out}
    found = marks(fantan_agents.contest(entries, **options))
    assert found["twin"] == found["learner"] == found["stateless"] != found["program"]
    assert found["program"] == found["stateless-program"]
    assert (out / "logs" / "learner.log").read_text().splitlines()[-1] == "deal 8"


def test_a_new_process_is_shown_the_earlier_turns_of_its_deal(tmp_path):
    entries, out = tmp_path / "entries", tmp_path / "out"
    program(entries / "program")
    program(entries / "stateless", "true")
    (entries / "twin.py").write_text(TWIN)
    whole = fantan_agents.contest(entries, deals=3, out=out)
    saved = (out / "progress.jsonl").read_text().splitlines()[1:]
    cut_short(out, 1 + [json.loads(line)[1] for line in saved].index(1) + 15)
    resumed = fantan_agents.contest(entries, deals=3, out=out)
    assert marks(resumed)
    assert resumed.document == whole.document


def test_a_fault_on_a_forced_turn_is_given_with_its_own_deal_and_position(tmp_path):
    entries, out = tmp_path / "entries", tmp_path / "out"
    entries.mkdir()
    (entries / "ann.py").write_text(
        "import os, fantan_env\n"
        "def act(observation, rules):\n"
        "    view, mask = fantan_env.decode(observation, rules), observation['action_mask']\n"
        "    if os.path.exists(f'{__file__}.faulted') or view.playable:\n"
        "        return mask.argmax()\n"
        "    open(f'{__file__}.faulted', 'w').write(str(len(view.moves)))\n"
        "    return 0"
    )
    options = {"against": "heuristic", "deals": 3, "seed": 0, "out": out}
    whole = fantan_agents.contest(entries, **options).document
    (row,) = whole["standings"]
    (fault,) = row["fault_details"]
    position = Game.from_record(fault["record"])
    assert fault["message"] == "it chose the illegal action 0; it could play 52 (pass)"
    assert position.legal_actions() == [PASS]
    assert len(position.moves) == int(next(out.glob("*/ann.py.faulted")).read_text())
    assert {one["deal"] for one in row["worst_deals"]} == {1, 2, 3} - {fault["deal"]}
    cut_short(out, None)
    next(out.glob("*/ann.py.faulted")).unlink()
    assert fantan_agents.contest(entries, **options).document == whole


def test_a_fault_on_the_last_card_forfeits_the_deal(tmp_path):
    (tmp_path / "ann.py").write_text(
        "import os, fantan_env\n"
        "def act(observation, rules):\n"
        "    view = fantan_env.decode(observation, rules)\n"
        "    if len(view.hand) == len(view.playable) == 1: os._exit(3)\n"
        "    return observation['action_mask'].argmax()"
    )
    options = {"deals": 20, "seed": 0, "max_faults": 1, "players": 2, "against": "random"}
    (row,) = fantan_agents.contest(tmp_path, **options).document["standings"]
    (fault,) = row["fault_details"]
    assert (fault["message"], row["deals"]) == (
        "it exited with 3 before it answered",
        fault["deal"] - 1,
    )


def test_an_entry_holds_the_memory_of_one_instance_and_is_made_on_its_start_time(tmp_path):
    (tmp_path / "ann.py").write_text(
        "import gc, sys, time, weakref\n"
        "gc.disable()\n"
        "assert not getattr(sys, 'last_tree', bool)()\n"
        "table, end = b'x' * 300_000_000, time.process_time() + 0.4\n"
        "while time.process_time() < end: pass\n"
        "class Bot:\n"
        "    def act(self, observation):\n"
        "        self.parent, sys.last_tree = self, weakref.ref(self)\n"
        "        return observation['action_mask'].argmax() + 0 * table[0]"
    )
    assert marks(fantan_agents.contest(tmp_path, deals=3, memory=700, move_time=0.2))


def test_an_entry_that_can_be_loaded_only_once_is_told_what_to_change(tmp_path):
    (tmp_path / "ann.py").write_text(
        "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n"
        "def act(observation): return observation['action_mask'].argmax()"
    )
    (row,) = fantan_agents.contest(tmp_path, deals=2, max_faults=1).rows()
    assert "line 2). It is loaded again for each deal" in row["first_fault"]


def test_what_a_library_keeps_of_earlier_loads_is_no_fault(tmp_path):
    (tmp_path / "ann.py").write_text(
        "import atexit\natexit.register(len, b'x' * 60_000_000)\n"
        "def act(observation): return observation['action_mask'].argmax()"
    )
    assert marks(fantan_agents.contest(tmp_path, deals=9, memory=580))


@pytest.mark.skipif(sys.platform != "linux", reason="its workers are forked only here")
def test_an_entry_may_hand_its_functions_to_a_pool(tmp_path):
    (tmp_path / "ann").mkdir()
    (tmp_path / "ann" / "helper.py").write_text("def same(move): return move")
    (tmp_path / "ann" / "bot.py").write_text(
        "import multiprocessing, helper\n"
        "def pick(mask): return mask.argmax()\n"
        "def act(observation):\n"
        "    with multiprocessing.Pool(1) as pool:\n"
        "        return pool.apply(helper.same, [pool.apply(pick, [observation['action_mask']])])"
    )
    assert marks(fantan_agents.contest(tmp_path, deals=2, variant="mini", players=3))


@pytest.mark.parametrize("kind", ["file", "program"])
def test_an_opponent_that_keeps_notes_marks_alike_whatever_the_workers(tmp_path, kind):
    for name in "abc":
        program(tmp_path / "entries" / name)
    (tmp_path / "twin.py").write_text(TWIN)
    opponent, plain = f"{tmp_path / 'twin.py'}:act", "heuristic"
    if kind == "program":
        opponent, plain = program(tmp_path / "opponent"), First
    found = [
        marks(fantan_agents.contest(tmp_path / "entries", against=one, deals=4, seed=0, workers=n))
        for one, n in ((plain, 1), (opponent, 3))
    ]
    assert len({mark for each in found for mark in each.values()}) == 1


def test_it_does_not_go_on_against_an_opponent_whose_module_was_edited(tmp_path):
    program(tmp_path / "entries" / "ann")
    (tmp_path / "side.py").write_text("place = 0")
    (tmp_path / "rival.py").write_text(
        "import side\ndef act(seen): return seen['action_mask'].nonzero()[0][side.place]"
    )
    options = {"against": f"{tmp_path / 'rival.py'}:act", "deals": 2, "out": tmp_path / "out"}
    fantan_agents.contest(tmp_path / "entries", **options)
    cut_short(tmp_path / "out", 5)
    (tmp_path / "side.py").write_text("place = -1")
    with pytest.raises(FanTanError, match="differs in its opponents' modules"):
        fantan_agents.contest(tmp_path / "entries", **options)


@pytest.mark.parametrize(("stateless", "most"), [("false", 9), ("true", 1)])
def test_a_program_holds_one_seat_at_a_time_outside_a_contest(tmp_path, stateless, most):
    folder = program(tmp_path / "ann", stateless)
    agent, options = fantan_agents.load(folder), {"deals": 12, "workers": 1}
    assert (
        fantan_agents.evaluate(agent, "heuristic", **options).chips
        == fantan_agents.evaluate(First, "heuristic", **options).chips
    )
    assert len((folder / "started").read_text()) <= most


def test_a_program_is_told_that_a_deal_begins_after_one_that_was_cut_short(tmp_path):
    folder = program(tmp_path / "ann")
    with gymnasium.make("fantan_env:FanTan-v0", opponents=str(folder)) as env:
        for seed in range(4):
            env.reset(seed=seed)
            for _ in range(2):
                env.step(env.unwrapped.action_masks().argmax())
    del env
    gc.collect()
    assert len((folder / "started").read_text()) <= 4


@pytest.mark.skipif(WINDOWS, reason="Windows has no fork")
def test_a_seat_goes_on_in_a_fork_with_a_process_of_its_own(tmp_path):
    seat, game = fantan_agents.load(program(tmp_path / "ann")).take_seat(0), Game(seed=0)

    def play_a_round():
        seen = game.observe(game.seat)
        game.play(seat.move(seen["observation"], seen["action_mask"], 0))
        for _ in range(3):
            game.play(game.legal_actions()[0])

    play_a_round()
    if not (child := os.fork()):
        status = 1
        try:
            play_a_round()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    play_a_round()


def test_a_folder_with_a_deal_over_of_its_own_is_an_agent(tmp_path):
    (tmp_path / "bot.py").write_text(LEARNING_TWIN)
    assert fantan_agents.evaluate(tmp_path, "heuristic", deals=4, sitting=2).chips.mean == 0


def test_loading_a_folder_runs_its_file_once(tmp_path, capsys):
    (tmp_path / "bot.py").write_text("print('run')\ndef act(observation): return 52")
    fantan_agents.load(tmp_path)
    assert capsys.readouterr().out == "run\n"


@pytest.mark.parametrize("line", ["stateless = True", 'stateless = "yes"', "version = 3"])
def test_a_bad_setting_says_how_to_write_it(tmp_path, line):
    (tmp_path / "bot.toml").write_text(f'command = ["a"]\n{line}')
    with pytest.raises(FanTanError, match=r"lower case|quotes"):
        fantan_agents.load(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("lines", [None, 6])
def test_stored_progress_gives_the_stored_standings(tmp_path, version, lines):
    stored, out = FIXTURES / f"contest-{version}", tmp_path / "out"
    shutil.copytree(stored, out, ignore=shutil.ignore_patterns("entries"))
    with pytest.raises(FanTanError, match="finished contest"):
        fantan_agents.contest(stored / "entries", deals=3, out=out)
    cut_short(out, lines)
    found = fantan_agents.contest(stored / "entries", deals=3, out=out)
    standings = fantan_agents.Standings(json.loads((stored / "standings.json").read_text()))
    assert found.rows() == standings.rows()
    assert found.seed == standings.seed
    assert "Deal 1: it raised" in standings.html()
