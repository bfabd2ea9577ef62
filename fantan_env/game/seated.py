"""Many tables at which agents hold some seats and the caller holds the rest.

Play-outs, the Gymnasium environments, training and evaluation are all built on this.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, OwnsArrays
from ..core.state import NOBODY, new_tables, pack
from ..errors import FanTanError, PolicyError
from ..observation.layout import layout_of
from ..rules import Rules
from ..threads import spread
from . import dealing, kernels
from .checks import GivenDeal
from .seated_kernels import CALLER, CHOICES, EVERY_TURN, FINISHED, observe_rows, play_rows
from .single import Game, game_at


class Player(Protocol):
    """What a table needs of an agent."""

    sees_forced_turns: bool  # whether to ask it even when it has only one legal action
    bot_style: int | None  # one of the core's bots, whose moves a kernel can make
    salt: int  # 0, unless it has a seed of its own

    def decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A legal action for each row, or a `PolicyError`. Randomness comes from the row's key."""


def players_for(given: Any, rules: Rules, seats: int) -> tuple[list[Player], list[int]]:
    """From one agent or a list of them: the distinct players, and each seat's number among them."""
    from fantan_agents.loading import load_player  # The agents are built on this package.

    listed = given if isinstance(given, list | tuple) else [given] * seats
    if len(listed) != seats:
        raise FanTanError(f"give one agent or a list of {seats}, not {len(listed)}")
    names = [one if isinstance(one, str) else id(one) for one in listed]
    distinct = dict(zip(names, listed, strict=True))
    players: list[Player] = [load_player(one, rules=rules) for one in distinct.values()]
    return players, [list(distinct).index(name) + 1 for name in names]


class SeatedTables(OwnsArrays):
    """`tables` is how many to make, or tables in play to take over."""

    def __init__(
        self,
        rules: Rules,
        tables: int | Array,
        agents: Sequence[Player],
        *,
        caller_sees_forced_turns: bool,
    ) -> None:
        self.rules = rules
        self.tables = tables if isinstance(tables, np.ndarray) else new_tables(tables)
        self.rows = np.arange(len(self.tables))
        self.seating = np.zeros((len(self.tables), rules.players), np.int64)
        # Tables with the same shuffle need different salts, or their agents would draw alike.
        self.salts = np.zeros_like(self.seating)
        self.waiting_for = np.full(len(self.tables), FINISHED)
        self._paid = np.zeros(self.seating.shape)
        self._caller_sees_forced_turns = caller_sees_forced_turns
        self.agents = agents

    @property
    def agents(self) -> Sequence[Player]:
        return self._agents

    @agents.setter
    def agents(self, agents: Sequence[Player]) -> None:
        def asked(always: bool) -> int:
            return EVERY_TURN if always else CHOICES

        self._agents = tuple(agents)
        ways = [asked(a.sees_forced_turns) if a.bot_style is None else a.bot_style for a in agents]
        self.ways = np.array([asked(self._caller_sees_forced_turns), *ways])

    def deal(self, rows: Array, keys: Array, dealer: int = NOBODY) -> None:
        """Begin an episode at these tables. Seat them, then call `advance`."""
        dealing.deal(self.rules, self.tables, rows, keys, GivenDeal(dealer))
        self._paid[rows] = 0

    def advance(self, rows: Array, actions: Array | None = None) -> None:
        """Make the caller's legal moves, if any; then play on until it is wanted again."""
        self._play(rows, np.full(len(rows), NOBODY) if actions is None else actions)
        self.ask_agents()

    def ask_agents(self) -> None:
        """Play on until no table waits for an agent. A `PolicyError`'s row is its table's."""
        while (self.waiting_for > CALLER).any():
            for number, agent in enumerate(self.agents, 1):
                rows = np.flatnonzero(self.waiting_for == number)
                if not len(rows):
                    continue
                try:
                    actions = agent.decide(*self.observe(rows, self.tables["seat"][rows]))
                except PolicyError as error:
                    error.row = int(rows[error.row])
                    error.record = self.game(error.row).record()
                    raise
                self._play(rows, actions)

    def observe(self, rows: Array, seats: Array) -> tuple[Array, Array, Array]:
        """The observation, mask and random key for one seat at each of these tables."""
        layout = layout_of(self.rules)
        seen = (*layout.blank(len(rows)), np.empty(len(rows), np.int64))
        spread(observe_rows, len(rows), *layout.packed, self.tables, self.salts, rows, seats, *seen)
        return seen

    def game(self, row: int) -> Game:
        """A copy of one table's game."""
        return game_at(self.rules, self.tables[row : row + 1])

    def collect_rewards(self) -> Array:
        """Every seat's rewards since they were last collected, or since the table was dealt."""
        before, self._paid = self._paid, np.empty_like(self._paid)
        kernels.write_returns(pack(self.rules).base, self.tables, self._paid)
        return self._paid - before

    def _play(self, rows: Array, actions: Array) -> None:
        seats = self.seating, self.salts, self.ways, self.waiting_for
        spread(play_rows, len(rows), pack(self.rules).base, self.tables, *seats, rows, actions)
