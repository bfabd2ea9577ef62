"""The Gymnasium environments: one seat against opponents, at one table or at many."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .arrays import Array
from .envs.action_codes import DEAL
from .envs.choices import ChoiceTables
from .envs.single_agent import SingleAgentEnv, TimeStep
from .errors import FanTanError, MalformedError, unknown, whole_number
from .game import checks
from .game.game import Game
from .render.renderer import RENDER_METADATA

__all__ = ["FanTanChoiceGym", "FanTanChoiceVector", "FanTanGym", "FanTanVector"]

Info = dict[str, Any]

_UNKNOWN_SEED = -1  # Gymnasium's `np_random_seed` for a generator that was set


class _GymnasiumBase(SingleAgentEnv):
    """What the single and the vector environment share."""

    _shows_choices = False  # if so, it skips forced turns, and `info` needs no mask
    _followed: np.random.Generator | None = None
    _np_random: np.random.Generator | None
    np_random: Any
    np_random_seed: Any

    def _take_keywords(self, size: int, keywords: dict[str, Any]) -> None:
        for name, route in (("seed", "pass it to reset"), ("render_seat", "it is the learner's")):
            if name in keywords:
                raise FanTanError(f"a Gymnasium environment takes no {name}=: {route}")
        self._make_tables(size, {"skip_forced": self._shows_choices} | keywords)

    def _follow_np_random(self, seeded: bool) -> None:
        """With no seed, the shuffles come from a generator that was set, or `np_random_seed`."""
        if not seeded and self._np_random is not self._followed:
            self._tables.reseed(None)
        if not self._tables.is_seeded:
            seed = self.np_random_seed
            if seed == _UNKNOWN_SEED:
                seed = int(self.np_random.integers(2**63))
            self._tables.seed_the_rest(seed)
        self._followed = self._np_random


class FanTanGym(_GymnasiumBase, gymnasium.Env[Array, Any]):
    """Each of the learner's turns is a step. Its seat is drawn at each reset, unless given.

    The keywords are `opponents`, `seat`, `sitting`, `skip_forced`, `on_illegal`, `render_mode` and
    the rules.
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
        return self.games[0]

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
        action = checks.checked_action(action, self._tables.highest_action)
        if self._needs_reset:
            raise FanTanError("no episode is in progress; call reset()")
        seen = self._tables.step_alone(action)
        done = self._needs_reset = seen.done.item()
        return seen.observations[0], seen.rewards.item(), done, False, self._info(seen)

    def _info(self, seen: TimeStep) -> Info:
        if self._renderer.mode == "human":
            self.render()
        info: Info = {} if self._shows_choices else {"action_mask": seen.masks[0]}
        info["seat"] = self._seat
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


