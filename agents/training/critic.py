"""The built-in critic. It exists only during training, so it may see every hand."""

import torch
from torch import Tensor, nn

from fantan_env.arrays import Array
from fantan_env.rules import Rules

from ..network.inputs import feature_sizes, features_of
from .actor import split_arms
from .config import Config
from .critic_features import critic_features, critic_sizes
from .foresight import FORESEEN, foresee
from .positions import Positions


class Critic(nn.Module):
    """Values what is still to come for every seat, counted leftward from the player to move."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config, rules, width = config, config.rules, config.width
        self.arms = 2 * rules.suits
        per_arm, overall = (critic_sizes if config.critic_sees_hands else feature_sizes)(rules)
        if config.every_move:
            per_arm, overall = open_sizes(rules, config.foresight)
        self.arm_in = nn.Linear(per_arm, width // 2)
        self.trunk = nn.Sequential(
            nn.Linear(width // 2 + overall, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, rules.players),
        )

    def read(self, positions: Positions) -> Array:
        config = self._config
        if not config.critic_sees_hands:
            return features_of(config.rules, positions.tables, config.history)
        if config.every_move:
            return open_features(positions, config.foresight)
        return critic_features(config.rules, positions.tables, positions.undealt, 0)

    def forward(self, features: Tensor) -> Tensor:
        arms, table = split_arms(features, self.arms, self.arm_in.in_features)
        pooled = self.arm_in(arms).relu_().unflatten(0, (self.arms, -1)).sum(0)
        return self.trunk(torch.cat([pooled, table], 1))


def open_sizes(rules: Rules, foresight: bool = True) -> tuple[int, int]:
    """How many of `open_features` each arm has, and how many the table has after them."""
    per_arm, overall = critic_sizes(rules)
    return per_arm, overall + (FORESEEN * foresight + 1) * rules.players


def open_features(positions: Positions, foresight: bool = True) -> Array:
    """A move's successor can be anyone's turn, so these end with which seats are the learner's."""
    players = positions.rules.players
    game = positions.rules, positions.tables, positions.undealt
    spare = (FORESEEN * foresight + 1) * players
    features = critic_features(*game, spare)
    if foresight:
        foresee(*game, features[:, -spare:])
    features[:, -players:] = positions.by_place(positions.learning)
    return features
