"""Rendering: the layout, what each viewer sees, and the three modes."""

import copy
import pickle
import re
import subprocess
import sys

import gymnasium
import numpy as np
import pygame
import pytest
from helpers import ROOT

import fantan_env
from fantan_agents.support.files import read_record
from fantan_env import PASS, FanTanError, Game, Rules
from fantan_env.render import cards
from fantan_env.render.renderer import Renderer
from fantan_env.render.scene import scene_of

FOLDER = ROOT / "tests" / "games"
MINI = Rules(variant="mini", voluntary_pass=True)
HANDS = ["5c 7c 7d 9d", "6c 8c 5d", "9c 6d 8d"]


@pytest.fixture(autouse=True)
def no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.display.quit()


def position(moves, hands=HANDS):
    game = Game(rules=MINI, dealer=2, hands=hands)
    for move in moves.split():
        game.play(MINI.action(move))
    return game


def shown(game, viewer=None, mode="ansi"):
    if mode in (None, "human"):
        return Renderer(mode).render(game, viewer)
    return fantan_env.draw(game, viewer, mode)


def test_the_text_shows_the_whole_position():
    assert shown(position("7c 6c pass 7d 8c"), viewer=2).splitlines() == [
        "Mini | Seat 2's view",
        "",
        "     . 8c | 7c | 6c  .",
        "     .  . | 7d |  .  .",
        "",
        "  Seat 0: 2 cards, 0 passes",
        "  Seat 1: 1 card, 0 passes",
        "> Seat 2: 3 cards, 1 pass, dealer",
        "    [9c] [6d] [8d]",
        "",
        "Pot: 6 chips. Seat 1 played 8c. Seat 2 is to move.",
    ]


