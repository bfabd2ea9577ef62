"""The interface that every player has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, MalformedError, PolicyError
from fantan_env.game.checks import checked_actions
from fantan_env.game.keys import checked_seed, child_key, child_keys
from fantan_env.notation import ACTIONS, CARDS, PASS
from fantan_env.observation.layout import Observation, layout_of
from fantan_env.observation.reading import masks_of
from fantan_env.rules import Rules

from .foreign import ask_each, blamed, borrowed_generators


class Agent:
    """A player. It sees an observation and nothing else, and keeps no state of the game.

    A subclass defines one of `act`, `act_batch` and `choose`, and may define `probabilities`.
    Wherever it sits, its moves are checked, and its draws from `random`, NumPy or torch are seeded.
    """

    name = "agent"
    sha256: str | None = None  # of the file that it came from
    sees_forced_turns = False  # whether it is asked even when it has only one legal action
    thread_safe = True  # a subclass outside this package must say so for itself
    slow = False  # takes milliseconds for a move, so it is evaluated in small pieces
    bot_style: int | None = None
    salt = 0

    _foreign = False
    _seed: int | None = None  # drawn at the first move, so that copies made before then differ
    _calls = 0

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not cls._foreign and not cls.__module__.startswith(f"{__package__}."):
            cls._foreign, cls.bot_style = True, None
            cls.thread_safe = vars(cls).get("thread_safe", False)

    def seed(self, seed: int | None) -> None:
        """Restart the random numbers that `act` and `act_batch` use."""
        self._seed, self._calls = None if seed is None else checked_seed(seed), 0
        self.salt = 0 if self._seed is None else child_key(self._seed, 0)

    def act(self, observation: Observation, mask: Array | None = None) -> int:
        """The action for a PettingZoo observation, or for an observation array and its mask."""
        return int(self.act_batch(*_as_rows(*_parts(observation, mask)))[0])

    def act_batch(self, observations: Observation, masks: Array | None = None) -> Array:
        """An action for each row. A finished game's is the pass."""
        observations, masks = self.checked(observations, masks)
        if self._seed is None:
            self._seed = checked_seed(None)
        self._calls += 1
        keys = child_keys(child_key(self._seed, self._calls), np.arange(len(masks)))
        live = ~self._finished(observations, masks)
        if live.all():
            return self._vetted(self.choose, observations, masks, keys)
        actions = np.full(len(masks), PASS)
        actions[live] = self._vetted(self.choose, observations[live], masks[live], keys[live])
        return actions

    def probabilities(self, observations: Observation, masks: Array | None = None) -> Array:
        """How likely it is to take each action, as [row, 53]: one-hot, unless it draws its moves.

        One observation gives one row, as [53]. An agent that cannot know raises `FanTanError`.
        """
        observations, masks = _parts(observations, masks)
        if layout_of(self.rules).array_in(observations).ndim == 1:
            return self.probabilities(*_as_rows(observations, masks))[0]
        return self.chances(*self.checked(observations, masks))

    @property
    def knows_probabilities(self) -> bool:
        """Whether `probabilities` gives an answer."""
        return self._defines("chances") or self._defines("probabilities")

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        """`act_batch` on checked arrays, with any randomness taken from each row's key."""
        if not self._defines("act"):
            raise FanTanError(f"{type(self).__name__} must define act, act_batch or choose")
        return self._one_by_one(observations, masks, keys)

    def chances(self, observations: Array, masks: Array) -> Array:
        """`probabilities` on checked arrays."""
        raise FanTanError(
            f"{self.name} cannot know its probabilities; ask it for moves, or give it a "
            "probabilities(observations, masks) method"
        )

    def decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """What a table calls: legal actions from whichever method is defined, or `PolicyError`."""
        ways = {"choose": self.choose, "act_batch": self._by_batch, "act": self._one_by_one}
        own = next(name for kind in type(self).__mro__ for name in ways if name in vars(kind))
        return self._vetted(ways[own] if self._foreign else self.choose, observations, masks, keys)

    def checked(self, observations: Observation, masks: Array | None) -> tuple[Array, Array]:
        """Rows of observations and masks, as arrays that compiled code may safely read."""
        layout = layout_of(self.rules)
        observations, masks = _parts(observations, masks)
        seen = layout.checked(observations, rows=True)
        masks = masks_of(self.rules, seen) if masks is None else masks
        if np.shape(masks) != (len(seen), ACTIONS):
            wanted = (len(seen), ACTIONS)
            raise MalformedError(f"expected masks of shape {wanted}, not {np.shape(masks)}")
        allowed = np.array(masks, bool, order="C")
        allowed[self._finished(seen, allowed), PASS] = True
        if not allowed.any(axis=1).all():
            raise MalformedError("a mask allows no action: that seat is not to move")
        if (
            allowed[:, :CARDS] > seen[:, layout.slices["hand"]] & seen[:, layout.slices["open"]]
        ).any():
            raise MalformedError("a mask allows a card that its observation cannot play")
        return seen, allowed.view(np.int8)

    def _finished(self, observations: Array, masks: Array) -> Array:
        movers = observations[:, layout_of(self.rules).slices["to_move"]]
        idle = np.logical_not(movers.any(axis=1))
        idle[idle] = np.logical_not(masks[idle, :CARDS].any(axis=1))
        return idle

    def _by_batch(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.act_batch(observations, masks)

    def _one_by_one(self, observations: Array, masks: Array, keys: Array) -> Array:
        return ask_each(self.name, self.act, observations, masks, keys)

    def _vetted(self, choose: Any, observations: Array, masks: Array, keys: Array) -> Array:
        if not len(masks):
            return np.empty_like(keys)
        if not self._foreign:
            actions = choose(observations, masks, keys)
        else:
            with borrowed_generators(keys[0]), blamed(self.name, 0):
                answer = choose(observations.copy(), masks.copy(), keys)
            with blamed(self.name, 0, bad_action=True):
                actions = checked_actions(answer, keys.shape)
        for row in np.flatnonzero(masks[np.arange(len(masks)), actions] == 0)[:1]:
            allowed = np.flatnonzero(masks[row]).tolist()
            legal = ", ".join(f"{action} ({self.rules.name(action)})" for action in allowed)
            message = f"{self.name} chose the illegal action {actions[row]}; it could play {legal}"
            raise PolicyError(message, int(row))
        return actions

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Agent, method)

    def __repr__(self) -> str:
        return f"<{self.name} under {self.rules}>"


def one_hot(actions: Array) -> Array:
    """The probabilities of an agent that is sure to take these actions."""
    return np.eye(ACTIONS)[actions]


def _parts(observations: Any, masks: Array | None) -> tuple[Any, Array | None]:
    if masks is None and isinstance(observations, Mapping):
        masks = observations.get("action_mask")
    return observations, masks


def _as_rows(observation: Observation, mask: Array | None) -> tuple[Array, Array | None]:
    array = observation["observation"] if isinstance(observation, Mapping) else observation
    return np.asarray(array)[None], None if mask is None else np.asarray(mask)[None]
