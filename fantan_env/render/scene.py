"""What one viewer may see of a table. The text and the picture are drawn from this alone."""

import dataclasses

from ..notation import PASS, counted
from ..position import POT, Position, playable_cards
from ..rules import Rules
from .ledger import counts_points, listed_seats, net_chips


@dataclasses.dataclass(frozen=True)
class SeatView:
    hand_size: int
    passes: int
    score: int
    # These two are None for a seat whose hand the viewer cannot see.
    hand: tuple[int, ...] | None
    net_chips: int | None  # and None until a deal for chips has ended


@dataclasses.dataclass(frozen=True)
class LastMove:
    seat: int
    action: int
    by_choice: bool  # a pass that the viewer can see was voluntary


@dataclasses.dataclass(frozen=True)
class Scene:
    rules: Rules
    viewer: int | None  # None for a spectator, who sees every hand
    seats: tuple[SeatView, ...]
    layout: frozenset[int]
    playable: frozenset[int]  # by the player to move, if the viewer can see that hand
    pot: int
    deal: int
    dealer: int
    last_move: LastMove | None
    to_move: int | None
    winner: int | None  # of the deal
    series_winners: tuple[int, ...]
    forfeited_by: int | None

    @property
    def title(self) -> str:
        variant = self.rules.keywords().get("variant", "fan tan")
        return str(variant).replace("_", " ").title()

    @property
    def whose_view(self) -> str:
        return "Spectator's view" if self.viewer is None else f"Seat {self.viewer}'s view"

    @property
    def progress(self) -> str | None:
        target = self.rules.series_to
        return f"Deal {self.deal} of a series to {target}" if target else None

    @property
    def what_happened(self) -> str:
        move = self.last_move
        if move is None:
            return f"Seat {self.dealer} dealt"
        if move.action != PASS:
            return f"Seat {move.seat} played {self.rules.name(move.action)}"
        return f"Seat {move.seat} passed" + (" by choice" if move.by_choice else "")

    @property
    def what_next(self) -> str:
        if self.forfeited_by is not None:
            return f"Seat {self.forfeited_by} forfeited"
        if self.series_winners:
            return f"{listed_seats(self.series_winners).capitalize()} won the series"
        if self.winner is not None:
            return f"Seat {self.winner} won the deal"
        return f"Seat {self.to_move} is to move"

    def tallies(self, seat: SeatView) -> list[str]:
        """A seat's figures, in words."""
        tallies = [counted(seat.hand_size, "card"), counted(seat.passes, "pass")]
        if counts_points(self.rules):
            tallies.append(counted(seat.score, "point"))
        return tallies


def scene_of(game: Position, viewer: int | None = None) -> Scene:
    """The game as one seat sees it, or as a spectator does."""
    rules, moves, paid = game.rules, game.moves, game.payments()
    going_on = game.winner is None and not game.over
    seen = range(rules.players) if viewer is None else [viewer]
    playable = {seat: playable_cards(game, seat) for seat in seen}

    last_move = None
    if moves:
        seat, action = moves[-1]
        last_move = LastMove(seat, action, by_choice=action == PASS and bool(playable.get(seat)))
    settled = rules.has_chips and game.winner is not None
    seats = tuple(
        SeatView(
            hand_size=len(game.hand(seat)),
            passes=moves.count((seat, PASS)),
            score=game.scores[seat],
            hand=tuple(game.hand(seat)) if seat in seen else None,
            net_chips=net_chips(paid, seat) if settled and seat in seen else None,
        )
        for seat in range(rules.players)
    )
    return Scene(
        rules=rules,
        viewer=viewer,
        seats=seats,
        layout=frozenset(action for _, action in moves) - {PASS},
        playable=playable.get(game.seat, frozenset()) if going_on else frozenset(),
        pot=sum(p.chips for p in paid if p.payee == POT and (p.payer in seen or not p.is_fine)),
        deal=game.deal,
        dealer=game.dealer,
        last_move=last_move,
        to_move=game.seat if going_on else None,
        winner=game.winner,
        series_winners=tuple(game.winners() if rules.series_to else ()),
        forfeited_by=game.seat if game.over and game.winner is None else None,
    )
