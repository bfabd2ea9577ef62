"""Speed, with each peer timed in the same run. Run it on an idle machine."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import gymnasium
import numpy as np
from measuring import fantan, machine

import fantan_agents
import fantan_env
from fantan_env.threads import using_threads

TABLES, ROUNDS, SECONDS, PROCESSES = 4096, 7, 1.0, 9

Work = Callable[[], int]  # does some work, and says how much


def rates(*works: Work) -> list[float]:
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


def aec_game(env: Any) -> Work:
    draws = np.random.default_rng(0)
    env.reset(seed=0)

    def work() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            seen, _, over, _, _ = env.last()
            legal = seen["action_mask"].nonzero()[0]
            env.step(None if over else int(legal[int(draws.random() * len(legal))]))
            steps += not over
        return steps

    return work


def batch_step(threads: int | None) -> Work:
    batch = fantan_env.BatchEnv(TABLES, seed=0, threads=threads)
    batch.reset()
    return lambda: len(batch.step(batch.sample()).seat)


def gymnasium_step() -> Work:
    env = gymnasium.make("fantan_env:FanTan-v0")

    def work() -> int:
        info, steps, done = env.reset()[1], 0, False
        while not done:
            _, _, done, _, info = env.step(info["action_mask"].argmax())
            steps += 1
        return steps

    return work


def vector_step() -> Work:
    env: Any = gymnasium.make_vec("fantan_env:FanTan-v0", num_envs=TABLES)
    env.reset(seed=0)
    return lambda: len(env.step(env.action_masks().argmax(1))[1])


def pgx_step() -> Work:
    """One jitted call samples, steps, observes and resets, as one of ours does."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    env = pgx.make("tic_tac_toe")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, key: Any) -> tuple[Any, Any]:
        key, for_moves, for_resets = jax.random.split(key, 3)
        actions = act_randomly(for_moves, state.legal_action_mask)
        return step(state, actions, jax.random.split(for_resets, TABLES)), key

    key = jax.random.PRNGKey(0)
    carried = jax.jit(jax.vmap(env.init))(jax.random.split(key, TABLES)), key

    def work() -> int:
        nonlocal carried
        carried = jax.block_until_ready(advance(*carried))
        return TABLES

    return work


def batch_rates() -> list[float]:
    return rates(batch_step(os.cpu_count()), batch_step(1), pgx_step())


def compare_batches() -> None:
    """Pgx's speed differs widely from one process to the next, so one is not enough."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        runs = np.array([pool.submit(batch_rates).result() for _ in range(PROCESSES)])
    ours, alone, peer = runs.T / 1e6
    for name, found in (
        ("BatchEnv, million steps/s", ours),
        ("BatchEnv on one thread", alone),
        ("Pgx", peer),
        ("BatchEnv over Pgx", ours / peer),
    ):
        print(f"{name}: {np.median(found):.1f}, from {found.min():.1f} to {found.max():.1f}")


def decisions(name: str, number: int) -> Work:
    """Positions from whole deals of `expert` play, leaving out those that offer no choice."""
    batch, expert = fantan_env.BatchEnv(number // 20, seed=0), fantan_agents.load("expert")
    steps = [batch.reset()]
    for _ in range(300):
        steps.append(batch.step(expert.act_batch(*steps[-1][:2])))
    seen, masks = (np.concatenate([step[part] for step in steps]) for part in (0, 1))
    rows = np.random.default_rng(0).choice(np.flatnonzero(masks.sum(1) > 1), number)
    agent, seen, masks = fantan_agents.load(name, seed=0), seen[rows], masks[rows]
    return lambda: len(agent.act_batch(seen, masks))


def start_up(*arguments: str) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    from pettingzoo.classic.tictactoe import tictactoe

    print(machine())
    ours, peer = rates(aec_game(fantan_env.env()), aec_game(tictactoe.env()))
    print(f"AEC: {ours:,.0f} steps/s; tic-tac-toe {peer:,.0f}; {ours / peer:.1f}x")
    compare_batches()
    single, vector = rates(gymnasium_step(), vector_step())
    print(f"Gymnasium: {single:,.0f} steps/s; its vector form {vector:,.0f}")
    print(f"expert: {rates(decisions('expert', TABLES))[0]:,.0f} decisions/s")
    searching = decisions("search", 300)
    print(f"search: {1000 / rates(searching)[0]:.1f} ms a decision")
    with using_threads(1):
        print(f"search on one thread: {1000 / rates(searching)[0]:.1f} ms a decision")

    fantan("evaluate", "expert", "--deals", 2)  # The times below are for a warm start.
    for flags in (
        "greedy --deals 100000",
        "greedy --deals 1000000",
        "expert --precision 0.05",
        "expert --suite",
    ):
        usage = fantan("evaluate", *flags.split())
        print(f"fantan evaluate {flags}: {usage.seconds:.1f} s, {max(usage.megabytes):.0f} MB")

    helping = "from fantan_agents.commands import main; main(['--help'])"
    stepping = "import fantan_env as f; b = f.BatchEnv(1); b.reset(); b.step(b.sample())"
    print(f"fantan --help: {start_up('-c', helping):.2f} s")
    print(f"Import and first step: {start_up('-c', stepping):.2f} s")


if __name__ == "__main__":
    main()
