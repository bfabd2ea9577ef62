"""Users' torch modules as policies: making one, checking what it gives, and seating it."""

import copy
import dataclasses
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.notation import ACTIONS, ROW
from fantan_env.observation.reading import recalled
from fantan_env.rules import Rules

from ..support.user_code import described
from .inputs import NOBODY, choices_of, features_at, kinds_in, shape_of
from .model import OwnModel
from .torch_agent import ILLEGAL, TorchAgent
from .torch_generators import seeded_torch

Maker = Callable[[Rules], nn.Module] | nn.Module

_TRIAL_ROWS = 11  # unlike any other axis, so that a muddled shape shows
_NUDGE = 0.02
_SAME_MACHINE, _ANY_MACHINE = 0.001, 0.05  # how far rounding may move an answer, as a share
AS_A_BUFFER = "keep whatever it draws or updates in its state_dict, with register_buffer"


class UserModule(nn.Module):
    """A user's network or critic, with each of its answers checked for shape.

    It is built under a `seed`, so that what it draws and keeps outside its `state_dict` comes out
    the same whenever it is built again. A subclass says how it is asked, with `outputs`.

    The learner keeps one array for each position. So several `kinds` of input are `packed` side by
    side, and `inputs` takes them apart again.
    """

    _trial: Tensor

    def __init__(self, maker: Maker, rules: Rules, seed: int) -> None:
        super().__init__()
        self.rules, self.seed = rules, seed
        self.name = getattr(maker, "__name__", type(maker).__name__)
        self._maker = (maker,)  # A bare module here would count as one of the layers.
        with seeded_torch(seed), torch.enable_grad():
            self.module = self._built(maker).eval()
            self.kinds = _kinds_asked_by(self.module)
            self._shapes = [self._shape_of(kind) for kind in self.kinds]
            self._check(self._first_answer())

    def outputs(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def _shape_of(self, kind: str) -> tuple[int, ...]:
        raise NotImplementedError

    def _first_answer(self) -> Tensor:
        """Keep the inputs of some positions as `_trial`, and answer them."""
        raise NotImplementedError

    def _twin(self) -> Self:
        raise NotImplementedError

    def _built(self, maker: Maker) -> nn.Module:
        try:
            module = copy.deepcopy(maker) if isinstance(maker, nn.Module) else maker(self.rules)
        except Exception as error:
            raise FanTanError(f"{self.name}(rules) raised {described(error)}") from error
        if not isinstance(module, nn.Module):
            kind = type(module).__name__
            raise FanTanError(f"{self.name}(rules) must give a torch.nn.Module, not a {kind}")
        return module

    def packed(self, parts: list[Array]) -> Array:
        if len(parts) == 1:
            return parts[0]
        return np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])

    def inputs(self, features: Tensor) -> tuple[Tensor, ...]:
        """The module's arguments, one for each kind. They are copies, as it may work in place."""
        parts = features.flatten(1).split([math.prod(shape) for shape in self._shapes], 1)
        return tuple(
            part.unflatten(1, shape).clone(memory_format=torch.contiguous_format)
            for part, shape in zip(parts, self._shapes, strict=True)
        )

    def answer(self, features: Tensor, *widths: int) -> Tensor:
        rows = len(features)
        given = "inputs of shape " + " and ".join(str([rows, *shape]) for shape in self._shapes)
        try:
            outputs = self.module(*self.inputs(features))
        except Exception as error:
            raise FanTanError(f"{self.name}, given {given}, raised {described(error)}") from error
        shapes = [[rows, width] for width in widths]
        found = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        if found not in shapes or not outputs.is_floating_point():
            raise FanTanError(
                f"{self.name} must give floats of shape {' or '.join(map(str, shapes))} for "
                f"{given}, not {found}"
            )
        return outputs.float()

    def _check(self, outputs: Tensor) -> None:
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

    @torch.no_grad()
    def trial_answers(self, *, training: bool = False) -> Array:
        device, was_training = next(self.parameters()).device, self.module.training
        self.module.train(training)
        with seeded_torch(int(training), device):
            answers = self.outputs(self._trial.to(device)).cpu().numpy().copy()
        self.module.train(was_training)
        return answers

    def weights(self) -> dict[str, Array]:
        """A copy of the `state_dict`. NumPy has no bfloat16, which float32 holds exactly."""
        arrays = {}
        for name, value in self.module.state_dict().items():
            try:
                value = value.float() if value.dtype == torch.bfloat16 else value
                arrays[name] = np.array(value.detach().cpu().numpy(), order="C")
            except (AttributeError, TypeError):
                raise FanTanError(
                    f"{self.name} cannot be saved: {name} in its state_dict must be a plain "
                    "tensor, since nothing is pickled"
                ) from None
        return arrays

    def load_weights(self, arrays: dict[str, Array]) -> None:
        load_state(self.module, {name: torch.tensor(array) for name, array in arrays.items()})

    @torch.no_grad()
    def rehearse(self) -> tuple[bool, bool]:
        """Mimic a little training, and undo it.

        Says whether the module then answers alike when rebuilt from its weights, and whether it
        answers alike in training and in play.
        """
        learned = [weights for weights in self.parameters() if weights.requires_grad]
        twin, before = self._twin(), self.weights()
        if set(learned) & set(twin.parameters()):  # The maker hands out the same layers each time.
            self._maker = (copy.deepcopy(self.module),)
            twin = self._twin()
        with seeded_torch(0):  # A last layer of zeros would hide all that comes before it.
            for weights in learned:
                weights.add_(torch.randn_like(weights), alpha=_NUDGE)
        in_training = self.trial_answers(training=True)
        twin.load_weights(self.weights())
        in_play, rebuilt = self.trial_answers(), twin.trial_answers()
        self.load_weights(before)
        return _alike(in_play, rebuilt, _SAME_MACHINE), _alike(in_play, in_training, _SAME_MACHINE)


