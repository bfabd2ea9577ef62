"""Random numbers without state: each is a pure function of a key and an index (SplitMix64).

So shuffles are the same on every machine and NumPy version, however the work is split.
"""

import enum

import numpy as np

from ..compile.jit import inlined
from .bits import Cards, as_int, count, nth

Key = int

_STREAM_SHIFT = 60


class Stream(enum.IntEnum):
    """What a shuffle is for. The stream is part of its key, so no two streams share a key."""

    PLAY = 0
    VALIDATION = 1
    PILOT = 2
    EVALUATION = 3
    SUITE = 4


PLAY_STREAM = int(Stream.PLAY)  # as a kernel takes it


@inlined
def derive(key: Key, index: int) -> Key:
    """The `index`-th child of a key: 63 random bits."""
    mixed = np.uint64(key) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return as_int((mixed ^ mixed >> np.uint64(31)) >> np.uint64(1))


@inlined
def episode_key(stream: int, seed: Key, table: int, episode: int) -> Key:
    """The parent of the keys for one episode's dealer and shuffles. Its top bits are not random."""
    drawn = derive(derive(derive(seed, 0), table), episode)
    return stream << _STREAM_SHIFT | drawn >> (63 - _STREAM_SHIFT)


@inlined
def below(key: Key, bound: int) -> int:
    """A whole number from 0 to `bound - 1`, for bounds up to 127."""
    return (key >> 7) * bound >> 56


@inlined
def fraction(key: Key) -> float:
    """A number strictly between 0 and 1."""
    return ((key >> 11) + 0.5) / 2.0**52


@inlined
def any_of(key: Key, cards: Cards) -> int:
    return nth(cards, below(key, count(cards)))
