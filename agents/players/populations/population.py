"""`Population`: players from whom each seat of a table is drawn."""

import copy
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NoReturn

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.game.keys import child_keys
from fantan_env.rules import Rules

from ...agent import Agent, Player

_NAMED = 4  # members, in a population's own name
_NOT_LISTS = str, Mapping, Set  # They can be listed, but not as what was meant.


class Population(Player):
    """Stands wherever an opponent can. Each seat is drawn from it for a whole sitting.

    Args:
        members: Anything that `load` takes.
        weights: How likely each member is to be drawn. By default they are all alike.
        name: Its name in results.

    Attributes:
        members: As they were given. In a population that `load` gives, they are agents.
        weights: An array that sums to 1.
    """

    is_population, knows_probabilities = True, False

    def __init__(
        self, members: Iterable[Any], weights: Iterable[float] | None = None, name: str = ""
    ) -> None:
        if isinstance(members, _NOT_LISTS) or not isinstance(members, Iterable):
            raise FanTanError(
                f"a population takes a list of agents, and perhaps weights=, not {members!r:.60}"
            )
        self.members = list(members)
        if not self.members:
            raise FanTanError("a population needs at least one member")
        self.weights = _checked_weights(weights, len(self.members))
        names = [*map(name_of, self.members[:_NAMED]), *["..."] * (len(self.members) > _NAMED)]
        self.name = name or f"population of {' + '.join(names)}"

    def loaded(self, players: Sequence[Player], rules: Rules) -> "Population":
        # The same population, with a checked player for each member.
        check_copies(players)
        twin = copy.copy(self)
        twin.members, twin.rules = list(players), rules
        twin.thread_safe = all(one.thread_safe for one in players)
        twin.slow = any(one.slow for one in players)
        twin.learns = any(one.learns for one in players)
        twin.keeps_notes = any(one.keeps_notes for one in players)
        about = [(one.name, one.sha256) for one in players], self.weights.tolist()
        twin.sha256 = hashlib.sha256(repr(about).encode()).hexdigest()
        return twin

    @property
    def footprint(self) -> int:
        return max(one.footprint for one in self.members)

    def for_seats(self, keys: Array) -> list[Player]:
        edges = self.weights.cumsum()
        drawn = np.searchsorted(edges, (keys >> 10) / 2**53 * edges[-1], side="right")
        seated = np.empty(len(keys), object)
        for member in np.unique(drawn):
            its = drawn == member
            seated[its] = self.members[member].for_seats(child_keys(keys[its], np.array(0)))
        return seated.tolist()

    def _refuse_to_move(self, *turns: Any, **more: Any) -> NoReturn:
        raise FanTanError(
            f"{self.name} is not one player, so it cannot be asked for a move: seat it at a table, "
            "or ask one of its members"
        )

    act = act_batch = probabilities = decide = _refuse_to_move

    def __repr__(self) -> str:
        return f"<{self.name}>"


def check_copies(players: Iterable[Player]) -> None:
    """Refuse now, and not when it is to be seated, a player whose instances cannot be made."""
    for player in players:
        _ = player.footprint


def name_of(given: Any) -> str:
    """What to call an agent that has not been loaded."""
    if isinstance(given, str | os.PathLike):
        return str(given)
    if isinstance(given, Agent):
        return given.name
    return getattr(given, "__name__", type(given).__name__)


def _checked_weights(given: Iterable[float] | None, members: int) -> Array:
    unfit = FanTanError(f"weights must be a list of numbers, not {given!r:.60}")
    if isinstance(given, _NOT_LISTS):
        raise unfit
    try:
        weights = np.ones(members) if given is None else np.array(list(given), float)
    except (TypeError, ValueError):
        raise unfit from None
    if weights.shape != (members,):
        raise FanTanError(f"give a weight for each of the {members} members, not {weights.size}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise FanTanError(f"weights must be finite and not negative, not {weights.tolist()}")
    if not weights.any():
        raise FanTanError("the weights are all zero, so nobody could be drawn")
    weights /= weights.max()
    return weights / weights.sum()
