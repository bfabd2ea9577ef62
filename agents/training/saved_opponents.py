"""The opponents as a callback left them, written down so that a resumed run can seat them again."""

import os
from typing import Any

import numpy as np

from fantan_env.errors import FanTanError

from ..players.populations.population import Population, name_of


def written_down(members: list[Any]) -> list[Any]:
    """As JSON. A Python object is only named, in angle brackets."""
    return [
        {"members": written_down(one.members), "weights": np.asarray(one.weights, float).tolist()}
        if isinstance(one, Population)
        else (os.fspath(one) if isinstance(one, str | os.PathLike) else f"<{name_of(one)}>")
        for one in members
    ]


def read_back(written: list[Any], first: list[Any]) -> list[Any]:
    """The members again. Any objects must be among the `first`, whose populations are reused."""
    objects = [one for one in first if not isinstance(one, str | os.PathLike | Population)]
    members = []
    for one, before in zip(written, [*first, *[None] * len(written)], strict=False):
        if isinstance(one, dict):
            # In place, since the callback may go on changing the one that it holds.
            population = before if isinstance(before, Population) else Population(["self"])
            population.members = read_back(one["members"], population.members)
            population.weights = np.array(one["weights"])
            members.append(population)
        elif not one.startswith("<"):
            members.append(one)
        elif places := [n for n, known in enumerate(objects) if written_down([known]) == [one]]:
            members.append(objects.pop(places[0]))
        else:
            raise FanTanError(
                f"a callback added the opponent {one}, which is a Python object and so was not "
                "saved: give opponents= as they then stood"
            )
    return members
