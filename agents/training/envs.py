"""The vectorised environment that training plays in. Unlike the public ones, it can show hands."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from scipy.special import softmax
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, IllegalMoveError
from fantan_env.game import checks
from fantan_env.game.driver import CALLER, FINISHED, Driver, PlayerProtocol
from fantan_env.game.games import Games, games_at
from fantan_env.game.keys import Stream, episode_keys
from fantan_env.notation import PASS
from fantan_env.rules import Rules

from ..network.inputs import NOBODY, choices_of
from ..players.bots import Bot
from .config import Config

PayoffFunction = Callable[[Games, int], Array]  # of finished games, and a key for what it draws

_MOST_REDEALS = 1000
_SAMPLE = 1024  # games of random play, which set the scale of the rewards
_BOUNDS = {"features": (-np.inf, np.inf), "choices": (NOBODY, PASS)}


@dataclasses.dataclass(frozen=True)
class Positions:
    """Tables with every hand open, as the critic is shown them."""

    rules: Rules
    tables: Array
    learning: Array  # [n, players]: whether each seat is the learner's
    # Whether a deal has just ended. The next one's cards are luck that no move is credited with.
    undealt: Array

    @functools.cached_property
    def movers(self) -> Array:
        return self.tables["seat"].astype(np.int64)

    @property
    def over(self) -> Array:
        return self.tables["over"] != 0

    @property
    def scores(self) -> Array:
        return self.tables["scores"][:, : self.rules.players]

    def choices(self) -> Array:
        """The legal action on each arm, or NOBODY, and then the pass."""
        return choices_of(self.rules, self.tables)

    def hands(self) -> Array:
        """Whether each seat, counted from the mover, holds each card: [n, players, 52]."""
        seats = self.by_place(np.tile(np.arange(self.rules.players), (len(self.tables), 1)))
        return games_at(self.rules, self.tables).hands()[np.arange(len(seats))[:, None], seats]

    def after(self, rows: Array, actions: Array) -> "Positions":
        """Where each of these moves leads, once any forced turns have been taken."""
        tables = self.tables.take(rows)
        Driver(self.rules, tables).advance(np.arange(len(tables)), actions)
        undealt = tables["deals_finished"] != self.tables["deals_finished"][rows]
        return Positions(self.rules, tables, self.learning[rows], undealt)

    def by_place(self, by_seat: Array) -> Array:
        """Rows with a value for each seat, turned to begin with the mover's."""
        return rotated(by_seat, self.movers)

    def by_seat(self, by_place: Array) -> Array:
        return rotated(by_place, -self.movers)


def rotated(rows: Array, by: Array) -> Array:
    """Each row, beginning from its column `by`."""
    size = rows.shape[1]
    orders = (np.arange(size) + np.arange(size)[:, None]) % size
    return rows.take(orders.take(by, axis=0) + size * np.arange(len(rows))[:, None])


class TrainingEnv(VecEnv):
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
        payoff: PayoffFunction | None = None,
        rank: int = 0,
    ) -> None:
        self.config, self._actor, self._seed, self._rank = config, actor, config.seed, rank
        self.rules, self.num_envs = config.rules, config.tables
        self.driver = Driver(self.rules, self.num_envs)
        self.episodes, self._lengths = np.zeros((2, self.num_envs), np.int64)
        self.shaper = RewardShaper(self.rules, payoff)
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
        if any(self._options) or self._seeds[0] is not None:
            raise FanTanError("training deals its own cards; for given deals, use FanTanVecEnv")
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


class RewardShaper:
    """Scales rewards to about unit size, and pays for winning a series as it grows likelier.

    That is potential-based shaping (Ng, Harada and Russell, 1999): the payments add up to the real
    reward, so the best policy is the same. A user's `payoff` takes the place of every reward, and
    is paid at the end.
    """

    def __init__(self, rules: Rules, payoff: PayoffFunction | None = None) -> None:
        self._rules, self._payoff = rules, payoff
        if payoff:
            payoffs = payoff(_random_games(rules), 0)
            # Every game pays it once, so taking its mean away changes no move's advantage.
            self._usual, self.scale = payoffs.mean(), float(payoffs.std()) or 1.0
            return
        self._is_race = rules.series_to is not None and rules.reward_mode == "win"
        deals = _random_games(dataclasses.replace(rules, series_to=None, reward=rules.reward_mode))
        self._pace = deals.scores.mean()
        spread = (self._prospects(deals.scores) if self._is_race else deals.returns()).std()
        self.scale = float(spread) or 1.0

    def returns(self, positions: Positions) -> Array:
        """Each seat's real rewards so far."""
        if not self._payoff:
            return games_at(self._rules, positions.tables).returns()
        returns = np.zeros(positions.learning.shape)
        if len(ended := positions.tables.take(np.flatnonzero(positions.over))):
            key = int(ended["key"][0]) % 2**63
            returns[positions.over] = self._payoff(games_at(self._rules, ended), key)
        return returns

    def earned(self, positions: Positions) -> Array:
        """All that each seat has been paid so far."""
        earned = self.returns(positions)
        if self._payoff:
            earned[positions.over] -= self._usual
        elif self._is_race:
            earned += np.where(positions.over[:, None], 0, self._prospects(positions.scores))
        return (earned / self.scale).astype(np.float32)

    def _prospects(self, scores: Array) -> Array:
        """A rough guess at each seat's final reward. Leads count for more as the end nears."""
        assert self._rules.series_to
        to_go = np.maximum(self._rules.series_to - scores.max(axis=1, keepdims=True), self._pace)
        chances = softmax(-scores / np.sqrt(self._pace * to_go), axis=1)
        players = self._rules.players
        return (players * chances - 1) / (players - 1)


def _random_games(rules: Rules) -> Games:
    """The ends of some games of random play."""
    driver = Driver(rules, _SAMPLE)
    driver.seat([Bot(rules, "random")])
    driver.deal(driver.rows, episode_keys(Stream.PLAY, 0, driver.rows, driver.rows))
    driver.advance(driver.rows)
    return games_at(rules, driver.tables)
