"""A policy network as plain arrays, apart from any framework."""

import dataclasses

from fantan_env.arrays import Array
from fantan_env.core.state import pack
from fantan_env.rules import Rules

from .features import arm_size, feature_size, table_size

KINDS = ("arms", "flat")


@dataclasses.dataclass(frozen=True)
class Architecture:
    kind: str
    width: int
    history: bool
    beliefs: bool = False

    def layers(self, rules: Rules) -> dict[str, tuple[int, int]]:
        """The inputs and outputs of each linear layer, in the order that `forward` numbers them."""
        packed, width = pack(rules), self.width
        if self.kind == "flat":
            wide = 4 * width
            return {
                "first": (int(feature_size(packed, self.beliefs)), wide),
                "second": (wide, wide),
                "scores": (wide, 2 * rules.suits + 1),
            }
        return {
            "table_in": (int(table_size(packed, self.beliefs)), width),
            "arm_in": (int(arm_size(packed, self.beliefs)), width),
            "context": (width, width),
            "context_out": (width, width),
            "arm_out": (width, width),
            "judge": (width, width),
            "score": (width, 1),
            "pass_score": (width, 1),
        }


@dataclasses.dataclass(frozen=True)
class Model:
    rules: Rules
    architecture: Architecture
    tensors: dict[str, Array]  # `layer.weight` as [outputs, inputs], and `layer.bias`
    samples: bool = False  # whether it is meant to draw its moves, not take the likeliest


@dataclasses.dataclass(frozen=True)
class OwnModel:
    """The weights of a user's module, which only that module's code can run."""

    rules: Rules
    name: str
    features: str
    tensors: dict[str, Array]
    samples: bool
    # A module may hold more than its weights. These are None if they are not known.
    seed: int | None  # of the global generators, when it was built
    answers: list[list[float]] | None  # its outputs on the trial positions
