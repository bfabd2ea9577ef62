"""Game records: their text, their ledgers, and `fantan replay`."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import NEEDS_LINKS, ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fantan_agents.commands import main
from fantan_agents.support.files import read_record
from fantan_env import (
    POT,
    FanTanError,
    Game,
    Games,
    IllegalMoveError,
    MalformedError,
    Payment,
    Rules,
)
from fantan_env.game.records.writing import MOST_RECORD_BYTES
from fantan_env.render.ledger import ledger
from fantan_env.render.picture import as_picture
from fantan_env.render.scene import scene_of

FOLDER = ROOT / "tests" / "games"
IMAGES = ROOT / "docs" / "images"
_regenerate = runpy.run_path(str(FOLDER / "regenerate.py"))
GAMES, random_game = _regenerate["GAMES"], _regenerate["random_game"]

# Seat 0 passes on two sevens, whose sixes and eights seats 1 and 2 hold.
SERIES = """\
fantan record 1
variant: mini
players: 3
voluntary_pass: true
series_to: 10
scores: 6 0 7

dealer: 2
seat 0: 5c 7c 7d 9d
seat 1: 6c 8c 5d
seat 2: 9c 6d 8d
moves: pass pass pass, 7c 6c pass, 7d 8c 6d, 5c 5d

