"""Who paid whom in a deal, and why. Every amount comes from the rules core."""

import dataclasses
from collections.abc import Iterable, Iterator

from .core import chips, episode
from .core.state import NOBODY, Table, pack
from .notation import cards_in
from .record import Record, deal_number
from .render.wording import counted, counts_points, listed_seats
from .rules import Rules

POT = -1


@dataclasses.dataclass(frozen=True)
class Payment:
    payer: int  # a seat, or POT
    payee: int
    chips: int
    reason: str


def payments(rules: Rules, table: Table) -> list[Payment]:
    """The payments of the table's deal. Until it ends, only those that everyone has seen."""
    packed, seats = pack(rules), range(rules.players)
    finished = table.winner != NOBODY
    paid = []
    for seat in seats:
        ante, short_hand, passes, fines, cards_left = chips.pot_payments(packed, table, seat)
        owed = {"ante": ante, "short hand": short_hand, counted(table.passes[seat], "pass"): passes}
        if finished:
            chosen = counted(table.fined_passes[seat], "voluntary pass")
            owed[f"rest of the fine for {chosen}"] = fines
            owed[f"{counted(table.hand_sizes[seat], 'card')} left"] = cards_left
        paid += [Payment(seat, POT, int(amount), reason) for reason, amount in owed.items()]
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
            yield Payment(offender, claimant, amount, reason)


def ledger(record: Record) -> str:
    """The accounts of every deal in a record."""
    pages = [
        deal_ledger(record.rules, game.table)
        for game in record.positions()
        if game.table.turn == len(record.deals[deal_number(game.table) - 1].moves)
    ]
    return "\n\n".join(pages)


def deal_ledger(rules: Rules, table: Table) -> str:
    """The accounts of the table's deal, and the result of the series if this deal ends it."""
    deal = f"Deal {deal_number(table)}" if rules.series_to else "The deal"
    turns = counted(table.turn, "turn")
    finished = table.winner != NOBODY
    ending = f"is won by seat {table.winner} in" if finished else "is unfinished after"
    parts = [f"{deal} {ending} {turns}."]
    if paid := payments(rules, table):
        parts.append("\n".join(_payment_lines(paid)))
    if finished:
        parts.append("\n".join(_total_lines(rules, table)))
    if finished and rules.series_to and table.over:
        best = cards_in(episode.winners(pack(rules), table))
        points = counted(table.scores[best[0]], "point")
        parts.append(f"The series is won by {listed_seats(best)}, with {points}.")
    return "\n\n".join(parts)


def _payment_lines(paid: list[Payment]) -> Iterator[str]:
    yield "  from    to      chips  why"
    for payment in paid:
        payer, payee = _party(payment.payer), _party(payment.payee)
        yield f"  {payer:8}{payee:8}{payment.chips:5}  {payment.reason}"


def _party(seat: int) -> str:
    return "pot" if seat == POT else f"seat {seat}"


def _total_lines(rules: Rules, table: Table) -> Iterator[str]:
    packed, seats = pack(rules), range(rules.players)
    rows: dict[str, Iterable[object]] = {"seat": seats}
    if rules.has_chips:
        rows["net chips"] = (f"{chips.net_chips(packed, table, seat):+}" for seat in seats)
    if rules.has_chips and rules.series_to:
        rows["total chips"] = (f"{table.total_chips[seat]:+}" for seat in seats)
    if counts_points(rules):
        rows["points"] = (episode.points_in(packed, table.hands[seat]) for seat in seats)
    if rules.series_to:
        rows["total points"] = (table.scores[seat] for seat in seats)
    for label, cells in rows.items():
        yield f"  {label:12}" + "".join(f" {cell!s:>6}" for cell in cells)
