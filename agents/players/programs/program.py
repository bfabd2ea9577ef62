"""The line protocol, and a program that speaks it as a player."""

import contextlib
import functools
import hashlib
import json
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fantan_env import Game, decode
from fantan_env.arrays import Array
from fantan_env.errors import MalformedError, PolicyError
from fantan_env.notation import ACTIONS, PASS, SUITS
from fantan_env.rules import Rules

from ...agent import Player
from ...support.importing import located
from .entries import command_in, settings_in
from .process import Clock, Fault, Limits, Process

PROTOCOL = 1
# Only our own host of Python entries says these. A fault's line goes on with its kind and message,
# and the one that says it is ready with the entry's traits. It gives its moves as numbers.
HERE, READY, LEARNS, KEEPS_NOTES = "!here", "!ready", "learns", "notes"
COMPILING, COMPILED, FAULT = "!jit", "!done", "!fault"
BLOATED = "!bloated"  # in place of `READY`: it will play this deal, and then needs a new process

_COMPILE_TIME = 120  # seconds in all, each time that an entry is loaded
_COMPILED_TOO_LONG = "it spent too long compiling"
_AT_LEISURE = Limits(move_time=60, start_time=60)
_PROCESS_BYTES = 2**26  # a guess, by which an evaluation runs eight processes at once
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def turn_in(line: bytes, dtype: Any) -> tuple[Array, Array, int]:
    """The observation, mask and random number in a question to our own host."""
    random, observation, mask = line.decode().split()
    seen = np.frombuffer(bytearray.fromhex(observation), dtype)
    return seen, np.frombuffer(bytearray.fromhex(mask), np.int8), int(random)


class Turn(NamedTuple):
    """One that has been taken."""

    observation: Array
    key: int
    action: int


class Conversation:
    """One run of a program, from `start` until it is stopped. After a `Fault`, stop it.

    `started_in` is how many seconds its first answer took, in this run or else an earlier one.
    """

    def __init__(
        self,
        process: Process,
        rules: Rules,
        limits: Limits,
        *,
        hosted: bool = False,
        stateless: bool = False,
        started_in: float | None = None,
    ) -> None:
        self.started_in, self.learns, self.keeps_notes = started_in, True, not stateless
        self.process, self._rules, self._limits, self._hosted = process, rules, limits, hosted
        self._names = _names(rules)
        self._actions = {str(one) if hosted else name: one for one, name in self._names.items()}
        self._compiling = Clock(_COMPILE_TIME, Fault("late", _COMPILED_TOO_LONG))
        self._late = Fault("late", f"it took more than {limits.move_time:g} s over a move")
        self._slow = Fault("start", f"it did not start and answer within {limits.start_time:g} s")
        self.is_bloated = False
        self._has_started = hosted  # Another program shows it only by its first answer.
        # What needs no reply goes with the next question, which saves waking the process.
        self._unsent, self._deals_unsent = "", 0
        process.write(_line("start", protocol=PROTOCOL, rules=vars(rules)))
        if hosted:
            self._await_host()

    def deal_over(self, deal: Game) -> None:
        """It has a move's time for this."""
        if self.learns:
            self._unsent += _line("deal_over", record=deal.record())
            self._deals_unsent += 1

    def deal_begins(self, key: int, earlier: Sequence[Turn] = ()) -> None:
        """Begin a deal, or join one in which it had `earlier` turns. Their moves stand."""
        if not self.keeps_notes:
            return
        self._unsent += _line("deal_begins", random=_random(earlier[0].key if earlier else key))
        if self._hosted and not self.learns:  # A new instance is made, as at its start.
            seconds = self._limits.start_time
            self._compiling = Clock(_COMPILE_TIME, Fault("late", _COMPILED_TOO_LONG))
            clock = Clock(seconds, Fault("late", f"it took over {seconds:g} s to load"))
            self.is_bloated = self._reply("", clock) == BLOATED
        for turn in earlier:
            self._ask(turn.observation, np.eye(ACTIONS, dtype=np.int8)[turn.action], turn.key)

    def move(self, observation: Array, mask: Array, key: int) -> int:
        """A legal action."""
        reply = self._ask(observation, mask, key)
        action = self._actions.get(reply)
        if action is None:
            with contextlib.suppress(MalformedError):
                action = self._rules.action(reply)
        if action is None or not mask[action]:
            raise self._illegal(reply, mask)
        return action

    def end(self) -> None:
        """Give it the time to take in the last deals and exit."""
        if self.learns:
            clock = self.process.clock = self._clock()
            self.process.write(self._unsent, last=True)
            self._unsent = ""
            with contextlib.suppress(Fault):
                self._reply("", clock)

    def _ask(self, observation: Array, mask: Array, key: int) -> str:
        clock = self._clock()
        allowed = clock.seconds
        reply = self._reply(self._question(observation, mask, key), clock)
        if self.started_in is None:
            self.started_in = allowed - clock.seconds
        return reply

    def _question(self, observation: Array, mask: Array, key: int) -> str:
        random = _random(key)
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

    def _clock(self) -> Clock:
        seconds, start = self._limits.move_time * (1 + self._deals_unsent), self._limits.start_time
        is_first, self._has_started, self._deals_unsent = not self._has_started, True, 0
        if not is_first:
            return Clock(seconds, self._late)
        if self.started_in is None:
            return Clock(seconds + start, self._slow)
        return Clock(seconds + min(start, 1 + 3 * self.started_in), self._late)

    def _await_host(self) -> None:
        try:  # Until it is here, none of the entry's code has run.
            self._reply("", Clock(_COMPILE_TIME, Fault("late", "it took too long")))
        except Fault as fault:
            if fault.kind == "memory":
                raise
            raise ChildProcessError(f"Python could not be started for an entry: {fault}") from None
        traits = self._reply("", Clock(self._limits.start_time, self._slow)).split()
        self.learns, self.keeps_notes = LEARNS in traits, KEEPS_NOTES in traits

    def _reply(self, question: str, clock: Clock) -> str:
        self.process.clock = clock
        text, self._unsent = self._unsent + question, ""
        if text:
            self.process.write(text)
        while (line := self.process.read()) in (COMPILING, COMPILED) and self._hosted:
            self.process.clock = self._compiling if line == COMPILING else clock
        self.process.clock = None
        if self._hosted and line.startswith(FAULT):
            kind, _, message = line.removeprefix(FAULT).strip().partition(" ")
            raise Fault(kind, message)
        return line