dealer: 0
seat 0: 5c 6c 9d
seat 1: 7c 8c 9c 5d
seat 2: 6d 7d 8d
moves: 7c 7d 6c, 8c 6d 5c, 9c 8d
"""


@pytest.fixture
def series_file(tmp_path):
    path = tmp_path / "series.txt"
    path.write_text(SERIES)
    return str(path)


def parse_record(text):
    return list(Game.replay(text))


def tidied(text):
    return parse_record(text)[-1].record()


@pytest.mark.parametrize("name", GAMES)
def test_a_pinned_game_is_dealt_played_and_paid_as_it_was(name):
    path = FOLDER / f"{name}.txt"
    assert random_game(GAMES[name]).record() == path.read_text() == read_record(path)[-1].record()
    assert ledger(read_record(path)) + "\n" == path.with_suffix(".ledger").read_text()


def test_a_version_1_record_is_still_read():
    game = read_record(FOLDER / "version-1.txt")[-1]
    assert (game.scores, game.chips) == ([8, 1, 9], [-28, 19, 9])


def test_the_record_behind_the_docs_pictures_fits_its_animation():
    with Image.open(IMAGES / "deal.gif") as gif:
        assert gif.n_frames == len(read_record(IMAGES / "deal.txt"))
    assert (IMAGES / "deal.gif").stat().st_size < 600_000


@pytest.mark.parametrize(
    "rules",
    [
        Rules(players=2, ranks="23456789TJQKA", start_rank="8", opening_card="8s", ante=2),
        Rules(players=8, voluntary_pass=True, series_to=8, reward="points", scoring="pips"),
        Rules(variant="sevens", opening_card=None),
        Rules(players=2, suits=1, ranks="7T"),
    ],
    ids=repr,
)
def test_any_rules_survive_being_written_and_read(rules):
    game = random_game(rules)
    again = Game.from_record(game.record(comment="two\nlines: of comment"))
    assert (again.rules, again.returns(), again.record()) == (rules, game.returns(), game.record())


def test_the_text_is_as_a_person_would_type_it():
    assert tidied(SERIES) == SERIES


def test_every_position_has_a_record_even_without_its_earlier_deals():
    for game in parse_record(SERIES):
        bare = [Games.of([game])[0]] if game.winner is None else []
        for again in (parse_record(one.record())[-1] for one in [game, *bare]):
            assert again.winner == game.winner
            for seat in range(3):
                np.testing.assert_equal(again.observe(seat), game.observe(seat))


def test_a_replay_shows_each_deal_as_it_begins_and_ends():
    turns = [(game.deal, len(game.moves)) for game in parse_record(SERIES)]
    assert turns == [(1, turn) for turn in range(12)] + [(2, turn) for turn in range(9)]


def test_the_longest_series_can_be_read_back():
    game, deals = Game(players=8, voluntary_pass=True, series_to=1000, seed=0), 0
    while not game.over:
        deals += game.play(game.legal_actions()[-1])
    record = game.record()
    assert len(record) > 1_000_000
    assert Game.from_record(record).returns() == game.returns()
    # No series has more deals than one in which the seven losers each score a single point.
    assert len(record) / deals * (8 * 999 // 7 + 1) < MOST_RECORD_BYTES


@pytest.mark.parametrize(
    "retype",
    [
        pytest.param(str.upper, id="capitals"),
        pytest.param(str.lower, id="lower case"),
        pytest.param(lambda text: re.sub(r"T(?=[cdhs])", "10", text), id="10 for T"),
        pytest.param(lambda text: re.sub(r"\b(\w)h\b", "\\1♥\ufe0f", text), id="suit symbols"),
        pytest.param(lambda text: re.sub(r"\b(\w[cdhs]) ", r"\1,", text), id="commas"),
        pytest.param(lambda text: text.replace(",", ""), id="no commas"),
        pytest.param(lambda text: text.replace(" ", " \t\xa0").replace(":", " :"), id="spaces"),
        pytest.param(lambda text: "\n" + text.replace("\n", " \n\n  "), id="blank lines"),
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="Windows"),
        pytest.param(lambda text: text.replace("\n", " # seat 9: 7h\n"), id="comments"),
        pytest.param(lambda text: re.sub(r"\b(\w[cdhs]) ", "\\1\n", text), id="a card a line"),
        pytest.param(lambda text: text.replace("voluntary_", "Voluntary "), id="spaced key"),
        pytest.param(lambda text: re.sub(r"\bpass\b", "p", text), id="p for pass"),
    ],
)
def test_typing_variations_read_the_same(retype, tmp_path):
    clean = (FOLDER / "fines.txt").read_text()
    assert retype(clean) != clean
    (tmp_path / "typed.txt").write_bytes(retype(clean).encode())
    assert read_record(tmp_path / "typed.txt")[-1].record() == tidied(retype(clean)) == clean


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("fantan record 1", "hello", "line 1: a record begins with 'fantan record 1'"),
        ("record 1", "record 2", "line 1: this record is version 2.*upgrade"),
        ("variant: mini", "variant: mono", "line 2: unknown variant 'mono'"),
        ("players: 3", "plaeyrs: 3", "line 3: unknown key 'plaeyrs'; did you mean 'players'"),
        ("players: 3", "players: three", "line 3: players must be a whole number"),
        ("players: 3", "players: 9", "line 3: players must be a whole number from 2 to 8"),
        ("players: 3", "players 3", "line 3: expected a name, a colon and a value"),
        ("series_to: 10", "players: 3", "line 5: players was already given, on line 3"),
        ("series_to: 10", "opening_card: 8c", "line 5: opening_card 8c is not of start_rank 7"),
        ("series_to: 10", "", "line 6: scores carry over only in a series"),
        ("6 0 7", "6 0", "line 6: expected 3 scores, not 2"),
        ("6 0 7", "6 0 10", "line 6: score must be a whole number from 0 to 9"),
        ("dealer: 2", "", "line 9: a deal must begin with a 'dealer:' line"),
        ("dealer: 2", "dealer: 3", "line 8: dealer must be a whole number from 0 to 2"),
        ("dealer: 2", "dealer: 1", r"line 8: the hands hold \[4, 3, 3\] cards, but dealer 1"),
        ("dealer: 0", "ante: 2", "line 14: ante must come before the first 'dealer:'"),
        ("dealer: 0", "dealer 0", "line 14: expected a name, a colon and a value"),
        ("6c 8c 5d", "6c 8x 5d", "line 10: '8x' is not a card"),
        ("6c 8c 5d", "6c Kc 5d", "line 10: Kc is not in this deck"),
        ("6c 8c 5d", "6c 7c 5d", "line 10: 7c is repeated"),
        ("6c 8c 5d", "6c 5d", "line 10: seat 1 has too few cards, and the deal is missing 8c"),
        ("seat 1: 6c 8c 5d", "", "line 8: seat 1 is given no hand"),
        ("seat 1: 6c", "seat 0: 6c", "line 10: seat 0 was already given, on line 9"),
        ("seat 1: 6c", "seat 3: 6c", "line 10: a seat must be a whole number from 0 to 2"),
        ("seat 1: 6c", "hand: 6c", "line 10: a hand begins with its seat"),
        ("5c 5d", "5c\n5z", "line 13: '5z' is not a card"),
    ],
)
def test_a_malformed_record_is_refused_with_its_line(old, new, complaint):
    with pytest.raises(MalformedError, match=complaint):
        parse_record(SERIES.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("7c 6c pass", "5c", "line 12: seat 0 cannot play 5c: 6c is not on the table yet"),
        ("7c 6c pass", "7c 7d", "line 12: seat 1 cannot play 7d: it is in another hand"),
        ("7c 6c pass", "7c\n7c", "line 13: seat 1 cannot play 7c: it is already on the table"),
        ("7c 6c pass", "pass", "line 12: seat 0 cannot pass: everyone has passed"),
        ("pass: true", "pass: no", "line 12: seat 0 cannot pass: 7c or 7d must be played"),
        ("5c 5d", "5c 5d 8d", "line 12: 8d comes after the end of the deal: seat 1 is out"),
        ("5c 5d", "5c", "line 14: the deal before is unfinished: seat 1 is to move"),
        ("dealer: 0", "dealer: 1", "line 14: the deal moves left, so seat 0 deals"),
        ("6 0 7", "6 0 8", "line 14: the series is over"),
        ("series_to: 10\nscores: 6 0 7", "\n", "line 14: a second deal needs a series"),
    ],
)
def test_an_illegal_record_is_refused_with_its_line_and_reason(old, new, complaint):
    with pytest.raises(IllegalMoveError, match=complaint):
        parse_record(SERIES.replace(old, new))


@pytest.mark.parametrize("text", ["", "# nothing\n", "fantan record 1\nplayers: 4"])
def test_a_record_needs_a_header_and_a_deal(text):
    with pytest.raises(MalformedError, match=r"line \d: (a record begins|no deal follows)"):
        parse_record(text)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(0, len(SERIES)), st.integers(0, 12), st.text(max_size=4))
def test_a_damaged_record_is_read_or_refused_by_line(start, length, inserted):
    try:
        outcome = tidied(SERIES[:start] + inserted + SERIES[start + length :])
    except (MalformedError, IllegalMoveError) as error:
        outcome = error
    if isinstance(outcome, str):
        assert tidied(outcome) == outcome
    else:
        assert re.match(r"line \d+: ", str(outcome))


def test_an_oversized_file_is_refused(tmp_path):
    (tmp_path / "big.txt").write_text(SERIES + "\n" * MOST_RECORD_BYTES)
    with pytest.raises(FanTanError, match="over the limit of 6,000,000 bytes"):
        read_record(tmp_path / "big.txt")


def test_the_ledger_of_a_deal_with_fines():
    game = parse_record(SERIES)[11]
    assert game.payments() == [
        Payment(0, POT, 1, "ante"),
        Payment(0, POT, 1, "1 pass"),
        Payment(0, POT, 2, "rest of the fine for 1 voluntary pass", is_fine=True),
        Payment(0, POT, 1, "1 card left"),
        Payment(1, POT, 1, "ante"),
        Payment(1, POT, 1, "short hand"),
        Payment(1, POT, 1, "1 pass"),
        Payment(2, POT, 1, "ante"),
        Payment(2, POT, 1, "short hand"),
        Payment(2, POT, 2, "2 passes"),
        Payment(2, POT, 2, "2 cards left"),
        Payment(0, 1, 10, "blocked by a withheld 7, 2 times", is_fine=True),
        Payment(0, 2, 10, "blocked by a withheld 7, 2 times", is_fine=True),
        Payment(POT, 1, 14, "first out"),
    ]


def test_an_unfinished_ledger_holds_only_what_is_in_the_pot():
    game = parse_record(SERIES)[10]
    paid = game.payments()
    assert {payment.reason for payment in paid} == {"ante", "short hand", "1 pass", "2 passes"}
    assert sum(payment.chips for payment in paid) == 9


@pytest.mark.parametrize("players", range(2, 9))
def test_the_payments_add_up_to_the_rewards(players):
    rules = Rules(players=players, voluntary_pass=True, ante=2, fine=7, card_stake=3)
    game = random_game(rules, players)
    balances = dict.fromkeys([*range(players), POT], 0)
    for payment in game.payments():
        balances[payment.payer] -= payment.chips
        balances[payment.payee] += payment.chips
    assert list(balances.values()) == [*game.returns(), 0]


def test_the_ledger_names_those_who_share_a_series():
    record = parse_record(SERIES.replace("6 0 7", "4 5 9").partition("dealer: 0")[0])
    assert re.search(r"total points +5 +5 +11\n", ledger(record))
    assert ledger(record).endswith("The series is won by seats 0 and 1, with 5 points.")


def test_a_ledger_without_chips_gives_points():
    text = ledger(read_record(FOLDER / "badam_satti.txt"))
    assert "points" in text
    assert "chips" not in text


def test_replay_prints_the_final_position_and_the_ledger(series_file, capsys):
    assert main(["replay", series_file]) == 0
    out = capsys.readouterr().out
    assert "Spectator's view" in out
    assert out.endswith(ledger(parse_record(SERIES)) + "\n")


def test_replay_from_a_seat_hides_the_other_hands_and_fines(series_file, capsys):
    assert main(["replay", series_file, "--seat", "1", "--stop-after", "1"]) == 0
    out = capsys.readouterr().out
    assert set(re.findall(r"\b\d[cd]\b", out)) == {"6c", "8c", "5d"}
    assert not re.search("choice|fine|withheld", out)


def test_replay_draws_every_position(series_file, tmp_path):
    gif, png = tmp_path / "game.gif", tmp_path / "game.png"
    assert main(["replay", series_file, "--seat", "2", "--gif", str(gif), "--png", str(png)]) == 0
    record = parse_record(SERIES)
    with Image.open(gif) as frames, Image.open(png) as still:
        assert frames.n_frames == 2 + 11 + 8
        assert still.size == (2 * frames.width, 2 * frames.height)
        for number, game in enumerate(record):
            frames.seek(number)
            drawn = np.array(as_picture(scene_of(game, 2)), np.int16)
            assert np.abs(drawn - np.array(frames.convert("RGB"))).max() < 64


@NEEDS_LINKS
@pytest.mark.parametrize("kind", ["gif", "png"])
def test_replay_draws_through_a_link(series_file, tmp_path, kind):
    (link := tmp_path / "link").symlink_to(f"picture.{kind}")
    assert main(["replay", series_file, "--stop-after", "1", f"--{kind}", str(link)]) == 0
    assert link.is_symlink()
    with Image.open(tmp_path / f"picture.{kind}") as picture:
        assert picture.format == kind.upper()


def test_replay_asks_an_agent_for_its_move(series_file, capsys):
    assert main(["replay", series_file, "--stop-after", "12", "--ask", "greedy"]) == 0
    assert re.search(r"In seat 2, greedy\S* chooses 7d\.\n$", capsys.readouterr().out)


def test_replay_reproduces_a_fault_in_a_policy(series_file, tmp_path, monkeypatch, capsys):
    (tmp_path / "stubborn_policy.py").write_text("def act(observation):\n    return 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["replay", series_file, "--stop-after", "12", "--ask", "stubborn_policy:act"]) == 1
    assert "chose the illegal action 0" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--seat", "3"], "--seat must be a whole number from 0 to 2"),
        (["--stop-after", "20"], "--stop-after must be a whole number from 0 to 19"),
        (["--ask", "greedy"], "the deal is over"),
        (["--gif", "series.txt"], "replace an input"),
        (["--gif", "nowhere/game.gif"], "No such file or directory"),
    ],
)
def test_replay_refuses_bad_flags(flags, complaint, series_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["replay", series_file, *flags]) == 1
    assert complaint in capsys.readouterr().err
    assert Path(series_file).read_text() == SERIES


def test_replay_names_the_file_and_line_of_an_illegal_move(series_file, capsys):
    Path(series_file).write_text(SERIES.replace("7d 8c 6d", "7d 5d"))
    assert main(["replay", series_file]) == 1
    assert "series.txt, line 12: seat 1 cannot play 5d: 6d is not on" in capsys.readouterr().err
