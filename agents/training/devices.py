"""Choosing the torch device that a worker learns on."""

import contextlib
import warnings

import torch
from stable_baselines3.common.utils import get_device

from fantan_env.errors import FanTanError


def usable(name: str, turn: int | None = None) -> torch.device:
    """Unless one GPU is named, the workers of a host take its GPUs, each in its `turn`."""
    try:
        device = get_device("auto") if name.lower() == "auto" else torch.device(name.lower())
        if device == torch.device("cuda") and turn is not None:
            device = torch.device("cuda", turn % max(1, torch.cuda.device_count()))
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise FanTanError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return device


def made_current(name: str, turn: int | None) -> contextlib.AbstractContextManager[None]:
    """For a block, have `"cuda"` and a user's `.cuda()` mean this worker's GPU."""
    device = usable(name, turn)
    return torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext()


def to_resume_on(name: str, turn: int | None) -> str:
    """The device that a run began on, or the CPU if this machine cannot use that one."""
    try:
        usable(name, turn)
    except FanTanError as error:
        warnings.warn(f"the run goes on with the CPU, since its {error}", stacklevel=2)
        return "cpu"
    return name
