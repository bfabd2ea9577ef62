"""An output is no input or part of a run, has its suffix, and waits for a file that is held."""

import contextlib
import ctypes
import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import FIXTURES, NEEDS_LINKS, ROOT, WINDOWS

from fantan_agents.support.append_log import append_lines
from fantan_agents.support.files import check_outputs, replacing, write_atomically
from fantan_env import FanTanError, Game


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "run-1", "run")
    shutil.copy(ROOT / "tests/games/mini.txt", "record.png")
    shutil.copy(FIXTURES / "result-1.json", "result.json")
    Path("bot.py").write_text("mine")
    Path("old.JSON").write_text("half of a")
    Path("hard.json").hardlink_to("result.json")


@pytest.mark.parametrize(
    ("kind", "path", "complaint"),
    [
        ("png", "record.png", "replace an input"),
        ("json", "hard.json", "replace an input"),
        ("json", "bot.py", "does not end in .json"),
        ("json", "new", "does not end in .json"),
        ("json", "moves.jsonl", "does not end in .json"),
        ("progress", "moves.json", "does not end in .jsonl"),
        ("record", "bot.py", "does not end in .txt"),
        ("html", "game.txt", "does not end in .html"),
        ("json", "long" * 70, "a folder that can be written to"),
        ("csv", "run/Metrics.csv", "part of a run"),
        ("png", "run/curve.png", "part of a run"),
        ("csv", "run", "a folder that can be written to"),
    ],
)
def test_what_would_be_lost_is_refused(folder, kind, path, complaint):
    with pytest.raises(FanTanError, match=complaint):
        check_outputs({kind: path}, ["record.png", "result.json", "expert", None])


@pytest.mark.parametrize("kind", ["json", "csv", "html", "png", "gif", "record", "progress"])
def test_no_file_of_a_run_can_be_an_output(kind):
    for path in (FIXTURES / "run-3").rglob("*"):
        with pytest.raises(FanTanError, match="cannot write"):
            check_outputs({kind: path})


@pytest.mark.parametrize("contest", ["contest-1", "contest-2"])
def test_nor_can_a_contests(fantan, contest):
    shutil.copytree(FIXTURES / contest, "out")
    (grades := Path("out/standings.csv")).write_text("grades")
    Path("out/copy-of-entries").mkdir(exist_ok=True)
    for output in (
        f"--csv={grades}",
        "--json=out/Standings.json",
        "--json=out/copy-of-entries/a.json",
        "--progress=out/progress.jsonl",
    ):
        assert "part of a contest" in fantan("evaluate", "greedy", output, fails=True)
    assert grades.read_text() == "grades"
    check_outputs({"csv": "out/mine.csv"})


def test_an_evaluations_own_progress_marks_no_contest(folder):
    shutil.copy(FIXTURES / "progress-2.jsonl", "progress.jsonl")
    assert check_outputs({"json": "standings.json", "progress": "progress.jsonl"}) is None


@pytest.mark.parametrize("path", ["new.json", "result.json", "old.JSON", "run/result.json"])
def test_an_earlier_output_of_the_same_kind_may_be_replaced(folder, path):
    assert check_outputs({"json": path, "csv": None}, ["record.png"]) is None


@pytest.mark.parametrize("text", ['{"mine": 1}', '{"mine": 1}\n{"mine": 2}', "\n\nmine"])
def test_somebodys_own_lines_are_not_taken_for_progress(fantan, text):
    Path("data.jsonl").write_text(text)
    complaint = fantan("evaluate", "greedy", "--progress", "data.jsonl", fails=True)
    assert "data.jsonl is not a progress file" in complaint
    assert Path("data.jsonl").read_text() == text


@pytest.mark.parametrize(
    ("target", "complaint"), [("run/run.json", "part of a run"), ("bot.py", "bot.py does not end")]
)
def test_a_link_is_judged_by_what_it_leads_to(folder, target, complaint):
    with contextlib.suppress(OSError):
        Path("soft.json").symlink_to(Path(target))
    if WINDOWS and not Path("soft.json").is_symlink():
        pytest.skip(NEEDS_LINKS.kwargs["reason"])
    with pytest.raises(FanTanError, match=complaint):
        check_outputs({"json": "soft.json"})


