"""Whom the learner plays: agents, populations and itself. A callback may change them."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..agent import Player
from ..loading.spec import Kind, parse, split_agents
from ..players.populations.population import Population, name_of
from ..support.importing import imported
from .config import SELF_PLAY


class _Learner(Player):
    """`self` among the opponents. Its seats are the learner's, whose decisions are learned from."""

    name = SELF_PLAY

    def for_seats(self, keys: Array) -> list[Any]:
        return [None] * len(keys)


@dataclasses.dataclass(frozen=True)
class Lineup:
    name: str  # of `others`
    seated: list[Player]  # in training; nobody, in self-play
    others: list[Player]  # the same without the learner, to validate against


class Opponents:
    """Loads the opponents as they were `given`, and notices when they have been changed."""

    def __init__(self, given: Any, rules: Rules, load: Callable[[Any], Player]) -> None:
        self._rules, self._load = rules, load
        self._players: dict[Any, tuple[Any, Player]] = {}  # Each is kept, so its id stays its own.
        self._imported: dict[str, Any] = {}
        self._state: list[Any] = []
        self.given = given

    def have_changed(self) -> bool:
        return list(self._parts(self.members())) != self._state

    def lineup(self) -> Lineup:
        members = self.members()
        known, self._players = self._players, {}
        seated = [self._loaded(one, known) for one in members]
        if len(seated) > 1 and any(isinstance(one, _Learner) for one in seated):
            seated = [Population(seated).loaded(seated, self._rules)]
        others = [other for one in seated if (other := self._without_learner(one))]
        is_as_named = others == seated and not self._state
        name = ",".join(map(name_of, members if is_as_named else others))
        self._state = list(self._parts(members))
        return Lineup(name, seated if others else [], others)

    def members(self) -> list[Any]:
        """As they now stand, with the population itself in place of any name for one."""
        given = split_agents(self.given) if isinstance(self.given, str) else self.given
        members = list(given) if isinstance(given, list | tuple) else [given]
        if not members:
            raise FanTanError(f"opponents is empty; for self-play, give {SELF_PLAY!r}")
        return [self._population_named(one) or one for one in members]

    def _population_named(self, given: Any) -> Population | None:
        """One that is named as `file.py:name`, which `load` would refuse for its `self`."""
        if not isinstance(given, str):
            return None
        if given not in self._imported:
            spec = parse(given)
            is_code = spec.kind is Kind.CODE and not spec.worlds
            self._imported[given] = imported(spec.agent) if is_code else None
        found = self._imported[given]
        return found if isinstance(found, Population) else None

    def _parts(self, members: list[Any]) -> Iterator[Any]:
        for one in members:
            if isinstance(one, Population):
                yield np.asarray(one.weights).tolist(), list(self._parts(one.members))
            else:
                yield _identity(one)

    def _loaded(self, given: Any, known: dict[Any, tuple[Any, Player]]) -> Player:
        if isinstance(given, Population):
            # Its members and weights may have been changed, and a name that lists them is stale.
            name = "" if given.name.startswith("population of ") else given.name
            checked = Population(given.members, given.weights, name)
            return checked.loaded([self._loaded(one, known) for one in given.members], self._rules)
        if isinstance(given, str) and given.strip().lower() == SELF_PLAY:
            return _Learner(self._rules)
        kept = known.get(_identity(given)) or (given, self._load(given))
        self._players[_identity(given)] = kept
        return kept[1]

    def _without_learner(self, player: Player) -> Player | None:
        if not isinstance(player, Population):
            return None if isinstance(player, _Learner) else player
        pairs = zip(map(self._without_learner, player.members), player.weights, strict=True)
        kept = [pair for pair in pairs if all(pair)]
        if not kept:
            return None
        members, weights = zip(*kept, strict=True)
        if list(members) == player.members:
            return player
        name = name_of(members[0]) if len(members) == 1 else ""
        return Population(members, weights, name).loaded(members, self._rules)


def _identity(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else id(given)
