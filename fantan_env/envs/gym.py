"""The Gymnasium environment: one seat against opponents."""

from typing import Any

import gymnasium
import numpy as np

from ..arrays import Array
from ..errors import FanTanError
from ..game import Game, checks
from ..render import RENDER_METADATA
from .attributes import OneSeatAttributes
from .one_seat import Seen

Info = dict[str, Any]

UNKNOWN_SEED = -1  # Gymnasium's `np_random_seed` for a generator that was set


class GymnasiumSeat(OneSeatAttributes):
    """What the single and the vector environment share."""

    _followed: np.random.Generator | None = None
    _np_random: np.random.Generator | None
    np_random: Any
    np_random_seed: Any

    def _take_keywords(self, size: int, keywords: dict[str, Any]) -> None:
        for name, route in (("seed", "pass it to reset"), ("render_seat", "it is the learner's")):
            if name in keywords:
                raise FanTanError(f"a Gymnasium environment takes no {name}=: {route}")
        self._sit_down(size, True, keywords)

    def _follow_np_random(self, seeded: bool) -> None:
        """With no seed, the shuffles come from a generator that was set, or `np_random_seed`."""
        if not seeded and self._np_random is not self._followed:
            self._tables.reseed(None)
        if not self._tables.is_seeded:
            seed = self.np_random_seed
            if seed == UNKNOWN_SEED:
                seed = int(self.np_random.integers(2**63))
            self._tables.seed_the_rest(seed)
        self._followed = self._np_random


class FanTanGym(GymnasiumSeat, gymnasium.Env[Array, Any]):
    """Each of the learner's turns is a step. Its seat is drawn at each reset, unless given.

    The keywords are `opponents`, `seat`, `sitting`, `on_illegal`, `render_mode` and the rules.
    """

    metadata = dict(RENDER_METADATA)  # noqa: RUF012

    def __init__(self, **keywords: Any) -> None:
        self._take_keywords(1, keywords)
        self.observation_space = self._tables.observation_space
        self.action_space = self._tables.action_space
        self._needs_reset, self._seat = True, 0

    @property
    def game(self) -> Game:
        """A copy of the game in progress. Its record begins with the deal in hand."""
        return self._tables.game(0)

    @property
    def last_deal(self) -> Game | None:
        """The latest deal to finish, as `deal_over` gets it. None after a seed or a forfeit."""
        return self._tables.driver.last_deal(0)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        given = checks.checked_options(self.rules, options)
        if seed is not None:
            self._tables.reseed(seed)
            super().reset(seed=int(seed))
        self._follow_np_random(seeded=seed is not None)
        seen = self._tables.deal(self._tables.rows, [given])
        self._needs_reset, self._seat = False, self._tables.seats.item()
        return seen.observations[0], self._info(seen)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        action = checks.checked_action(action)
        if self._needs_reset:
            raise FanTanError("no episode is in progress; call reset()")
        seen = self._tables.step_alone(action)
        done = self._needs_reset = seen.done.item()
        return seen.observations[0], seen.rewards.item(), done, False, self._info(seen)

    def _info(self, seen: Seen) -> Info:
        if self._renderer.mode == "human":
            self.render()
        info = {"action_mask": seen.masks[0], "seat": self._seat}
        if self._tables.sitting:
            info["place_in_sitting"] = self._tables.places_in_sitting.item()
        return info

    def action_masks(self) -> Array:
        """The legal actions, under the name that sb3-contrib looks for."""
        return self._tables.action_masks()[0]

    def render(self) -> Any:
        """The table from the learner's seat."""
        return self._rendered()[0]

    def close(self) -> None:
        self._renderer.close()
