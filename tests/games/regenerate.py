"""Play the pinned games again and write their records and ledgers here.

Run `python tests/games/regenerate.py` after a deliberate change to the rules, the shuffle or the
ledger, and read the diff. It leaves version-1.txt alone: that file stands for the records that
people already have.
"""

from pathlib import Path

from fantan_env import Rules
from fantan_env.core.chance import derive
from fantan_env.game import Game
from fantan_env.ledger import ledger
from fantan_env.record import Record, record_of_table

GAMES = {
    "fantan": Rules(players=5),
    "fines": Rules(voluntary_pass=True),
    "series": Rules(players=3, series_to=6),
    "sevens": Rules(variant="sevens"),
    "badam_satti": Rules(variant="badam_satti", players=6),
    "cinquillo": Rules(variant="cinquillo"),
    "mini": Rules(variant="mini"),
}


def random_game(rules: Rules, key: int = 1) -> Record:
    """A whole episode of random legal moves, the same on every machine."""
    game = Game(rules, key)
    record = record_of_table(rules, game.table)
    while not game.over:
        if game.deal_over:
            game.next_deal()
        key, legal = derive(key, 0), game.legal_actions()
        if game.play(legal[key % len(legal)]):
            record = record.updated(game.table)
    return record


if __name__ == "__main__":
    for name, rules in GAMES.items():
        record = random_game(rules)
        Path(__file__).with_name(f"{name}.txt").write_text(str(record))
        Path(__file__).with_name(f"{name}.ledger").write_text(ledger(record) + "\n")
