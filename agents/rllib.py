"""Fan Tan for Ray RLlib: the environment, a masked module, and a module as an agent."""

from collections.abc import Mapping
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv

import fantan_env
from fantan_env.arrays import Array
from fantan_env.errors import FanTanError

__all__ = ["FanTanMultiAgentEnv", "MaskedModule", "ModulePolicy"]

# Not minus infinity, which would turn RLlib's entropy and KL terms into NaN.
_FORBIDDEN = -1e9


class FanTanMultiAgentEnv(PettingZooEnv):
    """The AEC environment. RLlib's `env_config` holds the keywords of `fantan_env.env`."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(fantan_env.env(**(config or {})))
        # The wrapper has reset that one, so copies of this would all be dealt the same cards.
        self.env = fantan_env.env(**(config or {}))
        self.render_mode = self.env.render_mode

    def render(self) -> Any:
        # RLlib's wrapper passes a mode, which PettingZoo's `render` does not take.
        return self.env.render()


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """An actor-critic around `model_config["network"]()`, which never picks an illegal action.

    The network maps a batch of observation arrays to 53 logits each, and a value each.
    """

    def setup(self) -> None:
        make_network = dict(self.model_config or {}).get("network")
        if not callable(make_network):
            raise FanTanError("MaskedModule needs model_config={'network': a torch module's class}")
        self.network = make_network()

    def _forward(self, batch: dict[str, Any], **keywords: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self._logits_and_values(batch)[0]}

    def _forward_train(self, batch: dict[str, Any], **keywords: Any) -> dict[str, Any]:
        # The loss hands the embeddings back to `compute_values`, which saves a second pass.
        logits, values = self._logits_and_values(batch)
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self._logits_and_values(batch)[1] if embeddings is None else embeddings

    def _logits_and_values(self, batch: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
        seen = batch[Columns.OBS]
        logits, values = self.network(seen["observation"])
        return logits.masked_fill(seen["action_mask"] == 0, _FORBIDDEN), values


class ModulePolicy:
    """An RLModule in the form that `load` and `evaluate` take. It plays its likeliest action."""

    def __init__(self, module: TorchRLModule) -> None:
        self._module = module

    def act_batch(self, observations: Array, masks: Array) -> Array:
        seen = {"observation": torch.as_tensor(observations), "action_mask": torch.as_tensor(masks)}
        output = self._module.forward_inference({Columns.OBS: seen})
        return output[Columns.ACTION_DIST_INPUTS].argmax(-1).numpy()
