"""The `heuristic` bot in JAX."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import MalformedError
from ..notation import ACTIONS, PASS, ROW, SUITS
from ..observation.layout import layout_of
from ..rules import Rules


def heuristic(observation: Any, mask: Any, rules: Rules) -> Array:
    """The move of the built-in `heuristic`, for one observation and its mask, or for rows of them.

    Under `jit`, close over `rules` or make it a static argument.
    """
    layout, rows = layout_of(rules), jnp.shape(mask)[:-1]
    shapes = jnp.shape(observation), jnp.shape(mask)
    if shapes != ((*rows, layout.size), (*rows, ACTIONS)):
        raise MalformedError(
            f"expected observations of {layout.size} values under {rules}, and a mask of "
            f"{ACTIONS} for each, not shapes {shapes[0]} and {shapes[1]}"
        )
    held = jnp.asarray(observation)[..., layout.slices["hand"]].astype(jnp.int32)
    held, beyond = held.reshape(*rows, len(SUITS), ROW), _beyond(rules)
    # Another's card is needed if one of ours lies beyond it. If not, playing towards it frees it.
    needed = held @ beyond.T > 0
    worth = ((1 - held) * jnp.where(needed, 2, -1)) @ beyond.T
    playable = jnp.asarray(mask)[..., :PASS].astype(bool)
    best = jnp.where(playable, worth.reshape(playable.shape), -ROW).argmax(axis=-1)
    return jnp.where(playable.any(axis=-1), best, PASS).astype(jnp.int32)


def _beyond(rules: Rules) -> Array:
    """For two places in a row, 1 if the second lies further out on an arm of the first."""
    near, far = np.indices((ROW, ROW))
    seven = rules.ranks.index(rules.start_rank)
    up, down = (seven <= near) & (near < far), (far < near) & (near <= seven)
    return jnp.asarray((up | down) & (far < len(rules.ranks)), jnp.int32)
