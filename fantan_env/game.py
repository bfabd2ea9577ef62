"""One table, with every move checked. The AEC environment, records and the terminal use it."""

import copy

import numpy as np

from .checks import GivenDeal, checked_action, illegal_move
from .core import episode
from .core.bits import has
from .core.deal import legal_actions, take_turn
from .core.hidden import redeal_hidden
from .core.jit import compiled
from .core.state import NOBODY, Array, Table, new_tables, pack
from .errors import IllegalMoveError
from .notation import ACTIONS, cards_in
from .observation.encoding import observe
from .observation.layout import layout_of
from .rules import Rules

_REFUSED = -1


class Game:
    def __init__(self, rules: Rules, key: int = 0, given: GivenDeal | None = None) -> None:
        self.rules = rules
        self.packed = pack(rules)
        self.layout = layout_of(rules)
        self.tables = new_tables(1)
        self.table: Table = self.tables[0]
        # Numba takes in an array some 20 times faster than a record, and every turn makes calls.
        self._packed_array, self._offsets_array = self.packed.base, self.layout.offsets.base
        self._seat = self.tables["seat"]
        (given or GivenDeal()).begin(rules, self.table, key)

    def __getstate__(self) -> tuple[Rules, Array]:
        return self.rules, self.tables

    def __setstate__(self, state: tuple[Rules, Array]) -> None:
        # `table` must stay a view into `tables`, which a plain copy would undo.
        Game.__init__(self, state[0])
        self.tables[:] = state[1]

    @property
    def seat(self) -> int:
        """Who is to move."""
        return self._seat.item()

    @property
    def deal_over(self) -> bool:
        return bool(self.table["winner"] != NOBODY)

    @property
    def over(self) -> bool:
        return bool(self.table["over"])

    def legal_actions(self) -> list[int]:
        return [] if self.deal_over else cards_in(legal_actions(self.packed, self.table))

    def observe(self, seat: int) -> dict[str, Array]:
        observation = np.empty(self.layout.size, self.layout.dtype)
        mask = np.empty(ACTIONS, np.int8)
        _observe(self._packed_array, self._offsets_array, self.tables, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def play(self, action: object) -> bool:
        """Make a move, or raise and change nothing. Returns whether it ended the deal."""
        move = checked_action(action)
        outcome = _play_if_legal(self._packed_array, self.tables, move)
        if outcome != _REFUSED:
            return bool(outcome)
        if self.deal_over:
            raise IllegalMoveError(f"the deal is over: seat {self.table.winner} is out")
        raise illegal_move(self.rules, self.table, move)

    def next_deal(self, given: GivenDeal | None = None) -> None:
        """Go on to the next deal of a series."""
        episode.next_deal(self.packed, self.table)
        (given or GivenDeal()).replace_hands(self.rules, self.table)

    def resampled(self, seat: int, key: int) -> "Game":
        """A copy in which the cards hidden from a seat lie at random, wherever they could."""
        other = copy.copy(self)
        redeal_hidden(self.packed, self.table, seat, key, other.table)
        for action in self.table.moves[: self.table.turn].tolist():
            take_turn(self.packed, other.table, action)
        return other

    def collect_rewards(self) -> list[float]:
        """Each seat's rewards since they were last collected."""
        rewards: list[float] = self.table.rewards[: self.rules.players].tolist()
        self.table.rewards[:] = 0
        return rewards

    def winners(self) -> list[int]:
        return cards_in(episode.winners(self.packed, self.table))


@compiled
def _observe(rules: Array, at: Array, tables: Array, seat: int, out: Array, mask: Array) -> None:
    observe(rules[0], at[0], tables[0], seat, out, mask)


@compiled
def _play_if_legal(rules: Array, tables: Array, action: int) -> int:
    if tables[0].winner != NOBODY or not has(legal_actions(rules[0], tables[0]), action):
        return _REFUSED
    return int(episode.play(rules[0], tables[0], action))
