"""The rule for a player that keeps notes: it sees every turn of one seat of one game, in order."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import psutil

from ..arrays import Array
from ..errors import FanTanError, PolicyError
from ..notation import ACTIONS

IF_STATELESS = "if its act keeps no notes, set stateless = True"

# Where nobody waits for the games, no more instances than this are held at once.
_MOST_SEATS, _MOST_BYTES = 64, 2**29


class InstanceProtocol(Protocol):
    """An instance of such a player, which holds one seat. Any draw comes from the key."""

    def deal_begins(self, key: int) -> None:
        """Its first turn of a deal comes next."""

    def move(self, observation: Array, mask: Array, key: int) -> int:
        """An action from 0 to 52, or a `PolicyError`. It leaves the arrays as they are."""


class Notes:
    """One seat's turns of one game, and the instance that is shown them.

    Some turns are taken without it, as when it joins in mid-deal. Before it is next asked, it is
    shown each of those, with a mask that allows only the move that was made.
    """

    def __init__(self, player: Any, take_seat: Callable[[int], InstanceProtocol]) -> None:
        self.player, self._take_seat = player, take_seat
        self.latest = 0, -1, 0  # the game's key, the deal and the turn at which it last moved
        self.begins_deal = True  # said of the next turn
        self._seat: InstanceProtocol | None = None
        self._turns: list[tuple[bool, Array, int, int]] = []  # whether it began a deal, and so on
        self._shown = 0  # of those turns

    def move(self, observation: Array, mask: Array, key: int) -> int:
        if self._shown < len(self._turns):
            self.catch_up()
        action = self._ready(self.begins_deal, key).move(observation, mask, key)
        self.add(observation, key, action)
        self._shown += 1
        return action

    def add(self, observation: Array, key: int, action: int) -> None:
        self._turns.append((self.begins_deal, observation.copy(), key, action))
        self.begins_deal = False

    def catch_up(self) -> None:
        for begins_deal, observation, key, action in self._turns[self._shown :]:
            mask = np.zeros(ACTIONS, np.int8)
            mask[action] = 1
            if (answer := self._ready(begins_deal, key).move(observation, mask, key)) != action:
                raise PolicyError(
                    f"{self.player.name} was shown an earlier turn whose mask allowed only "
                    f"{action}, the move that was made, but it chose {answer}, so its notes would "
                    f"be wrong. Have it choose from the mask, or {IF_STATELESS}"
                )
            self._shown += 1

    def _ready(self, begins_deal: bool, key: int) -> InstanceProtocol:
        seat = self._seat = self._seat or self._take_seat(key)
        if begins_deal:
            seat.deal_begins(key ^ 1)
        return seat

    def __getstate__(self) -> dict[str, Any]:
        """In a copy, a new instance catches up. One that learns goes with its player anyway."""
        return vars(self) | ({} if self.player.learns else {"_seat": None, "_shown": 0})


def tables_at_once(footprints: list[int]) -> int:
    """How many tables to play together, if each has instances of so many bytes."""
    return max(1, min(_MOST_SEATS // len(footprints), _MOST_BYTES // max(1, sum(footprints))))


def require_room(name: str, footprint: int, seats: int) -> None:
    """Refuse to make instances that would take most of the memory that is left."""
    needed = footprint * seats
    if needed > _MOST_BYTES and needed > (free := psutil.virtual_memory().available) / 2:
        raise FanTanError(
            f"{name} needs an instance for each seat, and {seats:,} of {footprint >> 20:,} MB "
            f"would take over half of the {free >> 20:,} MB that is free. Play fewer tables, give "
            f"a class whose instances share what is large, or {IF_STATELESS}"
        )
