"""Who meets whom on which shuffle, and playing those deals."""

import contextlib
import dataclasses
import hashlib
import json
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from fantan_env import Rules
from fantan_env.arrays import Array
from fantan_env.game.driver import Driver

from ...agent import Player
from ...evaluation.metrics import PER_DEAL, direction, headline
from ...players.programs.process import Fault
from ...players.programs.program import Turn
from .contestant import Contestant
from .journal import Journal

STAND_IN = "heuristic-v1"  # who plays on after a fault, and takes any seat that no entry can
WORST_KEPT = 3


def scored(rules: Rules) -> list[str]:
    """The metrics that are kept. Entries are ranked on the first."""
    return list(dict.fromkeys([headline(rules), *["chips"] * rules.has_chips]))


def hashed(*parts: object, bits: int) -> int:
    """A number from which the parts cannot be worked out, as they can from a child key."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()) >> 256 - bits


def mixed_tables(entries: int, seats: int, deals: int, seed: int) -> Iterator[list[int]]:
    """Each table is drawn from those who have played least, until all have played `deals`."""
    draw, left = random.Random(hashed(seed, "tables", bits=128)).random, [deals] * entries
    while waiting := [one for one in range(entries) if left[one]]:
        table = sorted(waiting, key=lambda one: (-left[one], draw()))[:seats]
        for one in table:
            left[one] -= 1
        yield sorted(table, key=lambda _: draw())


@dataclasses.dataclass
class Contest:
    rules: Rules
    contestants: Sequence[Contestant]
    opponents: Sequence[Player]  # for each other seat, or none at mixed tables
    stand_in: Player
    deals: int
    journal: Journal
    cancelled: threading.Event

    def __post_init__(self) -> None:
        self.metrics = scored(self.rules)
        self._left = {one: self.deals for one in self.contestants if not one.is_out}
        safe = all(
            one.thread_safe and not (one.learns or one.keeps_notes) for one in self.opponents
        )
        self.opponents_turn: Any = contextlib.nullcontext() if safe else threading.Lock()

    def play(self, workers: int, show: Callable[[float], None]) -> None:
        """Each entry meets its deals in order, so the number of workers changes nothing."""
        pool = ThreadPoolExecutor(workers)
        try:
            jobs = list(self._jobs(pool))
            while jobs:
                done, _ = wait(jobs[: 16 * workers], timeout=0.5, return_when=FIRST_EXCEPTION)
                for job in done:
                    job.result()
                    jobs.remove(job)
                show(1 - sum(self._left.values()) / (self.deals * len(self._left)))
        finally:
            self.cancelled.set()
            pool.shutdown(cancel_futures=True)
            for one in self.contestants:
                one.stop()

    def _jobs(self, pool: ThreadPoolExecutor) -> Iterator[Future[None]]:
        playing = list(self._left)
        if self.opponents:
            yield from (pool.submit(self._against_opponents, one) for one in playing)
            return
        latest: dict[Contestant, Future[None]] = {}
        tables = mixed_tables(len(playing), self.rules.players, self.deals, self.journal.seed)
        for deal, table in enumerate(tables):
            seated = [playing[one] for one in table]
            before = [latest[one] for one in seated if one in latest]
            job = pool.submit(self._at_mixed_table, deal, seated, before)
            latest |= dict.fromkeys(seated, job)
            yield job

    def _against_opponents(self, one: Contestant) -> None:
        for deal in range(self.deals):
            self._deal(deal, [one], self.opponents)

    def _at_mixed_table(self, deal: int, seated: list[Contestant], before: list[Future]) -> None:
        for job in before:
            job.result()
        self._deal(deal, seated, [self.stand_in] * (self.rules.players - len(seated)))

    def _deal(self, deal: int, seated: Sequence[Contestant], others: Sequence[Player]) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        if not all(one.is_out for one in seated):
            lineup = [self.stand_in if one.is_out else one for one in seated]
            _Table(self, deal).play([*lineup, *others])
        for one in seated:
            one.dealt.append(deal)
            self._left[one] -= 1
            if not self._left[one]:
                one.leave()


class _Table(Driver):
    """One deal. After an entry's fault the stand-in plays its hand, so the others lose nothing."""

    def __init__(self, contest: Contest, deal: int) -> None:
        super().__init__(contest.rules, 1, keeps_last_deals=True)
        self._contest, self._deal = contest, deal
        self._at_fault: set[Contestant] = set()

    def play(self, lineup: Sequence[Player]) -> None:
        journal, deal = self._contest.journal, self._deal
        # A key of each deal's own, by a hash: one deal's cards say nothing of another's.
        keys = np.array([hashed(journal.seed, "shuffle", deal, bits=63)])
        for one in lineup:
            if isinstance(one, Contestant):
                one.sees_forced_turns = journal.has_forced_turns(one.name, deal, one.is_stateless)
                one.deal_begins()
        with self._contest.opponents_turn:
            self.seat(lineup, keys=keys)
        self.salts[0] = np.arange(len(lineup))
        self.deal(self.rows, keys, dealer=self._deal % len(lineup))
        self.advance(self.rows)
        for seat, one in enumerate(lineup):
            if not isinstance(one, Contestant):
                continue
            if one.may_learn and (finished := self.last_deal(0, seat)):
                one.deal_over(finished)
            if one not in self._at_fault:
                self._score(one, seat)

    def ask(self, player: Any, rows: Array, seen: Array, masks: Array, keys: Array) -> Array:
        contest = self._contest
        if not isinstance(player, Contestant):
            with contest.opponents_turn:
                return super().ask(player, rows, seen, masks, keys)
        if player not in self._at_fault:
            answer = self._answer(player, seen[0], masks[0], keys.item())
            if not isinstance(answer, Fault):
                return np.array([answer])
            self._at_fault.add(player)
            player.note(answer, self._deal, self.game(0))
        return contest.stand_in.decide(seen, masks, keys)

    def tell(self, rows: Array) -> None:
        with self._contest.opponents_turn:
            super().tell(rows)

    def _answer(self, one: Contestant, seen: Array, mask: Array, key: int) -> int | Fault:
        journal = self._contest.journal
        answer = journal.saved(one.name, self._deal)
        if answer is None:
            answer = one.answer(seen, mask, key)
            journal.save(one.name, self._deal, answer)
        elif not isinstance(answer, Fault):
            if answer not in mask.nonzero()[0].tolist():
                raise journal.damaged()
            one.recall(Turn(seen, key, answer))
        return answer

    def _score(self, one: Contestant, seat: int) -> None:
        names = self._contest.metrics
        one.scores[self._deal] = [self.tables[PER_DEAL[name]][0, seat].item() for name in names]
        merit = direction(names[0]) * one.scores[self._deal][0]
        is_among_worst = len(one.worst) < WORST_KEPT or merit < one.worst[-1][0]
        if is_among_worst and (game := self.last_deal(0, seat)):
            one.worst = sorted([*one.worst, (merit, self._deal, game)])[:WORST_KEPT]
