"""What each of the batch step's three optimisations earns. One is kept if it earns 10% anywhere."""

import os
import tempfile
import types
from typing import Any
from unittest import mock

import loops
import numba
import numpy as np
from measuring import machine
from speed import rates

from fantan_env import Rules
from fantan_env.compile.jit import inlined
from fantan_env.envs import batch_kernels, buffer_pool


@inlined
def fetch_nothing(tables: Any, observations: Any, row: int) -> None:
    pass


def patched(work: loops.Work, owner: object, name: str, value: Any) -> loops.Work:
    def run() -> int:
        with mock.patch.object(owner, name, value):
            return sum(work() for _ in range(10))

    return run


def main() -> None:
    print(machine())
    # A fresh cache, since the kernel's name and text are those of the real one.
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.object(numba.config, "CACHE_DIR", cache),
        mock.patch.object(batch_kernels, "prefetch", fetch_nothing),
        mock.patch.object(batch_kernels, "_step", inlined(copy_of(batch_kernels._step))),
    ):
        unfetched = batch_kernels.step_tables_under.__wrapped__(Rules())
        with mock.patch.object(batch_kernels, "step_tables_under", return_value=unfetched):
            loops.batch_step(4096, 1)
    without = {
        "prefetching": (batch_kernels, "step_tables_under", lambda rules: unfetched),
        "a kernel for the rules": (
            batch_kernels,
            "step_tables_under",
            lambda rules: batch_kernels.step_tables,
        ),
        "recycled buffers": (
            buffer_pool.BufferPool,
            "empty",
            lambda self: np.empty(self._shape, self._dtype),
        ),
    }
    for tables in (4096, 65_536):
        work = loops.batch_step(tables, os.cpu_count())
        whole, *parts = rates(work, *(patched(work, *change) for change in without.values()))
        for name, rate in zip(without, parts, strict=True):
            print(f"{tables:,} tables: {name} earns {whole / rate - 1:+.0%}")


def copy_of(function: Any) -> Any:
    """A helper is compiled once for all its callers, so a change beneath it needs another."""
    return types.FunctionType(function.__code__, function.__globals__)


if __name__ == "__main__":
    main()
