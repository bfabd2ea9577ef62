"""A scene as plain text, in ASCII."""

from collections.abc import Iterator, Sequence

from ..notation import ROW, counted
from .scene import Scene

_CARDS_PER_LINE = 18


def as_text(scene: Scene, names: Sequence[str] = ()) -> str:
    """`names`, if given, says who sits in each seat."""
    heading = " | ".join(filter(None, [scene.title, scene.whose_view, scene.progress]))
    pot = f"Pot: {counted(scene.pot, 'chip')}. " if scene.rules.has_chips else ""
    status = f"{pot}{scene.what_happened}. {scene.what_next}."
    lines = [heading, "", *_rows(scene), "", *_seats(scene, names), "", status]
    return "\n".join(line.rstrip() for line in lines)


def _rows(scene: Scene) -> Iterator[str]:
    """High cards to the left and low cards to the right, with a dot for each card to come."""
    rules = scene.rules
    centre = rules.ranks.index(rules.start_rank)
    for suit in range(rules.suits):
        cells = []
        for position in reversed(range(len(rules.ranks))):
            card = ROW * suit + position
            cell = rules.name(card) if card in scene.layout else " ."
            cells.append(f"| {cell} |" if position == centre else cell)
        yield "    " + " ".join(cells)


def _seats(scene: Scene, names: Sequence[str]) -> Iterator[str]:
    for number, seat in enumerate(scene.seats):
        notes = scene.tallies(seat)
        if seat.net_chips is not None:
            notes.append(f"net chips {seat.net_chips:+}")
        if number == scene.dealer:
            notes.append("dealer")
        marker = ">" if number == scene.to_move else " "
        name = f" ({names[number]})" if names else ""
        yield f"{marker} Seat {number}{name}: {', '.join(notes)}"
        cards = [
            f"[{scene.rules.name(card)}]" if card in scene.playable else scene.rules.name(card)
            for card in seat.hand or ()
        ]
        for start in range(0, len(cards), _CARDS_PER_LINE):
            yield "    " + " ".join(cards[start : start + _CARDS_PER_LINE])
