"""Running matches in chunks, on threads, on processes or on a Ray cluster.

Every random number comes from the number of its shuffle, so the split never changes a figure.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import joblib
import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, whole_number
from fantan_env.threads import thread_count, using_threads

from ..agent import PolicyError
from .match import Match, Result, result_of
from .playing import play_shuffles

_GAMES_IN_A_CHUNK, _GAMES_IF_SLOW = 4096, 16
_MOST_IN_A_BATCH = 10_000
_CHUNKS_FOR_EACH_WORKER = 6  # between reports of progress


@dataclasses.dataclass(frozen=True)
class Runner:
    workers: int | None = None  # by default every core, or one if a supplied policy plays
    batch_size: int | None = None  # shuffles in a chunk
    ray: str | None = None
    on_progress: Callable[[float], None] = lambda share: None  # given the share done

    def __post_init__(self) -> None:
        for name, most in (("workers", 4096), ("batch_size", _MOST_IN_A_BATCH)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 1, most)

    def results(self, matches: Sequence[Match]) -> Iterator[Result]:
        """Each match's result, in order, as soon as it is known."""
        thread_safe = all(agent.thread_safe for match in matches for agent in match.lineup())
        chunks = ((match, part) for match in matches for part in self._parts(match))
        played: list[Array] = []
        # Work is counted in usual chunks, which take about the same time whoever plays.
        done, work = 0.0, sum(match.deals / _usual_chunk(match) for match in matches)
        with self._pool(thread_safe) as (parallel, workers):
            while wave := list(itertools.islice(chunks, workers * _CHUNKS_FOR_EACH_WORKER)):
                outcomes = parallel(joblib.delayed(_play_chunk)(*chunk) for chunk in wave)
                for (match, part), outcome in zip(wave, outcomes, strict=True):
                    if isinstance(outcome, PolicyError):
                        raise outcome
                    played.append(outcome)
                    done += len(part) / _usual_chunk(match)
                    self.on_progress(done / work)
                    if part.stop == match.deals:
                        tallies, played = np.concatenate(played), []
                        yield result_of(match, tallies)

    def _parts(self, match: Match) -> Iterator[range]:
        size = self.batch_size or _usual_chunk(match)
        return (
            range(start, min(start + size, match.deals)) for start in range(0, match.deals, size)
        )

    @contextlib.contextmanager
    def _pool(self, thread_safe: bool) -> Iterator[tuple[joblib.Parallel, int]]:
        # Built-in agents release the GIL, so threads serve, with no start-up cost.
        backend = "threading" if thread_safe else "loky"
        workers = self.workers or (thread_count() if thread_safe else 1)
        if self.ray:
            backend, cores = "ray", _connect_to_ray(self.ray)
            workers = min(self.workers or cores, cores)
        with joblib.parallel_config(backend), joblib.Parallel(workers, batch_size=1) as parallel:
            yield parallel, workers


def _usual_chunk(match: Match) -> int:
    return (_GAMES_IF_SLOW if match.slow else _GAMES_IN_A_CHUNK) // match.rules.players


def _play_chunk(match: Match, shuffles: range) -> Array | PolicyError:
    """A fault is returned, not raised, so that the chunks before it are kept."""
    lineup = match.lineup()
    with using_threads(1):
        try:
            return play_shuffles(
                match.rules, lineup, match.entrant.copy, match.stream, match.seed, shuffles
            )
        except PolicyError as error:
            return error


def _connect_to_ray(address: str) -> int:
    """Join a cluster, or start one here for `local`. Returns its number of cores."""
    import ray
    from ray.util.joblib import register_ray

    from ..local_ray import start_local_ray

    try:
        if not ray.is_initialized() and address == "local":
            start_local_ray(thread_count())
        elif not ray.is_initialized():
            ray.init(address, logging_level="ERROR")
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise FanTanError(f"cannot reach Ray at {address}: {error}") from None
    register_ray()
    return max(1, int(ray.cluster_resources().get("CPU", 1)))
