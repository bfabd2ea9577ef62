"""The game in pure JAX, as a Pgx environment. It needs the `jax` extra, and an `Array` is JAX's."""

try:
    from .bot import heuristic
    from .environment import FanTan, State
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        # JAX's own error for a missing jaxlib has no name.
        f"fantan_env.jax needs the jax extra ({error.name or 'jaxlib'} is missing). "
        'In the Fan Tan checkout, run: pip install ".[jax]"',
        name=error.name,
    ) from error

__all__ = ["FanTan", "State", "heuristic"]
