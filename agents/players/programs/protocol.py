"""Our end of the line protocol: what a program is sent, and how long it has to answer."""

import contextlib
import functools
import hashlib
import json
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from fantan_env import Game, decode
from fantan_env.arrays import Array
from fantan_env.errors import MalformedError
from fantan_env.rules import Rules

from .process import Clock, Fault, Limits, Process

PROTOCOL = 1
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Turn(NamedTuple):
    observation: Array
    legal: list[int]
    random: int

    @classmethod
    def of(cls, observation: Array, mask: Array, key: int) -> Self:
        """The key is hashed, since it could be worked back to the shuffle's."""
        random = int.from_bytes(hashlib.sha256(b"%d" % key).digest()[:6])
        return cls(observation, mask.nonzero()[0].tolist(), random)

    @property
    def is_forced(self) -> bool:
        return len(self.legal) == 1


class Connection:
    """A program that holds one seat at a time. It ends when this is dropped.

    It is started when it is first asked, and again after `stop` or in a fork. A new process is
    shown the earlier turns of its deal. After a `Fault`, stop it.
    """

    _process: Process
    _unsent: str  # what goes with the next question

    def __init__(
        self, start: Callable[[], Process], rules: Rules, limits: Limits, *, stateless: bool
    ) -> None:
        self.learns = self.keeps_notes = True  # until it has been started
        self._new_process, self._rules, self._limits = start, rules, limits
        self._stateless, self._name = stateless, functools.cache(rules.name)
        self._late = Fault("late", f"it took more than {limits.move_time:g} s over a move")
        self._slow = Fault("start", f"it did not start and answer within {limits.start_time:g} s")
        self._stop: Callable[[], None] | None = None  # while it runs
        self._started_in: float | None = None  # the seconds of its very first answer
        self._untold: list[Game] = []  # finished deals
        self._taken: list[Turn] = []  # of this deal, each with only the move that was made
        self._shown = 0  # of those turns, to this process

    def deal_begins(self) -> None:
        self._taken, self._shown = [], 0

    def deal_over(self, deal: Game) -> None:
        """It is told with its next question, which saves waking it, and has a move's time."""
        self._untold.append(deal)

    def recall(self, turn: Turn, action: int) -> None:
        """Add a turn that has been taken. The move stands, whatever a new process makes of it."""
        if self.keeps_notes:
            self._taken.append(Turn(turn.observation, [action], turn.random))

    def moves(self, turns: Sequence[Turn]) -> Iterator[int]:
        """A legal action for each of its next turns. They are sent together, and timed apart."""
        if not (self._stop and self._process.is_ours):
            self._start()
        self._tell_of_deals()
        if self.keeps_notes:
            self._catch_up(turns[0])
        asked = [turn for turn in turns if self.keeps_notes or not turn.is_forced]
        self._unsent += "".join(map(self._question, asked))
        for turn in turns:
            if self.keeps_notes or not turn.is_forced:
                action = self._legal_action(self._answer(), turn.legal)
                self.recall(turn, action)
                yield action
            else:
                yield turn.legal[0]

    def stop(self) -> None:
        stop, self._stop = self._stop, None
        if stop:
            stop()

    def reset(self) -> None:
        """Stop it, and forget the deals that it has yet to hear of."""
        self._untold.clear()
        self.stop()

    def close(self) -> None:
        """Give it the time to take in the last deals and exit."""
        if self._stop and self.learns:
            self._tell_of_deals()
            clock = self._process.clock = self._clock()
            self._process.write(self._unsent, last=True)
            self._unsent = ""
            with contextlib.suppress(Fault):
                self._reply(clock)
        self.reset()

    def _start(self) -> None:
        self.stop()
        self._process = self._new_process()
        self._stop = weakref.finalize(self, self._process.stop)
        self._unsent = _line("start", protocol=PROTOCOL, rules=vars(self._rules))
        self._shown = self._deals_unsent = 0
        self._has_started = False  # A program shows that only by its first answer.
        self.keeps_notes = not self._stateless

    def _tell_of_deals(self) -> None:
        while self._untold:
            deal = self._untold.pop(0)
            if self.learns:
                self._unsent += _line("deal_over", record=deal.record())
                self._deals_unsent += 1

    def _catch_up(self, coming: Turn) -> None:
        if not self._shown:
            first = self._taken[0] if self._taken else coming
            self._unsent += _line("deal_begins", random=first.random)
        for turn in self._taken[self._shown :]:
            self._unsent += self._question(turn)
            self._answer()

    def _question(self, turn: Turn) -> str:
        view = decode(turn.observation, self._rules)
        return _line(
            "move",
            legal=[*map(self._name, turn.legal)],
            hand=[*map(self._name, view.hand)],
            moves=[(seat, self._name(action)) for seat, action in view.moves],
            observation=turn.observation.tolist(),
            random=turn.random,
        )

    def _legal_action(self, answer: str, legal: list[int]) -> int:
        with contextlib.suppress(MalformedError):
            if (action := self._rules.action(answer)) in legal:
                return action
        moves = " ".join(map(self._name, legal))
        raise Fault("illegal", f"it answered {answer[:60]!r}, and the legal moves were {moves}")

    def _answer(self) -> str:
        """What it says to the next turn."""
        clock = self._clock()
        allowed = clock.seconds
        answer = self._reply(clock)
        if self._started_in is None:
            self._started_in = allowed - clock.seconds
        self._shown += 1
        return answer

    def _clock(self) -> Clock:
        seconds, start = self._limits.move_time * (1 + self._deals_unsent), self._limits.start_time
        is_first, self._has_started, self._deals_unsent = not self._has_started, True, 0
        if not is_first:
            return Clock(seconds, self._late)
        if self._started_in is None:
            return Clock(seconds + start, self._slow)
        return Clock(seconds + min(start, 1 + 3 * self._started_in), self._late)

    def _reply(self, clock: Clock) -> str:
        """Send whatever is waiting, and read a line."""
        self._process.clock = clock
        if self._unsent:
            self._process.write(self._unsent)
            self._unsent = ""
        line = self._process.read()
        self._process.clock = None
        return line


def _line(kind: str, **fields: Any) -> str:
    return _encode({"type": kind, **fields}) + "\n"
