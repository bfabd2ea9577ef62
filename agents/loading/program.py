"""The line protocol, and a program that speaks it as a player."""

import contextlib
import functools
import hashlib
import json
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fantan_env import Game, decode
from fantan_env.arrays import Array
from fantan_env.errors import MalformedError, PolicyError
from fantan_env.notation import PASS, SUITS
from fantan_env.rules import Rules

from ..agent import Agent, trusted
from ..importing import located
from .entries import command_in
from .process import Clock, Fault, Limits, Process

PROTOCOL = 1
# Only our own host of Python entries says these. A fault's line goes on with its kind and message.
# It gives its moves as numbers.
HERE, READY, READY_TO_LEARN = "!here", "!ready", "!learns"
COMPILING, COMPILED, FAULT = "!jit", "!done", "!fault"

_COMPILE_TIME = 120  # seconds in all, for each start
_AT_LEISURE = Limits(move_time=60, start_time=60)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def turn_in(line: bytes, dtype: Any) -> tuple[Array, Array, int]:
    """The observation, mask and random number in a question to our own host."""
    random, observation, mask = line.decode().split()
    seen = np.frombuffer(bytearray.fromhex(observation), dtype)
    return seen, np.frombuffer(bytearray.fromhex(mask), np.int8), int(random)


class Conversation:
    """One run of a program, from `start` until it is stopped. After a `Fault`, stop it.

    `started_in` is how many seconds its first answer took, in this run or else an earlier one.
    """

    def __init__(
        self,
        process: Process,
        rules: Rules,
        limits: Limits,
        hosted: bool,
        started_in: float | None = None,
    ) -> None:
        self.started_in = started_in
        self.process, self._rules, self._limits, self._hosted = process, rules, limits, hosted
        self._started, self.learns = False, True
        self._names = _names(rules)
        self._actions = {str(one) if hosted else name: one for one, name in self._names.items()}
        self._compiling = Clock(_COMPILE_TIME, Fault("late", "it spent too long compiling"))
        self._late = Fault("late", f"it took more than {limits.move_time:g} s over a move")
        process.write(_line("start", protocol=PROTOCOL, rules=vars(rules)))

    def move(self, observation: Array, mask: Array, key: int, deals: Sequence[Game] = ()) -> int:
        """A legal action. It is first told of the finished `deals`, with a move's time for each."""
        clock = self._clock_for(deals) if self._started else self._first_clock(deals)
        allowed = clock.seconds
        question = self._question(observation, mask, key)
        reply = self._reply(self._news(deals) + question if deals else question, clock)
        if self.started_in is None:
            self.started_in = allowed - clock.seconds
        action = self._actions.get(reply)
        if action is None:
            with contextlib.suppress(MalformedError):
                action = self._rules.action(reply)
        if action is None or not mask[action]:
            raise self._illegal(reply, mask)
        return action

    def end(self, deals: Sequence[Game]) -> None:
        """Tell it of the last deals, and give it the time to take them in and exit."""
        if self.learns:
            clock = self.process.clock = self._clock_for(deals)
            self.process.write(self._news(deals), last=True)
            with contextlib.suppress(Fault):
                self._reply("", clock)

    def _question(self, observation: Array, mask: Array, key: int) -> str:
        # The key itself could be worked back to the shuffle's.
        random = int.from_bytes(hashlib.sha256(b"%d" % key).digest()[:6])
        if self._hosted:  # The arrays are all that it needs; `turn_in` reads them.
            return f"{random} {observation.tobytes().hex()} {mask.tobytes().hex()}\n"
        view, names = decode(observation, self._rules), self._names
        return _line(
            "move",
            legal=[names[action] for action in mask.nonzero()[0].tolist()],
            hand=[names[card] for card in view.hand],
            moves=[(seat, names[action]) for seat, action in view.moves],
            observation=observation.tolist(),
            random=random,
        )

    def _illegal(self, reply: str, mask: Array) -> Fault:
        legal = {action: self._names[action] for action in mask.nonzero()[0].tolist()}
        if not self._hosted:
            moves = " ".join(legal.values())
            return Fault("illegal", f"it answered {reply[:60]!r}, and the legal moves were {moves}")
        moves = ", ".join(f"{action} ({name})" for action, name in legal.items())
        return Fault("illegal", f"it chose the illegal action {reply[:60]}; it could play {moves}")

    def _clock_for(self, deals: Sequence[Game]) -> Clock:
        return Clock(self._limits.move_time * (1 + len(deals) * self.learns), self._late)

    def _first_clock(self, deals: Sequence[Game]) -> Clock:
        """Our host says when it is ready. Another program shows it only by its first answer."""
        self._started, seconds = True, self._limits.start_time
        slow = Fault("start", f"it did not start and answer within {seconds:g} s")
        if self._hosted:
            self._await_host()
            self.learns = self._reply("", Clock(seconds, slow)) == READY_TO_LEARN
            return self._clock_for(deals)
        usual = self._clock_for(deals)
        if self.started_in is None:
            return Clock(usual.seconds + seconds, slow)
        return Clock(usual.seconds + min(seconds, 1 + 3 * self.started_in), self._late)

    def _await_host(self) -> None:
        """Until it is here, none of the entry's code has run."""
        try:
            self._reply("", Clock(_COMPILE_TIME, Fault("late", "it took too long")))
        except Fault as fault:
            if fault.kind == "memory":
                raise
            raise ChildProcessError(f"Python could not be started for an entry: {fault}") from None

    def _news(self, deals: Sequence[Game]) -> str:
        return "".join(_line("deal_over", record=one.record()) for one in deals if self.learns)

    def _reply(self, text: str, clock: Clock) -> str:
        self.process.clock = clock
        if text:
            self.process.write(text)
        while (line := self.process.read()) in (COMPILING, COMPILED) and self._hosted:
            self.process.clock = self._compiling if line == COMPILING else clock
        self.process.clock = None
        if self._hosted and line.startswith(FAULT):
            kind, _, message = line.removeprefix(FAULT).strip().partition(" ")
            raise Fault(kind, message)
        return line


