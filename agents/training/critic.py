"""The critic, built in or a user's. It exists only during training, so it may see every hand.

That makes it an asymmetric critic (Pinto et al., 2017).
"""

from collections.abc import Sequence
from typing import Self, overload

import numpy as np
import torch
from torch import Tensor

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.notation import CARDS
from fantan_env.observation.layout import layout_of
from fantan_env.observation.reading import observed
from fantan_env.rules import Rules

from ..network.actor import ValueNetwork
from ..network.inputs import by_arm, feature_sizes, features_at, features_of, kinds_in, shape_of
from ..network.user_module import AS_A_BUFFER, Maker, UserModule
from .config import Config
from .critic_features import critic_features, critic_sizes
from .envs import Positions
from .foresight import FORESEEN, foresee

Shape = tuple[int, ...]


class Critic(ValueNetwork):
    """Values what is still to come for every seat, counted leftward from the player to move."""

    def __init__(self, config: Config) -> None:
        rules = config.rules
        sizes = (critic_sizes if config.critic_sees_hands else feature_sizes)(rules)
        if config.every_move:
            sizes = open_sizes(rules, config.foresight)
        super().__init__(rules, sizes, config.width, rules.players)
        self._config = config

    def read(self, positions: Positions) -> Array:
        config = self._config
        if not config.critic_sees_hands:
            return features_of(config.rules, positions.tables, config.history)
        if config.every_move:
            return open_features(positions, config.foresight)
        return critic_features(config.rules, positions.tables, positions.undealt, 0)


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


class OwnCritic(UserModule):
    """A user's module as the critic."""

    def __init__(self, maker: Maker, trial: Positions, seed: int) -> None:
        self._positions = trial
        super().__init__(maker, trial.rules, seed)

    def _shape_of(self, kind: str) -> Shape:
        return _open_shape(self.rules, kind)

    def _first_answer(self) -> Tensor:
        self._trial = torch.from_numpy(self.read(self._positions))
        return self(self._trial)

    def _twin(self) -> Self:
        return type(self)(self._maker[0], self._positions, self.seed)

    def check_saving(self) -> None:
        if not self.rehearse()[0]:
            raise FanTanError(
                f"{self.name} answers differently when it is rebuilt from its weights, so resuming "
                f"would not give the critic that was trained: {AS_A_BUFFER}"
            )

    def read(self, positions: Positions) -> Array:
        return self.packed([self._read(positions, kind) for kind in self.kinds])

    def _read(self, positions: Positions, kind: str) -> Array:
        rules = self.rules
        if kind == "history":
            history = features_at(rules, positions.tables, kind)
            history[positions.undealt] = 0
            return history
        if kind != "observation":
            return by_arm(open_features(positions), rules, open_sizes(rules)[0])
        hands = positions.hands().reshape(-1, rules.players * CARDS)
        seen = observed(rules, positions.tables, positions.movers)[0]
        hands[positions.undealt] = seen[positions.undealt] = 0
        seen[:, layout_of(rules).slices["scores"]] = positions.by_place(positions.scores)
        parts = hands, seen, positions.by_place(positions.learning)
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def outputs(self, features: Tensor) -> Tensor:
        return self.answer(features, self.rules.players)

    forward = outputs


@overload
def input_shape(rules: Rules, features: str = ..., *, critic: bool = ...) -> Shape: ...
@overload
def input_shape(
    rules: Rules, features: tuple[str, ...] | list[str], *, critic: bool = ...
) -> tuple[Shape, ...]: ...
def input_shape(
    rules: Rules, features: str | Sequence[str] = "observation", *, critic: bool = False
) -> Shape | tuple[Shape, ...]:
    """The shape of one position, as your network or your critic is given it.

    Args:
        rules: The rules that the module is made for.
        features: What it asks for: `"observation"` gives `(size,)`; `"arms"` and `"beliefs"`
            give `(arms, size)`; `"history"` gives `(steps, size)`. Several give a shape for each.
        critic: Whether it is the critic, which is also told the hidden hands.
    """
    shapes = tuple((_open_shape if critic else shape_of)(rules, one) for one in kinds_in(features))
    return shapes[0] if isinstance(features, str) else shapes


def _open_shape(rules: Rules, kind: str) -> Shape:
    if kind == "observation":
        return (rules.players * CARDS + layout_of(rules).size + rules.players,)
    return shape_of(rules, kind) if kind == "history" else (2 * rules.suits, sum(open_sizes(rules)))
