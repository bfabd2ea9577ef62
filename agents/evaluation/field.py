"""The field: the agents to be scored, as a user lists, names or groups them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError

from ..loading.names import BUILT_IN
from ..runs import checkpoint_steps
from .curves import validation_curve
from .entrants import Cast, Entrant, is_run, source_of
from .match import Match
from .study import Study

Agents = Iterable[Any] | Mapping[str, Any]
Methods = Mapping[str, Sequence[Any]]
_Entry = tuple[Any, str | None, str | None]  # an agent, its label and its method


class Field:
    """An agent has a label here only if it was given one."""

    def __init__(self, agents: Agents, methods: Methods | None, checkpoints: bool) -> None:
        named = agents.items() if isinstance(agents, Mapping) else ()
        self._given: list[_Entry] = [(agent, str(label), None) for label, agent in named] or [
            (agent, None, None) for agent in listed(agents)
        ]
        for method, runs in (methods or {}).items():
            sources = [source_of(run) for run in listed(runs)]
            if len({one if isinstance(one, str) else id(one) for one in sources}) < max(
                2, len(sources)
            ):
                raise FanTanError(f"the method {method} needs two or more different runs")
            for number, (run, source) in enumerate(zip(listed(runs), sources, strict=True), 1):
                label = None if isinstance(source, str) else f"{method} #{number}"
                self._given.append((run, label, str(method)))
        if not self._given:
            raise FanTanError(
                f"name an agent: a run, file.py:name, or one of {', '.join(BUILT_IN)}"
            )
        self._checkpoints = self._spread_over_checkpoints(bool(methods)) if checkpoints else {}
        self._entrants: list[Entrant] = []

    @property
    def sources(self) -> list[Any]:
        return [agent for agent, _, _ in self._given]

    def entrants(self, cast: Cast) -> list[Entrant]:
        self._entrants = [cast.entrant(agent, label) for agent, label, _ in self._given]
        return self._entrants

    def study(self, kind: str, cast: Cast, matches: list[Match]) -> Study:
        cast.check_network_is_used()
        methods: dict[str, list[str]] = {}
        curves = []
        for (agent, _, method), entrant in zip(self._given, self._entrants, strict=True):
            if method is not None:
                methods.setdefault(method, []).append(entrant.label)
            if is_run(agent):
                curves += list(validation_curve(entrant.label, agent.validation))
        return Study(kind, matches, methods, self._checkpoints, curves)

    def _spread_over_checkpoints(self, has_methods: bool) -> dict[str, dict[str, int]]:
        found = {}
        spread: list[_Entry] = []
        for agent, label, _ in self._given:
            folder = agent.path if is_run(agent) else agent
            is_folder = isinstance(folder, str | os.PathLike) and os.path.isdir(folder)
            steps = checkpoint_steps(Path(folder)) if is_folder else {}
            if is_folder:
                found[label or os.fspath(folder)] = steps
            spread += [(path, None, None) for path in steps] or [(agent, label, None)]
        if has_methods or not found:
            raise FanTanError("checkpoints needs a run folder, and does not go with methods")
        self._given = spread
        return found


def listed(given: Any) -> list[Any]:
    """One thing or several, as a list."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_many else [] if given is None else [given]