@pytest.mark.skipif(not WINDOWS, reason="only Windows forbids these names")
@pytest.mark.parametrize("name", ["12:30.json", "why?.json", "NUL"])
def test_a_name_that_windows_forbids_is_refused(folder, name):
    with pytest.raises(FanTanError, match="cannot write json"):
        check_outputs({"json": name})


@pytest.fixture
def held(tmp_path, monkeypatch):
    """An open file, alone in its folder. Elsewhere than on Windows, its refusal is imitated."""
    (tmp_path / "report").write_bytes(b"old")
    usual = os.replace

    def as_on_windows(*paths):
        if not reader.closed:
            raise PermissionError(errno.EACCES, "Access is denied")
        usual(*paths)

    if not WINDOWS:
        monkeypatch.setattr(os, "replace", as_on_windows)
    with open(tmp_path / "report", "rb") as reader:
        yield reader


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_is_replaced_once_its_reader_lets_go(held, tmp_path, monkeypatch):
    reads = []

    def meanwhile(seconds):
        reads.append(held.read(1))
        if len(reads) == 3:
            held.close()

    monkeypatch.setattr(time, "sleep", meanwhile)
    write_atomically(tmp_path / "report", b"new")
    assert b"".join(reads) == b"old"
    assert contents(tmp_path) == {"report": b"new"}


def test_a_file_that_stays_held_is_named_and_left_whole(held, tmp_path, monkeypatch):
    monkeypatch.setattr("fantan_agents.support.files._PATIENCE", 0.05)
    with pytest.raises(PermissionError, match=r"another program has it open.*\breport'"):
        write_atomically(tmp_path / "report", b"new")
    assert contents(tmp_path) == {"report": b"old"}


@pytest.mark.skipif(not WINDOWS, reason="only Windows lets a program keep a file to itself")
@pytest.mark.parametrize("shared", [0, 1], ids=["unreadable", "readable"])
def test_an_output_that_a_spreadsheet_shows_is_refused_at_once(folder, monkeypatch, shared):
    monkeypatch.setattr("fantan_agents.support.files._PATIENCE", 0.05)
    read, existing = 1, 3
    handle = ctypes.windll.kernel32.CreateFileW(
        "result.json", read, shared, None, existing, 0, None
    )
    try:
        with pytest.raises((FanTanError, PermissionError), match="another program has it open"):
            check_outputs({"json": "result.json"})
    finally:
        ctypes.windll.kernel32.CloseHandle(handle)


def test_a_scanner_may_hold_the_new_file(tmp_path, monkeypatch):
    with contextlib.ExitStack() as scanner, replacing(tmp_path / "report") as partial:
        partial.write_bytes(b"new")
        scanner.enter_context(open(partial, "rb"))
        monkeypatch.setattr(time, "sleep", lambda seconds: scanner.close())
    assert contents(tmp_path) == {"report": b"new"}


def test_lines_that_workers_add_at_once_are_all_kept(tmp_path):
    lines = [b"%d\n" % number for number in range(3000)]
    with ThreadPoolExecutor(8) as workers:
        list(workers.map(append_lines, [tmp_path / "moves"] * len(lines), lines))
    (written,) = contents(tmp_path).values()
    assert sorted(written.splitlines(keepends=True)) == sorted(lines)


@NEEDS_LINKS
@pytest.mark.parametrize("kind", ["json", "html"])
@pytest.mark.parametrize(
    "command", [("evaluate", "greedy", "--deals", 2), ("review", "game.txt", "--worlds", 16)]
)
def test_a_report_is_written_through_a_link(fantan, tmp_path, command, kind):
    game = Game(variant="mini", seed=0)
    while not game.over:
        game.play(game.legal_actions()[0])
    (tmp_path / "game.txt").write_text(game.record())
    (link := tmp_path / "latest").symlink_to(f"report.{kind}")
    fantan(*command, f"--{kind}", link)
    assert link.is_symlink()
    assert link.resolve().read_bytes().lstrip()[:1] == {"json": b"{", "html": b"<"}[kind]
