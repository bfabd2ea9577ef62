"""The global generators, lent to one torch module at a time."""

import contextlib
import threading
from collections.abc import Iterator

import torch

from ..support.seeding import borrowed_generators

_in_use = threading.RLock()


@contextlib.contextmanager
def seeded_torch(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """A block whose draws repeat, even while runs on other threads have such blocks too."""
    with _in_use, borrowed_generators(seed), contextlib.ExitStack() as stack:
        if device and device.type != "cpu":  # It has a generator of its own.
            backend = torch.get_device_module(device)
            stack.callback(backend.set_rng_state, backend.get_rng_state(device), device)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