class Program(Player):
    """A program outside a contest. It is told of no finished deal.

    Each seat borrows a process for its game, unless the program is stateless and one serves them
    all. The processes end when this player does.
    """

    runs_users_code = takes_one_turn = True

    def __init__(self, rules: Rules, command: Sequence[str], folder: Path) -> None:
        super().__init__(rules)
        self._command, self.folder, settings = command, folder.resolve(), settings_in(folder)
        self.keeps_notes = self.sees_forced_turns = not settings["stateless"]
        self.version = settings["version"]
        self._turn = threading.Lock()
        self.idle: list[Conversation] = []

    @property
    def footprint(self) -> int:
        return _PROCESS_BYTES * self.keeps_notes

    def take_seat(self, key: int) -> "_Seat":
        return _Seat(self)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        with self._turn:
            return self.decide_with([_Seat(self)] * len(keys), observations, masks, keys)

    def conversation(self) -> Conversation:
        """One with an idle process, or else with a new one, which ends when it is dropped."""
        with contextlib.suppress(IndexError):
            while True:
                if (found := self.idle.pop()).process.is_ours:
                    return found
        process = Process(self._command, self.folder)
        made = Conversation(process, self.rules, _AT_LEISURE, stateless=not self.keeps_notes)
        weakref.finalize(made, process.stop)
        return made

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_turn": None, "idle": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())
        self.folder = Path(located(self.folder))  # Another host has it, and its command, elsewhere.
        self._command = command_in(self.folder) or self._command


class _Seat:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._conversation: Conversation | None = None
        self._turns: list[Turn] = []  # of this deal

    def deal_begins(self, key: int) -> None:
        self._turns = []

    def move(self, observation: Array, mask: Array, key: int) -> int:
        talk, self._conversation = self._conversation, None
        joins = not (talk and talk.process.is_ours)  # A fork cannot share its parent's.
        try:
            talk = self._program.conversation() if joins or not talk else talk
            if joins or not self._turns:
                talk.deal_begins(key, self._turns)
            action = talk.move(observation, mask, key)
        except BaseException as error:  # Even after Ctrl-C, its next line would be stale.
            if talk:
                talk.process.stop()
            if isinstance(error, Fault):
                raise PolicyError(f"{self._program.name} failed: {error}") from None
            raise
        self._conversation = talk
        if talk.keeps_notes:
            self._turns.append(Turn(observation.copy(), key, action))
        return action

    def __del__(self) -> None:
        if self._conversation:
            self._program.idle.append(self._conversation)


def _random(key: int) -> int:
    """The key itself could be worked back to the shuffle's."""
    return int.from_bytes(hashlib.sha256(b"%d" % key).digest()[:6])


def _line(kind: str, **fields: Any) -> str:
    return _encode({"type": kind, **fields}) + "\n"


@functools.cache
def _names(rules: Rules) -> dict[int, str]:
    cards = (rules.action(rank + suit) for suit in SUITS[: rules.suits] for rank in rules.ranks)
    return {action: rules.name(action) for action in (*cards, PASS)}
