"""The array type, and the ownership of arrays that are written in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class OwnsArrays:
    """A base for any class that writes to arrays that it keeps, alone or in tuples.

    joblib, Ray and pickle's out-of-band buffers hand over arrays that are read-only, or shared with
    the sender, and compiled code would write to them all the same. So unpickling copies them.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore = getattr(super(), "__setstate__", vars(self).update)
        restore({name: _owned(value) for name, value in state.items()})


def _owned(value: Any) -> Any:
    if type(value) in (np.ndarray, np.memmap):
        if value.dtype.names and not value.dtype.hasobject:  # far faster than field by field
            return np.array(value.view(f"V{value.itemsize}")).view(value.dtype)
        return np.array(value)
    if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
        return getattr(value, "_make", tuple)(map(_owned, value))
    return value
