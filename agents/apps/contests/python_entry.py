"""The runner, a program of ours that plays a Python entry or a run folder, and our end of it.

It speaks the line protocol with two changes. A turn and its answer are plain numbers, which is
quicker, and the runner has lines of its own that begin with `!`.
"""

import gc
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import platformdirs
import psutil
from numba.core import event

from fantan_env import FanTanError, Game, Rules
from fantan_env.arrays import Array
from fantan_env.errors import MalformedError
from fantan_env.game.notes import IF_STATELESS
from fantan_env.notation import ACTIONS
from fantan_env.observation.layout import layout_of

from ...agent import Player
from ...loading import load_player
from ...loading.policy_adapter import PolicyAdapter
from ...players.programs.process import Clock, Fault
from ...players.programs.protocol import Connection, Turn
from ...support.console import printable
from ...support.hosts import take_standard_input
from ...support.instances import Instance
from ...support.seeding import borrowed_generators

# It starts for each entry and after each fault, so it collects no garbage while it imports. It
# keeps bytecode in our cache, which also leaves none in the entries' folders.
_BYTECODE = Path(platformdirs.user_cache_dir("fantan"), "bytecode")
_START = f"""
import gc, sys
gc.disable()
sys.dont_write_bytecode = False
from {__name__} import main
gc.freeze()
gc.enable()
main(sys.argv[1])
"""
RUNNER = (sys.executable, "-Pu", "-Xutf8", f"-Xpycache_prefix={_BYTECODE}", "-c", _START)

_HERE = "!here"  # before any of the entry's code has run
_READY, _LEARNS, _KEEPS_NOTES = "!ready", "learns", "notes"  # on one line, once it is loaded
_LOADED, _BLOATED = "!loaded", "!bloated"  # one or the other, once it is loaded again for a deal
_COMPILING, _COMPILED = "!jit", "!done"
_FAULT = "!fault"  # followed by its kind and message

_COMPILE_TIME = 120  # seconds in all, each time that an entry is loaded
_LONGEST_MESSAGE = 500
_BETWEEN_LOOKS = 0.02  # seconds of processor time, in which memory cannot grow far
_READ_AT_ONCE = 1 << 16  # bytes, so that a small pipe does not hold up turns that are sent together
_MOST_GROWTH = 100 << 20  # Libraries such as Numba keep some bytes of every load for good.


class PythonConnection(Connection):
    _is_bloated = False

    def deal_begins(self) -> None:
        super().deal_begins()
        if self._is_bloated:
            self.stop()

    def _start(self) -> None:
        super()._start()
        self._has_started, self._is_bloated = True, False
        try:
            super()._reply(Clock(_COMPILE_TIME, Fault("late", "it took too long")))
        except Fault as fault:
            if fault.kind == "memory":
                raise
            raise ChildProcessError(f"Python could not be started for an entry: {fault}") from None
        traits = self._once_loaded(self._slow).split()
        self.learns, self.keeps_notes = _LEARNS in traits, _KEEPS_NOTES in traits

    def _once_loaded(self, too_slow: Fault) -> str:
        self._compiling = Clock(_COMPILE_TIME, Fault("late", "it spent too long compiling"))
        return self._reply(Clock(self._limits.start_time, too_slow))

    def _question(self, turn: Turn) -> str:
        return f"{turn.random} {turn.observation.tobytes().hex()} {bytes(turn.legal).hex()}\n"

    def _answer(self) -> str:
        if not self._shown and _is_loaded_for_each_deal(self):
            too_slow = Fault("late", f"it took over {self._limits.start_time:g} s to load")
            self._is_bloated = self._once_loaded(too_slow) == _BLOATED
        return super()._answer()

    def _legal_action(self, answer: str, legal: list[int]) -> int:
        if answer.isdecimal() and int(answer) in legal:
            return int(answer)
        moves = ", ".join(f"{action} ({self._name(action)})" for action in legal)
        raise Fault("illegal", f"it chose the illegal action {answer[:60]}; it could play {moves}")

    def _reply(self, clock: Clock) -> str:
        line = super()._reply(clock)
        while line in (_COMPILING, _COMPILED):
            line = super()._reply(self._compiling if line == _COMPILING else clock)
        if line.startswith(_FAULT):
            kind, _, message = line.removeprefix(_FAULT).strip().partition(" ")
            raise Fault(kind, message)
        return line


def _is_loaded_for_each_deal(entry: Player | Connection) -> bool:
    return entry.keeps_notes and not entry.learns


# The rest runs in the entry's own process.


