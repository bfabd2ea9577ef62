"""Play the pinned games again and write their records and ledgers here.

Run `python tests/games/regenerate.py` after a deliberate change to the rules, the shuffle or the
ledger, and read the diff. It leaves version-1.txt alone: that file stands for the records that
people already have.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from helpers import game_with_key

from fantan_env import Game, Rules
from fantan_env.game.keys import child_key
from fantan_env.render.ledger import ledger

GAMES = {
    "fantan": Rules(players=5),
    "fines": Rules(voluntary_pass=True),
    "series": Rules(players=3, series_to=6),
    "sevens": Rules(variant="sevens"),
    "badam_satti": Rules(variant="badam_satti", players=6),
    "cinquillo": Rules(variant="cinquillo"),
    "mini": Rules(variant="mini"),
}


def random_game(rules: Rules, key: int = 1) -> Game:
    """A whole episode of random legal moves, the same on every machine."""
    game = game_with_key(rules, key)
    while not game.over:
        key, legal = child_key(key, 0), game.legal_actions()
        game.play(legal[key % len(legal)])
    return game


if __name__ == "__main__":
    for name, rules in GAMES.items():
        record = random_game(rules).record()
        Path(__file__).with_name(f"{name}.txt").write_text(record)
        Path(__file__).with_name(f"{name}.ledger").write_text(ledger(Game.replay(record)) + "\n")
