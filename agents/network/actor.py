"""The built-in actor and value network, in torch. `forward.py` is the actor's twin for play."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

from fantan_env.arrays import Array
from fantan_env.rules import Rules

from .agent import NetworkAgent
from .features import UNOPENED
from .forward import POOLING
from .inputs import NOBODY, features_of
from .model import Architecture, Model
from .torch_agent import ILLEGAL


class Actor(nn.Module):
    def __init__(self, rules: Rules, architecture: Architecture, samples: bool = False) -> None:
        super().__init__()
        self.rules, self.architecture, self.samples = rules, architecture, samples
        self.layers = nn.ModuleDict(
            {name: nn.Linear(*sizes) for name, sizes in architecture.layers(rules).items()}
        )
        with torch.no_grad():  # Begin with every choice about as likely as any other.
            for name in {"score", "pass_score", "scores"} & self.layers.keys():
                for parameter in self.layers[name].parameters():
                    parameter.mul_(0.01)

    def read(self, tables: Array) -> Array:
        """What the player to move at each table is told."""
        return features_of(self.rules, tables, self.architecture.history, self.architecture.beliefs)

    def log_probabilities(self, features: Tensor, choices: Tensor) -> Tensor:
        return self(features, choices != NOBODY)

    def forward(self, features: Tensor, legal: Tensor | None = None) -> Tensor:
        """The log-probability of each arm, and then of the pass."""
        if legal is None:
            legal = features.new_ones(len(features), 2 * self.rules.suits + 1, dtype=torch.bool)
        flat = self.architecture.kind == "flat"
        logits = self._flat(features) if flat else self._arms(features, legal)
        return logits.masked_fill(~legal, ILLEGAL).log_softmax(1)

    def _flat(self, features: Tensor) -> Tensor:
        layers = self.layers
        return layers["scores"](relu(layers["second"](relu(layers["first"](features)))))

    def _arms(self, features: Tensor, legal: Tensor) -> Tensor:
        layers, (rows, choices) = self.layers, legal.shape
        arm_in: Any = layers["arm_in"]
        arms, table = split_arms(features, choices - 1, arm_in.in_features)
        shared = layers["table_in"](table)
        # In place, because passes over this tensor cost more than the multiplication does.
        embedded = (shared + arm_in.bias).repeat(choices - 1, 1)
        embedded.addmm_(arms, arm_in.weight.T).relu_()
        pooled = embedded.unflatten(0, (choices - 1, rows)).sum(0) * POOLING
        context = relu(layers["context"](pooled) + shared)

        # Judge only the arms that can be played. A seven counts on both of its own.
        own = torch.arange(choices - 1, device=legal.device)
        choice = torch.where(arms[:, UNOPENED].view(choices - 1, rows).T > 0, own & ~1, own)
        row, arm = legal.gather(1, choice).nonzero(as_tuple=True)
        judged = layers["arm_out"](embedded.index_select(0, arm * rows + row))
        judged += layers["context_out"](context).index_select(0, row)
        scores = layers["score"](layers["judge"](judged.relu_()).relu_())[:, 0]
        logits = scores.new_zeros(choice.shape).index_put((row, choice[row, arm]), scores, True)
        return torch.cat([logits, layers["pass_score"](context)], 1)

    def export(self) -> Model:
        tensors = {name: t.cpu().numpy().copy() for name, t in self.layers.state_dict().items()}
        return Model(self.rules, self.architecture, tensors, self.samples)

    def agent(self, model: Any = None, *, sample: bool = False) -> NetworkAgent:
        """A player with a copy of the present weights, or with a checkpoint's from this run."""
        return NetworkAgent(self.rules, model or self.export(), sample=sample)

    def adopt(self, model: Model) -> None:
        """Take a network's weights. If it had no beliefs, they begin by counting for nothing."""
        tensors = {name: torch.tensor(tensor) for name, tensor in model.tensors.items()}
        for name in {"arm_in", "table_in"} & self.layers.keys():
            weights, wanted = tensors[f"{name}.weight"], self.architecture.layers(self.rules)[name]
            tensors[f"{name}.weight"] = pad(weights, (0, wanted[0] - weights.shape[1]))
        self.layers.load_state_dict(tensors)


class ValueNetwork(nn.Module):
    """Sums over the arms, so that no relabelling of the cards changes its values."""

    def __init__(self, rules: Rules, sizes: tuple[int, int], width: int, values: int) -> None:
        super().__init__()
        self.arms, (per_arm, overall) = 2 * rules.suits, sizes
        self.arm_in = nn.Linear(per_arm, width // 2)
        self.trunk = nn.Sequential(
            nn.Linear(width // 2 + overall, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, values),
        )

    def forward(self, features: Tensor) -> Tensor:
        arms, table = split_arms(features, self.arms, self.arm_in.in_features)
        pooled = self.arm_in(arms).relu_().unflatten(0, (self.arms, -1)).sum(0)
        return self.trunk(torch.cat([pooled, table], 1))


def split_arms(features: Tensor, arms: int, size: int) -> tuple[Tensor, Tensor]:
    """A row for each arm of each position, arm 0's first; and a row for each table."""
    by_arm = features[:, : arms * size].unflatten(1, (arms, size)).transpose(0, 1)
    return by_arm.reshape(-1, size), features[:, arms * size :]
