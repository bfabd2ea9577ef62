"""Steps and decisions a second, with each peer timed in the same run. It needs an idle machine."""

import argparse
import os
import statistics
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import loops
import numpy as np
from measuring import machine

import fantan_env

ROUNDS, SECONDS, PROCESSES = 3, 0.2, 5
PARTS = ("single", "vectors", "environments", "games", "agents")
SIZES = (1, 16, 256, 4096, 65_536)


def rates(*works: loops.Work) -> list[float]:
    """The median rate of each. They take turns, so that a busy moment falls on all alike."""
    found: list[list[float]] = [[] for _ in works]
    for work in works:
        work()
    for _ in range(ROUNDS):
        for work, own in zip(works, found, strict=True):
            start, done = time.perf_counter(), 0
            while time.perf_counter() < start + SECONDS:
                done += work()
            own.append(done / (time.perf_counter() - start))
    return [statistics.median(own) for own in found]


def over_processes(measure: Callable[[], list[float]]) -> np.ndarray:
    """Rates as [loop, process]. A peer's speed can differ widely from one process to the next."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return np.array([pool.submit(measure).result() for _ in range(PROCESSES)]).T


def compare(what: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    ratios = ours / theirs
    print(
        f"{what}: {np.median(ours):,.0f} a second against {np.median(theirs):,.0f}; "
        f"ratio {np.median(ratios):.2f}, from {ratios.min():.2f} to {ratios.max():.2f}",
        flush=True,
    )


def single_rates() -> list[float]:
    from pettingzoo.classic.tictactoe import tictactoe

    return rates(
        *map(loops.aec_game, (tictactoe.env(), fantan_env.env())),
        *map(loops.aec_game_of, ("heuristic", "expert")),
        *map(loops.gymnasium_game, ("CartPole-v1", loops.GYM)),
        loops.gymnasium_game(loops.GYM, opponents="expert"),
        loops.gymnasium_game(loops.CHOICE_VIEW),
    )


def batch_rates() -> list[float]:
    def at(size: int) -> list[float]:
        ours = (loops.batch_step(size, threads) for threads in (os.cpu_count(), 1))
        return rates(*ours, loops.pgx_step(size))

    return [rate for size in SIZES for rate in at(size)]


def vector_rates() -> list[float]:
    from fantan_env.compile.threads import using_threads

    with using_threads(os.cpu_count()):  # A worker process would otherwise use one.
        vectors = loops.choice_vector_step(4096), loops.vector_step(4096)
        return rates(*vectors, loops.batch_step(4096, None))


def single_tables() -> None:
    tictactoe, aec, heuristic, expert, cartpole, *ours = over_processes(single_rates)
    compare("AEC over PettingZoo's tic-tac-toe", aec, tictactoe)
    compare("  with heuristic in every seat", heuristic, tictactoe)
    compare("  with expert in every seat", expert, tictactoe)
    compare("Gymnasium over CartPole", ours[0], cartpole)
    compare("  against expert", ours[1], cartpole)
    compare("  in the choice view", ours[2], cartpole)


def vectors() -> None:
    choice, full, batch = over_processes(vector_rates)
    compare("Gymnasium's vector form over BatchEnv, 4,096 tables", full, batch)
    compare("The choice view's over that", choice, full)


def environments(plot: Path) -> None:
    by_size = over_processes(batch_rates).reshape(len(SIZES), 3, PROCESSES)
    for size, (ours, alone, peer) in zip(SIZES, by_size, strict=True):
        compare(f"BatchEnv over Pgx, {size:,} tables", ours, peer)
        compare("  on one thread", alone, peer)
    draw(np.median(by_size, axis=2), plot)

    tracemalloc.start()
    batch = fantan_env.BatchEnv(100_000)
    print(f"Memory for a table: {tracemalloc.get_traced_memory()[0] / batch.num_tables:.0f} bytes")
    tracemalloc.stop()


def draw(by_size: np.ndarray, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    styles = {"Fan Tan": "C0o-", "Fan Tan, one thread": "C0.--", "Pgx's tic-tac-toe": "C1s-"}
    for found, (label, style) in zip(by_size.T, styles.items(), strict=True):
        axes.loglog(SIZES, found, style, label=label)
    axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    axes.set_xticks([], minor=True)
    axes.set(xlabel="tables", ylabel="steps a second")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path)
    print(f"The plot is {path}")


def games() -> None:
    starts = {
        "Game": (fantan_env.Game(seed=0), "copy", "play"),
        **{
            name: (loops.openspiel_deal(name), "clone", "apply_action")
            for name in ("python_block_dominoes", "python_tic_tac_toe", "hearts")
        },
    }
    works = [work for start in starts.values() for work in loops.copies_and_moves(*start)]
    for name, (copies, moves) in zip(starts, np.reshape(rates(*works), (-1, 2)), strict=True):
        print(f"{name}: {1e6 / copies:.2f} µs a copy, {1e6 / moves:.2f} µs a move")
    print(
        f"500 worlds, drawn and played out: {1000 / rates(loops.worlds_played_out(500))[0]:.2f} ms"
    )


def agents() -> None:
    names = ("expert-v1", "expert-v2")
    for name, rate in zip(names, rates(*(loops.decisions(n, 4096) for n in names)), strict=True):
        print(f"{name}: {rate:,.0f} decisions a second")
    (rate,) = rates(loops.decisions("search-v2", 200))
    print(f"search-v2: {1000 / rate:.1f} ms a decision")
    (rate,) = rates(loops.sitting_of("adaptive", "population", 100))
    print(f"adaptive: {1000 / rate:.1f} ms a deal against population, learning included")
    (rate,) = rates(loops.shuffles_of_a_users_bot(2000))
    print(f"evaluate, of the manual's bot: {rate:,.0f} shuffles a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS)
    parser.add_argument("--plot", type=Path, default=Path("results/speed.png"))
    flags = parser.parse_args()
    parts = {
        "single": single_tables,
        "vectors": vectors,
        "environments": lambda: environments(flags.plot),
        "games": games,
        "agents": agents,
    }
    print(machine())
    for name in flags.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
