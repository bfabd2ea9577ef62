"""The program that plays a Python entry or a run folder, by the line protocol."""

import gc
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import psutil
from numba.core import event

from fantan_env import FanTanError, Game, Rules
from fantan_env.errors import MalformedError
from fantan_env.game.notes import IF_STATELESS
from fantan_env.observation.layout import layout_of

from ...agent import Player
from ...loading import load_player
from ...loading.adapter import PolicyAdapter
from ...players.programs.entries import reference_to
from ...players.programs.program import (
    BLOATED,
    COMPILED,
    COMPILING,
    FAULT,
    HERE,
    KEEPS_NOTES,
    LEARNS,
    READY,
    turn_in,
)
from ...support.console import printable
from ...support.hosts import take_standard_input
from ...support.instances import Instance
from ...support.seeding import borrowed_generators

_LONGEST_MESSAGE = 500
_MOST_GROWTH = 100 << 20  # Libraries such as Numba keep some bytes of every load for good.


class _Compiling(event.Listener):
    """Has the entry's clock stopped while Numba compiles a kernel or reads one from its cache."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._depth = say, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._say(COMPILING)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._say(COMPILED)


def _player(path: Path, rules: Rules, say: Callable[[str], object]) -> Player:
    if path.parent == Path.cwd():
        sys.path.insert(0, str(path.parent))  # Its own modules come before any library's.
    player = load_player(path if path.is_dir() else reference_to(path), rules=rules)
    player.name = "it"
    if isinstance(player, PolicyAdapter) and _is_made_for_each_deal(player) and player.footprint:
        first = player.instance  # It never plays, so the entry must not be charged its memory.
        first.policy = None
        if first.namespace:
            first.namespace.close()
    say(" ".join([READY, LEARNS * player.learns, KEEPS_NOTES * player.keeps_notes]))
    return player


def _is_made_for_each_deal(player: Player) -> bool:
    return player.keeps_notes and not player.learns


def _loaded_again(player: PolicyAdapter, key: int) -> Instance:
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


def _play(player: Player, lines: Iterable[bytes], say: Callable[[str], object]) -> None:
    dtype, seat, first_held = layout_of(player.rules).dtype, None, 0
    if isinstance(player, PolicyAdapter) and player.takes_one_turn:
        seat = _seated(player.instance)
    for line in lines:
        if not line.startswith(b"{"):
            observation, mask, key = turn_in(line, dtype)
            if seat:
                say(str(seat.move(observation, mask, key)))
            else:
                say(str(player.decide(observation[None], mask[None], np.array([key])).item()))
        elif (message := json.loads(line))["type"] == "deal_over":
            player.deal_over(Game.from_record(message["record"], seed=0))
        elif isinstance(player, PolicyAdapter) and seat:
            if _is_made_for_each_deal(player):
                del seat
                gc.collect()  # The last deal's instance must not count against its memory.
                gc.freeze()  # What is left is its libraries', some of which load only in play.
                seat = _seated(_loaded_again(player, message["random"]))
                held = psutil.Process().memory_info().rss
                first_held = first_held or held
                say(BLOATED if held > first_held + _MOST_GROWTH else READY)
            seat.deal_begins(message["random"] ^ 1)


def _kind_of(error: FanTanError) -> str:
    if isinstance(error.__cause__, MemoryError):
        return "memory"
    return "illegal" if isinstance(error.__cause__, MalformedError | None) else "crashed"


def main(entry: str) -> None:
    # The protocol moves to private copies of the streams. Whatever the entry prints is its log.
    questions, replies = os.fdopen(take_standard_input(), "rb"), os.dup(1)
    os.dup2(2, 1)

    def say(line: str) -> None:
        os.write(replies, f"{line}\n".encode())

    say(HERE)
    event.register("numba:compiler_lock", _Compiling(say))
    path, player = Path(entry), None
    with borrowed_generators(0):
        try:
            player = _player(path, Rules(**json.loads(next(questions))["rules"]), say)
            _play(player, questions, say)
        except FanTanError as error:
            traceback.print_exception(error.__cause__ or error)
            message = printable(str(error).replace(f"{path.parent}{os.sep}", ""))
            say(f"{FAULT} {_kind_of(error) if player else 'start'} {message[:_LONGEST_MESSAGE]}")