def load_state(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """`load_state_dict`, whether or not either side went through `torch.compile`."""

    def plain(name: str) -> str:
        return name.replace("_orig_mod.", "")

    names = {plain(name): name for name in module.state_dict()}
    module.load_state_dict({names.get(plain(name), name): one for name, one in tensors.items()})


def _kinds_asked_by(module: nn.Module) -> tuple[str, ...]:
    asked = getattr(module, "features", None)
    several = asked if isinstance(asked, list | tuple | set | frozenset) else [asked]
    # Many modules have a layer or a size called `features`, which is not this request.
    return kinds_in(asked if any(isinstance(one, str) for one in several) else "observation")


def _alike(these: Array, those: Any, share: float) -> bool:
    size = np.abs(these[np.isfinite(these)]).max(initial=0)
    return these.shape == np.shape(those) and np.allclose(these, those, 0, share * size, True)


class ModuleActor(UserModule):
    """A user's network, in the form that training and play both use."""

    def __init__(self, maker: Maker, rules: Rules, seed: int, samples: bool = False) -> None:
        super().__init__(maker, rules, seed)
        self._samples = samples

    def _shape_of(self, kind: str) -> tuple[int, ...]:
        return shape_of(self.rules, kind)

    def _first_answer(self) -> Tensor:
        tables = recalled(self.rules, Games(_TRIAL_ROWS, rules=self.rules, seed=0).observe()[0])
        self._trial = torch.from_numpy(self.read(tables))
        return self(self._trial, torch.from_numpy(choices_of(self.rules, tables)))

    def _twin(self) -> Self:
        return type(self)(self._maker[0], self.rules, self.seed)

    def check_training(self) -> None:
        can_be_rebuilt, is_steady = self.rehearse()
        if not can_be_rebuilt:
            raise FanTanError(
                f"{self.name} answers differently when it is rebuilt from its weights, so no "
                f"checkpoint would hold the network that was trained: {AS_A_BUFFER}"
            )
        if not is_steady:
            warnings.warn(
                f"{self.name} answers differently in training and in play, as with dropout or "
                "batch norm. PPO takes that for a change of policy and clips it, which hinders "
                "learning: remove the dropout, and use LayerNorm in place of batch norm",
                stacklevel=2,
            )

    def read(self, tables: Array) -> Array:
        """What the player to move at each table is told."""
        return self.packed([features_at(self.rules, tables, kind) for kind in self.kinds])

    def forward(self, features: Tensor, choices: Tensor) -> Tensor:
        """The log-probability of each arm, and then of the pass."""
        scores = self.outputs(features)
        if scores.shape[1] == ACTIONS:
            logits = scores.gather(1, choices.clamp(min=0))
        else:
            logits = self._arm_logits(scores, choices)
        return logits.masked_fill(choices == NOBODY, ILLEGAL).log_softmax(1)

    log_probabilities = forward

    def outputs(self, features: Tensor) -> Tensor:
        """A score for each arm if the input has arms, or for each action if it names the cards."""
        arms, widths = 2 * self.rules.suits, []
        if self.kinds != ("observation",):
            widths += [arms + 1] if self.rules.voluntary_pass else [arms, arms + 1]
        if {"observation", "history"} & set(self.kinds):
            widths.append(ACTIONS)
        return self.answer(features, *widths)

    def _arm_logits(self, scores: Tensor, choices: Tensor) -> Tensor:
        arms, seven = 2 * self.rules.suits, self.rules.ranks.index(self.rules.start_rank)
        # A seven is its upper arm's choice, and is worth what it is worth on both.
        lower = torch.where(choices[:, :arms:2] % ROW == seven, scores[:, 1:arms:2], 0)
        logits = nn.functional.pad(scores, (0, arms + 1 - scores.shape[1]))
        return logits.index_add(1, torch.arange(0, arms, 2, device=lower.device), lower)

    def export(self) -> OwnModel:
        rebuilding = self.seed, self.trial_answers().tolist()
        return OwnModel(
            self.rules, self.name, ",".join(self.kinds), self.weights(), self._samples, *rebuilding
        )

    def adopt(self, model: OwnModel) -> None:
        try:
            if model.features != (asked := ",".join(self.kinds)):
                raise RuntimeError(f"it read the {model.features}, not the {asked}")
            self.load_weights(model.tensors)
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:300]
            raise FanTanError(
                f"the weights of {model.name} do not fit {self.name}: {reason}"
            ) from None

    def agent(self, model: Any = None, *, sample: bool = False) -> "ModuleAgent":
        """A player with a copy of the present weights, or with a checkpoint's from this run."""
        if model:
            model = dataclasses.replace(model, seed=self.seed)
            return ModuleAgent(self.rules, model, *self._maker, sample=sample).as_trained()
        return ModuleAgent(self.rules, self.export(), *self._maker, sample=sample)


