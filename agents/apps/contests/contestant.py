"""An entry as a player: its process, its log, its faults and its scores."""

import contextlib
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

from fantan_env import Game, Rules
from fantan_env.arrays import Array

from ...agent import Player
from ...players.programs.process import Fault, Limits, Process
from ...players.programs.program import Conversation, Turn
from .entries import Entry

_CUT = b"\n[The log is full, so the rest is dropped.]\n"


class Contestant(Player):
    """It sits at one table at a time, which tells it of each deal, so no driver need copy it."""

    def __init__(
        self, entry: Entry, rules: Rules, limits: Limits, logs: Path, cancelled: threading.Event
    ) -> None:
        super().__init__(rules)
        self.entry, self.name = entry, entry.name
        # An unprintable letter is spelled with a backslash, which on Windows leads to a folder.
        self.log = logs / f"{entry.name[:200]}.log".replace("\\", "%")
        self.dealt: list[int] = []  # the deals that it had a seat in
        self.scores: dict[int, list[float]] = {}  # by deal, for those that it played to the end
        self.worst: list[tuple[float, int, Game]] = []
        self.faults: list[dict[str, Any]] = []
        self.is_out = False
        self._limits, self._cancelled = limits, cancelled
        self._untold: list[Game] = []
        self._earlier: list[Turn] | None = None  # of this deal, until it is first asked in it
        self._conversation: Conversation | None = None
        self._started_in: float | None = None
        self._running = contextlib.ExitStack()
        if entry.problem:
            self.note(Fault("start", entry.problem))

    @property
    def may_learn(self) -> bool:
        return not self._conversation or self._conversation.learns

    @property
    def is_stateless(self) -> bool:
        return bool(self._conversation and not self._conversation.keeps_notes)

    def deal_begins(self) -> None:
        self._earlier = []
        if self._conversation and self._conversation.is_bloated:
            self.stop()

    def deal_over(self, deal: Game) -> None:
        self._untold.append(deal)

    def recall(self, turn: Turn) -> None:
        """Take a turn from the journal, which its new process has not seen."""
        if self._earlier is not None and self.sees_forced_turns:
            self._earlier.append(turn)

    def answer(self, observation: Array, mask: Array, key: int) -> int | Fault:
        try:
            talk = self._conversation = self._conversation or self._start()
            if self._earlier is not None:
                self._tell(talk)
                earlier, self._earlier = self._earlier, None
                talk.deal_begins(key, earlier)
            if not talk.keeps_notes and np.count_nonzero(mask) == 1:
                return int(mask.argmax())
            return talk.move(observation, mask, key)
        except Fault as fault:
            return fault

    def note(self, fault: Fault, deal: int | None = None, position: Game | None = None) -> None:
        """Count a fault. The next question starts the entry afresh."""
        self.stop()
        self._untold.clear()
        record = position and position.record(f"{self.name} is to move, in seat {position.seat}.")
        number = None if deal is None else deal + 1
        self.faults += [
            {"kind": fault.kind, "message": str(fault), "deal": number, "record": record}
        ]
        self.is_out = fault.kind == "start" or len(self.faults) >= self._limits.max_faults

    def leave(self) -> None:
        """After its last deal."""
        if self._conversation:
            self._tell(self._conversation)
            self._conversation.end()
        self._untold.clear()
        self.stop()

    def stop(self) -> None:
        if self._conversation:
            self._started_in = self._conversation.started_in
        self._conversation = None
        self._running.close()

    def _tell(self, talk: Conversation) -> None:
        for deal in self._untold:
            talk.deal_over(deal)
        self._untold.clear()

    def _start(self) -> Conversation:
        entry, limits = self.entry, self._limits
        folder = entry.folder or self._running.enter_context(
            tempfile.TemporaryDirectory(prefix="fantan-entry-", ignore_cleanup_errors=True)
        )
        process = Process(entry.command, Path(folder), limits.memory, self._keep, self._cancelled)
        self._running.callback(process.stop)
        traits = {"hosted": entry.hosted, "stateless": entry.stateless}
        return Conversation(process, self.rules, limits, started_in=self._started_in, **traits)

    def _keep(self, printed: bytes) -> None:
        with contextlib.suppress(OSError), open(self.log, "ab") as log:
            room = 1024 * self._limits.log_size - log.tell()
            if room >= 0:
                log.write(printed if len(printed) <= room else printed[:room] + _CUT)
