"""Whom the learner plays: agents, populations and itself. A callback may change them."""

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


class Opponents:
    """Loads the opponents as they were `given`, and notices when they have been changed.

    Attributes:
        seated: Who plays in training. In self-play it is nobody.
        others: The same without the learner, to validate against.
        name: That of the `others`.
    """

    def __init__(self, given: Any, rules: Rules, load: Callable[[Any], Player]) -> None:
        self.given, self._rules, self._load = given, rules, load
        self._players: dict[Any, tuple[Any, Player]] = {}  # Each is kept, so its id stays its own.
        self._imported: dict[str, Any] = {}
        self._as_loaded: list[Any] = []
        self.load()
        if self.others == self.seated:  # Those that a run begins with keep the user's words.
            self.name = ",".join(map(name_of, self.members()))
        self._first, self._were_changed = _as_json(self.members()), False

    def load(self) -> None:
        members = self.members()
        known, self._players = self._players, {}
        seated = [self._loaded(one, known) for one in members]
        if len(seated) > 1 and any(isinstance(one, _Learner) for one in seated):
            seated = [Population(seated).loaded(seated, self._rules)]
        self.others = [other for one in seated if (other := self._without_learner(one))]
        self.seated = seated if self.others else []
        self.name = ",".join(map(name_of, self.others))
        self._as_loaded = list(self._parts(members))

    def need_loading(self) -> bool:
        return list(self._parts(self.members())) != self._as_loaded

    def changes(self) -> dict[str, list[Any]] | None:
        """The `first` and the `latest`, as JSON, if they have ever differed."""
        latest = _as_json(self.members())
        self._were_changed |= latest != self._first
        return {"first": self._first, "latest": latest} if self._were_changed else None

    def restore(self, changes: dict[str, list[Any]]) -> None:
        """Go on with the latest, unless others than the first were given."""
        if self._first == changes["first"]:
            members = _from_json(changes["latest"], self.members())
            if isinstance(self.given, list):  # The callback may go on changing it.
                self.given[:] = members
            else:
                is_one = len(members) == 1 and isinstance(members[0], Population)
                self.given = members[0] if is_one else members
        self._first, self._were_changed, self._as_loaded = changes["first"], True, []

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


def _as_json(members: list[Any]) -> list[Any]:
    """A Python object is only named, in angle brackets."""
    return [
        {"members": _as_json(one.members), "weights": np.asarray(one.weights, float).tolist()}
        if isinstance(one, Population)
        else (os.fspath(one) if isinstance(one, str | os.PathLike) else f"<{name_of(one)}>")
        for one in members
    ]


def _from_json(written: list[Any], first: list[Any]) -> list[Any]:
    """The members again. Any objects must be among the `first`, whose populations are reused."""
    objects = [one for one in first if not isinstance(one, str | os.PathLike | Population)]
    members = []
    for one, before in zip(written, [*first, *[None] * len(written)], strict=False):
        if isinstance(one, dict):
            # In place, since the callback may go on changing the one that it holds.
            population = before if isinstance(before, Population) else Population(["self"])
            population.members = _from_json(one["members"], population.members)
            population.weights = np.array(one["weights"])
            members.append(population)
        elif not one.startswith("<"):
            members.append(one)
        elif places := [n for n, known in enumerate(objects) if _as_json([known]) == [one]]:
            members.append(objects.pop(places[0]))
        else:
            raise FanTanError(
                f"a callback added the opponent {one}, which is a Python object and so was not "
                "saved: give opponents= as they then stood"
            )
    return members