class ModuleAgent(TorchAgent):
    """A user's network as a player."""

    def __init__(
        self, rules: Rules, model: OwnModel, network: Maker, *, sample: bool = False
    ) -> None:
        actor = _rebuilt(model, network, model.seed or 0)
        super().__init__(rules, actor, sample=sample or model.samples)
        self.model, self.network = model, network

    def as_trained(self) -> Self:
        """Refuse a network that is not the one whose weights were stored."""
        actor, model, network = self._actor, self.model, self.network
        if model.answers and not _alike(actor.trial_answers(), model.answers, _ANY_MACHINE):
            raise FanTanError(
                f"{actor.name} does not answer as {model.name} did when its weights were saved, "
                "so it is not the network that was trained. Give the code that it had then; or, "
                f"if that is the same, train it again and {AS_A_BUFFER}"
            )
        if model.seed is None:
            other = _rebuilt(model, network, 1).trial_answers()
            if not _alike(actor.trial_answers(), other, _SAME_MACHINE):
                warnings.warn(
                    f"{actor.name} draws values that this older checkpoint lacks, so it is the "
                    "network that was trained only if the run's seed was 0. Load it from its "
                    "run folder, which has the seed",
                    stacklevel=2,
                )
        return self

    @property
    def module(self) -> nn.Module:
        """The trained torch module."""
        return self._actor.module


def _rebuilt(model: OwnModel, network: Maker, seed: int) -> ModuleActor:
    actor = ModuleActor(network, model.rules, seed)
    actor.adopt(model)
    return actor
