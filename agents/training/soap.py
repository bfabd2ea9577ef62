"""The SOAP optimizer."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_MOMENTUM, _MEMORY, _TINY = 0.9, 0.99, 1e-8
_STEPS_BETWEEN_AXES = 20
_LONGEST_SIDE = 1024  # Finding the axes takes time as the cube of a side.


class Soap(Optimizer):
    """The trainer's optimizer, SOAP (Vyas and others, 2024), which suits `ArmNetwork` too.

    It is Adam, run along the principal axes of each matrix's gradients. For a vector, or a side too
    long to turn, it is plain Adam.
    """

    # Torch wraps these to shield them from its compiler, which then takes two seconds to import.
    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    zero_grad = inspect.unwrap(Optimizer.zero_grad)
    state_dict = inspect.unwrap(Optimizer.state_dict)

    def __init__(self, params: Iterable[Any], lr: float) -> None:
        super().__init__(params, {"lr": lr})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore a `state_dict`. Torch's own would round it to the precision of the weights."""
        weights = [one for group in self.param_groups for one in group["params"]]
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            group.update(saved, params=group["params"])
        for index, state in state_dict["state"].items():
            moved = {name: value.to(weights[index].device) for name, value in state.items()}
            self.state[weights[index]] = moved | {"step": state["step"]}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move the weights. With a `closure`, call it first, and return its loss."""
        loss = closure and torch.enable_grad()(closure)()
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    _step(weights, weights.grad, self.state[weights], group["lr"])
        return loss


def _step(weights: Tensor, gradient: Tensor, state: dict[str, Tensor], rate: float) -> None:
    # Half precision is too coarse for the averages, and has no QR.
    gradient = gradient.to(torch.promote_types(gradient.dtype, torch.float32))
    if gradient.dim() > 2:
        gradient = gradient.flatten(1)
    if not state:
        state |= {name: torch.zeros_like(gradient) for name in ("mean", "square")}
        state["step"] = torch.zeros(())
        for side, size in zip(("left", "right"), gradient.shape, strict=False):
            if gradient.dim() == 2 and min(gradient.shape) > 1 and size <= _LONGEST_SIDE:
                state[f"{side}_spread"] = gradient.new_zeros(size, size)
                state[side] = torch.eye(size).to(gradient)
    step = int(state["step"].add_(1))

    turned = _turned(gradient, state)
    state["mean"].lerp_(turned, 1 - _MOMENTUM)
    state["square"].lerp_(turned * turned, 1 - _MEMORY)
    change = _turned_back(state["mean"] / state["square"].sqrt().add_(_TINY), state)
    unbiased = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
    weights.sub_(change.view_as(weights), alpha=rate * unbiased)

    if "left" in state:
        state["left_spread"].addmm_(gradient, gradient.T, beta=_MEMORY)
    if "right" in state:
        state["right_spread"].addmm_(gradient.T, gradient, beta=_MEMORY)
    if step % _STEPS_BETWEEN_AXES == 2:
        _find_axes(state)


def _find_axes(state: dict[str, Tensor]) -> None:
    """One round of power iteration on each side, with Adam's averages carried to the new axes."""
    for side in ("left", "right"):
        if side in state:
            stretched = state[f"{side}_spread"] @ state[side]
            order = (state[side] * stretched).sum(0).argsort(descending=True, stable=True)
            # On the CPU, since not every device has QR.
            axes = torch.linalg.qr(stretched[:, order].cpu()).Q.contiguous().to(stretched.device)
            turn = state[side].T @ axes
            state[side] = axes
            for name, by in (("mean", turn), ("square", turn * turn)):
                state[name] = by.T @ state[name] if side == "left" else state[name] @ by


def _turned(matrix: Tensor, state: dict[str, Tensor]) -> Tensor:
    matrix = state["left"].T @ matrix if "left" in state else matrix
    return matrix @ state["right"] if "right" in state else matrix


def _turned_back(matrix: Tensor, state: dict[str, Tensor]) -> Tensor:
    matrix = state["left"] @ matrix if "left" in state else matrix
    return matrix @ state["right"].T if "right" in state else matrix
