"""`search-v2`: play each move out in likely worlds, and overrule the network on evidence."""

import copy
from typing import Any, NamedTuple

import numpy as np

from fantan_env import Games, slices
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys
from fantan_env.notation import ACTIONS

from ..agent import Agent, trusted
from .worlds import Opponent, likely_worlds

_SHARPNESS, _STRAY = 3.0, 0.01
_WORLDS_AT_ONCE = 32_768
_MOST_HIDDEN = 21  # with more cards than this hidden, play-outs are slow and mostly noise
_WIDEST_GAP = 12.0  # a move so many logits behind the network's favourite is not tried,
_FEW_HIDDEN = 8  # until so few cards are hidden that trying it costs next to nothing
# The evidence needed to overrule the network, and more for each unit of logit that it is sure by.
# Evidence is a move's mean gain over its root mean square, for each world: it has no unit.
_DOUBT, _TRUST = 2.0, 0.5


class Findings(NamedTuple):
    """Each move's gain over the network's, as [position, action]."""

    mean: Array
    size: Array  # its root mean square
    worlds: Array  # [position, 1]: how many independent worlds the weighted ones are worth


@trusted
class Lookahead(Agent):
    """Searches so many `worlds` with a network, which takes its likeliest move unless shown better.

    The `opponent`'s agent explains the other seats' moves and plays them out. `then` makes the
    searcher's own later moves. By default the network does both.
    """

    slow = True

    def __init__(
        self,
        network: Agent,
        worlds: int,
        opponent: Agent | Opponent | None = None,
        then: Agent | None = None,
    ) -> None:
        super().__init__(network.rules)
        self._prior, self._worlds = sampling(network), worlds
        others = opponent.agent if isinstance(opponent, Opponent) else opponent or network
        self._seated = [then or network] + [others] * (self.rules.players - 1)
        if not isinstance(opponent, Opponent):
            opponent = Opponent(sampling(others), 1.0 if draws(others) else _SHARPNESS, _STRAY)
        self._opponent = opponent
        self.thread_safe = all(agent.thread_safe for agent in (network, *self._seated))

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        with np.errstate(divide="ignore"):
            logits = np.log(self._prior.probabilities(observations, masks))
        actions, gaps = logits.argmax(axis=1), logits.max(axis=1, keepdims=True) - logits
        hidden = observations[:, slices(self.rules)["hand_sizes"]][:, 1:].sum(axis=1)
        tried = np.where(hidden[:, None] <= _FEW_HIDDEN, masks != 0, gaps < _WIDEST_GAP)
        rows = np.flatnonzero((tried.sum(axis=1) > 1) & (hidden <= _MOST_HIDDEN))
        at_once = max(1, _WORLDS_AT_ONCE // self._worlds)
        for part in np.split(rows, range(at_once, len(rows), at_once)) if len(rows) else ():
            found = self.findings(observations[part], keys[part], tried[part], actions[part])
            evidence = found.worlds * found.mean / np.where(found.size > 0, found.size, 1)
            needed = _DOUBT + _TRUST * gaps[part].clip(max=_WIDEST_GAP)
            margins = np.where(tried[part], evidence - needed, -1)
            actions[part] = np.where(margins.max(axis=1) > 0, margins.argmax(axis=1), actions[part])
        return actions

    def findings(self, observations: Array, keys: Array, tried: Array, usual: Array) -> Findings:
        """Play out the moves marked in `tried`, among which is each position's `usual` one."""
        starts = Games.of(
            Games.from_observation(observation, self.rules, worlds=1, seed=int(key))
            for observation, key in zip(observations, keys, strict=True)
        )
        keys, merge = child_keys(keys, np.array(3)), not any(map(draws, self._seated))
        games, start, weight, copies = likely_worlds(
            starts, keys, self._opponent, self._worlds, merge=merge
        )
        world, move = tried[start].nonzero()
        values = games[world].value_deal(self._seated, move)
        if self.rules.series_to and self.rules.reward_mode == "win":
            values = values - values.mean(axis=1, keepdims=True)  # It is the lead that counts.
        gain = values[:, 0] - values[move == usual[start[world]], 0][world]

        share = weight / np.bincount(start, weight)[start]
        cell, cells = start[world] * ACTIONS + move, len(starts) * ACTIONS
        mean, square = (np.bincount(cell, share[world] * gain**power, cells) for power in (1, 2))
        worlds = 1 / np.bincount(start, share**2 / copies)
        return Findings(
            mean.reshape(tried.shape), square.reshape(tried.shape) ** 0.5, worlds[:, None]
        )


def sampling(network: Any) -> Agent:
    """A network's twin that draws its moves, so that its probabilities are its softmax."""
    twin = copy.copy(network)
    twin._sample = True
    return twin


def draws(agent: Agent) -> bool:
    """Whether an agent may draw its moves. Only a network is known not to."""
    return getattr(agent, "_sample", True)
