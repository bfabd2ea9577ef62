"""What can be read from one table: its hands, moves and scores, and who pays whom."""

import dataclasses
from collections.abc import Iterator

from .arrays import Array
from .core import chips, episode
from .core.deal import open_cards
from .core.state import NOBODY, Table, pack
from .errors import whole_number
from .notation import cards_in, counted
from .observation.reading import moves_at
from .rules import Rules

POT = -1  # as a payer or a payee


@dataclasses.dataclass(frozen=True)
class Payment:
    """Chips that change hands. `payer` and `payee` are seats, or `POT`."""

    payer: int
    payee: int
    chips: int
    reason: str
    is_fine: bool = False  # and so unseen until the deal is settled


class Position:
    """The part of `Game` that only reads its table. This is what `render` draws."""

    __slots__ = ("_rules", "_seat", "_tables")
    _rules: Rules
    _seat: int  # kept apart from the table, which is slow to read
    _tables: Array  # of one table, as a kernel takes it

    @property
    def rules(self) -> Rules:
        """The rules of this game."""
        return self._rules

    @property
    def seat(self) -> int:
        """Who is to move."""
        return self._seat

    @property
    def over(self) -> bool:
        """Whether the whole episode has ended."""
        return bool(self._tables["over"].item())

    @property
    def deal(self) -> int:
        """The number of the deal on the table, from 1."""
        return self._tables["deals_finished"].item() + (self.winner is None)

    @property
    def dealer(self) -> int:
        """Who dealt the deal on the table."""
        return self._tables["dealer"].item()

    @property
    def moves(self) -> list[tuple[int, int]]:
        """The seat and the action of each turn of this deal."""
        return moves_at(self.rules, self._tables)

    @property
    def winner(self) -> int | None:
        """Who has gone out in this deal, if anyone."""
        seat = self._tables["winner"].item()
        return None if seat == NOBODY else seat

    @property
    def scores(self) -> list[int]:
        """Each seat's points from the finished deals."""
        return self._for_each_seat("scores")

    @property
    def chips(self) -> list[int]:
        """Each seat's net chips from the finished deals."""
        return self._for_each_seat("total_chips")

    def winners(self) -> list[int]:
        """The seats that have won the episode; none until it has been played to its end."""
        ended = self.over and self.winner is not None
        return cards_in(episode.winners(pack(self.rules), self._tables[0]) if ended else 0)

    def hand(self, seat: int) -> list[int]:
        """A seat's cards as actions, lowest first."""
        return cards_in(self._tables["hands"][0, self._checked(seat)])

    def points(self, seat: int) -> int:
        """What the cards in a seat's hand would score."""
        hand = self._tables["hands"][0, self._checked(seat)]
        return int(episode.points_in(pack(self.rules), hand))

    def payments(self) -> list[Payment]:
        """The payments of this deal. Until it ends, only those that everyone has seen."""
        return _payments(self.rules, self._tables[0])

    def _checked(self, seat: int) -> int:
        return whole_number("seat", seat, 0, self.rules.players - 1)

    def _for_each_seat(self, field: str) -> list[int]:
        return self._tables[field][0, : self.rules.players].tolist()


def playable_cards(position: Position, seat: int) -> frozenset[int]:
    """The cards of a seat's hand that are open, whoever is to move."""
    table = position._tables[0]
    return frozenset(cards_in(table.hands[seat] & open_cards(pack(position.rules), table.layout)))


def _payments(rules: Rules, table: Table) -> list[Payment]:
    """Every amount comes from the core."""
    finished = table.winner != NOBODY
    paid = []
    for seat in range(rules.players):
        amounts = chips.pot_payments(pack(rules), table, seat)
        ante, short_hand, passes, fines, cards_left = map(int, amounts)
        paid += [
            Payment(seat, POT, ante, "ante"),
            Payment(seat, POT, short_hand, "short hand"),
            Payment(seat, POT, passes, counted(table.passes[seat], "pass")),
        ]
        if finished:
            chosen = counted(table.fined_passes[seat], "voluntary pass")
            paid += [
                Payment(seat, POT, fines, f"rest of the fine for {chosen}", is_fine=True),
                Payment(seat, POT, cards_left, f"{counted(table.hand_sizes[seat], 'card')} left"),
            ]
    if finished:
        pot = sum(payment.chips for payment in paid)
        paid += _seven_fines(rules, table)
        paid.append(Payment(POT, int(table.winner), pot, "first out"))
    return [payment for payment in paid if payment.chips]


def _seven_fines(rules: Rules, table: Table) -> Iterator[Payment]:
    for offender in range(rules.players):
        for claimant in range(rules.players):
            amount = int(chips.seven_fines(pack(rules), table, offender, claimant))
            times = counted(table.sevens_withheld[offender, claimant], "time")
            reason = f"blocked by a withheld {rules.start_rank}, {times}"
            yield Payment(offender, claimant, amount, reason, is_fine=True)
