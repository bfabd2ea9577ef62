"""Who meets whom on which shuffle, and playing those deals."""

import contextlib
import hashlib
import json
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np

from fantan_env import Game, Rules
from fantan_env.arrays import Array
from fantan_env.game.driver import Driver
from fantan_env.game.game import game_at

from ...agent import Player
from ...evaluation.metrics import PER_DEAL, direction, headline
from ...loading import load_player
from ...players.programs.process import Fault, Limits
from ...players.programs.protocol import Turn
from .entries import Entry
from .entry_player import EntryPlayer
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


class Contest:
    """The `opponents` are one for each other seat, or none at mixed tables."""

    def __init__(
        self,
        rules: Rules,
        entries: Sequence[Entry],
        opponents: Sequence[Player],
        limits: Limits,
        deals: int,
        journal: Journal,
        logs: Path,
    ) -> None:
        self.rules, self.opponents, self.deals, self.journal = rules, opponents, deals, journal
        self.metrics, self.stand_in = scored(rules), load_player(STAND_IN, rules=rules)
        self._cancelled = threading.Event()
        self.players = [EntryPlayer(one, rules, limits, logs, self._cancelled) for one in entries]
        self._left = {one: self.deals for one in self.players if not one.is_out}
        safe = all(one.thread_safe and not (one.learns or one.keeps_notes) for one in opponents)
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
            self._cancelled.set()
            pool.shutdown(cancel_futures=True)
            for one in self.players:
                one.connection.stop()

    def _jobs(self, pool: ThreadPoolExecutor) -> Iterator[Future[None]]:
        playing = list(self._left)
        if self.opponents:
            yield from (pool.submit(self._against_opponents, one) for one in playing)
            return
        latest: dict[EntryPlayer, Future[None]] = {}
        tables = mixed_tables(len(playing), self.rules.players, self.deals, self.journal.seed)
        for deal, table in enumerate(tables):
            seated = [playing[one] for one in table]
            before = [latest[one] for one in seated if one in latest]
            job = pool.submit(self._at_mixed_table, deal, seated, before)
            latest |= dict.fromkeys(seated, job)
            yield job

    def _against_opponents(self, one: EntryPlayer) -> None:
        for deal in range(self.deals):
            self._play_deal(deal, [one], self.opponents)

    def _at_mixed_table(self, deal: int, seated: list[EntryPlayer], before: list[Future]) -> None:
        for job in before:
            job.result()
        self._play_deal(deal, seated, [self.stand_in] * (self.rules.players - len(seated)))

    def _play_deal(self, deal: int, seated: list[EntryPlayer], others: Sequence[Player]) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        if not all(one.is_out for one in seated):
            lineup = [self.stand_in if one.is_out else one for one in seated]
            _DealDriver(self, deal).play([*lineup, *others])
        for one in seated:
            one.dealt.append(deal)
            self._left[one] -= 1
            if not self._left[one]:
                one.connection.close()


class _DealDriver(Driver):
    """One deal. After an entry's fault the stand-in plays its hand, so the others lose nothing.

    Waking a process costs more than a simple move. So a Python entry's forced turns are played at
    once, and are put to it with its next choice or at the deal's end. A fault in one is found late,
    but the stand-in would have made the same moves meanwhile.
    """

    def __init__(self, contest: Contest, deal: int) -> None:
        super().__init__(contest.rules, 1, keeps_last_deals=True)
        self._contest, self._journal, self._deal = contest, contest.journal, deal
        self._at_fault: set[EntryPlayer] = set()
        self._unasked: dict[EntryPlayer, list[tuple[Turn, bytes]]] = {}  # each with its table

    def play(self, lineup: Sequence[Player]) -> None:
        journal, deal = self._journal, self._deal
        seats = {one: seat for seat, one in enumerate(lineup) if isinstance(one, EntryPlayer)}
        for one in seats:
            is_stateless = not one.connection.keeps_notes
            one.sees_forced_turns = journal.has_forced_turns(one.name, deal, is_stateless)
            one.connection.deal_begins()
        # A key of each deal's own, by a hash: one deal's cards say nothing of another's.
        keys = np.array([hashed(journal.seed, "shuffle", deal, bits=63)])
        with self._contest.opponents_turn:
            self.seat(lineup, keys=keys)
        self.salts[0] = np.arange(len(lineup))
        self.deal(self.rows, keys, dealer=deal % len(lineup))
        self.advance(self.rows)
        for one, seat in seats.items():
            if one in self._unasked:
                self._put_to(one)
            if one.connection.learns and (finished := self.last_deal(0, seat)):
                one.connection.deal_over(finished)
            if one not in self._at_fault:
                self._score(one, seat)

    def ask(self, player: Any, rows: Array, seen: Array, masks: Array, keys: Array) -> Array:
        if not isinstance(player, EntryPlayer):
            with self._contest.opponents_turn:
                return super().ask(player, rows, seen, masks, keys)
        if player not in self._at_fault:
            action = self._move_of(player, Turn.of(seen[0], masks[0], keys.item()))
            if action is not None:
                return np.array([action])
        return self._contest.stand_in.decide(seen, masks, keys)

    def tell(self, rows: Array) -> None:
        with self._contest.opponents_turn:
            super().tell(rows)

    def _move_of(self, one: EntryPlayer, turn: Turn) -> int | None:
        """The one that it has given already, or else gives now. None stands for a fault."""
        saved = self._journal.saved(one.name, self._deal)
        if saved is None:
            self._unasked.setdefault(one, []).append((turn, self.tables.tobytes()))
            can_wait = one.entry.is_python and turn.is_forced
            return turn.legal[0] if can_wait else self._put_to(one)
        if isinstance(saved, Fault):
            self._blame(one, saved, self.game(0))
            return None
        if saved not in turn.legal:
            raise self._journal.damaged()
        if one.sees_forced_turns:  # Or else it is shown none of its earlier turns.
            one.connection.recall(turn, saved)
        return saved

    def _put_to(self, one: EntryPlayer) -> int | None:
        """Ask an entry its unasked turns, and save each answer. Returns the last."""
        turns, tables = zip(*self._unasked.pop(one), strict=True)
        actions = one.connection.moves(turns)
        for table in tables:
            try:
                action = next(actions)
            except Fault as fault:
                self._journal.save(one.name, self._deal, fault)
                then = np.frombuffer(table, self.tables.dtype)
                self._blame(one, fault, game_at(self.rules, then))
                return None
            self._journal.save(one.name, self._deal, action)
        return action

    def _blame(self, one: EntryPlayer, fault: Fault, position: Game) -> None:
        self._at_fault.add(one)
        one.add_fault(fault, position)

    def _score(self, one: EntryPlayer, seat: int) -> None:
        names = self._contest.metrics
        one.scores[self._deal] = [self.tables[PER_DEAL[name]][0, seat].item() for name in names]
        merit = direction(names[0]) * one.scores[self._deal][0]
        is_among_worst = len(one.worst) < WORST_KEPT or merit < one.worst[-1][0]
        if is_among_worst and (game := self.last_deal(0, seat)):
            one.worst = sorted([*one.worst, (merit, self._deal, game)])[:WORST_KEPT]
