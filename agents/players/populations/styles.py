"""What the built-in populations are made of: tables of worth, networks, and players that read."""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from fantan_env import PASS, FanTanError, Game, Rules, slices
from fantan_env.arrays import Array
from fantan_env.notation import CARDS, ROW

from ...agent import Player
from ...inference.choice_model import ChoiceAgent, ScoringAgent
from ...inference.styles import check_deal
from ...network.agent import NetworkAgent
from ...network.checkpoint import read_checkpoint
from ...network.model import Model
from ..experts import file_of, game_for

NEVER_PASS = np.append(np.zeros(CARDS), -np.inf)  # as biases

_NEIGHBOURS = np.eye(CARDS, k=1) + np.eye(CARDS, k=-1)
_PRIOR_WEIGHT = 200.0  # on there being no tell: about six deals' worth, at four players


class Arm(NamedTuple):
    """What lies beyond a card on one side of its row, as its holder sees it."""

    rest: int  # all the cards there
    held: int  # its own
    reach: int  # how far off the outermost of its own is, or 0
    run: int  # its own that follow without a gap
    gap: int  # the most cards of the others that lie together short of the outermost

    @property
    def needed(self) -> int:
        """The others' cards that must be played before it can be rid of its own."""
        return self.reach - self.held

    @property
    def freed(self) -> int:
        """The others' cards beyond all of its own."""
        return self.rest - self.reach


def table_of(rules: Rules, worth: Callable[[Arm], float]) -> Array:
    """The choice model in which a card has its arm's worth, and a seven the sum for both."""
    table, holdings = np.zeros((1 << ROW, ROW)), np.arange(1 << ROW)
    start, ranks = rules.ranks.index(rules.start_rank), len(rules.ranks)
    for place in range(ranks):
        for way, rest, shift in ((1, ranks - 1 - place, place + 1), (-1, place, 0)):
            if way * (place - start) >= 0:
                worths = np.array([worth(arm) for arm in _arms(rest, way)])
                table[:, place] += worths[holdings >> shift & (1 << rest) - 1]
    return table


@functools.cache
def _arms(rest: int, way: int) -> list[Arm]:
    """The arm for each holding of `rest` cards as bits, on the upper side (1) or the lower (-1)."""
    arms = []
    for holding in range(1 << rest):
        mine = [holding >> bit & 1 for bit in range(rest)][::way]
        steps = [0, *(step for step, held in enumerate(mine, 1) if held)]
        gap = max((far - near - 1 for near, far in itertools.pairwise(steps)), default=0)
        arms.append(Arm(rest, sum(mine), steps[-1], [*mine, 0].index(0), gap))
    return arms


