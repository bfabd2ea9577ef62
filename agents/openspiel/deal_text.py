"""A deal as text, with its private and public parts kept apart."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from fantan_env import PASS, Game, Rules, decode
from fantan_env.notation import ROW


class DealText(NamedTuple):
    rules: Rules
    hands: list[list[int]]
    public: str

    def shown(self, seats: Iterable[int], *, public: bool) -> str:
        parts = [f"seat {seat}: {_spelled(self.rules, self.hands[seat])}" for seat in seats]
        return "; ".join([*parts, self.public] if public else parts)


def deal_text(position: Game) -> DealText:
    """The hands as they were dealt, and every move since."""
    moves = position.moves
    leader, actions = moves[0][0] if moves else position.seat, [action for _, action in moves]
    public = f"dealer {position.dealer}; moves from seat {leader}: "
    public += _spelled(position.rules, actions)
    if position.winner is not None:
        public += f"; scores {position.scores}"
    return DealText(position.rules, dealt_hands(position, moves), public)


def table_text(position: Game) -> DealText:
    """The hands and the table as they are now."""
    rules, view = position.rules, decode(position.observe(0), position.rules)
    played = [turn for turn, (_, action) in enumerate(view.moves, 1) if action != PASS]
    public = (
        f"table: {_spelled(rules, view.table)}; cards {list(view.hand_sizes)}; "
        f"scores {position.scores}; pot {view.pot}; "
        f"passes in a row {len(view.moves) - max(played, default=0)}; "
    ) + ("over" if position.over else f"seat {position.seat} to move")
    return DealText(rules, list(map(position.hand, range(rules.players))), public)


def dealt_hands(position: Game, moves: list[tuple[int, int]]) -> list[list[int]]:
    hands = list(map(position.hand, range(position.rules.players)))
    for seat, action in moves:
        if action != PASS:
            hands[seat].append(action)
    return list(map(sorted, hands))


def deck_of(rules: Rules) -> list[int]:
    return [ROW * suit + place for suit in range(rules.suits) for place in range(len(rules.ranks))]


def _spelled(rules: Rules, actions: Iterable[int]) -> str:
    return " ".join(map(_names(rules).__getitem__, actions))


@functools.cache
def _names(rules: Rules) -> dict[int, str]:
    return {action: rules.name(action) for action in [*deck_of(rules), PASS]}
