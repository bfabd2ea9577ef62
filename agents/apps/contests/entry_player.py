"""An entry as a player: the connection to its process, its faults and its scores."""

import functools
import threading
from pathlib import Path
from typing import Any

from fantan_env import Game, Rules

from ...agent import Player
from ...players.programs.process import Fault, Limits, Process
from ...players.programs.protocol import Connection
from .entries import Entry
from .python_entry import PythonConnection


class EntryPlayer(Player):
    """It sits at one table at a time, which asks its `connection`, so no driver need copy it."""

    def __init__(
        self, entry: Entry, rules: Rules, limits: Limits, logs: Path, cancelled: threading.Event
    ) -> None:
        super().__init__(rules)
        self.entry, self.name, self._most_faults = entry, entry.name, limits.max_faults
        self.dealt: list[int] = []  # the deals that it had a seat in
        self.scores: dict[int, list[float]] = {}  # by deal, for those that it played to the end
        self.worst: list[tuple[float, int, Game]] = []
        self.faults: list[dict[str, Any]] = []
        self.is_out = False
        # An unprintable letter is spelled with a backslash, which on Windows leads to a folder.
        log = logs / f"{entry.name[:200]}.log".replace("\\", "%")
        start = functools.partial(Process, entry.command, entry.folder, limits, log, cancelled)
        kind = PythonConnection if entry.is_python else Connection
        self.connection = kind(start, rules, limits, stateless=entry.stateless)
        if entry.problem:
            self.add_fault(Fault("start", entry.problem))

    def add_fault(self, fault: Fault, game: Game | None = None) -> None:
        """The next question starts the entry afresh. A failure to start is in no position."""
        self.connection.reset()
        deal = record = None
        if game and fault.kind != "start":
            deal = len(self.dealt) + 1
            record = game.record(f"{self.name} is to move, in seat {game.seat}.")
        self.faults += [{"kind": fault.kind, "message": str(fault), "deal": deal, "record": record}]
        self.is_out = fault.kind == "start" or len(self.faults) >= self._most_faults
