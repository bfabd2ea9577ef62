"""`fantan play`, with a scripted person at the keyboard."""

import re
from pathlib import Path

import pytest

import fantan_agents
import fantan_env
from fantan_agents.commands import INTERRUPTED, main
from fantan_agents.support.files import read_record
from fantan_env import PASS
from fantan_env.render.ledger import deal_ledger

FIRST_RECORD = Path("fantan-game-1.txt")
# With seed 4, seat 0 first moves on the fourth turn, after 7c alone has been played. It holds
# 3c 8c Qc 4d 6d 7d 9d Jd 7h 9h Kh 2s 7s.
SEEDED = ("--seed", "4")


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder. Once `typed` runs out, take the last move offered."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*flags, typed=(), colour=False):
        answers, screen = iter(typed), []

        def answer():
            screen.append(capsys.readouterr().out)
            reply = next(answers, None)
            if isinstance(reply, type):
                raise reply
            return re.findall(r"(\w+)\): ", screen[-1])[-1] if reply is None else reply

        if colour:
            monkeypatch.setenv("FORCE_COLOR", "1")
            monkeypatch.setenv("TERM", "xterm")
            monkeypatch.delenv("NO_COLOR", raising=False)
        monkeypatch.setattr("builtins.input", answer)
        status = main(["play", *flags])
        return status, "".join([*screen, *capsys.readouterr()])

    return run


def moves():
    record = read_record(FIRST_RECORD)
    return [record[-1].rules.name(move) for _, move in record[-1].moves]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--players 8 --seat 7 --against random",
        "--variant cinquillo --players 2",
        "--variant mini --series-to 5 --voluntary-pass",
    ],
)
def test_a_whole_game_is_played_and_recorded(play, flags):
    status, screen = play(*SEEDED, *flags.split())
    game = read_record(FIRST_RECORD)[-1]
    assert status == 0
    assert game.over
    assert deal_ledger(game) in screen
    assert screen.endswith(f"The record is in {FIRST_RECORD}\n")


def test_a_seed_repeats_the_game_and_deals_as_the_environment_does(play):
    for _ in range(2):
        play(*SEEDED, "--against", "random")
    assert FIRST_RECORD.read_text() == Path("fantan-game-2.txt").read_text()
    env = fantan_env.env()
    env.reset(seed=4)
    dealt = read_record(FIRST_RECORD)[0]
    assert (dealt.observe(0)["observation"] == env.observe("player_0")["observation"]).all()


def test_a_drawn_seed_is_shown_and_repeats_the_game(play):
    _, screen = play("--variant", "mini")
    play("--variant", "mini", "--seed", re.search(r"The seed is (\d+)", screen)[1])
    assert FIRST_RECORD.read_text() == Path("fantan-game-2.txt").read_text()


def test_playable_cards_are_marked_and_other_hands_are_hidden(play):
    _, screen = play(*SEEDED, typed=["quit"])
    hand = "3c [8c] Qc 4d 6d [7d] 9d Jd [7h] 9h Kh 2s [7s]"
    assert hand in screen
    named = set(re.findall(r"\b[2-9ATJQK][cdhs]\b", screen[screen.index("Seat 1") :]))
    assert named == {"7c", *re.findall(r"\w\w", hand)}


def test_cards_are_in_colour_on_a_terminal(play):
    _, screen = play(*SEEDED, typed=["quit"], colour=True)
    assert "\x1b[1;91m9h\x1b[0m" in screen


@pytest.mark.parametrize(
    ("typed", "explanation"),
    [
        ("seven", "'seven' is not a card"),
        ("[/bold]", "'[/bold]' is not a card"),
        ("Kc", "You cannot play Kc: it is in another hand."),
        ("3c", "cannot play 3c: 4c is not on the table yet"),
        ("7c", "cannot play 7c: it is already on the table"),
        ("pass", "You cannot pass: 8c or 7d or 7h or 7s must be played."),
        ("", "Type a card as rank then suit"),
    ],
)
def test_a_bad_move_is_explained_and_asked_for_again(play, typed, explanation):
    _, screen = play(*SEEDED, typed=[typed, " 7♥ ", "quit"])
    assert explanation in screen.split("Your move")[1]
    assert moves()[3] == "7h"


