"""The JAX environment's steps a second, beside two of Pgx's games and BatchEnv.

It needs an idle machine. It uses the CPU, unless JAX_PLATFORMS names another device. Each game in
JAX plays its first legal action, since drawing one of 53 costs more than a step. Pgx's are under
`auto_reset`, which deals at every table on every step.
"""

import argparse
import functools
import os
from importlib.metadata import version

import loops
from measuring import machine
from speed import compare, over_processes, rates

PEERS = ("sparrow_mahjong", "tic_tac_toe")


def rates_at(tables: int) -> list[float]:
    in_jax = (loops.pgx_step(tables, game, False) for game in ("step_batch", "fantan", *PEERS))
    return rates(*in_jax, loops.batch_step(tables, os.cpu_count()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=4096)
    tables = parser.parse_args().tables
    if tables < 1:
        parser.error("--tables must be at least 1")
    device = os.environ.get("JAX_PLATFORMS", "cpu")
    print(f"{machine()}; jax {version('jax')} on {device}, pgx {version('pgx')}", flush=True)
    ours, *others = over_processes(functools.partial(rates_at, tables))
    for name, theirs in zip(("itself under auto_reset", *PEERS, "BatchEnv"), others, strict=True):
        compare(f"step_batch over {name}, {tables:,} tables", ours, theirs)


if __name__ == "__main__":
    main()
