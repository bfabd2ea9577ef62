"""The global generators, lent to one torch module at a time."""

import contextlib
import threading
from collections.abc import Iterator

from ..foreign import borrowed_generators

_in_use = threading.RLock()


@contextlib.contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """A block whose draws repeat, even while runs on other threads have such blocks too."""
    with _in_use, borrowed_generators(seed):
        yield
