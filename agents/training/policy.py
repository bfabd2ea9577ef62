"""An actor and a critic, as the one policy that Stable-Baselines3 expects. They share nothing."""

from typing import Any, NoReturn

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor

from fantan_env.errors import FanTanError

from ..network.user_module import load_state
from .callbacks import refuse
from .config import Config
from .soap import Soap


class Policy(MaskableActorCriticPolicy):
    """The critic is not a function of the observation, so the rollout buffer consults it."""

    def __init__(
        self, *arguments: Any, actor: Any, critic: Any, config: Config, device: torch.device
    ) -> None:
        self._parts = actor, critic, config.optimizer, device.type != "mps"
        super().__init__(*arguments)

    def _build(self, lr_schedule: Any) -> None:
        self.actor, self.critic, optimizer, fused = self._parts
        groups = [{"params": list(part.parameters())} for part in (self.actor, self.critic)]
        if optimizer == "soap":
            self.optimizer = Soap(groups, lr_schedule(1))
        else:
            self.optimizer = torch.optim.Adam(groups, lr_schedule(1), fused=fused)

    def log_probabilities(self, seen: dict[str, Tensor]) -> Tensor:
        return self.actor.log_probabilities(seen["features"], seen["choices"])

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(self.log_probabilities(obs))
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse(
            "value an observation",
            'the critic reads the hidden hands, so take values from self.locals["values"], '
            "and probabilities from policy.get_distribution",
        )

    forward = evaluate_actions = predict_values

    def is_finite(self) -> bool:
        return all(weights.isfinite().all() for weights in self.parameters())

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the optimiser's state, as safetensors can store them."""
        named = {f"weights/{name}": value for name, value in self.state_dict().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            named |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
        # Copies, since safetensors refuses weights that two layers share.
        return {name: value.cpu().contiguous().clone() for name, value in named.items()}

    def load_tensors(self, tensors: dict[str, Tensor]) -> None:
        weights, optimizer = {}, self.optimizer.state_dict()
        for name, value in tensors.items():
            match name.split("/"):
                case ["weights", key]:
                    weights[key] = value
                case ["optimizer", index, key]:
                    optimizer["state"].setdefault(int(index), {})[key] = value
        try:
            load_state(self, weights)
        except RuntimeError:
            raise FanTanError("the saved state does not fit the run's network and critic") from None
        needed = "mean" if isinstance(self.optimizer, Soap) else "exp_avg"
        if any(needed not in state for state in optimizer["state"].values()):
            raise FanTanError("the saved state is of another optimizer than config.toml names")
        self.optimizer.load_state_dict(optimizer)
