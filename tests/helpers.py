"""Games and positions that many tests use."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import oracle
import pytest

from fantan_env import BatchEnv, Game, Rules
from fantan_env.game.driver import Driver
from fantan_env.observation.layout import layout_of
from fantan_env.rules import VARIANTS

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "formats"
WINDOWS = sys.platform == "win32"
NEEDS_LINKS = pytest.mark.skipif(
    WINDOWS, reason="Wine makes no symbolic links, and Windows only for some users"
)
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, *([] if WINDOWS else [signal.SIGHUP])]
# For `Popen`, so that `press_ctrl_c` reaches the child and its children, but not the tests.
OWN_TERMINAL = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"process_group": 0}
_CTRL_C = """
import ctypes, sys
console = ctypes.windll.kernel32
console.FreeConsole()
assert console.AttachConsole(int(sys.argv[1]))
console.SetConsoleCtrlHandler(None, True)
assert console.GenerateConsoleCtrlEvent(0, 0)
"""
RELATIVES = [variant for variant in VARIANTS if variant != "fantan"]
EVERY_OPTION = [
    *(Rules(players=players) for players in range(2, 9)),
    *(Rules(players=players, voluntary_pass=True) for players in range(2, 9)),
    *(Rules(variant=variant) for variant in RELATIVES),
    *(Rules(variant=variant, voluntary_pass=True, series_to=8) for variant in RELATIVES),
    *(Rules(players=5, series_to=12, reward=reward) for reward in ("chips", "win", "points")),
    *(Rules(reward=reward) for reward in ("win", "points")),
    Rules(ranks="23456789TJQKA", scoring="pips", reward="points"),
    Rules(players=3, suits=1, start_rank="A", voluntary_pass=True),
    Rules(players=5, suits=3, start_rank="K", opening_card="Kh"),
    Rules(players=7, ante=3, short_hand_ante=0, pass_stake=2, card_stake=5),
    Rules(
        players=6, voluntary_pass=True, pass_stake=100, fine=100, seven_fine=7, short_hand_ante=4
    ),
]
SUITED = [" ".join(rank + suit for rank in "A23456789TJQK") for suit in "cdhs"]


def fields(rules, observation):
    return {name: observation[span].tolist() for name, span in layout_of(rules).slices.items()}


def hands_in(rules, state):
    planes = state[: 52 * rules.players].reshape(rules.players, 52)
    return [{oracle.move_of(rules, card) for card in np.flatnonzero(plane)} for plane in planes]


def dealer_in(rules, state):
    return fields(rules, state[52 * rules.players :])["dealer"].index(1)


def games_in_progress(rules, number, seed=0):
    """Games at random points of random play, none of them over."""
    draws = np.random.default_rng(seed)
    while number:
        game = Game(rules=rules, seed=int(draws.integers(2**60)))
        for _ in range(draws.integers(rules.deck_size)):
            if game.play(draws.choice(game.legal_actions())):
                break
        else:
            number -= 1
            yield game


def game_with_key(rules, key, dealer=-1):
    """The game that a shuffle's key gives, as in evaluation."""
    driver = Driver(rules, 1)
    driver.deal(driver.rows, np.array([key]), dealer)
    return driver.game(0)


def hands_of(game):
    """The hands as the oracle takes them."""
    return [set(map(game.rules.name, game.hand(seat))) for seat in range(game.rules.players)]


def dealt_hands(game):
    """Each seat's cards as they were dealt."""
    return tuple(
        tuple(sorted({*game.hand(seat), *(a for s, a in game.moves if s == seat)} - {52}))
        for seat in range(game.rules.players)
    )


def positions(rules, tables=64, turns=40, seed=0):
    """The observations and masks of random play."""
    batch = BatchEnv(tables, rules=rules, seed=seed)
    steps = [batch.reset(), *(batch.step(batch.sample()) for _ in range(turns))]
    return (
        np.concatenate([step.observation for step in steps]),
        np.concatenate([step.action_mask for step in steps]),
    )


def examples_in(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def press_ctrl_c(process):
    """As a terminal does it, to the whole job. The process was started in its `OWN_TERMINAL`."""
    if WINDOWS:
        python("-c", _CTRL_C, process.pid)
    else:
        os.killpg(process.pid, signal.SIGINT)


def wait_until(condition, seconds=300):
    ends = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < ends, f"nothing happened in {seconds} seconds"
        time.sleep(0.05)


def python(*arguments, **options):
    """Run a fresh interpreter, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