@checks.fixed_when_made("num_envs", "max_episode_steps")
class FanTanVector(_GymnasiumBase, VectorEnv):
    """`FanTanGym` at many tables. It takes the keywords of Gymnasium's `SyncVectorEnv` too.

    Its arrays are always fresh, whatever `copy` says.
    """

    num_envs: int
    metadata = {  # noqa: RUF012
        **RENDER_METADATA,
        "render_modes": ["ansi", "rgb_array"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        copy: bool = True,
        observation_mode: str = "same",
        disable_env_checker: bool = True,
        **keywords: Any,
    ) -> None:
        window = keywords.get("render_mode") == "human"
        if window or observation_mode != "same" or not disable_env_checker:
            raise FanTanError(
                "for a window, another observation_mode or Gymnasium's checker, "
                "pass vectorization_mode='sync'"
            )
        modes = [mode.value for mode in AutoresetMode]
        if getattr(autoreset_mode, "value", autoreset_mode) not in modes:
            raise FanTanError(unknown("autoreset_mode", autoreset_mode, modes))
        self.metadata = self.metadata | {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self._take_keywords(num_envs, keywords)
        self.num_envs = self._tables.size
        self.single_observation_space = self._tables.observation_space
        self.single_action_space = self._tables.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._most_steps = None
        if max_episode_steps not in (None, -1):  # Gymnasium's two ways to ask for no limit
            self._most_steps = whole_number("max_episode_steps", max_episode_steps, 1)
        self._ended, self._steps = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, int)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """When a finished table is dealt again."""
        return self.metadata["autoreset_mode"]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """Deal every table, or those in `options["reset_mask"]`.

        With a list of seeds, each table plays as a single environment would with its seed.
        """
        given = checks.checked_options(self.rules, options, "reset_mask")
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise MalformedError(f"reset_mask must be {self.num_envs} booleans")
        rows = np.flatnonzero(chosen)
        self._tables.require_reset(np.flatnonzero(~chosen))
        if seed is not None:
            self._tables.reseed(seed, rows)
            if not isinstance(seed, Sequence | np.ndarray):
                super().reset(seed=int(seed))
            else:
                self.np_random = self.np_random  # which says that no one seed gives these tables
        self._follow_np_random(seeded=seed is not None)
        seen = self._tables.deal(rows, [given])
        self._ended[rows] = self._steps[rows] = 0
        return seen.observations, self._info(seen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        tables, ended = self._tables, self._ended
        if self.autoreset_mode == AutoresetMode.DISABLED and ended.any():
            raise FanTanError(f"table {ended.argmax()} has ended; reset it with a reset_mask")
        if self._most_steps:  # A truncated table's action is not read, though its game could go on.
            rows = np.flatnonzero(~ended)
            actions = checks.checked_actions(actions, ended.shape, tables.highest_action)
            codes = tables.codes(actions[rows], rows)
        else:
            codes = tables.codes(actions)
        codes[ended] = DEAL
        seen = tables.advance(codes)
        terminated, truncated = seen.done & ~ended, np.zeros_like(ended)
        if self._most_steps:
            self._steps = np.where(ended, 0, self._steps + 1)
            truncated = self._steps >= self._most_steps
        self._ended = terminated | truncated
        observations, info = seen.observations, self._info(seen)
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._ended.any():
            observations, info = self._deal_again(observations, info)
        return observations, seen.rewards, terminated, truncated, info

    def _deal_again(self, last_observations: Array, last_info: Info) -> tuple[Array, Info]:
        ended, final = self._ended, np.full(self.num_envs, None)
        for row in np.flatnonzero(ended):
            final[row] = last_observations[row]
        seen = self._tables.deal(np.flatnonzero(ended))
        self._ended, self._steps[ended] = np.zeros_like(ended), 0
        last = _marked({key: last_info[key] for key in last_info if key[0] != "_"}, ended)
        finals = _marked({"final_obs": final, "final_info": last}, ended)
        return seen.observations, self._info(seen) | finals

    def _info(self, seen: TimeStep) -> Info:
        info = {} if self._shows_choices else {"action_mask": seen.masks}
        info["seat"] = self._tables.seats
        if self.sitting:
            info["place_in_sitting"] = self._tables.places_in_sitting
        return _marked(info, np.ones(self.num_envs, bool))

    def action_masks(self) -> Array:
        """The legal actions at each table, as booleans."""
        return self._tables.action_masks()

    def render(self) -> tuple[Any, ...]:
        """Each table from its learner's seat."""
        return tuple(self._rendered())

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """What a method or an attribute of the single environment gives, for each table."""
        if name in ("action_masks", "render"):
            return tuple(getattr(self, name)(*arguments, **keywords))
        if name == "np_random_seed":  # The batch's seed would not replay one table by itself.
            return (_UNKNOWN_SEED,) * self.num_envs
        if name in ("render_mode", "metadata", "spec", "np_random"):
            return (getattr(self, name),) * self.num_envs
        return tuple(self._tables.get_each(name))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Change `opponents`, `seat` or `on_illegal`: a list has a value for each table."""
        if not isinstance(values, list | tuple):
            return self._tables.set_each(name, values, self._tables.rows)
        if len(values) != self.num_envs:
            raise FanTanError(f"got {len(values)} values of {name} for {self.num_envs} tables")
        for row, value in enumerate(values):
            self._tables.set_each(name, value, np.array([row]))
        return None


class FanTanChoiceGym(FanTanGym):
    """`FanTanGym` in the choice view: each step is a choice, and every action is legal.

    An episode in which the learner never has a choice is a single step, whose action is not read.
    """

    _new_tables, _shows_choices = ChoiceTables, True


class FanTanChoiceVector(FanTanVector):
    """`FanTanChoiceGym` at many tables."""

    _new_tables, _shows_choices = ChoiceTables, True


def _marked(info: Info, present: Array) -> Info:
    """Gymnasium marks which tables each key is present for."""
    return info | {f"_{key}": present.copy() for key in info}
