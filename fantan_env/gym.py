"""The Gymnasium environments: one seat against opponents, at one table or at many."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from . import checks, spaces
from .core.state import Array
from .errors import FanTanError, whole_number
from .one_seat import OneSeat
from .render import RENDER_METADATA, Renderer
from .rules import Rules, resolve_rules

Info = dict[str, Any]


class FanTanGym(gymnasium.Env[Array, Any]):
    """Each of the learner's turns is a step. Its seat is drawn at each reset, unless given."""

    metadata = dict(RENDER_METADATA)  # noqa: RUF012

    def __init__(
        self,
        *,
        opponents: Any = "heuristic",
        seat: int | None = None,
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space()
        self._renderer = Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._table = OneSeat(
            self.rules, 1, opponents, seat=seat, on_illegal=on_illegal, forced_turns=True
        )
        self._needs_reset = True

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        given = checks.checked_deal(self.rules, options)
        if seed is not None:
            self._table.reseed(seed)
            super().reset(seed=int(seed))
        self._table.deal(self._table.seated.rows, given)
        self._needs_reset = False
        return self._observe()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        actions = np.array([checks.checked_action(action)])
        if self._needs_reset:
            raise FanTanError("no episode is in progress; call reset()")
        rewards, done = self._table.step(self._table.seated.rows, actions)
        self._needs_reset = bool(done[0])
        observation, info = self._observe()
        return observation, float(rewards[0]), self._needs_reset, False, info

    def _observe(self) -> tuple[Array, Info]:
        observations, masks = self._table.observe()
        if self.render_mode == "human":
            self.render()
        return observations[0], {"action_mask": masks[0], "seat": int(self._table.seats[0])}

    def action_masks(self) -> Array:
        """The legal actions, under the name that sb3-contrib looks for."""
        return self._table.action_masks()[0]

    def render(self) -> Any:
        """The table from the learner's seat."""
        table = self._table
        return self._renderer.render(self.rules, table.seated.tables[0], int(table.seats[0]))

    def close(self) -> None:
        self._renderer.close()


class FanTanVector(VectorEnv):
    """`FanTanGym` at many tables. The step after an episode ends ignores its action and deals."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponents: Any = "heuristic",
        seat: int | None = None,
        on_illegal: str = "forfeit",
        render_mode: None = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        if render_mode is not None:
            raise FanTanError("to render, pass vectorization_mode='sync' or use gymnasium.make")
        self.rules = resolve_rules(rules, rule_keywords)
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.single_observation_space = spaces.observation_space(self.rules)
        self.single_action_space = spaces.action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._tables = OneSeat(
            self.rules,
            self.num_envs,
            opponents,
            seat=seat,
            on_illegal=on_illegal,
            forced_turns=True,
        )
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        given = checks.checked_deal(self.rules, options)
        if seed is not None:
            self._tables.reseed(seed)
            super().reset(seed=int(seed))
        self._tables.deal(self._tables.seated.rows, given)
        self._ended[:] = False
        return self._observe()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        actions = checks.checked_actions(actions, (self.num_envs,))
        rewards, done = self._tables.step(self._tables.seated.rows, actions)
        self._tables.deal(np.flatnonzero(self._ended))
        self._ended = done & ~self._ended
        observations, info = self._observe()
        return observations, rewards, self._ended.copy(), np.zeros_like(done), info

    def _observe(self) -> tuple[Array, Info]:
        observations, masks = self._tables.observe()
        info = {"action_mask": masks, "seat": self._tables.seats.copy()}
        # Gymnasium marks which tables each key is present for.
        return observations, info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}

    def action_masks(self) -> Array:
        return self._tables.action_masks()
