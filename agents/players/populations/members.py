"""The kinds of member that the built-in populations have, and a recipe for each."""

import copy
import functools
from collections.abc import Callable

import numpy as np

from fantan_env import PASS, FanTanError, Game, Rules, slices
from fantan_env.arrays import Array
from fantan_env.notation import CARDS, ROW

from ...agent import Player
from ...inference.choice_model import Arm, worths_from
from ...inference.choice_players import ChoiceAgent, ScoringAgent
from ...inference.style_learning import check_deal
from ...network.agent import NetworkAgent
from ...network.checkpoint import load_model
from ..experts import file_of, game_for

NEVER_PASS = np.append(np.zeros(CARDS), -np.inf)  # as biases

_NEIGHBOURS = np.eye(CARDS, k=1) + np.eye(CARDS, k=-1)
_PRIOR_PRECISION = 200.0  # on there being no tell: about six deals' worth, at four players


@functools.cache
def _outward(rules: Rules) -> Array:
    """As [card, card]: 1 where the second lies beyond the first, in the same row."""
    start, places = rules.ranks.index(rules.start_rank), np.arange(ROW)
    near, far = places[:, None], places
    row = (start <= near) & (near < far) | (far < near) & (near <= start)
    return np.kron(np.eye(CARDS // ROW), row & (far < len(rules.ranks)))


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
        return NetworkAgent(self.rules, load_model(file_of(version, game)))


Recipe = Callable[[Kit], ScoringAgent]  # A member is made only when it is wanted.


def by_worth(worth: Callable[[Arm], float], temperature: float = 0, epsilon: float = 0) -> Recipe:
    """Plays by a choice model."""
    noise = temperature, epsilon
    return lambda kit: ChoiceAgent(kit.rules, worths_from(kit.rules, worth), NEVER_PASS, *noise)


def noisy_expert(version: str, temperature: float = 0, epsilon: float = 0) -> Recipe:
    return lambda kit: NoisyNetwork(kit.network(version), temperature, epsilon)


def reader(worth: Callable[[Arm], float], spite: float) -> Recipe:
    """Plays by a choice model, and with so much `spite` blocks those whom it can read."""
    return lambda kit: ReadingAgent(by_worth(worth)(kit), spite)


class NoisyNetwork(ScoringAgent):
    def __init__(self, network: NetworkAgent, temperature: float, epsilon: float) -> None:
        super().__init__(network.rules, temperature, epsilon)
        self.network = network

    def scores(self, observations: Array, masks: Array) -> Array:
        return self.network.logits(observations, masks)


class Adjusted(ScoringAgent):
    """Changes the scores of a `base` player, with so much `weight`."""

    def __init__(self, base: ScoringAgent, weight: float) -> None:
        super().__init__(base.rules, base.temperature, base.epsilon)
        self.base, self.weight = base, float(weight)


class Learner(Adjusted):
    """Goes by what it learns. Copies share arrays, so it only replaces them."""

    learns = True

    def for_seats(self, keys: Array) -> list[Player]:
        return [copy.copy(self) for _ in keys]


class ReadingAgent(Learner):
    """Learns each opponent's tell, and is slow to open an arm on which a leader waits.

    A predictable player plays at once where it holds more cards, and holds back where it has none.
    Its tell is how many more of the cards beyond it held in the first case than in the second.
    """

    def __init__(self, base: ScoringAgent, spite: float) -> None:
        super().__init__(base, spite)
        self.evidence = np.zeros(self.rules.players)
        self.precision = np.full(self.rules.players, _PRIOR_PRECISION)

    @property
    def tells(self) -> Array:
        """By seat, from its own: the slope of holding a card on the haste shown on its arm."""
        return self.evidence / self.precision

    def deal_over(self, deal: Game) -> None:
        check_deal(self, deal)
        seen, seats = deal.observe(0)["observation"][None], range(self.rules.players)
        held = seen[0, slices(self.rules)["played_by"]].reshape(-1, CARDS).astype(float)
        for seat in seats:
            held[seat, deal.hand(seat)] = 1
        haste = self._haste(seen)[0] @ _outward(self.rules) * (1 - held[0])
        self.evidence = self.evidence + (haste * (held - 1 / len(seats[1:]))).sum(axis=1)
        self.precision = self.precision + (haste**2).sum(axis=1)

    def scores(self, observations: Array, masks: Array) -> Array:
        at, beyond = slices(self.rules), _outward(self.rules)
        sizes = observations[:, at["hand_sizes"]][:, 1:]
        threats = np.where(sizes == sizes.min(axis=1, keepdims=True), 2, -1)
        haste = np.einsum("ns,nsc->nc", threats * self.tells[1:], self._haste(observations)[:, 1:])
        hidden = 1 - observations[:, at["hand"]] - observations[:, at["table"]]
        scores = self.base.scores(observations, masks)
        # Rounded, so that the order of a sum breaks no tie.
        scores[:, :PASS] -= (self.weight * (haste @ beyond * hidden) @ beyond.T).round(6)
        return scores

    def _haste(self, observations: Array) -> Array:
        """As [row, seat, card]: 1 if the seat played it within a round of its opening, else -1."""
        at = slices(self.rules)
        rounds = observations[:, at["round_played"]].astype(float)
        opened = rounds @ (_outward(self.rules) * _NEIGHBOURS)
        played = observations[:, at["played_by"]].reshape(-1, self.rules.players, CARDS)
        return played * np.where(rounds - opened <= 1, 1.0, -1.0)[:, None]
