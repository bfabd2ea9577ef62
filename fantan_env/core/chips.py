"""Who pays what in a deal."""

from ..compile.jit import inlined
from .bits import count
from .state import Packed, Table


@inlined
def antes(rules: Packed, table: Table, seat: int) -> tuple[int, int]:
    """A seat's ante, and its extra ante for a short hand."""
    dealt = table.hand_sizes[seat] + count(table.played[seat])
    short = dealt * rules.players < rules.deck_size
    return rules.ante, rules.short_hand_ante if short else 0


@inlined
def pot_payments(rules: Packed, table: Table, seat: int) -> tuple[int, int, int, int, int]:
    """What a seat pays the pot: its two antes, passes, the rest of its fines, and cards left."""
    ante, short_hand = antes(rules, table, seat)
    passes = table.passes[seat] * rules.pass_stake
    fines = table.fined_passes[seat] * (rules.fine - rules.pass_stake)
    return ante, short_hand, passes, fines, table.hand_sizes[seat] * rules.card_stake


@inlined
def seven_fines(rules: Packed, table: Table, offender: int, claimant: int) -> int:
    """What one seat owes another for passing with sevens in hand."""
    return rules.seven_fine * table.sevens_withheld[offender, claimant]


@inlined
def net_chips(rules: Packed, table: Table, seat: int) -> int:
    """A seat's gain on a finished deal, in which the winner takes the pot."""
    net = -_paid_in(rules, table, seat)
    for other in range(rules.players):
        net += seven_fines(rules, table, other, seat) - seven_fines(rules, table, seat, other)
        if seat == table.winner:
            net += _paid_in(rules, table, other)
    return net


@inlined
def _paid_in(rules: Packed, table: Table, seat: int) -> int:
    ante, short_hand, passes, fines, cards_left = pot_payments(rules, table, seat)
    return ante + short_hand + passes + fines + cards_left