def test_enter_plays_an_only_move_and_a_forced_pass_is_not_asked_for(play):
    flags = "--players 2 --suits 1 --ranks 789TJ --opening-card 7c --seed 0"
    for seat in "01":
        status, screen = play(*flags.split(), "--seat", seat, typed=[""] * 5)
        assert status == 0
        assert screen.count("Type a card") == 1
        assert "pass):" not in screen
    assert PASS in [action for _, action in read_record(FIRST_RECORD)[-1].moves]


def test_a_voluntary_pass_is_priced_and_allowed(play):
    _, screen = play(*SEEDED, "--voluntary-pass", typed=["P", "quit"])
    assert "A pass costs 28 chips, since you hold a 7." in screen
    assert moves()[3] == "pass"


def test_a_hint_is_the_agents_choice(play):
    _, screen = play(*SEEDED, "--hint", "heuristic", typed=["quit"])
    assert re.search(r"Hint: heuristic\S* chooses 8c\.", screen)


@pytest.mark.parametrize(
    ("leaving", "expected"), [("quit", 0), (EOFError, 0), (KeyboardInterrupt, INTERRUPTED)]
)
def test_leaving_saves_the_game_so_far(play, leaving, expected):
    status, screen = play(*SEEDED, typed=["7s", leaving])
    assert status == expected
    assert f"The record is in {FIRST_RECORD}" in screen
    assert moves()[3] == "7s"
    assert len(moves()) == 7


def test_a_list_of_opponents_is_seated_from_the_left(play):
    _, screen = play(*SEEDED, "--seat", "2", "--against", "random, greedy,heuristic")
    seats = dict(re.findall(r"Seat (\d) \(([a-z]+)", screen))
    assert seats == {"2": "you", "3": "random", "0": "greedy", "1": "heuristic"}


def test_an_agents_name_is_not_markup(play, monkeypatch):
    def load(name, rules, seed):
        agent = fantan_agents.load("greedy", rules=rules)
        agent.name = name
        return agent

    monkeypatch.setattr("fantan_agents.commands.play.load_player", load)
    _, screen = play(*SEEDED, "--against", "[/red]:smile:", typed=["quit"])
    assert "Seat 1 ([/red]:smile:) passed." in screen


def test_a_failing_opponent_is_reported_and_its_position_saved(play):
    Path("failing_policy.py").write_text("def act(observation):\n    raise RuntimeError('oops')\n")
    status, screen = play(*SEEDED, "--against", "failing_policy:act")
    assert status == 1
    assert "raised RuntimeError: oops" in screen
    assert read_record(FIRST_RECORD)[-1].seat == 1


def test_the_record_goes_where_it_is_asked_to_and_overwrites_nothing(play):
    FIRST_RECORD.write_text("precious")
    assert play(*SEEDED, typed=["quit"])[0] == 0
    assert play(*SEEDED, "--record", "mine.txt", typed=["quit"])[0] == 0
    assert read_record("mine.txt")[-1].record() == read_record("fantan-game-2.txt")[-1].record()
    status, screen = play("--record", str(FIRST_RECORD))
    assert status == 1
    assert "already exists" in screen
    assert FIRST_RECORD.read_text() == "precious"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--record nowhere/game.txt", "No such file or directory"),
        ("--record .", "give a file in a folder"),
        ("--record game.json", "does not end in .txt"),
        ("--seat 4", "--seat must be a whole number from 0 to 3"),
        ("--seed -1", "seed must be a whole number"),
        ("--against random,greedy", "2 agents cannot fill 3 seats"),
        ("--against heuristc", "did you mean 'heuristic'"),
        ("--hint gredy", "did you mean 'greedy'"),
        ("--players 9", "players must be a whole number from 2 to 8"),
    ],
)
def test_bad_flags_are_refused_before_play_begins(play, flags, complaint):
    status, screen = play(*flags.split())
    assert status == 1
    assert complaint in screen
    assert "You are in seat" not in screen
    assert not list(Path().iterdir())
