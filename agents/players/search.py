"""Search: play each move out in likely worlds, and overrule the network on evidence.

That is perfect-information Monte Carlo (PIMC; Ginsberg, 2001, and Long et al., 2010), but with
rollouts in which no player sees another's cards.
"""

import numpy as np

from fantan_env import Games, slices
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys
from fantan_env.notation import ACTIONS

from ..agent import Player
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values
from ..inference.worlds import weighted_worlds
from ..network.agent import SoftmaxAgent

_EPSILON, _INVERSE_TEMPERATURE = 0.01, 3.0  # of opponents who are only guessed at
_WORLDS_AT_ONCE = 32_768
_MOST_HIDDEN = 21  # with more cards than this hidden, play-outs are slow and mostly noise
_WIDEST_GAP = 12.0  # a move so many logits behind the network's favourite is not tried,
_FEW_HIDDEN = 8  # until so few cards are hidden that trying it costs next to nothing
# The evidence needed to overrule the network, and more for each unit of logit that it is sure by.
_DOUBT, _TRUST = 2.0, 0.5


class Search(Player):
    """Searches so many `worlds` with a network, which takes its likeliest move unless shown better.

    The `rollout_policy` is by default the network, and the `opponents` are by default taken to play
    much as it does. The epsilons of both the opponents and the proposals must be above 0.
    """

    slow = True

    def __init__(
        self,
        network: SoftmaxAgent,
        worlds: int,
        opponents: OpponentModel | None = None,
        rollout_policy: Player | None = None,
        proposal_epsilon: float = 0.02,
    ) -> None:
        super().__init__(network.rules)
        self._network, self._worlds, self._proposal_epsilon = network, worlds, proposal_epsilon
        self._rollout_policy = rollout_policy or network
        alike = (self._rollout_policy,) * (self.rules.players - 1)
        self._opponents = opponents or OpponentModel(alike, _EPSILON, _INVERSE_TEMPERATURE)
        lineup = self._rollout_policy, *self._opponents.agents
        self.thread_safe = all(agent.thread_safe for agent in (network, *lineup))
        # Unless somebody draws lots, a second copy of a world would only be played out alike.
        self._merge = all(isinstance(one, SoftmaxAgent) and not one.samples for one in lineup)

    @classmethod
    def against(cls, target: Player, network: SoftmaxAgent, worlds: int) -> "Search":
        """For a table of one known agent, whose habits may be far from the usual ones."""
        opponents = OpponentModel((target,) * (network.rules.players - 1), epsilon=1e-6)
        return cls(network, worlds, opponents, proposal_epsilon=0.1)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        with np.errstate(divide="ignore"):
            logits = np.log(self._network.softmax(observations, masks))
        actions, gaps = logits.argmax(axis=1), logits.max(axis=1, keepdims=True) - logits
        hidden = observations[:, slices(self.rules)["hand_sizes"]][:, 1:].sum(axis=1)
        tried = np.where(hidden[:, None] <= _FEW_HIDDEN, masks != 0, gaps < _WIDEST_GAP)
        rows = np.flatnonzero((tried.sum(axis=1) > 1) & (hidden <= _MOST_HIDDEN))
        at_once = max(1, _WORLDS_AT_ONCE // self._worlds)
        for part in np.split(rows, range(at_once, len(rows), at_once)) if len(rows) else ():
            evidence = self._evidence(observations[part], keys[part], tried[part], actions[part])
            needed = _DOUBT + _TRUST * gaps[part].clip(max=_WIDEST_GAP)
            margins = np.where(tried[part], evidence - needed, -1)
            actions[part] = np.where(margins.max(axis=1) > 0, margins.argmax(axis=1), actions[part])
        return actions

    def _evidence(self, observations: Array, keys: Array, tried: Array, usual: Array) -> Array:
        """The evidence that each move in `tried` beats the `usual` one, as [position, action].

        That is its mean advantage over the root mean square, times the effective number of worlds.
        """
        starts = Games.of(
            Games.from_observation(observation, self.rules, worlds=1, seed=int(key))
            for observation, key in zip(observations, keys, strict=True)
        )
        keys, opponents = child_keys(keys, np.array(3)), self._opponents
        games, start, weight, copies = weighted_worlds(
            starts, keys, opponents, self._worlds, self._proposal_epsilon, merge=self._merge
        )
        world, move = tried[start].nonzero()
        values = action_values(games[world], move, opponents, self._rollout_policy, aim="lead")
        gain = values - values[move == usual[start[world]]][world]

        share = weight / np.bincount(start, weight)[start]
        cell, cells = start[world] * ACTIONS + move, len(starts) * ACTIONS
        mean, square = (np.bincount(cell, share[world] * gain**power, cells) for power in (1, 2))
        worlds = 1 / np.bincount(start, share**2 / copies)
        size = np.where(square > 0, square**0.5, 1)
        return (worlds.repeat(ACTIONS) * mean / size).reshape(tried.shape)
