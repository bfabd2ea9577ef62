"""The one definition of the observation. The encoder, the spaces and the manual all read it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import limits
from ..arrays import Array
from ..compile.jit import compiled, inlined
from ..core.state import pack, record_type
from ..errors import MalformedError
from ..notation import ACTIONS, CARDS
from ..rules import Rules

Observation = Mapping[str, Array] | Array  # the PettingZoo dict, or the bare array
Offsets = Any  # a record of where each field starts


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    axes: tuple[str, ...]
    meaning: str
    highest: Callable[[Rules], int] = lambda rules: 1

    def shape(self, rules: Rules) -> tuple[int, ...]:
        return tuple(CARDS if axis == "card" else rules.players for axis in self.axes)


FIELDS = (
    Field("hand", ("card",), "1 for each card that the viewer holds"),
    Field("table", ("card",), "1 for each card played"),
    Field("open", ("card",), "1 for each card that its holder could play now"),
    Field("played_by", ("seat", "card"), "1 where the seat played the card"),
    Field("passed_on", ("seat", "card"), "1 where the seat passed while the card was open"),
    Field("round_played", ("card",), "the round of each card's play, or 0", limits.most_rounds),
    Field("hand_sizes", ("seat",), "cards held", lambda rules: rules.largest_hand),
    Field("passes", ("seat",), "passes in this deal", limits.most_rounds),
    Field("scores", ("seat",), "points from finished deals", limits.highest_score),
    Field("dealer", ("seat",), "1 for the dealer"),
    Field("leader", ("seat",), "1 for the seat that moved first"),
    Field("to_move", ("seat",), "1 for the seat to move; all 0 once the episode is over"),
    Field("passes_in_a_row", (), "passes since the last card", limits.most_passes_in_a_row),
    Field("pot", (), "chips in the pot, before settlement", limits.largest_pot),
)

_OFFSETS = record_type([(field.name, "u2") for field in FIELDS])


class Layout:
    """Where each field lies in an observation under given rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.slices: dict[str, slice] = {}
        self.offsets: Offsets = np.zeros(1, _OFFSETS)[0]
        highest: list[int] = []
        for field in FIELDS:
            start = self.offsets[field.name] = len(highest)
            highest += [max(1, field.highest(rules))] * int(np.prod(field.shape(rules)))
            self.slices[field.name] = slice(start, len(highest))
        self.size = len(highest)
        self.dtype: Any = next(
            t for t in (np.uint8, np.int16, np.int32) if max(highest) <= np.iinfo(t).max
        )
        self.high: Array = np.array(highest, self.dtype)
        # The rules and the offsets as arrays of one record, which is how a kernel takes them.
        self.packed: tuple[Array, Array] = pack(rules).base, self.offsets.base

    def __reduce__(self) -> tuple[Any, ...]:
        return layout_of, (self.rules,)

    @staticmethod
    def array_in(observations: object) -> Array:
        """The array of a PettingZoo dict, or the array itself."""
        is_dict = isinstance(observations, Mapping)
        try:
            return np.asarray(observations["observation"] if is_dict else observations)  # type: ignore[index]
        except (KeyError, ValueError):
            raise MalformedError(
                "an observation is an array of numbers, or a dict with one under 'observation'"
            ) from None

    def checked(self, observations: object, rows: bool) -> Array:
        """One observation, or rows of them, as an array that compiled code may safely read."""
        array = self.array_in(observations)
        if array.dtype.kind not in "iuf" or array.shape[rows:] != (self.size,):
            shape = f"(n, {self.size})" if rows else f"({self.size},)"
            raise MalformedError(
                f"expected numbers of shape {shape} as the observation under {self.rules}, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if array.dtype == self.dtype:
            array = np.require(array, None, ["C", "W"])
            possible = _all_within(self.high, array.reshape(-1, self.size))
        else:
            possible = ((array >= 0) & (array <= self.high) & (array == array.round())).all()
        if not possible:
            raise MalformedError(f"the observation has values that {self.rules} cannot produce")
        return array.astype(self.dtype, "C", copy=False)

    def is_plain(self, observation: object) -> bool:
        """Whether this is one observation's array as the environments make it, values aside."""
        return (
            type(observation) is np.ndarray
            and observation.dtype is self.high.dtype
            and observation.shape == (self.size,)
            and observation.flags.carray
        )

    def blank(self, rows: int) -> tuple[Array, Array]:
        """Room for so many observations and masks."""
        return np.empty((rows, self.size), self.dtype), np.empty((rows, ACTIONS), np.int8)


@functools.cache
def layout_of(rules: Rules) -> Layout:
    return Layout(rules)


@inlined
def within(high: Array, observation: Array) -> bool:
    """Whether every value is from 0 to its highest."""
    outside = False
    for index in range(len(high)):
        outside |= (observation[index] > high[index]) | (observation[index] < 0)
    return not outside


@compiled
def _all_within(high: Array, observations: Array) -> bool:
    fine = True
    for row in range(len(observations)):
        fine &= within(high, observations[row])
    return fine
