"""The interface that every player has."""

from collections.abc import Mapping

import numpy as np

from fantan_env.checks import checked_seed
from fantan_env.core.chance import derive, fill_with_children
from fantan_env.core.state import Array
from fantan_env.errors import FanTanError, MalformedError
from fantan_env.notation import ACTIONS, CARDS
from fantan_env.observation.layout import layout_of
from fantan_env.rules import Rules


class PolicyError(FanTanError):
    """A supplied policy raised, or gave an action that cannot be played."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row  # of the batch that it was asked about
        self.record: str | None = None  # of the game so far, if the evaluator was running it


class Agent:
    """A player. It sees an observation and nothing else, and keeps no state of the game."""

    name = "agent"
    sha256: str | None = None  # of the file that it came from
    sees_forced_turns = False
    thread_safe = True
    slow = False  # takes milliseconds for a move, so it is evaluated in small pieces

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        """Restart the random numbers that `act` and `act_batch` use."""
        self._seed, self._calls = checked_seed(seed), 0

    def act(self, observation: Mapping[str, Array] | Array, mask: Array | None = None) -> int:
        """The action for a PettingZoo observation, or for an observation array and its mask."""
        if isinstance(observation, Mapping):
            observation, mask = observation["observation"], observation["action_mask"]
        if mask is None:
            raise MalformedError("act needs the action mask beside an observation array")
        return int(self.act_batch(np.asarray(observation)[None], np.asarray(mask)[None])[0])

    def act_batch(self, observations: Array, masks: Array) -> Array:
        """An action for each row."""
        observations = layout_of(self.rules).checked(observations, rows=True)
        masks = self._checked_masks(masks, observations)
        self._calls += 1
        keys = np.empty(len(masks), np.int64)
        fill_with_children(derive(self._seed, self._calls), keys)
        return self.choose(observations, masks, keys)

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        """`act_batch` on checked arrays, with any randomness taken from each row's key."""
        raise NotImplementedError

    def _checked_masks(self, masks: Array, observations: Array) -> Array:
        wanted = (len(observations), ACTIONS)
        if np.shape(masks) != wanted:
            raise MalformedError(f"expected masks of shape {wanted}, not {np.shape(masks)}")
        allowed = np.ascontiguousarray(masks, bool)
        if not allowed.any(axis=1).all():
            raise MalformedError("a mask allows no action: that seat is not to move")
        spans = layout_of(self.rules).slices
        playable = observations[:, spans["hand"]] & observations[:, spans["open"]]
        if (allowed[:, :CARDS] > playable).any():
            raise MalformedError("a mask allows a card that its observation cannot play")
        return allowed.view(np.int8)

    def __repr__(self) -> str:
        return f"<{self.name} under {self.rules}>"
