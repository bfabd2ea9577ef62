"""Loading the compiled code before the first click needs it."""

import threading

from fantan_env import Game, Rules

from .coach import advice_for
from .frames import frame_of


def warm_up(rules: Rules) -> None:
    """The game's own code now, since every request uses it; the expert's and the coach's soon."""
    game = Game(rules=rules, series_to=1000, seed=0)
    first = game.observe(game.seat), game.seat, game.rules
    while not game.play(game.legal_actions()[0]):
        pass
    frame_of(game, 0), game.returns()
    threading.Thread(target=advice_for, args=(*first, None), daemon=True).start()
