"""What one viewer may see of a table. The text and the picture are drawn from this alone."""

import dataclasses
from collections.abc import Container

from ..core import chips, episode
from ..core.deal import open_cards
from ..core.state import NOBODY, Table, pack
from ..notation import PASS, cards_in
from ..record import deal_number
from ..rules import Rules
from .wording import counted, counts_points, listed_seats


@dataclasses.dataclass(frozen=True)
class Seat:
    hand_size: int
    passes: int
    score: int
    # These two are None for a seat whose hand the viewer cannot see.
    hand: tuple[int, ...] | None
    net_chips: int | None  # and None until a deal for chips has ended


@dataclasses.dataclass(frozen=True)
class Move:
    seat: int
    action: int
    by_choice: bool  # a pass that the viewer can see was voluntary


@dataclasses.dataclass(frozen=True)
class Scene:
    rules: Rules
    viewer: int | None  # None for a spectator, who sees every hand
    seats: tuple[Seat, ...]
    layout: frozenset[int]
    playable: frozenset[int]  # by the player to move, if the viewer can see that hand
    pot: int
    deal: int
    dealer: int
    last_move: Move | None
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

    def tallies(self, seat: Seat) -> list[str]:
        """A seat's figures, in words."""
        tallies = [counted(seat.hand_size, "card"), counted(seat.passes, "pass")]
        if counts_points(self.rules):
            tallies.append(counted(seat.score, "point"))
        return tallies


def scene_of(rules: Rules, table: Table, viewer: int | None = None) -> Scene:
    """The table as one seat sees it, or as a spectator does."""
    packed, mover = pack(rules), int(table.seat)
    finished = table.winner != NOBODY
    going_on = not finished and not table.over
    seen = range(rules.players) if viewer is None else [viewer]
    playable = {seat: table.hands[seat] & open_cards(packed, table.layout) for seat in seen}

    last_move = None
    if table.turn:
        seat, action = (mover - 1) % rules.players, int(table.moves[table.turn - 1])
        last_move = Move(seat, action, by_choice=action == PASS and bool(playable.get(seat)))
    series_ended = finished and table.over and rules.series_to
    return Scene(
        rules=rules,
        viewer=viewer,
        seats=tuple(_seat(rules, table, seat, seat in seen) for seat in range(rules.players)),
        layout=frozenset(cards_in(table.layout)),
        playable=frozenset(cards_in(playable.get(mover, 0) if going_on else 0)),
        pot=_pot(rules, table, seen),
        deal=deal_number(table),
        dealer=int(table.dealer),
        last_move=last_move,
        to_move=mover if going_on else None,
        winner=int(table.winner) if finished else None,
        series_winners=tuple(cards_in(episode.winners(packed, table) if series_ended else 0)),
        forfeited_by=mover if table.over and not finished else None,
    )


def _pot(rules: Rules, table: Table, seen: Container[int]) -> int:
    """At the end of a deal the pot gains the cards left, and the fines that the viewer knows of."""
    pot = table.pot
    for seat in range(rules.players) if table.winner != NOBODY else ():
        *_, fines, cards_left = chips.pot_payments(pack(rules), table, seat)
        pot += cards_left + (fines if seat in seen else 0)
    return int(pot)


def _seat(rules: Rules, table: Table, seat: int, seen: bool) -> Seat:
    settled = seen and rules.has_chips and table.winner != NOBODY
    return Seat(
        hand_size=int(table.hand_sizes[seat]),
        passes=int(table.passes[seat]),
        score=int(table.scores[seat]),
        hand=tuple(cards_in(table.hands[seat])) if seen else None,
        net_chips=int(chips.net_chips(pack(rules), table, seat)) if settled else None,
    )
