"""An evaluation's agents: each under a label of its own, and the same in every worker."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..agent import Player
from ..loading import is_run, load_player
from ..loading.spec import BUILT_IN, Kind, Spec, needs_network, parse, parsed, stored_rules
from ..network.run_layout import checkpoint_steps
from ..players.populations.population import Population

Agents = Iterable[Any] | Mapping[str, Any]
Methods = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(eq=False)
class Participant:
    source: Any  # what `load` takes; a name becomes its `Spec`, and what `train` returned its agent
    label: str = ""
    copy: int = 0  # among participants of the same name, so that each draws its own random numbers
    options: dict[str, Any] = dataclasses.field(default_factory=dict)  # for `load`
    method: str | None = None  # of which it is one run
    checkpoint: tuple[str, int] | None = None  # the run that it is from, and the steps behind it
    run: Any = dataclasses.field(default=None, repr=False)  # if it is what `train` returned
    loaded: dict[Rules, Player] = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if is_run(self.source):
            self.run, self.source = self.source, self.source.agent
        self.source = parsed(self.source)

    @property
    def spec(self) -> Spec | None:
        return self.source if isinstance(self.source, Spec) else None

    @property
    def origin(self) -> Hashable:
        """Equal for participants that were given by the same name, or as the same object."""
        return self.spec.name if self.spec else id(self.source)

    def agent(self, rules: Rules) -> Player:
        if rules not in self.loaded:
            self.loaded[rules] = load_player(self.source, rules=rules, **self.options)
        return self.loaded[rules]

    def player(self, rules: Rules) -> Hashable:
        """Equal for participants that are sure to play alike."""
        agent = self.agent(rules)
        if _runs_users_code(agent) or not (agent.sha256 or agent.bot_style is not None):
            return self.origin, agent.samples
        return agent.name, agent.sha256, agent.samples

    @property
    def _goes_by_name(self) -> bool:
        """Weights travel as they were loaded. A user's code may not pickle, so it is read again."""
        return bool(self.spec) and _runs_users_code(*self.loaded.values())

    def specs_to_load(self) -> list[Spec]:
        """What a worker must load for itself: this one, its network and its members, or nothing."""
        if not self._goes_by_name:
            return []
        names = [self.options.get("network"), *_names_within(self.loaded.values())]
        return [self.source, *(parse(name) for name in names if isinstance(name, str))]

    def __getstate__(self) -> dict[str, Any]:
        # An object travels only as it was loaded: a model, say, leaves its environment behind.
        state = vars(self) | {"run": None, "source": self.spec}
        if self._goes_by_name:
            digests = {rules: _digests(agent) for rules, agent in self.loaded.items()}
            state |= {"loaded": {}, "digests": digests}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for rules, digests in vars(self).pop("digests", {}).items():
            self.loaded[rules] = _loaded_again(self.source, rules, digests, **self.options)


def members_of(*agents: Player) -> Iterator[Player]:
    """These agents, with all the members of each population in its place."""
    for agent in agents:
        yield from members_of(*agent.members) if isinstance(agent, Population) else [agent]


def _names_within(agents: Iterable[Player]) -> Iterator[str]:
    for agent in agents:
        if isinstance(agent, Population):
            yield from (member.name for member in agent.members)
            yield from _names_within(agent.members)


def _runs_users_code(*agents: Player) -> bool:
    return any(one.runs_users_code for one in members_of(*agents))


def _digests(agent: Player) -> Hashable:
    return agent.sha256, agent.source and agent.source.sha256


@functools.cache
def _loaded_again(source: Spec, rules: Rules, digests: Hashable, **options: Any) -> Player:
    agent = load_player(source, rules=rules, **options)
    if _digests(agent) != digests:
        raise FanTanError(f"{source} changed before a worker could read it; start again")
    return agent


def participants_of(
    agents: Agents, methods: Methods | None, checkpoints: bool
) -> list[Participant]:
    """The agents to be scored, as a user lists, names or groups them."""
    if isinstance(agents, Mapping):
        participants = [Participant(agent, str(label)) for label, agent in agents.items()]
    else:
        participants = list(map(Participant, listed(agents)))
    for method, given in (methods or {}).items():
        runs = [Participant(run, method=str(method)) for run in listed(given)]
        if len({run.origin for run in runs}) < max(2, len(runs)):
            raise FanTanError(f"the method {method} needs two or more different runs")
        for number, run in enumerate(runs, 1):
            run.label = "" if run.spec else f"{method} #{number}"
        participants += runs
    if not participants:
        raise FanTanError(f"name an agent: a run, file.py:name, or one of {', '.join(BUILT_IN)}")
    if not checkpoints:
        return participants
    if methods or not any(map(_folder_of, participants)):
        raise FanTanError("checkpoints needs a run folder, and does not go with methods")
    return [
        one for participant in participants for one in _checkpoints_of(participant) or [participant]
    ]


def _folder_of(participant: Participant) -> str | None:
    path = participant.run.path if participant.run else participant.spec and participant.spec.text
    return os.fspath(path) if path and os.path.isdir(path) else None


def _checkpoints_of(participant: Participant) -> list[Participant]:
    if not (folder := _folder_of(participant)):
        return []
    found = checkpoint_steps(Path(folder)).items()
    return [
        Participant(path, checkpoint=(participant.label or folder, steps)) for path, steps in found
    ]


def tables_of(tables: Iterable[Any]) -> list[tuple[Participant, ...]]:
    """Each is one opponent, or a list of them. An opponent that is given again is the same one."""
    first: dict[Hashable, Participant] = {}

    def opponents(table: Any) -> tuple[Participant, ...]:
        given = map(Participant, table if isinstance(table, list | tuple) else [table])
        return tuple(first.setdefault(one.origin, one) for one in given)

    return list(dict.fromkeys(map(opponents, tables)))


def give_options(everyone: Sequence[Participant], network: Any, **switches: bool) -> None:
    """Add to their options for `load`. The `network` goes to those that need one."""
    read: dict[Hashable, dict[Rules, Player]] = {}
    for one in everyone:
        one.options |= {name: on for name, on in switches.items() if on}
        if network is not None and needs_network(one.source):
            one.options["network"] = network
        # A run that is still training must be the same in each seat that it is named for.
        if one.spec and one.spec.kind is Kind.CHECKPOINT:
            one.loaded = read.setdefault((one.origin, one.options.get("sample")), {})
    if network is not None and not any("network" in one.options for one in everyone):
        raise FanTanError(
            "a network is named, but no agent here is a run or checkpoint that needs one"
        )


def give_labels(
    scored: Sequence[Participant], opponents: Iterable[Participant], rules: Rules | None
) -> None:
    """One that is scored twice is a copy. As an opponent, it keeps its label.

    The `rules` serve to load an object, and so learn its name.
    """
    origins: dict[str, Hashable] = {}  # by label

    def name_of(one: Participant) -> str:
        if one.spec:
            return one.spec.label
        return one.agent(rules or stored_rules(one.source) or Rules()).name

    for one in scored:
        if one.label in origins:
            raise FanTanError(f"two agents are called {one.label}")
        one.copy = list(origins.values()).count(one.origin)
        one.label = one.label or _unused(name_of(one), origins)
        origins[one.label] = one.origin
    for one in opponents:
        name = name_of(one)
        one.label = name if origins.get(name) == one.origin else _unused(name, origins)
        origins[one.label] = one.origin


def _unused(name: str, taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(one for one in names if one not in taken)


def listed(given: Any) -> list[Any]:
    """One thing or several, as a list."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_many else [] if given is None else [given]
