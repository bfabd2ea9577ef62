"""Most entries here are programs in bare Python, which start far sooner than Python entries."""

import csv
import errno
import gc
import itertools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
from collections import Counter

import psutil
import pytest
from helpers import FIXTURES, OWN_TERMINAL, ROOT, WINDOWS, press_ctrl_c, wait_until
from needs import installed

import fantan_agents
from fantan_agents.apps.contests.deals import mixed_tables
from fantan_agents.players.programs import process
from fantan_agents.players.programs.process_tree import ProcessTree
from fantan_env import PASS, FanTanError, Game, decode

STARTERS = ROOT / "examples" / "entries"
COPY = "copy-of-entries"
MAIN = "import sys; from fantan_agents.commands import main; sys.exit(main())"
LOOP = """
import json, os, subprocess, sys, time
told = []
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "deal_over":
        told.append(message["record"])
    open("heard", "a").write(line)
    if message["type"] == "move":
        legal = message["legal"]
        move = legal[0]
{}
        print(move, flush=True)
"""
LEARNER = "move = legal[(len(told) + message['random']) % len(legal)]"
ORPHAN = """
    sleep = [sys.executable, "-S", "-c", "import time; time.sleep(600)", os.getcwd()]
    if not told:
        subprocess.Popen(sleep, start_new_session=True)
"""
needs_a_clock = pytest.mark.skipif(
    WINDOWS and "WINEPREFIX" in os.environ,
    reason="Wine gives the asker's processor time for any process",
)


def program(folder, on_move="pass"):
    folder.mkdir(parents=True)
    (folder / "main.py").write_text(LOOP.format(textwrap.indent(textwrap.dedent(on_move), " " * 8)))
    command = [sys.executable, "-S", "main.py", str(folder)]
    (folder / "bot.toml").write_text(f"command = {json.dumps(command)}")
    return folder


def heard(folder, kind):
    messages = map(json.loads, (folder / "heard").read_text().splitlines())
    return [message for message in messages if message["type"] == kind]


def running_in(folder):
    everyone = psutil.process_iter(["cmdline"])
    return [one for one in everyone if str(folder) in " ".join(one.info["cmdline"] or ())]


def by_name(standings):
    return {row["name"]: row for row in standings.document["standings"]}


