"""Loading the compiled code before the first click needs it."""

import threading

from fantan_env import Game, Rules

from .coach import advice_for
from .frames import frame_of


def warm_up(rules: Rules) -> None:
    """The game's own code now, since every request uses it; the expert's and the coach's soon."""
    series = Game(variant="mini", series_to=100, seed=0)
    while not series.play(series.legal_actions()[0]):
        frame_of(series, 0)
    series.returns()

    game = Game(rules=rules, seed=0)
    position = game.observe(game.seat), game.seat, rules
    threading.Thread(target=advice_for, args=(*position, None), daemon=True).start()
