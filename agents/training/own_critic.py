"""A user's module as the critic, and the shapes that users' modules are given."""

import warnings
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fantan_env.arrays import Array
from fantan_env.errors import one_of
from fantan_env.notation import CARDS
from fantan_env.observation.layout import layout_of
from fantan_env.observation.reading import observed
from fantan_env.rules import Rules

from ..network.custom import AS_A_BUFFER, Maker, UserModule, by_arm
from ..network.inputs import feature_sizes
from ..network.model import FEATURES
from .critic import open_features, open_sizes
from .positions import Positions


def input_shape(
    rules: Rules, features: str = "observation", *, critic: bool = False
) -> tuple[int, ...]:
    """The shape of one position, as your network or your critic is given it.

    Args:
        rules: The rules that the module is made for.
        features: What it asks for: `"observation"` gives `(size,)`; `"arms"` and `"beliefs"`
            give `(arms, size)`.
        critic: Whether it is the critic, which is also told the hidden hands.
    """
    learners, features = rules.players if critic else 0, one_of("features", features, FEATURES)
    if features == "observation":
        return (learners * CARDS + layout_of(rules).size + learners,)
    sizes = open_sizes(rules) if critic else feature_sizes(rules, features == "beliefs")
    return 2 * rules.suits, sum(sizes)


class OwnCritic(UserModule):
    def __init__(self, maker: Maker, trial: Positions, seed: int) -> None:
        self._positions = trial
        super().__init__(maker, trial.rules, seed)

    def _first_answer(self) -> Tensor:
        self._trial = torch.from_numpy(self.read(self._positions))
        return self(self._trial)

    def _twin(self) -> Self:
        return type(self)(self._maker[0], self._positions, self.seed)

    def check_saving(self) -> None:
        if not self.rehearse()[0]:
            warnings.warn(
                f"{self.name} answers differently when it is rebuilt from its weights, so resuming "
                f"would not give the critic that was trained: {AS_A_BUFFER}",
                stacklevel=2,
            )

    def read(self, positions: Positions) -> Array:
        rules = self.rules
        if self.features != "observation":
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
