"""`Game`: one episode, with every move checked. What only reads it is in `Position`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..core import episode
from ..core.chips import net_chips
from ..core.state import TABLE, pack
from ..errors import FanTanError, IllegalMoveError, whole_number
from ..notation import PASS, cards_in, counted
from ..observation.layout import Observation
from ..position import Position
from ..render.renderer import for_notebook
from ..rules import Rules, resolve_rules
from . import checks, dealing, kernels, rewind
from .keys import checked_seed
from .records.reading import TypedDeal, at_line, parse_record
from .records.writing import Deal, record_text

_ROW = np.zeros(1, np.int64)


class Game(Position):
    """One game, which is a whole episode: in a series the next deal follows by itself.

    With a `seed`, it is the game of `env.reset(seed=seed)`, or of the `episode`-th reset after
    that. `dealer` and `hands` fix the first deal; a hand is text, a list of cards, or 52 zeros and
    ones. `scores` takes up a series part way.
    """

    __slots__ = ("_bytes", "_earlier", "_kernels", "_last_deal")

    def __init__(
        self,
        *,
        seed: int | None = None,
        episode: int = 0,
        dealer: int | None = None,
        hands: Any = None,
        scores: Sequence[int] | None = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        rules = resolve_rules(rules, rule_keywords)
        given = checks.checked_deal(rules, dealer, hands)
        which = checked_seed(seed), whole_number("episode", episode, 0, 2**62)
        self.__setstate__((rules, bytes(TABLE.itemsize), (), None))
        kernels.begin_one(self._kernels.packed, self._tables, *which, given.dealer)
        if scores is not None:
            self._tables["scores"][0, : rules.players] = checks.checked_scores(rules, scores)
        self._give(given.hands)

    @classmethod
    def from_observation(
        cls,
        observation: Observation,
        rules: Rules | None = None,
        *,
        seed: int | None = None,
        **rule_keywords: Any,
    ) -> "Game":
        """A game drawn uniformly from those that fit an observation. Its viewer is seat 0."""
        rules = resolve_rules(rules, rule_keywords)
        return game_at(rules, dealing.worlds_seen(rules, observation, 1, checked_seed(seed)))

    @classmethod
    def from_record(cls, text: str, *, seed: int | None = None) -> "Game":
        """The game where a record ends. `seed` shuffles any later deals of a series."""
        rules, scores, deals = parse_record(text)
        game = cls(rules=rules, scores=scores, dealer=deals[0].dealer, seed=seed)
        for _ in game._play_back(deals):
            pass
        return game

    @classmethod
    def replay(cls, text: str) -> Iterator["Game"]:
        """Every position of a record: as each deal begins, and after each move.

        A deal's last position shows it as it ended, like `last_deal`. The whole record is checked
        before the first is given.
        """
        cls.from_record(text)
        rules, scores, deals = parse_record(text)
        game = cls(rules=rules, scores=scores, dealer=deals[0].dealer)
        return (position.copy() for position in game._play_back(deals))

    @property
    def last_deal(self) -> "Game | None":
        """The latest deal to finish here, as it ended. It can be read and drawn, but not played."""
        ended = self if self.winner is not None else self._last_deal
        return ended and ended.copy()

    def last_deal_for(self, seat: int) -> "Game | None":
        """`last_deal` as a player in that seat is told of it, by `deal_over`.

        It is a finished game of that one deal, in which the player is seat 0. It holds no seed.
        """
        ended = self.last_deal
        return ended and deal_for(self.rules, ended._tables, self._checked(seat))

    def legal_actions(self) -> list[int]:
        """What the seat to move may do, lowest first. Empty once the game is over."""
        return cards_in(kernels.legal_at_one(self._kernels.packed, self._tables))

    def play(self, action: int | str) -> bool:
        """Make a move, given as an action or as text, and say whether it ended a deal.

        An illegal move raises and changes nothing.
        """
        if type(action) is not int or not 0 <= action <= PASS:
            action = checks.checked_move(self.rules, action)
        outcome = self._kernels.play(self._tables, action)
        if outcome >= 0:
            self._seat = outcome
            return False
        if outcome == kernels.REFUSED:
            self._require_play()
            raise checks.illegal_move(self.rules, self._tables[0], action)
        self._go_on()
        return True

    def forfeit(self) -> None:
        """End the game. The seat to move is paid a lower bound on any game's return."""
        self._require_play()
        episode.forfeit(self._tables[0])

    def redeal(self, hands: Any) -> None:
        """Replace the hands of a deal in which nobody has moved, such as the next of a series."""
        self._require_play()
        if self._tables["turn"].item():
            raise FanTanError("the deal has begun, so its hands cannot be replaced")
        self._give(
            checks.checked_deal(self.rules, self.dealer, () if hands is None else hands).hands
        )

    def returns(self) -> list[float]:
        """Each seat's rewards so far."""
        return kernels.returns_at(self.rules, self._tables)[0].tolist()

    def observe(self, seat: int) -> dict[str, Array]:
        """What a seat sees: the PettingZoo dict of `observation` and `action_mask`."""
        if type(seat) is not int or not 0 <= seat < self._rules.players:
            seat = self._checked(seat)
        return self._kernels.observe(self._tables, seat)

    def copy(self) -> "Game":
        """An independent game in the same position, with the same shuffles to come."""
        other = Game.__new__(Game)
        other._rules, other._kernels, other._seat = self._rules, self._kernels, self._seat
        other._earlier, other._last_deal = self._earlier, self._last_deal
        other._bytes = self._bytes.copy()
        other._tables = np.ndarray(1, TABLE, other._bytes)
        return other

    def resample(self, seat: int, seed: int | None = None) -> "Game":
        """A copy with all that a seat cannot see drawn afresh and uniformly, later shuffles too.

        It keeps the scores and chips of earlier deals, but not their cards.
        """
        viewer, key = self._checked(seat), checked_seed(seed)
        self._require_play()
        return game_at(self.rules, dealing.worlds_for(self.rules, self._tables, viewer, 1, key))

    def record(self, comment: str = "") -> str:
        """The game so far as text, which `from_record` and `fantan replay` read.

        A comment in it names what it lacks: earlier deals that were not kept, or a forfeit.
        """
        deals, scores = [*self._earlier, self._this_deal()], np.array(self.scores)
        for deal in deals if self.winner is not None else deals[:-1]:
            played = sum(1 << move for move in deal.moves if move != PASS)
            scores -= [episode.points_in(pack(self.rules), hand & ~played) for hand in deal.hands]
        lacks = []
        if lost := self.deal - len(deals):
            lacks.append(
                f"This record lacks the first {counted(lost, 'deal')} of the series. "
                "It keeps their scores, but not their cards or chips."
            )
        if self.over and self.winner is None:
            lacks.append(f"This record lacks the end of the game: seat {self.seat} forfeited.")
        return record_text(self.rules, scores.tolist(), deals, comment, lacks)

    def __repr__(self) -> str:
        turns = counted(self._tables["turn"].item(), "turn")
        now = f"seat {self.seat} to move" if self.legal_actions() else "over"
        return f"<Game under {self.rules}: deal {self.deal} after {turns}, {now}>"

    def __str__(self) -> str:
        table = sorted(action for _, action in self.moves if action != PASS)
        piles = {f"seat {seat}": self.hand(seat) for seat in range(self.rules.players)}
        lines = [
            f"{name}: {' '.join(map(self.rules.name, cards)) or 'empty'}"
            for name, cards in ({"table": table} | piles).items()
        ]
        return "\n".join([repr(self), *lines])

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> Any:
        return for_notebook(self)

    def __copy__(self) -> "Game":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Game":
        return self.copy()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.rules, bytes(self._bytes), self._earlier, self._last_deal

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        rules, table, self._earlier, self._last_deal = state
        self._kernels = kernels.bound_to(rules)
        self._rules = self._kernels.rules  # Equal games then share one, and pickle alike.
        self._bytes = bytearray(table)
        self._tables = np.ndarray(1, TABLE, self._bytes)
        self._seat = self._tables["seat"].item()

    def _require_play(self) -> None:
        if self.winner is not None:
            what = "game" if self.over else "deal"
            raise IllegalMoveError(f"the {what} is over: seat {self.winner} is out")
        if self.over:
            raise IllegalMoveError(f"the game is over: seat {self.seat} forfeited")

    def _give(self, hands: tuple[int, ...]) -> None:
        if hands:
            dealing.give_hands(self.rules, self._tables, _ROW, np.array(hands))
        self._seat = self._tables["seat"].item()

    def _go_on(self) -> None:
        """After a deal's last move."""
        if not self.over:
            self._last_deal = game_at(self.rules, self._tables)
            self._last_deal._earlier = self._earlier
            self._earlier = (*self._earlier, self._this_deal())
            kernels.deal_next(self._kernels.packed, self._tables)
        self._seat = self._tables["seat"].item()

    def _play_back(self, deals: list[TypedDeal]) -> Iterator["Game"]:
        """Play a record's deals here, and yield the position as each begins and after each move."""
        for number, deal in enumerate(deals, 1):
            with at_line(deal.line):
                if self.over:
                    target = self.rules.series_to
                    raise IllegalMoveError(f"the series is over: a total has reached {target}")
                if self.deal < number:
                    raise IllegalMoveError(
                        f"the deal before is unfinished: seat {self.seat} is to move"
                    )
            self._give(deal.hands)
            yield self
            ended = None
            for line, actions in deal.moves.items():
                with at_line(line):
                    for action in actions:
                        if ended:
                            raise IllegalMoveError(
                                f"{self.rules.name(action)} comes after the end of the deal: "
                                f"seat {ended.winner} is out"
                            )
                        ended = self.last_deal if self.play(action) else None
                        yield ended or self

    def _this_deal(self) -> Deal:
        dealt = (self._tables["hands"] | self._tables["played"])[0, : self.rules.players]
        return Deal(self.dealer, tuple(dealt.tolist()), bytes(move for _, move in self.moves))


def game_at(rules: Rules, one_table: Array) -> Game:
    """A copy of a table as a game, whose record begins with the deal in hand."""
    game = Game.__new__(Game)
    game.__setstate__((rules, one_table.tobytes(), (), None))
    return game


def deal_for(rules: Rules, finished: Array, seat: int) -> Game:
    """A table's finished deal as a game by itself, with that seat as seat 0."""
    alone = rewind.as_one_deal(rules)
    return game_at(alone, rewind.seen_from(alone, finished, seat))


def chips_to_pass(game: Game) -> int:
    """What a pass would cost the seat to move, with its fines. That depends on no hidden card."""
    passed, rules = game.copy(), pack(game.rules)
    passed.play(PASS)
    before, after = (net_chips(rules, one._tables[0], game.seat) for one in (game, passed))
    return int(before - after)


def table_of(game: Game) -> Array:
    return game._tables
