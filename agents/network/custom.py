"""Users' torch modules as policies: making one, checking what it gives, and seating it."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, one_of
from fantan_env.game import Games
from fantan_env.notation import ACTIONS
from fantan_env.observation.reading import observed, recalled
from fantan_env.rules import Rules

from ..foreign import described
from .features import UNOPENED
from .model import FEATURES, OwnModel
from .reading import NOBODY, choices_of, feature_sizes, features_of
from .seeding import seeded_torch
from .torch_agent import TorchAgent

Maker = Callable[[Rules], nn.Module] | nn.Module

_ILLEGAL = -1e9
_TRIAL_ROWS = 11  # unlike any other axis, so that a muddled shape shows


class UserModule(nn.Module):
    """A user's network or critic, with each of its answers checked for shape."""

    def __init__(self, maker: Maker, rules: Rules) -> None:
        super().__init__()
        self.rules, self.name = rules, getattr(maker, "__name__", type(maker).__name__)
        try:
            module = copy.deepcopy(maker) if isinstance(maker, nn.Module) else maker(rules)
        except Exception as error:
            raise FanTanError(f"{self.name}(rules) raised {described(error)}") from error
        if not isinstance(module, nn.Module):
            kind = type(module).__name__
            raise FanTanError(f"{self.name}(rules) must give a torch.nn.Module, not a {kind}")
        self.module = module.eval()
        # Many modules have a layer called `features`, which is not this request.
        asked = getattr(module, "features", None)
        self.features = (
            one_of("features", asked, FEATURES) if isinstance(asked, str) else FEATURES[0]
        )

    def answer(self, inputs: Tensor, *widths: int) -> Tensor:
        try:
            outputs = self.module(inputs.clone())  # The module may work in place.
        except Exception as error:
            given = f"given inputs of shape {list(inputs.shape)}"
            raise FanTanError(f"{self.name}, {given}, raised {described(error)}") from error
        shapes = [[len(inputs), width] for width in widths]
        found = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        if found not in shapes or not outputs.is_floating_point():
            raise FanTanError(
                f"{self.name} must give floats of shape {' or '.join(map(str, shapes))} for "
                f"inputs of shape {list(inputs.shape)}, not {found}"
            )
        return outputs.float()

    def check(self, outputs: Tensor) -> None:
        """Refuse a module that cannot learn, from a first answer that kept its gradient."""
        weights = list(self.parameters())
        if not weights:
            raise FanTanError(f"{self.name} has no parameters, so it cannot learn")
        if any(map(nn.parameter.is_lazy, weights)):
            raise FanTanError(f"{self.name} has a lazy layer that its forward never uses")
        if not all(one.isfinite().all() for one in (outputs, *weights)):
            raise FanTanError(f"{self.name} has a NaN or an infinity in its output or its weights")
        if not outputs.requires_grad:
            raise FanTanError(f"{self.name}'s output depends on no trainable parameters")


class ModuleActor(UserModule):
    """A user's network, in the form that training and play both use."""

    def __init__(self, maker: Maker, rules: Rules, samples: bool = False) -> None:
        super().__init__(maker, rules)
        self._samples = samples
        self._maker = (maker,)  # A bare module here would count as one of the layers.
        tables = recalled(rules, Games(_TRIAL_ROWS, rules=rules, seed=0).observe()[0])
        with torch.enable_grad():
            self.check(self(*map(torch.from_numpy, (self.read(tables), choices_of(rules, tables)))))

    def read(self, tables: Array) -> Array:
        """What the player to move at each table is told."""
        rules, beliefs = self.rules, self.features == "beliefs"
        if self.features == "observation":
            return observed(rules, tables, tables["seat"].copy())[0].astype(np.float32)
        features = features_of(rules, tables, beliefs=beliefs)
        return by_arm(features, rules, feature_sizes(rules, beliefs)[0])

    def forward(self, features: Tensor, choices: Tensor) -> Tensor:
        """The log-probability of each arm, and then of the pass."""
        if self.features != "observation":
            logits = self._arm_logits(features)
        else:
            logits = self.answer(features, ACTIONS).gather(1, choices.clamp(min=0))
        return logits.masked_fill(choices == NOBODY, _ILLEGAL).log_softmax(1)

    log_probabilities = forward

    def _arm_logits(self, features: Tensor) -> Tensor:
        arms = features.shape[1]
        scores = self.answer(features, *([] if self.rules.voluntary_pass else [arms]), arms + 1)
        # A seven is its upper arm's choice, and is worth what it is worth on both.
        lower = torch.where(features[:, 1::2, UNOPENED] > 0, scores[:, 1:arms:2], 0)
        logits = nn.functional.pad(scores, (0, arms + 1 - scores.shape[1]))
        return logits.index_add(1, torch.arange(0, arms, 2, device=lower.device), lower)

    def export(self) -> OwnModel:
        weights = self.module.state_dict().items()
        tensors = {name: np.array(value.cpu().numpy(), order="C") for name, value in weights}
        return OwnModel(self.rules, self.name, self.features, tensors, self._samples)

    def adopt(self, model: OwnModel) -> None:
        try:
            if model.features != self.features:
                raise RuntimeError(f"it read the {model.features}, not the {self.features}")
            self.module.load_state_dict({k: torch.tensor(v) for k, v in model.tensors.items()})
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:300]
            raise FanTanError(
                f"the weights of {model.name} do not fit {self.name}: {reason}"
            ) from None

    def agent(self, *, sample: bool = False) -> "ModuleAgent":
        """A player with a copy of the present weights."""
        return ModuleAgent(self.rules, self.export(), *self._maker, sample=sample)


def by_arm(features: Array, rules: Rules, per_arm: int) -> Array:
    """A row for each arm, with the table's features at the end of each."""
    arms, rows = 2 * rules.suits, len(features)
    own, shared = np.split(features, [arms * per_arm], axis=1)
    shared = np.broadcast_to(shared[:, None], (rows, arms, shared.shape[1]))
    return np.concatenate([own.reshape(rows, arms, per_arm), shared], axis=2)


class ModuleAgent(TorchAgent):
    """A user's network as a player."""

    def __init__(
        self, rules: Rules, model: OwnModel, network: Maker, *, sample: bool = False
    ) -> None:
        with seeded_torch(0):
            actor = ModuleActor(network, model.rules)
        actor.adopt(model)
        super().__init__(rules, actor, sample=sample or model.samples)
        self.model, self.network = model, network

    @property
    def module(self) -> nn.Module:
        """The trained torch module."""
        return self._actor.module
