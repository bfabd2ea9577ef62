"""Who plays: each agent under a label of its own, loaded once and the same in every worker."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..agent import Player
from ..loading import is_run, load_player
from ..loading.spec import BUILT_IN, Spec, needs_network, parsed, stored_rules
from ..network.runs import checkpoint_steps
from ..players.populations.population import Population

Agents = Iterable[Any] | Mapping[str, Any]
Methods = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Entrant:
    source: Any  # what `load` takes; a name becomes its `Spec`
    label: str = ""
    copy: int = 0  # among entrants of the same name, so that each draws its own random numbers
    options: dict[str, Any] = dataclasses.field(default_factory=dict)  # for `load`
    method: str | None = None  # of which it is one run
    checkpoint: tuple[str, int] | None = None  # the run that it is from, and the steps behind it
    run: Any = dataclasses.field(default=None, repr=False)  # if it is what `train` returned
    loaded: dict[Rules, Player] = dataclasses.field(default_factory=dict, repr=False)
    # In a worker: the files that it must read for itself, as they were in the main process.
    digests: dict[Rules, Hashable] = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", parsed(self.source))

    def agent(self, rules: Rules) -> Player:
        if rules in self.digests:
            return _loaded_again(self.source, rules, self.digests[rules], **self.options)
        if rules not in self.loaded:
            self.loaded[rules] = load_player(self.source, rules=rules, **self.options)
        return self.loaded[rules]

    def player(self, rules: Rules) -> Hashable:
        """Equal for entrants that are sure to play alike."""
        agent = self.agent(rules)
        if _runs_users_code(agent) or not (agent.sha256 or agent.bot_style is not None):
            return self.origin, agent.samples
        return agent.name, agent.sha256, agent.samples

    @property
    def origin(self) -> Hashable:
        """Equal for entrants that were given by the same name, or as the same object."""
        return self.source.name if isinstance(self.source, Spec) else id(self.source)

    @property
    def goes_by_name(self) -> bool:
        """Weights travel as they were loaded. A user's code may not pickle, so it is read again."""
        return isinstance(self.source, Spec) and any(map(_runs_users_code, self.loaded.values()))

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"run": None}
        if self.goes_by_name:
            digests = {rules: _digests(agent) for rules, agent in self.loaded.items()}
            state |= {"loaded": {}, "digests": digests}
        return state


def members_of(*agents: Player) -> Iterator[Player]:
    """These agents, with all the members of each population in its place."""
    for agent in agents:
        yield from members_of(*agent.members) if isinstance(agent, Population) else [agent]


def _runs_users_code(agent: Player) -> bool:
    return any(one.runs_users_code for one in members_of(agent))


def _digests(agent: Player) -> Hashable:
    return agent.sha256, agent.source and agent.source.sha256


@functools.cache
def _loaded_again(source: Spec, rules: Rules, digests: Hashable, **options: Any) -> Player:
    agent = load_player(source, rules=rules, **options)
    if _digests(agent) != digests:
        raise FanTanError(f"{source} changed before a worker could read it; start again")
    return agent


def entrant_of(given: Any, label: str = "") -> Entrant:
    """From a name, a path, a policy, or what `train` returned."""
    if is_run(given):
        return Entrant(given.agent, label, run=given)
    return Entrant(given, label)


def entrants_of(agents: Agents, methods: Methods | None, checkpoints: bool) -> list[Entrant]:
    """The agents to be scored, as a user lists, names or groups them."""
    if isinstance(agents, Mapping):
        entrants = [entrant_of(agent, str(label)) for label, agent in agents.items()]
    else:
        entrants = list(map(entrant_of, listed(agents)))
    for method, given in (methods or {}).items():
        runs = list(map(entrant_of, listed(given)))
        if len({run.origin for run in runs}) < max(2, len(runs)):
            raise FanTanError(f"the method {method} needs two or more different runs")
        for number, run in enumerate(runs, 1):
            label = "" if isinstance(run.source, Spec) else f"{method} #{number}"
            entrants.append(dataclasses.replace(run, label=label, method=str(method)))
    if not entrants:
        raise FanTanError(f"name an agent: a run, file.py:name, or one of {', '.join(BUILT_IN)}")
    if not checkpoints:
        return entrants
    if methods or not any(map(_folder_of, entrants)):
        raise FanTanError("checkpoints needs a run folder, and does not go with methods")
    return [one for entrant in entrants for one in _checkpoints_of(entrant) or [entrant]]


def _folder_of(entrant: Entrant) -> str | None:
    named = isinstance(entrant.source, Spec) and entrant.source.text
    path = entrant.run.path if entrant.run else named
    return os.fspath(path) if path and os.path.isdir(path) else None


def _checkpoints_of(entrant: Entrant) -> list[Entrant]:
    if not (folder := _folder_of(entrant)):
        return []
    found = checkpoint_steps(Path(folder)).items()
    return [Entrant(path, checkpoint=(entrant.label or folder, steps)) for path, steps in found]


def admitted(
    entrants: Sequence[Entrant],
    tables: Sequence[Sequence[Entrant]],
    rules: Rules | None,
    network: Any = None,
    sample: bool | None = None,
    **options: bool,
) -> tuple[list[Entrant], list[tuple[Entrant, ...]]]:
    """Entrants and tables of opponents, each with its options for `load` and a label of its own.

    An entrant that is named again is a copy. `rules` serve to learn an object's name.
    """
    scored: list[Entrant] = []
    opponents: dict[Hashable, Entrant] = {}
    shelves: dict[Hashable, dict[Rules, Player]] = {}

    def prepared(entrant: Entrant, sample: bool | None = None) -> Entrant:
        source = entrant.source
        given: dict[str, Any] = {name: on for name, on in options.items() if on}
        given |= {} if sample is None else {"sample": bool(sample)}
        one = dataclasses.replace(entrant, options=given)
        if not isinstance(source, Spec):
            name = one.agent(rules or stored_rules(source) or Rules()).name
            return dataclasses.replace(one, label=name)
        if network is not None and needs_network(source):
            one.options["network"] = network
        # A run that is still training must be the same in each seat that it is named for.
        shelf = shelves.setdefault((one.origin, sample), {})
        loaded = shelf if stored_rules(source) else {}
        return dataclasses.replace(one, label=source.label, loaded=loaded)

    def free(name: str) -> str:
        taken = {one.label for one in (*scored, *opponents.values())}
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        return next(one for one in names if one not in taken)

    for entrant in entrants:
        if entrant.label and entrant.label != free(entrant.label):
            raise FanTanError(f"two agents are called {entrant.label}")
        one = prepared(entrant, sample)
        copy = sum(other.origin == one.origin for other in scored)
        scored.append(dataclasses.replace(one, label=entrant.label or free(one.label), copy=copy))
    for entrant in itertools.chain(*tables):
        if entrant.origin not in opponents:
            one = prepared(entrant)
            is_scored = any((it.origin, it.label) == (one.origin, one.label) for it in scored)
            label = one.label if is_scored else free(one.label)
            opponents[one.origin] = dataclasses.replace(one, label=label)
    everyone = (*scored, *opponents.values())
    if network is not None and not any("network" in one.options for one in everyone):
        raise FanTanError(
            "a network is named, but no agent here is a run or checkpoint that needs one"
        )
    seated = (tuple(opponents[one.origin] for one in table) for table in tables)
    return scored, list(dict.fromkeys(seated))


def listed(given: Any) -> list[Any]:
    """One thing or several, as a list."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_many else [] if given is None else [given]