def test_the_picture_has_the_six_right_of_the_seven_and_the_eight_left():
    picture = shown(position("7c 6c pass 7d 8c 6d"), mode="rgb_array")

    def where(card):
        """The card's centre line and row, found by a strip across its indices and top pips."""
        strip = np.array(cards.face(card, 1))[14, 4:-4, :3]
        y, x = divmod(picture.tobytes().index(strip.tobytes()) // 3, picture.shape[1])
        return x + len(strip) // 2, y

    seven, six, eight, other_seven = map(where, ["7c", "6c", "8c", "7d"])
    assert eight[0] < seven[0] == other_seven[0] == picture.shape[1] // 2 < six[0]
    assert eight[1] == seven[1] == six[1] < other_seven[1]


def test_every_card_looks_different():
    rules = Rules()
    assert len({cards.face(rules.name(card), 1).tobytes() for card in range(52)}) == 52


@pytest.mark.parametrize("name", ["fantan", "fines", "cinquillo", "series"])
def test_a_seat_is_shown_its_own_cards_and_the_layout_alone(name):
    record = read_record(FOLDER / f"{name}.txt")
    for game in record:
        viewer = len(game.moves) % game.rules.players
        named = re.findall(r"\b[2-9ATJQK][cdhs]\b", shown(game, viewer))
        played = {action for _, action in game.moves} - {PASS}
        assert set(map(game.rules.action, named)) == {*game.hand(viewer), *played}


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_only_the_offender_and_a_spectator_can_tell_a_voluntary_pass(mode):
    chosen = position("pass")
    forced = position("pass", hands=["5c 9c 6d 9d", HANDS[1], "7c 7d 8d"])
    assert np.array_equal(shown(chosen, 1, mode), shown(forced, 1, mode))
    assert not np.array_equal(shown(chosen, None, mode), shown(forced, None, mode))
    assert ["by choice" in shown(chosen, viewer) for viewer in (None, 0, 1)] == [True, True, False]
    assert "by choice" not in shown(forced)


def test_a_seats_scene_is_the_same_wherever_the_hidden_cards_lie():
    record = read_record(FOLDER / "fines.txt")
    for turn, game in enumerate(record):
        if game.winner is None:
            other = game.resample(turn % 4, turn)
            assert scene_of(other, turn % 4) == scene_of(game, turn % 4)


def test_a_finished_deal_shows_the_winner_and_the_settled_chips():
    game = position("pass pass pass 7c 6c pass 7d 8c 6d 5c 5d")
    assert re.findall(r"net chips (\S+?),?\s", shown(game)) == ["-25", "+21", "+4"]
    assert shown(game).endswith("Pot: 14 chips. Seat 1 played 5d. Seat 1 won the deal.")
    assert re.findall(r"net chips (\S+?),?\s", shown(game, 2)) == ["+4"]
    assert "Pot: 12 chips" in shown(game, 2)


def test_a_finished_series_shows_the_scores_and_its_winner():
    text = shown(read_record(FOLDER / "series.txt")[-1])
    assert "Deal 5 of a series to 6" in text
    assert re.findall(r"(\d+) points", text) == ["5", "3", "7"]
    assert text.endswith("Seat 1 won the series.")


def test_a_forfeit_is_shown():
    env = fantan_env.env(variant="mini", render_mode="ansi")
    env.reset(options={"dealer": 2, "hands": HANDS})
    with pytest.warns(UserWarning, match="forfeited"):
        env.step(PASS)
    assert env.render().endswith("Seat 0 forfeited.")
    assert not re.search(r"[>\[]", env.render())


@pytest.mark.parametrize(
    "rules",
    [
        *(Rules(players=players, series_to=100) for players in range(2, 9)),
        Rules(players=2, suits=1, ranks="T7", start_rank="T"),
        Rules(players=3, suits=3, start_rank="K", scoring="pips"),
    ],
    ids=repr,
)
def test_the_picture_keeps_its_size_through_a_deal(rules):
    game = Game(rules=rules, seed=0)
    first = shown(game, 1, "rgb_array")
    while not game.play(game.legal_actions()[0]):
        pass
    last = shown(game, None, "rgb_array")
    assert first.shape == last.shape == (336 + 96 * max(rules.suits, 2), 960, 3)
    assert not np.array_equal(first, last)


def test_gymnasium_shows_the_learners_seat():
    env = gymnasium.make("fantan_env:FanTan-v0", seat=2, render_mode="ansi")
    with pytest.raises(FanTanError, match="reset"):
        env.unwrapped.render()
    env.reset(seed=0)
    assert "Seat 2's view" in env.render()


def test_the_window_shows_the_picture_until_it_is_closed():
    env = fantan_env.env(variant="mini", render_mode="human", render_seat=1)
    env.reset(options={"dealer": 2, "hands": HANDS})
    on_screen = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(on_screen, shown(position(""), 1, "rgb_array"))
    env.close()
    assert not pygame.display.get_init()


def test_a_window_that_the_person_closes_stays_closed():
    renderer, game = Renderer("human"), position("")
    renderer.render(game, None)
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    for _ in range(2):
        renderer.render(game, None)
        assert not pygame.display.get_init()


def test_having_no_display_is_explained(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "no-such-driver")
    with pytest.raises(FanTanError, match="cannot open a window"):
        shown(position(""), mode="human")


@pytest.mark.parametrize("mode", ["ansi", "rgb_array", "human"])
def test_an_environment_that_has_rendered_pickles_and_copies(mode):
    env = fantan_env.env(render_mode=mode)
    env.reset(seed=0)
    before = env.render()
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert twin.render_mode == mode
        assert np.array_equal(twin.render(), before)


def test_rendering_without_a_mode_warns():
    with pytest.warns(UserWarning, match="no render mode"):
        assert shown(position(""), mode=None) is None


@pytest.mark.parametrize(
    ("mode", "module", "library"), [("rgb_array", "picture", "PIL"), ("human", "window", "pygame")]
)
def test_a_missing_extra_says_what_to_install(mode, module, library, monkeypatch):
    monkeypatch.delitem(sys.modules, f"fantan_env.render.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(FanTanError, match=re.escape('pip install ".[render]"')):
        fantan_env.env(render_mode=mode)


def test_text_needs_no_graphics_library():
    script = (
        "import sys, fantan_env; env = fantan_env.env(render_mode='ansi'); env.reset(); "
        "env.render(); print({'PIL', 'pygame'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
