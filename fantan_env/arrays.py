"""The array type, and large arrays that are cheap to make at every step."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
