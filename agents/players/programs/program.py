"""A program that speaks the line protocol, as a player outside a contest."""

import functools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fantan_env.arrays import Array
from fantan_env.errors import PolicyError
from fantan_env.game.notes import InstanceProtocol
from fantan_env.rules import Rules

from ...agent import Player
from ...support.importing import located
from .entry_folder import command_in, settings_in
from .process import Fault, Limits, Process
from .protocol import Connection, Turn

_AT_LEISURE = Limits(move_time=60, start_time=60, memory=2**30)
_PROCESS_BYTES = 2**26  # a guess, by which an evaluation runs eight processes at once


class Program(Player):
    """It is told of no finished deal, and its processes end when it does.

    Each seat borrows a process for its game, unless the program is stateless and one serves all.
    """

    runs_users_code = takes_one_turn = True

    def __init__(self, rules: Rules, command: Sequence[str], folder: Path) -> None:
        super().__init__(rules)
        self._command, self.folder, settings = command, folder.resolve(), settings_in(folder)
        self.keeps_notes = self.sees_forced_turns = not settings["stateless"]
        self.version = settings["version"]
        self._turn = threading.Lock()
        self.idle: list[Connection] = []

    @property
    def footprint(self) -> int:
        return _PROCESS_BYTES * self.keeps_notes

    def take_seat(self, key: int) -> InstanceProtocol:
        try:
            connection = self.idle.pop()
        except IndexError:
            start = functools.partial(Process, self._command, self.folder, _AT_LEISURE)
            connection = Connection(start, self.rules, _AT_LEISURE, stateless=not self.keeps_notes)
        connection.deal_begins()
        return _Borrowed(self, connection)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        with self._turn:
            return self.decide_with([self.take_seat(0)] * len(keys), observations, masks, keys)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_turn": None, "idle": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())
        self.folder = Path(located(self.folder))  # Another host has it, and its command, elsewhere.
        self._command = command_in(self.folder) or self._command


class _Borrowed:
    """A connection that holds a seat. It goes back to the idle ones when the seat is given up."""

    def __init__(self, program: Program, connection: Connection) -> None:
        self._program, self._connection = program, connection

    def deal_begins(self, key: int) -> None:
        self._connection.deal_begins()

    def move(self, observation: Array, mask: Array, key: int) -> int:
        try:
            return next(self._connection.moves([Turn.of(observation.copy(), mask, key)]))
        except BaseException as error:
            self._connection.stop()  # Even after Ctrl-C, its next line would be stale.
            if isinstance(error, Fault):
                raise PolicyError(f"{self._program.name} failed: {error}") from None
            raise

    def __del__(self) -> None:
        self._program.idle.append(self._connection)
