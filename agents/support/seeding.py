"""Random numbers that repeat: an agent's own, and the generators that users' code draws from."""

import contextlib
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from fantan_env.arrays import Array
from fantan_env.game.keys import call_keys, checked_seed, child_key

# `from random import choice` holds on to one of these. A copy of it would never be seeded.
GLOBAL_GENERATORS: list[Any] = [vars(one)["choice"].__self__ for one in (random, np.random)]


class Seeded:
    """The random numbers of an `Agent`, for the calls that are made away from a table."""

    salt = 0  # mixed into its keys in a play-out, if it has a seed of its own
    _seed: int | None = None  # drawn at the first move, so that copies made before then differ
    _calls = 0

    def seed(self, seed: int | None) -> None:
        """Restart the random numbers that `act` and `act_batch` use."""
        self._seed, self._calls = None if seed is None else checked_seed(seed), 0
        self.salt = 0 if self._seed is None else child_key(self._seed, 0)

    def _next_keys(self, rows: int) -> Array:
        if self._seed is None:
            self._seed = checked_seed(None)
        self._calls += 1
        return call_keys(self._seed, self._calls, rows)


class _Loan:
    """The global generators' states, from when the first thread borrows until the last ends."""

    lock = threading.Lock()
    borrowers: ClassVar[set[object]] = set()
    states: tuple[Any, Any, Any]


@contextlib.contextmanager
def borrowed_generators(key: int) -> Iterator[None]:
    """Seed `random`, NumPy and torch for a block, and then put them back as they were."""
    borrower = object()
    try:  # Ctrl-C may come at any step, and must not leave the loan open for good.
        with _Loan.lock:
            if not _Loan.borrowers:
                torch = _torch_generator()
                _Loan.states = (
                    random.getstate(),
                    np.random.get_state(False),
                    torch and torch.get_state(),
                )
            _Loan.borrowers.add(borrower)
        seed_generators(key)
        yield
    finally:
        with _Loan.lock:
            is_last = _Loan.borrowers == {borrower}
            _Loan.borrowers.discard(borrower)
            if is_last:
                random.setstate(_Loan.states[0])
                np.random.set_state(_Loan.states[1])
                if _Loan.states[2] is not None:
                    _torch_generator().set_state(_Loan.states[2])


def seed_generators(key: int) -> None:
    """Within `borrowed_generators`, make the next draws depend on this key alone."""
    if _Loan.borrowers:
        random.seed(key := int(key))
        np.random.seed(key % 2**32)
        if "torch" in sys.modules and (torch := _torch_generator()):
            torch.manual_seed(key)


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def reseed(generator: Any, key: int) -> None:
    """Give it a stream of its own for this key, which still depends on how it was seeded."""
    generator = getattr(generator, "bit_generator", generator)
    if isinstance(generator, Seeded):
        generator.seed(generator.salt ^ key)
    elif isinstance(generator, random.Random):
        generator.seed(generator.getrandbits(63) ^ key)
    elif isinstance(generator, np.random.RandomState):
        generator.seed((int(generator.randint(2**31)) ^ key) % 2**32)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(int(generator.random_raw()) ^ key).state
    else:
        generator.manual_seed(generator.initial_seed() ^ key)


def generator_kinds() -> tuple[type, ...]:
    of_numpy = np.random.Generator, np.random.RandomState, np.random.BitGenerator
    return random.Random, *of_numpy, *imported_kinds("torch", "Generator")


def imported_kinds(module: str, name: str) -> tuple[type, ...]:
    """A module's class of that name, or nothing if no code has imported the module."""
    kind = getattr(sys.modules.get(module), name, None)
    return (kind,) if kind else ()
