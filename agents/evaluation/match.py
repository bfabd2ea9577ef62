"""A match is one agent against one table of opponents, over numbered shuffles."""

import dataclasses
import functools
from typing import Any

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, whole_number
from fantan_env.game.keys import Stream
from fantan_env.rules import Rules

from ..agent import Agent
from ..loading import load
from ..statistics import Estimate, estimate
from .metrics import headline, metrics, per_shuffle

MOST_DEALS = 4_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Entrant:
    """How to get an agent. This, not the agent, is what travels to a worker."""

    source: Any
    label: str
    copy: int = 0  # among entrants of the same source, so that each draws its own random numbers
    sample: bool = False
    allow_pickle: bool = False

    def agent(self, rules: Rules) -> Agent:
        if rules not in self._loaded:
            options = {"sample": self.sample, "allow_pickle": self.allow_pickle}
            self._loaded[rules] = load(self.source, rules=rules, **options)
        return self._loaded[rules]

    @functools.cached_property
    def _loaded(self) -> dict[Rules, Agent]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


@dataclasses.dataclass(frozen=True)
class Match:
    entrant: Entrant
    opponents: tuple[Entrant, ...]  # one for the whole table, or one for each seat leftward
    rules: Rules
    deals: int
    seed: int
    stream: Stream = Stream.EVALUATION

    def __post_init__(self) -> None:
        whole_number("deals", self.deals, 2, MOST_DEALS)
        whole_number("seed", self.seed, 0, 2**63 - 1)
        if len(self.opponents) not in (1, self.rules.players - 1):
            raise FanTanError(
                f"a table of {self.rules.players} needs one opponent or {self.rules.players - 1}, "
                f"not {len(self.opponents)}: {self.against}"
            )

    @property
    def against(self) -> str:
        return ",".join(opponent.label for opponent in self.opponents)

    @property
    def slow(self) -> bool:
        return any(agent.slow for agent in self.lineup())

    def lineup(self) -> list[Agent]:
        others = self.opponents * ((self.rules.players - 1) // len(self.opponents))
        return [entrant.agent(self.rules) for entrant in (self.entrant, *others)]


@dataclasses.dataclass(frozen=True)
class Result:
    """How an agent did, for each deal. A figure that the rules have no use for is None."""

    agent: str
    against: str
    rules: Rules
    deals: int
    seed: int
    win_rate: Estimate
    cards_left: Estimate
    passes: Estimate
    by_seat: tuple[dict[str, Estimate], ...]  # from the dealer's left
    values: Array = dataclasses.field(repr=False, compare=False)  # the headline, for each shuffle
    chips: Estimate | None = None
    points: Estimate | None = None
    series_won: Estimate | None = None

    def __str__(self) -> str:
        shown = dict.fromkeys([headline(self.rules), "win_rate"])
        figures = ", ".join(f"{name} {getattr(self, name)}" for name in shown)
        return f"{self.agent} against {self.against}, {self.deals:,} shuffles: {figures}"


def result_of(match: Match, tallies: Array) -> Result:
    def figures(part: Array) -> dict[str, Estimate]:
        return {name: estimate(per_shuffle(part, name)) for name in metrics(match.rules)}

    return Result(
        agent=match.entrant.label,
        against=match.against,
        rules=match.rules,
        deals=match.deals,
        seed=match.seed,
        by_seat=tuple(figures(tallies[:, seat : seat + 1]) for seat in range(match.rules.players)),
        values=per_shuffle(tallies, headline(match.rules)),
        **figures(tallies),
    )
