"""Who plays: each agent under a label of its own, loaded once and the same in every worker."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Hashable
from typing import Any

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..agent import Agent
from ..language.agent import TextAgent
from ..language.endpoint import label_in
from ..loading import PolicyAdapter, adapted, load
from ..loading.names import full_name, needs_network, stored_rules


@dataclasses.dataclass(frozen=True, eq=False)
class Entrant:
    source: Any
    label: str
    copy: int = 0  # among entrants of the same name, so that each draws its own random numbers
    options: dict[str, Any] = dataclasses.field(default_factory=dict)  # for `load`
    loaded: dict[Rules, Agent] = dataclasses.field(default_factory=dict, repr=False)
    # In a worker: the files that it must read for itself, as they were in the main process.
    digests: dict[Rules, str | None] = dataclasses.field(default_factory=dict, repr=False)

    def agent(self, rules: Rules) -> Agent:
        if rules in self.digests:
            return _loaded_again(self.source, rules, self.digests[rules], **self.options)
        if rules not in self.loaded:
            self.loaded[rules] = _loaded(self.source, rules, **self.options)
        return self.loaded[rules]

    def player(self, rules: Rules) -> Hashable:
        """Equal for entrants that are sure to play alike."""
        agent = self.agent(rules)
        if is_users_code(agent) or not (agent.sha256 or agent.bot_style is not None):
            return agent.name if isinstance(self.source, str) else id(self.source)
        return agent.name, agent.sha256, self.options.get("sample") or None

    def __getstate__(self) -> dict[str, Any]:
        """Weights travel as they were loaded. A user's code may not pickle, so it goes by name."""
        named = self.loaded.items() if isinstance(self.source, str) else ()
        digests = {rules: agent.sha256 for rules, agent in named if is_users_code(agent)}
        return vars(self) | ({"loaded": {}, "digests": digests} if digests else {})


def is_users_code(agent: Agent) -> bool:
    return isinstance(agent, PolicyAdapter | TextAgent)


def _loaded(source: Any, rules: Rules, **options: Any) -> Agent:
    agent = load(source, rules=rules, **options)
    return agent if isinstance(agent, TextAgent) else adapted(agent)


@functools.cache
def _loaded_again(source: str, rules: Rules, digest: str | None, **options: Any) -> Agent:
    agent = _loaded(source, rules, **options)
    if agent.sha256 != digest:
        raise FanTanError(f"{source} changed before a worker could read it; start again")
    return agent


def source_of(given: Any) -> Any:
    """What `load` takes: a path as text, and the agent of what `train` returned."""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given.agent if is_run(given) else given


def is_run(given: Any) -> bool:
    return hasattr(given, "validation") and isinstance(getattr(given, "agent", None), Agent)


class Cast:
    """Makes the entrants of one study. `rules` serve to learn an object's name."""

    def __init__(self, rules: Rules | None, network: Any = None, **options: Any) -> None:
        self._rules, self._network, self._options = rules, network, options
        self._entrants: list[Entrant] = []
        self._opponents: list[Entrant] = []
        self._shelves: dict[tuple[str, bool], dict[Rules, Agent]] = {}

    def entrant(self, given: Any, label: str | None = None) -> Entrant:
        """An agent to be scored. One that is named again is a copy."""
        made = self._made(given, self._options)
        copy = sum(_same_source(made, other) for other in self._entrants)
        if label in self._labels():
            raise FanTanError(f"two agents are called {label}")
        made = dataclasses.replace(made, label=label or self._free(made.label), copy=copy)
        self._entrants.append(made)
        return made

    def opponent(self, given: Any) -> Entrant:
        made = self._made(given, self._options | {"sample": False})
        for other in self._opponents:
            if _same_source(made, other):
                return other
        if not any(_same_source(made, one) and one.label == made.label for one in self._entrants):
            made = dataclasses.replace(made, label=self._free(made.label))
        self._opponents.append(made)
        return made

    def check_network_is_used(self) -> None:
        everyone = self._entrants + self._opponents
        if self._network is not None and not any("network" in one.options for one in everyone):
            raise FanTanError(
                "a network is named, but no agent here is a run or checkpoint that needs one"
            )

    def _made(self, given: Any, options: dict[str, Any]) -> Entrant:
        source, options = source_of(given), {name: on for name, on in options.items() if on}
        if not isinstance(source, str):
            made = Entrant(source, "", options=options)
            name = made.agent(self._rules or stored_rules(source) or Rules()).name
            return dataclasses.replace(made, label=name)
        if self._network is not None and needs_network(source):
            options["network"] = self._network
        # A run that is still training must be the same in each seat that it is named for.
        name, shared = full_name(source), stored_rules(source) is not None
        shelf = self._shelves.setdefault((name, "sample" in options), {}) if shared else {}
        return Entrant(source, label_in(source) or name, options=options, loaded=shelf)

    def _labels(self) -> set[str]:
        return {one.label for one in self._entrants + self._opponents}

    def _free(self, name: str) -> str:
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        return next(one for one in names if one not in self._labels())


def _same_source(one: Entrant, other: Entrant) -> bool:
    if isinstance(one.source, str) and isinstance(other.source, str):
        return full_name(one.source) == full_name(other.source)
    return one.source is other.source
