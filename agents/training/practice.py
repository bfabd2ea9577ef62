"""The tables that training plays at. Unlike the public environments, these can show every hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, IllegalMoveError
from fantan_env.game import checks
from fantan_env.game.driver import CALLER, FINISHED, Driver, PlayerProtocol
from fantan_env.game.keys import Stream, episode_keys
from fantan_env.notation import PASS

from ..network.inputs import NOBODY
from .config import Config
from .hooks import Payoff
from .positions import Positions
from .rewards import Shaper

_MOST_REDEALS = 1000
_BOUNDS = {"features": (-np.inf, np.inf), "choices": (NOBODY, PASS)}


class PracticeTables(VecEnv):
    """Each step is one real choice at every table, by whichever of the learner's seats has it.

    An action is an arm, or the pass. An observation has the `features` that the actor reads, and
    the card on offer for each action as `choices`. The reward is the mover's own, and `rewards`
    has every seat's. An episode's `r` is the return of seat 0, which is always the learner's.
    """

    render_mode = None

    def __init__(
        self,
        config: Config,
        actor: Any,
        opponents: Sequence[PlayerProtocol],
        payoff: Payoff | None = None,
        rank: int = 0,
    ) -> None:
        self.config, self._actor, self._seed, self._rank = config, actor, config.seed, rank
        self.rules, self.num_envs = config.rules, config.tables
        self.driver = Driver(self.rules, self.num_envs)
        self.episodes, self._lengths = np.zeros((2, self.num_envs), np.int64)
        self.shaper = Shaper(self.rules, payoff)
        self.seat(opponents)
        self._deal(self.driver.rows)
        seen = self.observe()
        self._nothing = {name: np.zeros_like(rows[0]) for name, rows in seen.items()}
        spaces: dict[str, Any] = {
            name: Box(*_BOUNDS[name], row.shape, row.dtype) for name, row in self._nothing.items()
        }
        super().__init__(self.num_envs, Dict(spaces), Discrete(2 * self.rules.suits + 1))

    def seat(self, opponents: Sequence[PlayerProtocol]) -> None:
        """Fill every seat but the first, from the next move on. With nobody, it is self-play."""
        picks = np.zeros_like(self.driver.seating)
        if opponents:  # The dealer is random, so seat 0 is as good as any.
            draws = np.random.default_rng([self._seed, self._rank])
            picks[:, 1:] = draws.integers(len(opponents), size=picks[:, 1:].shape) + 1
        self.driver.seat([None, *opponents], picks=picks)

    def seat_rival(self, rival: PlayerProtocol) -> None:
        """In self-play, give every second seat at the pool's share of the tables to a rival."""
        tables = slice(round(self.config.pool_share * self.num_envs))
        self.driver.seat([None, rival], tables, np.arange(self.rules.players) % 2)

    def positions(self) -> Positions:
        """The tables as they stand, until the next step."""
        learning = self.driver.seating == CALLER
        return Positions(self.rules, self.driver.tables, learning, np.zeros(self.num_envs, bool))

    def reset(self) -> dict[str, Array]:
        if any(self._options):
            raise FanTanError("training deals its own cards; for given deals, use FanTanVecEnv")
        if self._seeds[0] is not None:
            self._seed, self.episodes[:] = self._seeds[0], 0
        self._reset_seeds()
        self._deal(self.driver.rows)
        self._stagger()
        return self.observe()

    def step_async(self, actions: Array) -> None:
        self._actions = checks.checked_actions(actions, (self.num_envs,))

    def step_wait(self) -> VecEnvStepReturn:
        driver, before = self.driver, self.positions()
        legal = self.action_masks()
        if self._actions.max() >= legal.shape[1] or not legal[driver.rows, self._actions].all():
            raise IllegalMoveError("each action must be one that action_masks() allows")
        movers, had = before.movers, self.shaper.earned(before)
        driver.advance(driver.rows, self.choices[driver.rows, self._actions])
        after = self.positions()
        self.rewards, done = self.shaper.earned(after) - had, after.over
        self._lengths += 1

        ended = np.flatnonzero(done)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        figures = ended, self.shaper.returns(after)[ended, 0], self._lengths[ended]
        for row, total, length in zip(*(one.tolist() for one in figures), strict=True):
            infos[row] = {
                "terminal_observation": dict(self._nothing),  # Nobody is left to move.
                "TimeLimit.truncated": False,
                "episode": {"r": total, "l": length},
            }
        self._deal(ended)
        return self.observe(), self.rewards[driver.rows, movers], done, infos

    def action_masks(self) -> Array:
        return self.choices != NOBODY

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> Any:
        if method_name != "action_masks":
            raise FanTanError(f"the tables are one batch, with no method {method_name!r} each")
        masks = self.action_masks()
        return masks if indices is None else masks[list(self._get_indices(indices))]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        route = "set model.opponents, or " * (attr_name == "opponents")
        raise FanTanError(
            f"{attr_name} cannot be set during a run; {route}begin another from it, with init="
        )

    def _deal(self, rows: Array) -> None:
        """Deal until each table has a choice. A deal with none has nothing to teach."""
        self._lengths[rows] = 0
        for _ in range(_MOST_REDEALS):
            if not len(rows):
                return
            numbers = rows + self._rank * self.num_envs  # among all the workers' tables
            keys = episode_keys(Stream.PLAY, self._seed, numbers, self.episodes[rows])
            if self.driver.has_sittings:
                self.driver.begin_sitting(rows, keys, self.episodes[rows])
            self.episodes[rows] += 1
            self.driver.deal(rows, keys)
            self.driver.advance(rows)
            rows = rows[self.driver.waiting_for[rows] == FINISHED]
        raise FanTanError(f"there is nothing to learn: {self.rules} hardly ever offer a choice")

    def _stagger(self) -> None:
        """Play some random cards, so that a rollout is not all from one stage of the deal."""
        draws = np.random.default_rng([self._seed, self.episodes.sum(), self._rank])
        choices_in_a_deal = self.rules.deck_size * (self.driver.seating == CALLER).mean() / 2
        starts = draws.random(self.num_envs) * choices_in_a_deal
        for turn in range(1, int(choices_in_a_deal)):
            rows, choices = np.flatnonzero(starts > turn), self.positions().choices()[:, :-1]
            picks = ((choices != NOBODY) * (1 + draws.random(choices.shape))).argmax(1)
            self.driver.advance(rows, choices[rows, picks[rows]])
            self._deal(np.flatnonzero(self.driver.waiting_for == FINISHED))

    def observe(self) -> dict[str, Array]:
        positions = self.positions()
        self.choices = positions.choices()
        return {"features": self._actor.read(positions.tables), "choices": self.choices.copy()}
