"""The game in pure JAX, as a Pgx environment. It needs the `jax` extra, and an `Array` is JAX's."""

from importlib.util import find_spec

from ..errors import needs_extra

try:
    from .bot import heuristic
    from .environment import FanTan, State
except ModuleNotFoundError as error:
    # JAX's own error for a missing jaxlib has no name.
    advice = needs_extra(__name__, "jax", error.name or "jaxlib")
    raise ModuleNotFoundError(advice, name=error.name) from error

if find_spec("flax"):  # Only its own users need it, and it saves only the classes that it knows.
    from . import flax_state  # noqa: F401

__all__ = ["FanTan", "State", "heuristic"]
