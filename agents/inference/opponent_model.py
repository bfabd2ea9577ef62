"""How the other seats are taken to have chosen, and to go on choosing."""

import dataclasses
import math

import numpy as np

from fantan_env.arrays import Array

from ..agent import Player
from ..network.agent import SoftmaxAgent


@dataclasses.dataclass(frozen=True)
class OpponentModel:
    """The agents that play the other seats out, and that explain their moves so far.

    Attributes:
        agents: One for each place, leftward from the viewer, whose own place is 0.
        epsilon: The share of their past choices that may have been any legal move.
        inverse_temperature: A network that takes its likeliest move is taken to have drawn its past
            ones from its softmax, raised to this power.
        seatings: Where each world has opponents of its own, who has each place, as [world, place].
            The viewer is 0, and `agents` are numbered from 1.
    """

    agents: tuple[Player, ...]
    epsilon: float = 0.0
    inverse_temperature: float = math.inf
    seatings: Array | None = dataclasses.field(default=None, compare=False)

    def of_worlds(self, worlds: Array | slice) -> "OpponentModel":
        """The model for some of the worlds."""
        seatings = self.seatings
        return self if seatings is None else dataclasses.replace(self, seatings=seatings[worlds])

    def at(self, worlds: Array, places: Array) -> Array:
        """What `likelihoods` takes for these places of these worlds."""
        return places if self.seatings is None else self.seatings[worlds, places]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(agent.name for agent in self.agents)

    @property
    def cheap(self) -> bool:
        """Whether they are all bots, whose moves cost next to nothing."""
        return all(agent.bot_style is not None for agent in self.agents)

    def likelihoods(
        self, places: Array, observations: Array, masks: Array, actions: Array
    ) -> Array:
        """How likely the opponent at each of these places was to take each of these actions."""
        found, epsilon = np.empty(len(actions)), self.epsilon
        for agent in dict.fromkeys(self.agents):
            its = np.array([agent is other for other in self.agents])[places - 1]
            if its.any():
                rows = slice(None) if its.all() else its
                probabilities = self._probabilities(agent, observations[rows], masks[rows])
                found[rows] = probabilities[np.arange(len(probabilities)), actions[rows]]
        return (1 - epsilon) * found + epsilon / masks.sum(axis=1) if epsilon else found

    def _probabilities(self, agent: Player, observations: Array, masks: Array) -> Array:
        softened = self.inverse_temperature < math.inf
        if not (softened and isinstance(agent, SoftmaxAgent) and not agent.samples):
            return agent.chances(observations, masks)
        odds = agent.softmax(observations, masks) ** self.inverse_temperature
        return odds / odds.sum(axis=1, keepdims=True)
