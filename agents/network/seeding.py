"""Torch's one global generator, lent out."""

import contextlib
import threading
from collections.abc import Iterator

import torch

_in_use = threading.RLock()


@contextlib.contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """A block whose draws on the CPU repeat, and which no other thread's block can disturb."""
    with _in_use, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
