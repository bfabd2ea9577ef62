"""The program that plays a Python entry or a run folder, by the line protocol."""

import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numba.core import event

from fantan_env import FanTanError, Game, Rules
from fantan_env.arrays import Array
from fantan_env.errors import MalformedError
from fantan_env.observation.layout import layout_of

from ..agent import Agent
from ..hosts import take_standard_input
from ..loading import load_player
from ..loading.adapter import PolicyAdapter
from ..loading.entries import names_in
from ..loading.program import COMPILED, COMPILING, FAULT, HERE, READY, READY_TO_LEARN, turn_in
from ..text import printable
from ..user_code import borrowed_generators

_LONGEST_MESSAGE = 500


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


def _player(path: Path, rules: Rules) -> Agent:
    if path.is_dir():
        return load_player(path, rules=rules)
    if path.parent == Path.cwd():
        sys.path.insert(0, str(path.parent))  # Its own modules come before any library's.
    names = names_in(path)
    policy = names.get("Bot")
    if not isinstance(policy, type):
        policy = SimpleNamespace(act=names["act"], deal_over=names.get("deal_over"))
    player = load_player(policy, rules=rules)
    player.name = "it"
    return player


def _play(player: Agent, lines: Iterable[bytes], say: Callable[[str], object]) -> None:
    dtype = layout_of(player.rules).dtype

    def in_a_batch(observation: Array, mask: Array, key: int) -> int:
        return player.decide(observation[None], mask[None], np.array([key])).item()

    # A batch of one costs more than a simple bot's move, and the contest checks each move anyway.
    ask: Callable[[Array, Array, int], int] = in_a_batch
    if isinstance(player, PolicyAdapter) and player.takes_one_turn:
        ask = player.instance.move
    for line in lines:
        if line.startswith(b"{"):
            player.deal_over(Game.from_record(json.loads(line)["record"], seed=0))
        else:
            say(str(ask(*turn_in(line, dtype))))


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
            player = _player(path, Rules(**json.loads(next(questions))["rules"]))
            say(READY_TO_LEARN if player.learns else READY)
            _play(player, questions, say)
        except FanTanError as error:
            traceback.print_exception(error.__cause__ or error)
            message = printable(str(error).replace(f"{path.parent}{os.sep}", ""))
            say(f"{FAULT} {_kind_of(error) if player else 'start'} {message[:_LONGEST_MESSAGE]}")