def test_unruly_entries_are_named_and_change_no_other_mark(tmp_path):
    entries, children = tmp_path / "entries", set(psutil.Process().children())
    program(entries / "sound", LEARNER)
    options = {"against": "heuristic", "deals": 6, "seed": 1, "move_time": 1, "memory": 300}
    alone = by_name(fantan_agents.contest(entries, **options))

    unruly = {
        "crashes": ("if told: 1 / 0", "crashed"),
        "exits": ("sys.exit(0)", "crashed"),
        "loops": ("while told: pass", "late"),
        "floods": ("while True: print('x' * 1000, end='')", "illegal"),
        "eats": ("told += [b'x' * 320_000_000]; time.sleep(600)", "memory"),
        "nonsense": ("move = '<script>'", "illegal"),
        "revokes": ("move = 'pass'", "illegal"),
    }
    for name, (on_move, _) in unruly.items():
        program(entries / name, on_move)
    program(entries / "orphans", ORPHAN)
    program(entries / "shouts", "move = move.upper() + '\\r'")
    (entries / "=unimportable.py").write_text("import no_such_module")
    (entries / "chatty.py").write_text(
        "import os\ndef act(observation):\n"
        "    print('7h ' * 9999); os.write(1, b'pass\\n')\n"
        "    return observation['action_mask'].argmax()"
    )
    out = tmp_path / "out"
    rows = by_name(fantan_agents.contest(entries, out=out, max_faults=2, log_size=1, **options))

    assert rows["sound"]["chips"] == alone["sound"]["chips"]
    assert rows["chatty"]["chips"] == rows["shouts"]["chips"] == rows["orphans"]["chips"]
    assert [row["faults"] for row in rows.values() if row["ranked"]] == [0] * 4
    for name, (_, kind) in unruly.items():
        assert [fault["kind"] for fault in rows[name]["fault_details"]] == [kind] * 2, name
        assert len(heard(out / COPY / name, "start")) == 2
        assert Game.from_record(rows[name]["fault_details"][0]["record"]).seat == 0
    assert "no_such_module" in rows["=unimportable"]["fault_details"][0]["message"]
    assert 1024 < (out / "logs" / "chatty.log").stat().st_size < 1100
    assert not running_in(tmp_path)
    assert set(psutil.Process().children()) <= children
    page = (out / "standings.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    table = csv.DictReader((out / "standings.csv").read_text().splitlines())
    assert "'=unimportable" in [row["name"] for row in table]


def test_the_standings_have_every_entry_and_lead_to_each_fault(tmp_path, page):
    entries = tmp_path / "entries"
    for name in ("ann", "bob", "cy"):
        program(entries / name)
    program(entries / "late", "if len(told) == 5: move = 'oops'")
    program(entries / "out", "move = 'oops'")
    (entries / "unimportable.py").write_text("import no_such_module")
    standings = fantan_agents.contest(entries, deals=6, players=2, max_faults=2, seed=1)
    rows = by_name(standings)
    assert [fault["deal"] for fault in rows["late"]["fault_details"]] == [6]
    assert [fault["deal"] for fault in rows["out"]["fault_details"]] == [1, 2]
    assert all(1 <= one["deal"] <= 6 for row in rows.values() for one in row["worst_deals"])
    (fault,) = rows["unimportable"]["fault_details"]
    assert (fault["kind"], fault["deal"], fault["record"]) == ("start", None, None)
    assert standings.text().count("  put out  ") == 2

    page.set_content(standings.html())
    assert page.locator(".standings tbody tr").count() == 6
    for name in ("late", "out", "unimportable"):
        link = page.locator(f".standings tr:has(td:text-matches('^(\\\\d. )?{name}$')) a")
        assert link.text_content() == str(rows[name]["faults"])
        assert page.locator(link.get_attribute("href")).text_content().startswith(f"{name}: ")
    position = Game.from_record(rows["late"]["fault_details"][0]["record"])
    legal = " ".join(map(position.rules.name, position.legal_actions()))
    shown = page.locator("#faults pre").first.text_content()
    assert f"Seat {position.seat}'s view" in shown
    assert shown.endswith(f"The legal moves were: {legal}")
    assert "forfeited deals are left out" in page.locator("#worst").text_content()


def test_standings_format_2_opens():
    stored = json.loads((FIXTURES / "standings-2.json").read_text())
    standings = fantan_agents.Standings(stored)
    assert [row["ranked"] for row in standings.rows()] == [True, False]
    assert "Deal 1: it raised" in standings.html()


def test_the_clock_charges_work_and_waits_long_for_one_that_hangs():
    late = process.Fault("late", "slow")

    def lasts(share):
        clock = process.Clock(1, late)
        looks = (clock.charge(share / 16, 1 / 16) for _ in itertools.count())
        return next((number / 16, str(fault)[:7]) for number, fault in enumerate(looks, 1) if fault)

    assert lasts(share=4) == (0.25, "slow")
    assert lasts(share=1 / 16) == (16, "slow")
    assert lasts(share=0) == (6 + 1 / 16, "it hung")


@needs_a_clock
def test_one_that_hangs_is_late(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_GRACE", 0)
    program(tmp_path / "sleeps", "time.sleep(600 * len(told))")
    rows = by_name(fantan_agents.contest(tmp_path, deals=4, seed=0, move_time=0.2, max_faults=1))
    (fault,) = rows["sleeps"]["fault_details"]
    assert (fault["kind"], fault["message"][:7]) == ("late", "it hung")


WORK = """
    import threading
    def work(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end: pass
    def in_a_thread(seconds):
        (thread := threading.Thread(target=work, args=[seconds])).start(); thread.join()
    def in_a_child(seconds):
        script = f"import time\\nwhile time.process_time() < {seconds}: pass"
        subprocess.run([sys.executable, "-S", "-c", script])
    if told and not os.path.exists("worked"):
        open("worked", "w")
        """


@needs_a_clock
def test_an_entry_is_charged_the_processor_time_of_its_threads_and_children(tmp_path):
    faults = {
        "in_a_thread(0.1); time.sleep(1)": [],
        "in_a_child(0.1); time.sleep(1)": [],
        "in_a_thread(600)": ["it took more than 0.5 s over a move"],
        "in_a_child(600)": ["it took more than 0.5 s over a move"],
        "while True: in_a_child(0.01)": ["it took more than 0.5 s over a move"],
    }
    for number, work in enumerate(faults):
        program(tmp_path / str(number), WORK + work)
    options = {"deals": 3, "seed": 0, "move_time": 0.5, "against": "greedy", "workers": 5}
    rows = by_name(fantan_agents.contest(tmp_path, **options))
    for number, (work, expected) in enumerate(faults.items()):
        assert [one["message"] for one in rows[str(number)]["fault_details"]] == expected, work


@pytest.mark.skipif(WINDOWS, reason="Windows has no fork")
@pytest.mark.parametrize(("in_each_child", "is_over"), [("0", False), ("b'y' * 40_000_000", True)])
def test_memory_that_children_share_counts_once(in_each_child, is_over):
    script = f"""if True:
        import os
        held = b"x" * 60_000_000
        for _ in range(3):
            if not os.fork():
                own = {in_each_child}
                break
        os.write(1, b"."); os.read(0, 1)"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    tree = ProcessTree([sys.executable, "-S", "-c", script], env=dict(os.environ), **pipes)
    with tree.program as parent:
        try:
            assert parent.stdout.read(4) == b"...."
            assert tree.find_children()
            assert tree.holds_more_than(60_000_000)
            assert tree.holds_more_than(120_000_000) == is_over
        finally:
            tree.end()


@pytest.mark.skipif(WINDOWS, reason="Windows has no such limit")
def test_too_few_open_files_stop_the_contest_and_put_nobody_out(tmp_path):
    for number in range(12):
        program(tmp_path / "entries" / str(number))

    def held_with(files):
        limit = f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, ({files}, {files})); "
        words = ["contest", "entries", "--deals=3", "--workers=1"]
        command = [sys.executable, "-c", limit + MAIN, *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    stopped = held_with(30)
    assert stopped.returncode == 1
    assert "Too many open files" in stopped.stderr
    assert "ulimit -n" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert not running_in(tmp_path)
    assert held_with(3 * 12 + 24).returncode == 0
    rows = json.loads((tmp_path / "standings" / "standings.json").read_text())["standings"]
    assert [(row["faults"], row["deals"]) for row in rows] == [(0, 3)] * 12


@pytest.mark.parametrize("failing", ["start", "measure", "host"])
def test_a_failure_of_the_contests_own_is_no_entrys_fault(tmp_path, monkeypatch, failing):
    def no_memory(*_, **__):
        raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))

    entries, out = tmp_path / "entries", tmp_path / "out"
    entries.mkdir()
    shutil.copy(FIXTURES / "contest-1" / "entries" / "first.py", entries)
    with monkeypatch.context() as patch:
        if failing == "host":
            (tmp_path / "numba.py").write_text("raise MemoryError")
            patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        else:
            owner, name = (psutil, "Popen") if failing == "start" else (ProcessTree, "seconds")
            patch.setattr(owner, name, no_memory)
        with pytest.raises(OSError, match=r"memory|space|could not be started"):
            fantan_agents.contest(entries, deals=2, out=out)
    assert len((out / "progress.jsonl").read_text().splitlines()) == 1


def test_a_fault_costs_its_maker_and_the_others_play_on_against_the_stand_in(tmp_path):
    for folder, on_move in (("faulty", "move = 'oops'"), ("sound", "pass")):
        program(tmp_path / folder / "a", LEARNER)
        program(tmp_path / folder / "b", on_move)
    options = {"deals": 4, "seed": 2, "players": 2}
    again = fantan_agents.contest(tmp_path / "faulty", **options)
    out_at_once = by_name(fantan_agents.contest(tmp_path / "faulty", max_faults=1, **options))
    sound = by_name(fantan_agents.contest(tmp_path / "sound", **options))
    rows = by_name(again)
    assert rows["a"]["chips"] == out_at_once["a"]["chips"]
    assert (rows["b"]["faults"], rows["b"]["ranked"], rows["a"]["deals"]) == (4, True, 4)
    assert rows["b"]["chips"]["mean"] == again.document["forfeit"] < sound["b"]["chips"]["mean"]


@pytest.mark.parametrize("against", [None, "random"])
def test_remembering_hands_gains_nothing_and_workers_change_nothing(tmp_path, against):
    spy = """
        hands = [one.split(": ")[1] for one in open("heard").read().split("\\\\n") if "seat" in one]
        played = {card for seat, card in message["moves"] if seat == 0} - {"pass"}
        if any(set(hand.split()) == played | set(message["hand"]) for hand in hands):
            move = legal[-1]
            open("recognised", "w")
        open("surroundings", "w").write(repr([os.environ, sys.argv, os.listdir()]))
    """
    results = []
    for workers, on_move in ((1, "pass"), (3, spy)):
        entries, seed = tmp_path / str(workers), results[0].seed if results else None
        for name in "abcd":
            program(entries / name, LEARNER)
        program(entries / "spy", on_move)
        out = tmp_path / f"out-{workers}"
        options = {"deals": 12, "seed": seed, "workers": workers, "against": against}
        results.append(fantan_agents.contest(entries, out=out, **options))
    own = out / COPY / "spy"
    assert results[0].rows() == results[1].rows()
    assert results[0].seed.bit_length() > 80
    assert not (own / "recognised").exists()
    assert str(seed) not in (own / "surroundings").read_text() + (own / "heard").read_text()
    deals = [Game.from_record(message["record"]) for message in heard(own, "deal_over")]
    assert len({deal.record() for deal in deals}) == len(deals) == 12
    chips = sum(deal.chips[0] for deal in deals) / 12
    assert by_name(results[1])["spy"]["chips"]["mean"] == pytest.approx(chips)


@pytest.mark.parametrize("entries", [1, 3, 5, 30])
def test_everyone_plays_alike_and_nobody_sits_twice(entries):
    tables = list(mixed_tables(entries, 4, 7, seed=0))
    assert Counter(one for table in tables for one in table) == dict.fromkeys(range(entries), 7)
    assert all(len(set(table)) == min(4, entries) for table in tables[:-1])


def test_it_goes_on_after_being_killed(tmp_path, fantan):
    entries, hang = tmp_path / "entries", tmp_path / "hang"
    waits = f"""
    while len(told) >= 3 and len(message["moves"]) > 9 and os.path.exists({str(hang)!r}):
        if not legal[1:]: break
        open("waiting", "w"); time.sleep(0.1)
    """
    program(entries / "learner", f"\n    {LEARNER}{waits}")
    learner = tmp_path / "standings" / COPY / "learner"
    program(entries / "orphans", ORPHAN)
    program(entries / "slips", "if len(told) == 1: move = 'oops'")
    words = ["contest", entries, "--deals", "8", "--move-time", "600", "--max-faults", "9"]
    hang.touch()
    killed = 1 if WINDOWS else -signal.SIGKILL
    for stop, status in ((subprocess.Popen.kill, killed), (press_ctrl_c, 130)):
        held = subprocess.Popen([sys.executable, "-c", MAIN, *words], cwd=tmp_path, **OWN_TERMINAL)
        try:
            wait_until(lambda held=held: (learner / "waiting").exists() or held.poll())
            assert "still running" in fantan(*words, fails=True)
        finally:
            stop(held)
        assert held.wait() == status
        wait_until(lambda: not running_in(tmp_path))
        (learner / "waiting").unlink()
    hang.unlink()
    with open(tmp_path / "standings" / "progress.jsonl", "a") as torn:
        torn.write("[0, ")
    assert "differs in its deals" in fantan(*words, "--deals", 9, fails=True)
    fantan(*words)
    asked = Counter(
        json.dumps(message) for message in heard(learner, "move") if message["legal"][1:]
    )
    assert [times for times in asked.values() if times > 1] == [3]  # the one it had not answered

    resumed = json.loads((tmp_path / "standings" / "standings.json").read_text())
    fantan(*words, "--seed", resumed["seed"], "--out", "whole")
    assert resumed == json.loads((tmp_path / "whole" / "standings.json").read_text())
    assert any(row["faults"] for row in resumed["standings"])


@pytest.fixture
def mendable(tmp_path):
    """An entry whose play depends on a file that is neither code nor named in its command."""
    folder = program(tmp_path / "entries" / "ann", "move = legal[int(open('data/pick').read())]")
    (folder / "data").mkdir()
    (folder / "data" / "pick").write_text("0")
    return folder / "data" / "pick"


def test_a_finished_contest_is_never_run_again_and_no_file_is_replaced(tmp_path, fantan, mendable):
    words, grades = ["contest", "entries", "--deals", 3], tmp_path / "standings" / "standings.csv"
    fantan(*words)
    assert {path.name for path in mendable.parents[1].iterdir()} == {"bot.toml", "data", "main.py"}
    grades.write_text(graded := grades.read_text() + "grades")
    assert "finished contest" in fantan(*words, fails=True)
    mendable.write_text("-1")
    assert "finished contest" in fantan(*words, fails=True)
    (tmp_path / "standings" / "standings.json").unlink()
    assert "in the way" in fantan(*words, fails=True)
    assert grades.read_text() == graded
    for name in ("standings.csv", "standings.html", "standings.json", "progress.jsonl", COPY):
        (folder := tmp_path / f"with-{name}").mkdir()
        (folder / name).write_text("mine")
        assert name in fantan(*words, "--out", folder, fails=True)
        assert (folder / name).read_text() == "mine"


def test_a_file_that_appears_during_a_contest_is_kept(tmp_path, fantan):
    grades = tmp_path / "standings" / "standings.csv"
    program(tmp_path / "entries" / "ann", f"open({str(grades)!r}, 'w').write('mine')")
    assert "in the way" in fantan("contest", "entries", "--deals", 3, fails=True)
    assert grades.read_text() == "mine"


def test_an_edit_never_enters_a_contest_that_has_begun(tmp_path, mendable):
    entries, out, options = tmp_path / "entries", tmp_path / "out", {"deals": 6, "seed": 0}
    whole = fantan_agents.contest(entries, out=out, **options).document
    for file in out.glob("standings.*"):
        file.unlink()
    lines = (out / "progress.jsonl").read_text().splitlines(keepends=True)
    (out / "progress.jsonl").write_text("".join(lines[:5]))
    mendable.write_text("-1")
    with pytest.raises(FanTanError, match=f"ann changed after .*{COPY} as the entries"):
        fantan_agents.contest(entries, out=out, **options)
    assert fantan_agents.contest(out / COPY, out=out, **options).document == whole
    (mended,) = fantan_agents.contest(entries, **options).document["standings"]
    assert mended["sha256"] != whole["standings"][0]["sha256"]
    assert mended["chips"] != whole["standings"][0]["chips"]


@pytest.mark.skipif(WINDOWS, reason="a link needs a privilege there")
def test_links_and_programs_of_an_entrys_own_work_in_the_copy(tmp_path, mendable):
    ann, entries = mendable.parents[1], tmp_path / "linked"
    entries.mkdir()
    (entries / "ann").symlink_to(ann)
    (entries / "gone.py").symlink_to("nowhere")
    (ann / "main.py").rename(tmp_path / "main.py")
    (ann / "main.py").symlink_to("../../main.py")
    mendable.symlink_to(mendable.rename(ann / "real"))
    (ann / "loop").symlink_to(".")
    (ann / "run").write_text(f"#!/bin/sh\nexec '{sys.executable}' -S main.py")
    (ann / "run").chmod(0o755)
    (ann / "bot.toml").write_text('command = ["./run"]')
    rows = by_name(fantan_agents.contest(entries, deals=2, out=tmp_path / "out"))
    assert (rows["ann"]["faults"], rows["gone"]["ranked"]) == (0, False)
    copy = tmp_path / "out" / COPY / "ann"
    assert (copy / "data" / "pick").resolve() == copy.resolve() / "real"


def test_every_file_is_listed_with_what_to_change(tmp_path):
    program(tmp_path / "ann")
    advice = {
        "bob.py.txt": "rename it bob.py",
        "carol.ipynb": "save its code as carol.py",
        "dave.js": "in a folder with a bot.toml",
        "bot.toml": "a folder of its own",
        "ann.zip": "remove the archive",
        "README": "or else remove it",
        "__eve.py": "begins with __",
    }
    for name in advice:
        (tmp_path / name).write_text("?")
    standings = fantan_agents.contest(tmp_path, deals=2)
    assert [row["name"] for row in standings.rows() if row["ranked"]] == ["ann"]
    listed = {row["first_fault"].split()[0]: row["first_fault"] for row in standings.rows()[1:]}
    assert listed.keys() == advice.keys()
    for name, words in advice.items():
        assert words in listed[name]
        assert listed[name] in standings.text()


def test_bad_input(tmp_path, fantan):
    entries = tmp_path / "entries"
    assert "is not a folder" in fantan("contest", entries, fails=True)
    (entries / "__MACOSX").mkdir(parents=True)
    for stray in (".DS_Store", "._ann.py"):
        (entries / stray).write_text("?")
    assert "has no entries" in fantan("contest", entries, fails=True)

    program(entries / "Twin")
    (entries / "twin.py").write_text("")
    (entries / "packed.zip").write_text("")
    (entries / "nested").mkdir()
    tomls = {"torn": 'command = ["a', "absent": 'command = ["no-such"]', "flat": 'command = "a b"'}
    for name, text in tomls.items():
        (program(entries / name) / "bot.toml").write_text(text)
    assert "no entry can play" in fantan("contest", entries, fails=True)
    program(entries / "sound")
    said = fantan("contest", entries, "--deals", 2)
    for words in ("1. sound", "same name", "unpack", "has no bot.py", "malformed", "'no-such'"):
        assert words in said
    assert "needs a list of words" in said
    assert str(tmp_path) not in (tmp_path / "standings" / "standings.html").read_text()
    assert "secret seed" in fantan("contest", entries, "--out", entries / "out", fails=True)
    assert "above 0" in fantan("contest", entries, "--move-time", 0, fails=True)
    with pytest.raises(FanTanError, match="single deals"):
        fantan_agents.contest(entries, series_to=20)


def test_a_python_entry_has_its_own_modules_and_hears_of_each_deal(tmp_path, fantan):
    (tmp_path / "ann").mkdir()
    (tmp_path / "ann" / "notes.py").write_text("deals = []")
    (tmp_path / "ann" / "bot.py").write_text(
        "import notes\n"
        "def deal_over(deal): notes.deals.append(deal.winner)\n"
        "def act(observation):\n"
        "    print('told of', len(notes.deals))\n"
        "    return observation['action_mask'].argmax()"
    )
    said = fantan("check", "ann", "--deals", 3, "--variant", "sevens")
    assert "told of 2" in said
    assert "ann is ready" in said


def test_an_opponent_that_remembers_is_refused(tmp_path):
    hands = set()

    def remembering(observation, rules):
        view = decode(observation, rules)
        hands.add(dealt := frozenset(view.hand + view.played_by[0]))
        shown = set(view.played_by[1])
        known = len(shown) > 2 and any(shown <= hand and not hand & dealt for hand in hands)
        return (max if known else min)(view.playable, default=PASS)

    remembering.stateless = True
    program(tmp_path / "entries" / "ann")
    with pytest.raises(FanTanError, match="remembers cards"):
        fantan_agents.contest(tmp_path / "entries", against=remembering, deals=2)


def test_a_run_folder_plays_as_it_does_anywhere_and_an_illegal_number_is_named(tmp_path):
    rules = {"variant": "mini", "players": 3}
    shutil.copytree(FIXTURES / "run-2", tmp_path / "run")
    (tmp_path / "wild.py").write_text("def act(observation): return 51")
    rows = by_name(fantan_agents.contest(tmp_path, deals=8, max_faults=1, seed=0, **rules))
    assert (rows["run"]["faults"], rows["run"]["deals"]) == (0, 8)
    assert "illegal action 51; it could play" in rows["wild"]["fault_details"][0]["message"]
    agent, choices = fantan_agents.load(tmp_path / "run"), []
    for deal in rows["run"]["worst_deals"]:
        for before, after in itertools.pairwise(Game.replay(deal["record"])):
            if before.seat == 0 and before.legal_actions()[1:]:
                choices.append(agent.act(before.observe(0)) == after.moves[-1][1])
    assert set(choices) == {True}


def test_check_says_what_to_mend(tmp_path, capsys):
    from fantan_agents.commands import main

    (tmp_path / "bob.py").write_text("def act(observation):\n    return observation['hand']")
    assert main(["check", str(tmp_path / "bob.py")]) == 1
    assert "it raised KeyError: 'hand' (bob.py, line 2)\nMend" in capsys.readouterr().out
    assert main(["check", str(program(tmp_path / "cy", "print('thinking')"))]) == 1
    assert "anything else to stderr" in capsys.readouterr().out


def test_the_starters_play_alike():
    installed("node")
    first, second = fantan_agents.contest(STARTERS, against="greedy", deals=10).document[
        "standings"
    ]
    assert first["chips"] == second["chips"]
    assert (first["faults"], first["worst_rank"], first["clear_of_next"]) == (0, 2, False)
    for source in (STARTERS / "python_starter.py", STARTERS / "javascript_starter" / "bot.js"):
        assert len(source.read_text().splitlines()) < 30


def test_an_entrys_folder_is_an_agent(tmp_path):
    folder = program(tmp_path / "first")
    (tmp_path / "python").mkdir()
    (tmp_path / "python" / "bot.py").write_text(
        "class Bot:\n"
        "    def act(self, observation): return observation['action_mask'].argmax()\n"
        "    def deal_over(self, deal): pass"
    )
    ours, theirs = (
        fantan_agents.evaluate("greedy", one, deals=4, sitting=2, workers=1)
        for one in (folder, tmp_path / "python")
    )
    assert ours.chips == theirs.chips
    assert not heard(folder, "deal_over")
    agent, game = fantan_agents.load(folder), Game(seed=0)
    while len(game.legal_actions()) < 2:
        game.play(game.legal_actions()[0])
    seen = game.observe(game.seat)
    assert agent.act(seen) == pickle.loads(pickle.dumps(agent)).act(seen) == game.legal_actions()[0]
    with pytest.raises(fantan_agents.PolicyError, match="exited with 3"):
        fantan_agents.load(program(tmp_path / "quits", "sys.exit(3)")).act(seen)
    del agent, ours
    gc.collect()
    assert not running_in(tmp_path)
