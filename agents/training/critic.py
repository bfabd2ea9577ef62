"""The built-in critic. It exists only during training, so it may see every hand."""

import numpy as np
import torch
from torch import Tensor, nn

from fantan_env.arrays import Array
from fantan_env.core.state import pack
from fantan_env.threads import spread

from ..network.features import arm_size, table_size
from ..network.model import Architecture
from .actor import Actor, split_arms
from .config import Config
from .critic_features import critic_arm_size, critic_table_size, write_critic_features
from .positions import Positions


class Critic(nn.Module):
    """Values what is still to come for every seat, counted leftward from the player to move."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config, rules, width = config, config.rules, config.width
        self.arms, packed = 2 * rules.suits, pack(rules)
        if config.critic_sees_hands:
            per_arm, overall = int(critic_arm_size(packed)), int(critic_table_size(packed))
        else:
            per_arm, overall = int(arm_size(packed)), int(table_size(packed))
            self._read_blind = Actor(rules, Architecture("arms", 2, config.history)).read
        # A move's successor can be anyone's turn, so the critic is told which seats are learning.
        overall += rules.players if config.every_move else 0
        self.size = self.arms * per_arm + overall
        self.arm_in = nn.Linear(per_arm, width // 2)
        self.trunk = nn.Sequential(
            nn.Linear(width // 2 + overall, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, rules.players),
        )

    def read(self, positions: Positions) -> Array:
        config, tables = self._config, positions.tables
        if not config.critic_sees_hands:
            return self._read_blind(tables)
        features = np.empty((len(tables), self.size), np.float32)
        game = pack(config.rules), tables, positions.undealt
        spread(write_critic_features, len(tables), *game, features, grain=256)
        if config.every_move:
            features[:, -config.rules.players :] = positions.by_place(positions.learning)
        return features

    def forward(self, features: Tensor) -> Tensor:
        arms, table = split_arms(features, self.arms, self.arm_in.in_features)
        pooled = self.arm_in(arms).relu_().unflatten(0, (self.arms, -1)).sum(0)
        return self.trunk(torch.cat([pooled, table], 1))
