"""Between a JAX table and a `Game`. This runs in NumPy, outside `jit`."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import FanTanError
from ..game.game import Game, game_at, table_of
from ..game.rewind import as_one_deal
from ..notation import CARDS, PASS
from ..rules import Rules
from .table import NOBODY, Accounts, Table


def from_game(game: Game) -> tuple[Table, Array]:
    """The table, and a seed for later shuffles."""
    if game.winner is not None and not game.over:
        raise FanTanError("this is a series' last_deal, which cannot be played on; give the game")
    core, players = table_of(game)[0], game.rules.players

    def planes(bitboards: Array) -> Array:
        return bitboards[:players, None] >> np.arange(CARDS) & 1

    def for_each_seat(field: str) -> Any:
        return core[field][:players].astype(np.int32)

    dealt = planes(core["hands"] | core["played"])
    owed = game.rules.seven_fine * for_each_seat("sevens_withheld")[:, :players]
    fields: dict[str, Any] = {
        "dealt_to": np.where(dealt.any(axis=0), dealt.argmax(axis=0), NOBODY).astype(np.int8),
        "round_played": core["round_played"].astype(np.uint8),
        "passed_on": np.packbits(planes(core["passed_on"]), axis=0, bitorder="little")[0],
        **{name: np.int32(core[name]) for name in ("dealer", "leader", "turn", "passes_in_a_row")},
        **{name: for_each_seat(name) for name in ("hand_sizes", "passes", "fined_passes")},
        "seven_fines": (owed.sum(axis=0) - owed.sum(axis=1)).astype(np.int32),
        "accounts": Accounts(*map(for_each_seat, Accounts._fields)),
        "over": np.bool_(game.over),
    }
    return Table(**fields), np.array(divmod(int(core["key"]), 2**32), np.uint32)


def to_game(rules: Rules, table: Any, seed: Array) -> Game:
    """Play the deal again by itself, and then give it the accounts of its series."""
    deal = Game(
        rules=as_one_deal(rules),
        dealer=int(table.dealer),
        hands=table.dealt_to == np.arange(rules.players)[:, None],
    )
    for move in _moves(rules, table):
        deal.play(move)
    if table.over and not deal.over:
        deal.forfeit()
    core = table_of(deal)
    for name, totals in table.accounts._asdict().items():
        core[name][0, : rules.players] = totals
    core["deals_finished"] = table.accounts.total_wins.sum()
    core["key"] = (int(seed[0]) << 32 | int(seed[1])) % 2**63
    return game_at(rules, core)


def _moves(rules: Rules, table: Any) -> list[int]:
    """Who played each card, and in which round, fixes every turn."""
    moves = [PASS] * int(table.turn)
    for card in np.flatnonzero(table.round_played).tolist():
        place = int(table.dealt_to[card] - table.leader) % rules.players
        moves[(int(table.round_played[card]) - 1) * rules.players + place] = card
    return moves
