"""Running matches in chunks.

Every random number comes from the number of its shuffle, so the split never changes a figure.
"""

import collections
import dataclasses
import functools
import itertools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import NamedTuple

from fantan_env.compile.threads import thread_count, using_threads
from fantan_env.errors import FanTanError, whole_number

from ..language.agent import TextAgent
from . import pools
from .match import Match
from .playing import Played, play_shuffles
from .progress import Progress, Saved
from .result import Result, result_of

_GAMES_IN_A_CHUNK, _GAMES_IF_SLOW = 4096, 16
_GAMES_FOR_EACH_CALL = 4  # that a text agent may have open, since not every game waits for it
_MOST_IN_A_BATCH = 10_000


class _Chunk(NamedTuple):
    match: Match
    shuffles: range
    outcome: "Future[Played | FanTanError]"


@dataclasses.dataclass(frozen=True)
class Runner:
    workers: int | None = None  # by default every core, or one if a supplied policy plays
    batch_size: int | None = None  # shuffles in a chunk
    ray: str | None = None
    on_progress: Callable[[float], None] = lambda share: None  # given the share done
    progress: Progress | None = None

    def __post_init__(self) -> None:
        for name, most in (("workers", 4096), ("batch_size", _MOST_IN_A_BATCH)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 1, most)

    def results(self, matches: Sequence[Match]) -> Generator[Result, None, None]:
        """Each match's result, in order, as soon as it is known.

        Before Ctrl-C is passed on, so is any later match that happens to have finished.
        """
        planned = ((match, part) for match in matches for part in self._parts(match))
        begun: collections.deque[_Chunk] = collections.deque()
        played: list[Played] = []
        # Work is counted in usual chunks, which take about the same time whoever plays.
        done, work = 0.0, sum(match.deals / _usual_chunk(match) for match in matches)
        with self._pool(matches) as pool:
            try:
                while True:
                    for match, part in itertools.islice(planned, pool.room - len(begun)):
                        saved = self.progress and self.progress.saved(match, part)
                        begun.append(_Chunk(match, part, pool.submit(match, part, saved)))
                    if not begun:
                        return
                    match, part, outcome = begun[0]
                    if isinstance(found := outcome.result(), FanTanError):
                        raise found
                    result = (
                        result_of(match, [*played, found]) if part.stop == match.deals else None
                    )
                    played = [] if result else [*played, found]
                    begun.popleft()
                    yield from filter(None, [result])
                    done += len(part) / _usual_chunk(match)
                    self.on_progress(done / work)
            except KeyboardInterrupt:
                yield from _finished(played, begun)
                raise

    def _parts(self, match: Match) -> Iterator[range]:
        size = self.batch_size or _usual_chunk(match)
        return (
            range(start, min(start + size, match.deals)) for start in range(0, match.deals, size)
        )

    def _pool(self, matches: Sequence[Match]) -> AbstractContextManager[pools.Pool]:
        # Built-in agents release the GIL, so threads serve, with no start-up cost.
        thread_safe = all(agent.thread_safe for match in matches for agent in match.lineup())
        workers = self.workers or (thread_count() if thread_safe else 1)
        if not self.ray and workers == 1:
            return pools.here(_play_chunk)
        if not self.ray and thread_safe:
            return pools.on_threads(_play_chunk, workers)
        prepare = functools.partial(_load_all, matches)
        if self.ray:
            return pools.on_ray(_play_chunk, self.workers, prepare, self.ray)
        return pools.on_processes(_play_chunk, workers, prepare)


def _usual_chunk(match: Match) -> int:
    calls = [agent.concurrency for agent in match.lineup() if isinstance(agent, TextAgent)]
    games = max([_GAMES_IF_SLOW, *(_GAMES_FOR_EACH_CALL * one for one in calls)])
    return (games if match.slow else _GAMES_IN_A_CHUNK) // match.rules.players


def _play_chunk(
    match: Match, shuffles: range, saved: Saved | None, stop: threading.Event | None = None
) -> Played | FanTanError:
    """A fault is returned, not raised, so that no pool dresses it up."""
    with using_threads(1):
        try:
            return play_shuffles(match, shuffles, saved, stop)
        except FanTanError as error:
            return error


def _finished(played: list[Played], begun: Iterable[_Chunk]) -> Iterator[Result]:
    for match, part, outcome in begun:
        played = list(played) if part.start else []
        if outcome.done() and not outcome.exception():
            played += [one for one in [outcome.result()] if isinstance(one, Played)]
        if part.stop == match.deals == sum(len(one.tallies) for one in played):
            yield result_of(match, played)


def _load_all(matches: Sequence[Match]) -> None:
    """A worker reads users' files at once, so that an edit in mid-run does not reach it."""
    for match in matches:
        match.lineup()
