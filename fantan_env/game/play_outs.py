"""Playing games out with a lineup: to their ends, or only to the end of the deal on the table."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..arrays import Array
from ..rules import Rules
from .driver import Driver, PlayerProtocol
from .keys import child_keys
from .rewind import as_one_deal

# What a deal is worth in a series that pays only for winning it: minus the seat's own points, or
# its lead, which is the table's mean points less its own.
Aim = Literal["points", "lead"]


def play_out(rules: Rules, tables: Array, lineup: Sequence[PlayerProtocol], seed: int) -> None:
    """Play these tables to their ends. Each draws random numbers of its own."""
    driver = Driver(rules, tables)
    driver.seat(lineup, keys=child_keys(seed, driver.rows))
    driver.salts[:] = child_keys(_salts(lineup, seed), driver.rows[:, None]) >> 1
    driver.advance(driver.rows)


def deal_values(
    rules: Rules,
    tables: Array,
    lineup: Sequence[PlayerProtocol],
    first: Array | None = None,
    seed: int = 0,
    first_seats: Array | int = 0,
    aim: Aim = "points",
    imagined: bool = True,
    picks: Array | slice = slice(None),
) -> Array:
    """Play these tables' deals out, after any `first` moves, and give each seat's reward for it.

    The lineup runs leftward from `first_seats`. Its players still see the series that they are in.
    Those that learn play `imagined` deals as they stand, and are not told of them. `picks` is as
    in `Driver.seat`.
    """
    driver = Driver(as_one_deal(rules), tables, shown=rules, imagined=imagined)
    driver.seat(lineup, picks=picks, keys=tables["key"] ^ seed)
    driver.first_seats[:] = first_seats
    salts = driver.by_seat(_salts(lineup, seed)[picks])
    driver.salts[:] = child_keys(salts, np.arange(rules.players)) >> 1
    before = driver.returns()
    driver.advance(driver.rows, first)
    values = driver.returns() - before
    if aim == "lead" and rules.series_to and rules.reward_mode == "win":
        return values - values.mean(axis=1, keepdims=True)
    return values


def _salts(lineup: Sequence[PlayerProtocol], seed: int) -> Array:
    return np.array([player.salt for player in lineup]) ^ seed
