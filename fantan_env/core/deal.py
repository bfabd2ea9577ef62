"""One deal: dealing the cards, what may be played, and taking a turn."""

from ..compile.jit import inlined
from ..notation import CARDS, PASS
from .bits import Cards, count, lowest, without_lowest
from .chance import Key, below, derive
from .chips import antes
from .state import NOBODY, PASS_BIT, Packed, Table


@inlined
def left_of(rules: Packed, seat: int, places: int = 1) -> int:
    """The seat `places` to the left, for up to one lap of the table."""
    seat += places
    return seat - rules.players if seat >= rules.players else seat


@inlined
def cards_due(rules: Packed, dealer: int, seat: int) -> int:
    """A seat's share when the deck goes round one card at a time, from the dealer's left."""
    place = (seat - dealer - 1) % rules.players
    return (rules.deck_size - place + rules.players - 1) // rules.players


@inlined
def deal_cards(rules: Packed, table: Table, key: Key) -> None:
    """Give each card to a random place among those still empty: a uniform shuffle."""
    for seat in range(rules.players):
        table.hands[seat] = 0
    # The list of plays is idle between deals, so it holds the empty places.
    places, seat = table.plays, table.dealer
    for index in range(rules.deck_size):
        places[index] = seat = left_of(rules, seat)
    deck = rules.deck
    for empty in range(rules.deck_size, 0, -1):
        drawn = below(derive(key, empty), empty)
        table.hands[places[drawn]] |= 1 << lowest(deck)
        places[drawn] = places[empty - 1]
        deck = without_lowest(deck)


@inlined
def begin_deal(rules: Packed, table: Table) -> None:
    """Start play from the dealer and hands that the table has been given."""
    leader = left_of(rules, table.dealer)
    for seat in range(rules.players):
        if table.hands[seat] & rules.opening_card:
            leader = seat
    clear_table(rules, table, leader)


@inlined
def clear_table(rules: Packed, table: Table, leader: int) -> None:
    """Set everything but the hands as it is before the first turn, with the antes in the pot."""
    table.seat = table.leader = leader
    table.turn = table.layout = table.passes_in_a_row = table.pot = 0
    table.round_number = 1
    table.winner = NOBODY
    for card in range(CARDS):
        table.round_played[card] = table.plays[card] = 0
    for seat in range(rules.players):
        for claimant in range(rules.players):
            table.sevens_withheld[seat, claimant] = 0
        table.played[seat] = table.passed_on[seat] = table.lacks[seat] = 0
        table.passes[seat] = table.fined_passes[seat] = 0
        table.hand_sizes[seat] = cards_due(rules, table.dealer, seat)
        ante, short_hand = antes(rules, table, seat)
        table.pot += ante + short_hand
        if seat != leader:
            table.lacks[seat] = rules.opening_card


@inlined
def neighbours(rules: Packed, cards: Cards) -> Cards:
    """The cards one step further from the seven than any of these."""
    return (cards << 1 & rules.upper) | (cards >> 1 & rules.lower)


@inlined
def open_cards(rules: Packed, layout: Cards) -> Cards:
    """The cards that could be played now, whoever holds them."""
    if rules.opening_card and not layout:
        return rules.opening_card
    return (rules.sevens | neighbours(rules, layout)) & ~layout


@inlined
def may_choose_to_pass(rules: Packed, table: Table) -> bool:
    return may_pass_after(rules, table.passes_in_a_row)


@inlined
def may_pass_after(rules: Packed, passes_in_a_row: int) -> bool:
    stalled = passes_in_a_row >= rules.players
    return rules.voluntary_pass != 0 and not stalled


@inlined
def legal_actions(rules: Packed, table: Table) -> Cards:
    """What the player to move may do, with the pass as bit 52."""
    playable = table.hands[table.seat] & open_cards(rules, table.layout)
    may_pass = (playable == 0) | may_choose_to_pass(rules, table)
    return playable | PASS_BIT * may_pass


@inlined
def take_turn(rules: Packed, table: Table, action: int) -> None:
    """Make a legal move."""
    if action != PASS:
        table.hands[table.seat] &= ~(1 << action)
    elif table.hands[table.seat] & open_cards(rules, table.layout):
        _note_irregularity(rules, table)
    show_move(rules, table, action)


@inlined
def show_move(rules: Packed, table: Table, action: int) -> None:
    """The part of a turn that everyone sees. All passes look alike here."""
    seat = table.seat
    table.turn += 1
    if action == PASS:
        table.passed_on[seat] |= open_cards(rules, table.layout)
        if not may_choose_to_pass(rules, table):
            table.lacks[seat] |= open_cards(rules, table.layout)
        table.passes[seat] += 1
        table.passes_in_a_row += 1
        table.pot += rules.pass_stake
    else:
        table.plays[count(table.layout)] = action
        table.layout |= 1 << action
        table.played[seat] |= 1 << action
        table.round_played[action] = table.round_number
        table.passes_in_a_row = 0
        table.hand_sizes[seat] -= 1
        if table.hand_sizes[seat] == 0:
            table.winner = seat
    table.seat = left_of(rules, seat)
    if table.seat == table.leader:
        table.round_number += 1


@inlined
def _note_irregularity(rules: Packed, table: Table) -> None:
    """Remember a voluntary pass, to be paid for when the deal ends."""
    offender = table.seat
    table.fined_passes[offender] += 1
    blocked = neighbours(rules, table.hands[offender] & rules.sevens)
    for seat in range(rules.players):
        if seat != offender:
            table.sevens_withheld[offender, seat] += count(table.hands[seat] & blocked)