def main(entry: str) -> None:
    # The protocol moves to private copies of the streams. Whatever the entry prints is its log.
    questions, replies = os.fdopen(take_standard_input(), "rb", _READ_AT_ONCE), os.dup(1)
    os.dup2(2, 1)

    def say(line: str) -> None:
        os.write(replies, f"{line}\n".encode())

    say(_HERE)
    event.register("numba:compiler_lock", _Compiling(say))
    path, player = Path(entry), None
    with borrowed_generators(0):
        try:
            player = _loaded(path, Rules(**json.loads(next(questions))["rules"]))
            say(" ".join([_READY, _LEARNS * player.learns, _KEEPS_NOTES * player.keeps_notes]))
            _play(player, questions, say)
        except FanTanError as error:
            traceback.print_exception(error.__cause__ or error)
            message = printable(str(error).replace(f"{path.parent}{os.sep}", ""))
            say(f"{_FAULT} {_kind_of(error) if player else 'start'} {message[:_LONGEST_MESSAGE]}")


class _Compiling(event.Listener):
    """Has the entry's clock stopped while Numba compiles a kernel or reads one from its cache."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._depth = say, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._say(_COMPILING)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._say(_COMPILED)


def _loaded(path: Path, rules: Rules) -> Player:
    if path.parent == Path.cwd():
        sys.path.insert(0, str(path.parent))  # Its own modules come before any library's.
    # A file's name has no attribute after the colon, since only running it shows which it has.
    player = load_player(path if path.is_dir() else f"{path}:", rules=rules)
    player.name = "it"
    if isinstance(player, PolicyAdapter) and _is_loaded_for_each_deal(player) and player.footprint:
        first = player.instance  # It never plays, so the entry must not be charged its memory.
        first.policy = None
        if first.namespace:
            first.namespace.close()
    return player


def _play(player: Player, lines: Iterable[bytes], say: Callable[[str], object]) -> None:
    dtype, seat, growth = layout_of(player.rules).dtype, None, _Growth()
    if isinstance(player, PolicyAdapter) and player.takes_one_turn:
        seat = _seated(player.instance)
    for line in lines:
        if not line.startswith(b"{"):
            observation, mask, key = _turn_in(line, dtype)
            if seat:  # A batch of one would cost more than a simple bot's move.
                say(str(seat.move(observation, mask, key)))
            else:
                say(str(player.decide(observation[None], mask[None], np.array([key])).item()))
        elif (message := json.loads(line))["type"] == "deal_over":
            player.deal_over(Game.from_record(message["record"], seed=0))
        elif isinstance(player, PolicyAdapter) and seat:
            if _is_loaded_for_each_deal(player):
                del seat
                seat = _seated(_loaded_again(player, message["random"]))
                say(_BLOATED if growth.is_too_much() else _LOADED)
            seat.deal_begins(message["random"] ^ 1)


def _turn_in(line: bytes, dtype: np.dtype) -> tuple[Array, Array, int]:
    random, observation, legal = line.decode().split()
    mask = np.zeros(ACTIONS, np.int8)
    for action in bytes.fromhex(legal):
        mask[action] = 1
    return np.frombuffer(bytearray.fromhex(observation), dtype), mask, int(random)


class _Growth:
    """Of this process's memory, since it was first asked."""

    def __init__(self) -> None:
        self._first, self._next_look = 0, 0.0

    def is_too_much(self) -> bool:
        if time.process_time() < self._next_look:  # A look costs as much as a simple bot's load.
            return False
        held, self._next_look = (
            psutil.Process().memory_info().rss,
            time.process_time() + _BETWEEN_LOOKS,
        )
        self._first = self._first or held
        return held > self._first + _MOST_GROWTH


def _loaded_again(player: PolicyAdapter, key: int) -> Instance:
    gc.collect()  # The last deal's instance must not count against its memory.
    gc.freeze()  # What is left is its libraries', some of which load only in play.
    try:
        return player.take_seat(key)
    except FanTanError as error:  # Some of its code may work only once in a process.
        raise FanTanError(
            f"{error}. It is loaded again for each deal; define deal_over, or {IF_STATELESS}"
        ) from error.__cause__


def _seated(instance: Instance) -> Instance:
    """The process is all its own, so `multiprocessing` may find its functions by their names."""
    if instance.namespace:
        sys.modules.update(instance.namespace.modules)
    return instance


def _kind_of(error: FanTanError) -> str:
    if isinstance(error.__cause__, MemoryError):
        return "memory"
    return "illegal" if isinstance(error.__cause__, MalformedError | None) else "crashed"
