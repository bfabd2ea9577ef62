"""Many tables, at each of which the caller holds one seat against opponents."""

from typing import Any

import numpy as np

from . import checks
from .core.chance import Stream
from .core.state import Array
from .errors import FanTanError
from .limits import forfeit_rewards
from .notation import PASS
from .rules import Rules
from .seated import CALLER, FINISHED, Player, SeatedTables, drawn_seats, episode_keys


class OneSeat:
    """What the Gymnasium environments and the Stable-Baselines3 `VecEnv` share.

    A finished table offers only the pass. So no mask is ever empty, and an episode that ends
    before the caller is wanted still has one step, on which its reward is paid.
    """

    def __init__(
        self,
        rules: Rules,
        size: int,
        opponents: Any,
        *,
        seat: int | None,
        on_illegal: str,
        forced_turns: bool,
    ) -> None:
        self.rules = rules
        self._fixed_seat = checks.checked_seat("seat", seat, rules)
        self._on_illegal = checks.checked_on_illegal(on_illegal)
        agents, self._leftward = _lineup(opponents, rules)
        self.seated = SeatedTables(rules, size, agents, caller_sees_forced_turns=forced_turns)
        self.seats = np.zeros(size, np.int64)
        self._masks: Array | None = None
        self.reseed(None)

    def reseed(self, seed: int | None) -> None:
        self._seed = checks.checked_seed(seed)
        self._episodes = np.zeros_like(self.seats)

    def deal(self, rows: Array, given: checks.GivenDeal | None = None) -> None:
        keys = episode_keys(Stream.PLAY, self._seed, rows, self._episodes[rows])
        self._episodes[rows] += 1
        if given is None or given == checks.GivenDeal():
            self.seated.deal(rows, keys)
        else:
            for row, key in zip(rows, keys, strict=True):
                given.begin(self.rules, self.seated.tables[row], key)
        players, fixed = self.rules.players, self._fixed_seat
        self.seats[rows] = drawn_seats(keys, players) if fixed is None else fixed
        self.seated.seating[rows] = self._leftward[np.arange(players) - self.seats[rows, None]]
        self.seated.advance(rows)

    def step(self, rows: Array, actions: Array) -> tuple[Array, Array]:
        """Move at these tables. Returns the caller's reward and `done` for every table."""
        masks, seated = self.action_masks(), self.seated
        live = seated.waiting_for[rows] != FINISHED
        rows, actions = rows[live], actions[live]
        legal = masks[rows, actions]
        for row, action in zip(rows[~legal], actions[~legal], strict=True):
            table = seated.tables[row]
            error = checks.illegal_move(self.rules, table, int(action))
            checks.raise_or_warn(error, self._on_illegal)
            table.rewards[: self.rules.players] += forfeit_rewards(self.rules, table.seat)
            table.over, seated.waiting_for[row] = 1, FINISHED
        seated.advance(rows[legal], actions[legal])
        rewards = seated.collect_rewards()[seated.rows, self.seats]
        return rewards, seated.waiting_for == FINISHED

    def observe(self) -> tuple[Array, Array]:
        """The caller's observation and mask at every table."""
        observations, self._masks, _ = self.seated.observe(self.seated.rows, self.seats)
        self._masks[self.seated.waiting_for == FINISHED, PASS] = 1
        return observations, self._masks.copy()

    def action_masks(self) -> Array:
        """The masks last observed, as booleans."""
        if self._masks is None:
            raise FanTanError("call reset() first")
        return self._masks.astype(bool)


def _lineup(opponents: Any, rules: Rules) -> tuple[list[Player], Array]:
    """The distinct opponents, and who sits at each place leftward from the caller."""
    from fantan_agents import load  # The agents are built on this package, so not at the top.

    others = rules.players - 1
    if not isinstance(opponents, list | tuple):
        return [load(opponents, rules=rules)], np.array([CALLER] + [1] * others)
    if len(opponents) != others:
        raise FanTanError(f"give one opponent or a list of {others}, not {len(opponents)}")
    return [load(one, rules=rules) for one in opponents], np.arange(rules.players)
