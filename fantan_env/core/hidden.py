"""Drawing the cards that a seat cannot see, uniformly among the deals that fit what it can."""

from ..compile.jit import apart, inlined
from .bits import has, lowest, without_lowest
from .chance import Key, below, derive
from .deal import clear_table
from .state import Packed, Table


@apart
def redeal_hidden(rules: Packed, table: Table, viewer: int, key: Key, world: Table) -> bool:
    """Set `world` to the start of a deal in which the table's moves could all have been made.

    Of the table's hidden fields, this reads only the viewer's hand. Returns False if no deal fits.

    An open card stays open, so a seat that passed on one card passed on all older ones too. The
    sets of seats that can hold each card are therefore nested. Placing the most restricted cards
    first then never meets a dead end, and makes every fitting deal equally likely.
    """
    unseen = rules.deck & ~table.layout & ~table.hands[viewer]
    room = world.hand_sizes
    for seat in range(rules.players):
        world.hands[seat] = table.played[seat]
        room[seat] = table.hand_sizes[seat]
    world.hands[viewer] |= table.hands[viewer]
    room[viewer] = 0

    restricted = 0
    for seat in range(rules.players):
        restricted |= table.lacks[seat] & unseen
    for barred in range(rules.players, -1, -1):
        cards = restricted if barred else unseen
        while cards:
            card = lowest(cards)
            cards = without_lowest(cards)
            if not barred or _seats_barred(rules, table, card) == barred:
                unseen &= ~(1 << card)
                if not _place(rules, table, card, derive(key, card), world):
                    return False

    world.dealer = table.dealer
    clear_table(rules, world, table.leader)
    return True


@inlined
def _seats_barred(rules: Packed, table: Table, card: int) -> int:
    barred = 0
    for seat in range(rules.players):
        barred += has(table.lacks[seat], card)
    return barred


@inlined
def _place(rules: Packed, table: Table, card: int, key: Key, world: Table) -> bool:
    """Put a card in a random empty place, among the hands that can hold it."""
    room, places = world.hand_sizes, 0
    for seat in range(rules.players):
        places += room[seat] * (1 - has(table.lacks[seat], card))
    drawn = below(key, places)
    for seat in range(rules.players):
        drawn -= room[seat] * (1 - has(table.lacks[seat], card))
        if drawn < 0:
            world.hands[seat] |= 1 << card
            room[seat] -= 1
            return True
    return False