@functools.cache
def outward(rules: Rules) -> Array:
    """As [card, card]: 1 where the second lies beyond the first, in the same row."""
    start, places = rules.ranks.index(rules.start_rank), np.arange(ROW)
    near, far = places[:, None], places
    row = ((start <= near) & (near < far) | (far < near) & (near <= start)) & (
        far < len(rules.ranks)
    )
    return np.kron(np.eye(CARDS // ROW), row)


class Kit:
    """The rules that members are made for, and the networks that they share."""

    def __init__(self, name: str, rules: Rules, ignoring: tuple[str, ...]) -> None:
        self.name, self.rules, self.ignoring = name, rules, ignoring
        self.network = functools.cache(self._network)

    def _network(self, version: str) -> NetworkAgent:
        try:
            game = game_for(f"expert-{version}", version, self.rules, self.ignoring)
        except FanTanError as error:
            if version == "v1":  # It knows only the standard game.
                return self.network("v2")
            raise FanTanError(
                f"{self.name} needs an expert for these rules, though a member that is no network "
                f"can be named alone, as POPULATION/MEMBER: {error}"
            ) from None
        model = read_checkpoint(file_of(version, game))[0]
        assert isinstance(model, Model)
        return NetworkAgent(self.rules, model)


class Style(Protocol):
    def player(self, kit: Kit) -> Player: ...


Families = dict[str, dict[str, Style]]  # by the family's name, then the member's


@dataclasses.dataclass(frozen=True)
class Table:
    """Plays by a table of worth."""

    worth: Callable[[Arm], float]
    temperature: float = 0
    epsilon: float = 0

    def player(self, kit: Kit) -> ChoiceAgent:
        worths = table_of(kit.rules, self.worth)
        return ChoiceAgent(kit.rules, worths, NEVER_PASS, self.temperature, self.epsilon)


@dataclasses.dataclass(frozen=True)
class Network:
    """An expert, made weaker by noise."""

    version: str
    temperature: float = 0
    epsilon: float = 0

    def player(self, kit: Kit) -> ScoringAgent:
        return NoisyNetwork(kit.network(self.version), self.temperature, self.epsilon)


@dataclasses.dataclass(frozen=True)
class Reader:
    """Plays by a table of worth, and with so much `spite` blocks those whom it can read."""

    table: Table
    spite: float

    def player(self, kit: Kit) -> Player:
        return ReadingAgent(self.table.player(kit), self.spite)


class NoisyNetwork(ScoringAgent):
    def __init__(self, network: NetworkAgent, temperature: float, epsilon: float) -> None:
        super().__init__(network.rules, temperature, epsilon)
        self.network = network

    def scores(self, observations: Array, masks: Array) -> Array:
        return self.network.logits(observations, masks)


class Learner(ScoringAgent):
    """Adds what it learns to a table's scores. Copies share arrays, so it only replaces them."""

    learns = True

    def __init__(self, table: ChoiceAgent, spite: float) -> None:
        super().__init__(table.rules, table.temperature, table.epsilon)
        self.table, self.spite = table, spite

    def for_seats(self, keys: Array) -> list[Player]:
        return [copy.copy(self) for _ in keys]


class ReadingAgent(Learner):
    """Learns each opponent's tell, and is slow to open an arm on which a leader waits.

    A predictable player plays at once where it holds more cards, and holds back where it has none.
    Its tell is how many more of the cards beyond it held in the first case than in the second.
    """

    def __init__(self, table: ChoiceAgent, spite: float) -> None:
        super().__init__(table, spite)
        self.evidence = np.zeros(self.rules.players)
        self.weight = np.full(self.rules.players, _PRIOR_WEIGHT)

    @property
    def tells(self) -> Array:
        """By seat, from its own: the slope of holding a card on the haste shown on its arm."""
        return self.evidence / self.weight

    def deal_over(self, deal: Game) -> None:
        check_deal(self, deal)
        seen, seats = deal.observe(0)["observation"][None], range(self.rules.players)
        held = seen[0, slices(self.rules)["played_by"]].reshape(-1, CARDS).astype(float)
        for seat in seats:
            held[seat, deal.hand(seat)] = 1
        haste = self._haste(seen)[0] @ outward(self.rules) * (1 - held[0])
        self.evidence = self.evidence + (haste * (held - 1 / len(seats[1:]))).sum(axis=1)
        self.weight = self.weight + (haste**2).sum(axis=1)

    def scores(self, observations: Array, masks: Array) -> Array:
        at, beyond = slices(self.rules), outward(self.rules)
        sizes = observations[:, at["hand_sizes"]][:, 1:]
        threats = np.where(sizes == sizes.min(axis=1, keepdims=True), 2, -1)
        haste = np.einsum("ns,nsc->nc", threats * self.tells[1:], self._haste(observations)[:, 1:])
        hidden = 1 - observations[:, at["hand"]] - observations[:, at["table"]]
        scores = self.table.scores(observations, masks)
        # Rounded, so that the order of a sum breaks no tie.
        scores[:, :PASS] -= (self.spite * (haste @ beyond * hidden) @ beyond.T).round(6)
        return scores

    def _haste(self, observations: Array) -> Array:
        """As [row, seat, card]: 1 if the seat played it within a round of its opening, else -1."""
        at = slices(self.rules)
        rounds = observations[:, at["round_played"]].astype(float)
        opened = rounds @ (outward(self.rules) * _NEIGHBOURS)
        played = observations[:, at["played_by"]].reshape(-1, self.rules.players, CARDS)
        return played * np.where(rounds - opened <= 1, 1.0, -1.0)[:, None]
