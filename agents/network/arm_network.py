"""`ArmNetwork`: the built-in network as a plain torch module, for other people's learners."""

import os
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, MalformedError, whole_number
from fantan_env.notation import ACTIONS, PASS
from fantan_env.observation.layout import layout_of
from fantan_env.observation.reading import recalled
from fantan_env.rules import Rules, resolve_rules

from .actor import Actor, ValueNetwork
from .agent import NetworkAgent
from .checkpoint import SUFFIX, save_model
from .inputs import NOBODY, checked_rows, choices_of, feature_sizes, require_to_move
from .model import Architecture, Model
from .torch_agent import ILLEGAL

WIDTH = 64


class ArmNetwork(nn.Module):
    """From observations to 53 logits and a value. An illegal action's logit is -1e9.

    It works out the trainer's features from each observation, on the CPU and outside torch. So it
    needs observations unscaled, and cannot run under `torch.vmap`. `load` takes it as it stands.

    Args:
        rules: Those of the observations. By default, the standard game's.
        width: Of the hidden layers.
    """

    def __init__(self, rules: Rules | None = None, *, width: int = WIDTH) -> None:
        super().__init__()
        self.rules, width = resolve_rules(rules, {}), whole_number("width", width, 2, 4096)
        self.actor = Actor(self.rules, Architecture("arms", width, history=True, beliefs=True))
        self.critic = ValueNetwork(self.rules, feature_sizes(self.rules, beliefs=True), width, 1)
        # A fresh network's outputs are small, and returns in chips or points are not.
        self._value_scale = 1 if self.rules.reward_mode == "win" else 10

    def forward(self, observations: Tensor | Array) -> tuple[Tensor, Tensor]:
        """Logits as [..., 53], and values as [...]. A seat that is not to move can only pass."""
        if isinstance(observations, Tensor):
            observations = observations.numpy(force=True)
        try:
            seen, leading = checked_rows(observations, self.rules)
        except MalformedError as error:
            raise MalformedError(f"ArmNetwork needs observations as they come: {error}") from None
        weights = next(self.parameters())
        features, choices = (torch.from_numpy(one).to(weights.device) for one in self._read(seen))
        features, legal = features.to(weights.dtype), choices != NOBODY
        by_arm = self.actor(features, legal)
        # Arms with nothing to play all write to a spare column.
        logits = by_arm.new_full((len(seen), ACTIONS + 1), ILLEGAL)
        logits = logits.scatter(1, choices.where(legal, ACTIONS), by_arm)[:, :ACTIONS]
        values = self._value_scale * self.critic(features)
        return logits.reshape(*leading, ACTIONS), values.reshape(leading)

    def _read(self, seen: Array) -> tuple[Array, Array]:
        to_move = seen[:, layout_of(self.rules).slices["to_move"].start] != 0
        tables = recalled(self.rules, seen[to_move])
        require_to_move(tables)
        found = self.actor.read(tables), choices_of(self.rules, tables)
        if to_move.all():
            return found
        features, choices = (np.zeros((len(seen), one.shape[1]), one.dtype) for one in found)
        choices[:, :-1], choices[:, -1] = NOBODY, PASS
        features[to_move], choices[to_move] = found
        return features, choices

    def agent(self) -> NetworkAgent:
        """What `load` makes of it: an agent with a copy of the present weights."""
        return self.actor.agent(self._model())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.safetensors` checkpoint, which plays without torch. It holds no values."""
        if Path(path).suffix.lower() != SUFFIX:
            raise FanTanError(f"a checkpoint's name ends in {SUFFIX}, and {path} does not")
        save_model(Path(path), self._model(), steps=0)

    def _model(self) -> Model:
        if type(self).forward is not ArmNetwork.forward:
            raise FanTanError(
                f"{type(self).__name__} has a forward of its own, which a checkpoint cannot hold; "
                "to play it, give it act_batch"
            )
        if not all(weights.isfinite().all() for weights in self.actor.parameters()):
            raise FanTanError("the network has weights that are not finite")
        return self.actor.export()
