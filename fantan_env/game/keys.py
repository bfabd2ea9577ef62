"""Seeds, and the keys that they give to shuffles and to agents' choices."""

import secrets

import numpy as np

from ..arrays import Array
from ..compile.jit import compiled
from ..core.chance import Stream, derive, episode_key
from ..errors import whole_number


def checked_seed(seed: object) -> int:
    """A seed as a 63-bit key; a fresh one for `None`."""
    return secrets.randbits(63) if seed is None else whole_number("seed", seed, 0) % 2**63


def child_keys(key: int | Array, indices: Array) -> Array:
    """Independent keys made from one, or from one for each index."""
    with np.errstate(over="ignore"):  # The arithmetic wraps round on purpose.
        return np.asarray(derive(key, indices))  # type: ignore[arg-type]


def child_key(key: int, index: int) -> int:
    return int(child_keys(key, np.array(index)))


def call_keys(seed: int, call: int, rows: int) -> Array:
    """A key for each row of an agent's `call`-th batch."""
    keys = np.empty(rows, np.int64)
    _write_call_keys(seed, call, keys)
    return keys


def episode_keys(stream: Stream, seed: int | Array, tables: Array, episodes: Array) -> Array:
    """The key that shuffles each of these episodes."""
    with np.errstate(over="ignore"):
        return np.asarray(episode_key(int(stream), seed, tables, episodes))  # type: ignore[arg-type]


def world_keys(seed: int, worlds: int) -> Array:
    """Keys for redrawn games, from a branch of the seed that no environment's shuffles use."""
    return child_keys(child_key(seed, 2), np.arange(worlds))


@compiled
def _write_call_keys(seed: int, call: int, keys: Array) -> None:
    for row in range(len(keys)):
        keys[row] = derive(derive(seed, call), row)
