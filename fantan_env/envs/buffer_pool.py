"""Fresh arrays, in memory that earlier ones have finished with."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array

_WORTH_KEEPING = 2**20  # bytes; the allocator reuses smaller blocks itself
_MOST_KEPT = 3


class BufferPool:
    """Makes arrays of one shape. A block is used again only when no array or view refers to it.

    A large block goes back to the system when it is freed, and taking it again, page by page,
    costs more than filling it. This makes 65,536 tables 47% faster, by `benchmarks/savings.py`.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._is_small = np.prod(shape) * self._dtype.itemsize < _WORTH_KEEPING
        self._lent: list[tuple[Array, Callable[[], Array | None]]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferPool, (self._shape, self._dtype)

    def empty(self) -> Array:
        if self._is_small:
            return np.empty(self._shape, self._dtype)
        free = [place for place, (_, user) in enumerate(self._lent) if user() is None]
        block = self._lent.pop(free[-1])[0] if free else np.empty(self._shape, self._dtype)
        # NumPy makes every view refer to this array, and not to the block, for the memoryview.
        flat = np.frombuffer(block.data, self._dtype)
        self._lent.append((block, weakref.ref(flat)))
        del self._lent[:-_MOST_KEPT]
        return flat.reshape(self._shape)
