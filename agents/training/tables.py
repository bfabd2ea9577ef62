"""The tables that training plays at. Unlike the public environments, these can show every hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from fantan_env.core.chance import Stream
from fantan_env.core.deal import legal_actions
from fantan_env.core.jit import compiled
from fantan_env.core.state import NOBODY, Array, Packed, pack
from fantan_env.errors import FanTanError
from fantan_env.seated import CALLER, FINISHED, Player, SeatedTables, episode_keys
from fantan_env.threads import spread

from ..network.features import arm_size, feature_size, table_size, write_choices, write_features
from ..sb3 import WholeBatchVecEnv
from .config import Config
from .critic_features import critic_arm_size, critic_table_size, write_critic_features
from .rewards import Shaper

_MOST_REDEALS = 1000


class PracticeTables(WholeBatchVecEnv):
    """Each step is one real choice at every table, by whichever of the learner's seats has it.

    An observation is the actor's features and then the critic's. An action is an arm, or the pass.
    The reward has a column for each seat.
    """

    def __init__(self, config: Config, opponents: Sequence[Player]) -> None:
        self.config, rules = config, config.rules
        self.num_envs, self.arms = config.tables, 2 * rules.suits
        packed = pack(rules)
        self.actor_size = int(feature_size(packed))
        if config.critic_sees_hands:
            self.critic_sizes = int(critic_arm_size(packed)), int(critic_table_size(packed))
            size = self.actor_size + self.arms * self.critic_sizes[0] + self.critic_sizes[1]
        else:
            self.critic_sizes = int(arm_size(packed)), int(table_size(packed))
            size = self.actor_size
        super().__init__(self.num_envs, Box(-np.inf, np.inf, (size,)), Discrete(self.arms + 1))

        self.seated = SeatedTables(rules, self.num_envs, opponents, caller_sees_forced_turns=False)
        self.episodes = np.zeros(self.num_envs, np.int64)
        self._choices = np.zeros((self.num_envs, self.arms + 1), np.int64)
        self._shaper = Shaper(rules, self.num_envs)
        if not config.self_play:
            # The dealer is random, so seat 0 is as good as any.
            others = self.seated.seating[:, 1:]
            others[:] = (
                np.random.default_rng(config.seed).integers(len(opponents), size=others.shape) + 1
            )

    def seat_rival(self, rival: Player) -> None:
        """In self-play, give every second seat at the pool's share of the tables to a rival."""
        self.seated.agents = [rival]
        self.seated.seating[: round(self.config.pool_share * self.num_envs), 1::2] = CALLER + 1

    @property
    def movers(self) -> Array:
        return self.seated.tables["seat"].copy()

    def reset(self) -> Array:
        self._deal(self.seated.rows)
        return self._observe()

    def step_wait(self) -> Any:
        seated = self.seated
        seated.advance(seated.rows, self._choices[seated.rows, self._actions])
        done = seated.waiting_for == FINISHED
        rewards = self._shaper.shaped(seated.collect_rewards(), seated.tables["scores"], done)
        self._deal(np.flatnonzero(done))
        return self._observe(), rewards, done, []

    def action_masks(self) -> Array:
        return self._choices != NOBODY

    def _deal(self, rows: Array) -> None:
        """Deal until each table has a choice. A deal with none has nothing to teach."""
        for _ in range(_MOST_REDEALS):
            if not len(rows):
                return
            keys = episode_keys(Stream.PLAY, self.config.seed, rows, self.episodes[rows])
            self.episodes[rows] += 1
            self.seated.deal(rows, keys)
            self.seated.advance(rows)
            self.seated.tables["rewards"][rows] = 0
            rows = rows[self.seated.waiting_for[rows] == FINISHED]
        raise FanTanError(
            f"there is nothing to learn: {self.config.rules} hardly ever offer a choice"
        )

    def _observe(self) -> Array:
        rows = np.empty((self.num_envs, *self.observation_space.shape), np.float32)  # type: ignore[misc]
        game = pack(self.config.rules), self.seated.tables, self.config.history
        spread(_describe, self.num_envs, *game, rows, self._choices, grain=256)
        return rows


@compiled
def _describe(
    start: int, stop: int, rules: Packed, tables: Array, history: bool, rows: Array, choices: Array
) -> None:
    size = feature_size(rules)
    for row in range(start, stop):
        table = tables[row]
        write_features(rules, table, history, rows[row, :size])
        if rows.shape[1] > size:
            write_critic_features(rules, table, rows[row, size:])
        write_choices(rules, table.layout, legal_actions(rules, table), choices[row])
