"""A deal as text, with its private and public parts kept apart."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from fantan_env.core.state import pack
from fantan_env.game import Game
from fantan_env.notation import PASS, cards_in
from fantan_env.rules import Rules


class DealText(NamedTuple):
    rules: Rules
    hands: list[int]  # a bitboard for each seat
    public: str

    def shown(self, seats: Iterable[int], *, public: bool) -> str:
        parts = [f"seat {seat}: {_spelled(self.rules, self.hands[seat])}" for seat in seats]
        return "; ".join([*parts, self.public] if public else parts)


def deal_text(position: Game) -> DealText:
    """The hands as they were dealt, and every move since."""
    tables, rules = position.tables, position.rules
    moves = " ".join(map(_names(rules).__getitem__, moves_made(position)))
    public = f"dealer {tables['dealer'][0]}; moves from seat {tables['leader'][0]}: {moves}"
    if position.deal_over:
        public += f"; scores {tables['scores'][0, : rules.players].tolist()}"
    return DealText(rules, dealt_hands(position), public)


def table_text(position: Game) -> DealText:
    """The hands and the table as they are now."""
    table, rules = position.table, position.rules
    public = (
        f"table: {_spelled(rules, int(table['layout']))}; "
        f"cards {table['hand_sizes'][: rules.players].tolist()}; "
        f"scores {table['scores'][: rules.players].tolist()}; pot {table['pot']}; "
        f"passes in a row {table['passes_in_a_row']}; "
    ) + ("over" if position.over else f"seat {position.seat} to move")
    return DealText(rules, table["hands"][: rules.players].tolist(), public)


def dealt_hands(position: Game) -> list[int]:
    dealt = position.tables["hands"] | position.tables["played"]
    return dealt[0, : position.rules.players].tolist()


def moves_made(position: Game) -> list[int]:
    return position.tables["moves"][0, : position.tables["turn"][0]].tolist()


@functools.lru_cache(maxsize=4096)
def _spelled(rules: Rules, cards: int) -> str:
    return " ".join([name for card, name in _names(rules).items() if cards >> card & 1])


@functools.cache
def _names(rules: Rules) -> dict[int, str]:
    return {action: rules.name(action) for action in [*cards_in(pack(rules).deck), PASS]}