@trusted
class Program(Agent):
    """A program outside a contest. One process answers for all its seats, so it is told no deals.

    The process starts at the first move, and ends when this player does.
    """

    runs_users_code = True

    def __init__(self, rules: Rules, command: Sequence[str], folder: Path) -> None:
        super().__init__(rules)
        self._command, self.folder = command, folder.resolve()
        self._turn = threading.Lock()
        self._running: tuple[Conversation, Callable[[], object]] | None = None

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions: list[int] = []
        with self._turn:
            try:
                for turn in zip(observations, masks, keys.tolist(), strict=True):
                    actions.append(self._conversation().move(*turn))
            except BaseException as error:  # Even after Ctrl-C, its next line would be stale.
                if self._running:
                    self._running[1]()
                self._running = None
                if isinstance(error, Fault):
                    raise PolicyError(f"{self.name} failed: {error}", len(actions)) from None
                raise
        return np.array(actions, np.int64)

    def _conversation(self) -> Conversation:
        if not (self._running and self._running[0].process.is_ours):
            process = Process(self._command, self.folder)
            stop = weakref.finalize(self, process.stop)
            self._running = Conversation(process, self.rules, _AT_LEISURE, hosted=False), stop
        return self._running[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_turn": None, "_running": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())
        self.folder = Path(located(self.folder))  # Another host has it, and its command, elsewhere.
        self._command = command_in(self.folder) or self._command


def _line(kind: str, **fields: Any) -> str:
    return _encode({"type": kind, **fields}) + "\n"


@functools.cache
def _names(rules: Rules) -> dict[int, str]:
    cards = (rules.action(rank + suit) for suit in SUITS[: rules.suits] for rank in rules.ranks)
    return {action: rules.name(action) for action in (*cards, PASS)}
