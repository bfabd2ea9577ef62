"""The accounts of a deal, as text."""

from collections.abc import Iterable, Iterator, Sequence

from ..notation import counted
from ..position import POT, Payment, Position
from ..rules import Rules


def net_chips(paid: Iterable[Payment], seat: int) -> int:
    return sum(one.chips * ((one.payee == seat) - (one.payer == seat)) for one in paid)


def ledger(game: Position | Iterable[Position]) -> str:
    """The accounts of the deal on the table, or of each deal among the positions of a replay."""
    positions = [game] if isinstance(game, Position) else game
    return "\n\n".join(map(deal_ledger, {one.deal: one for one in positions}.values()))


def deal_ledger(game: Position) -> str:
    """The accounts of the deal on the table, and the result of the series if this deal ends it."""
    deal = f"Deal {game.deal}" if game.rules.series_to else "The deal"
    finished = game.winner is not None
    ending = f"is won by seat {game.winner} in" if finished else "is unfinished after"
    parts = [f"{deal} {ending} {counted(len(game.moves), 'turn')}."]
    if paid := game.payments():
        parts.append("\n".join(_payment_lines(paid)))
    if finished:
        parts.append("\n".join(_total_lines(game, paid)))
    if game.rules.series_to and (best := game.winners()):
        points = counted(game.scores[best[0]], "point")
        parts.append(f"The series is won by {listed_seats(best)}, with {points}.")
    return "\n\n".join(parts)


def _payment_lines(paid: list[Payment]) -> Iterator[str]:
    yield "  from    to      chips  why"
    for payment in paid:
        payer, payee = _party(payment.payer), _party(payment.payee)
        yield f"  {payer:8}{payee:8}{payment.chips:5}  {payment.reason}"


def _party(seat: int) -> str:
    return "pot" if seat == POT else f"seat {seat}"


def _total_lines(game: Position, paid: list[Payment]) -> Iterator[str]:
    rules, seats = game.rules, range(game.rules.players)
    rows: dict[str, Iterable[object]] = {"seat": seats}
    if rules.has_chips:
        rows["net chips"] = (f"{net_chips(paid, seat):+}" for seat in seats)
    if rules.has_chips and rules.series_to:
        rows["total chips"] = (f"{chips:+}" for chips in game.chips)
    if counts_points(rules):
        rows["points"] = map(game.points, seats)
    if rules.series_to:
        rows["total points"] = game.scores
    for label, cells in rows.items():
        yield f"  {label:12}" + "".join(f" {cell!s:>6}" for cell in cells)


def listed_seats(seats: Sequence[int]) -> str:
    """`seat 1`, or `seats 0, 2 and 3`."""
    *most, last = map(str, seats)
    return f"seats {', '.join(most)} and {last}" if most else f"seat {last}"


def counts_points(rules: Rules) -> bool:
    """Whether points are worth showing: in a plain deal for chips, they decide nothing."""
    return bool(rules.series_to) or not rules.has_chips or rules.reward_mode == "points"
