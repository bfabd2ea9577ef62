"""An episode, which is one deal or a series of them, and its rewards."""

from ..compile.jit import apart, inlined
from .bits import Cards, count, has, lowest, without_lowest
from .chance import Key, below, derive
from .chips import net_chips
from .deal import begin_deal, deal_cards, left_of, take_turn
from .state import CHIPS, NOBODY, POINTS, Packed, Table

Seats = int  # a bitboard of seats

# The children of an episode's key.
DEALER_DRAW, SHUFFLE_DRAW, SEAT_DRAW, PLAYERS_DRAW = range(4)


@inlined
def begin_episode(rules: Packed, table: Table, key: Key, dealer: int) -> None:
    """Shuffle and deal. If the dealer is NOBODY, one is drawn."""
    table.key = key
    table.over = table.deals_finished = 0
    for seat in range(rules.players):
        table.scores[seat] = table.total_wins[seat] = 0
        table.total_chips[seat] = table.total_cards_left[seat] = table.total_passes[seat] = 0
    table.dealer = below(derive(key, DEALER_DRAW), rules.players) if dealer == NOBODY else dealer
    _shuffle_and_deal(rules, table)


@inlined
def next_deal(rules: Packed, table: Table) -> None:
    table.dealer = left_of(rules, table.dealer)
    _shuffle_and_deal(rules, table)


@apart
def _shuffle_and_deal(rules: Packed, table: Table) -> None:
    deal_cards(rules, table, derive(derive(table.key, SHUFFLE_DRAW), table.deals_finished))
    begin_deal(rules, table)


@inlined
def play(rules: Packed, table: Table, action: int) -> bool:
    """Make a legal move, and settle the deal if that ends it. Returns whether it did."""
    take_turn(rules, table, action)
    if table.winner == NOBODY:
        return False
    settle(rules, table)
    return True


@inlined
def step(rules: Packed, table: Table, action: int) -> bool:
    """Like `play`, but a series goes straight on to its next deal."""
    deal_ended = play(rules, table, action)
    if deal_ended and not table.over:
        next_deal(rules, table)
    return deal_ended


@inlined
def points_in(rules: Packed, hand: Cards) -> int:
    points = 0
    while hand:
        points += rules.points[lowest(hand)]
        hand = without_lowest(hand)
    return points


@apart
def settle(rules: Packed, table: Table) -> None:
    table.deals_finished += 1
    table.total_wins[table.winner] += 1
    for seat in range(rules.players):
        table.scores[seat] += points_in(rules, table.hands[seat])
        table.total_chips[seat] += net_chips(rules, table, seat)
        table.total_cards_left[seat] += table.hand_sizes[seat]
        table.total_passes[seat] += table.passes[seat]
        if table.scores[seat] >= rules.series_to:
            table.over = 1


@inlined
def forfeit(table: Table) -> None:
    """End the episode in mid-deal, at the cost of the player to move."""
    table.over = 1


@inlined
def returns(rules: Packed, table: Table, seat: int) -> float:
    """A seat's rewards so far."""
    forfeited = table.over and table.winner == NOBODY
    earned = _forfeit_reward(rules, seat == table.seat) if forfeited else 0.0
    if rules.reward == CHIPS:
        earned += float(table.total_chips[seat])
    elif rules.reward == POINTS:
        earned -= float(table.scores[seat])
    elif table.over and not forfeited:
        best = winners(rules, table)
        earned += win_reward(rules, has(best, seat) / count(best))
    return earned


@inlined
def _forfeit_reward(rules: Packed, is_offender: bool) -> float:
    """The offender gets the worst that play could give, so that cheating never pays."""
    if is_offender:
        return float(rules.worst_return)
    return 0.0 if rules.reward == POINTS else -rules.worst_return / (rules.players - 1)


@inlined
def winners(rules: Packed, table: Table) -> Seats:
    """The seats with the lowest total. After a single deal, that is whoever went out."""
    best, least = 0, table.scores[0]
    for seat in range(rules.players):
        if table.scores[seat] < least:
            best, least = 0, table.scores[seat]
        if table.scores[seat] == least:
            best |= 1 << seat
    return best


@inlined
def win_reward(rules: Packed, share: float) -> float:
    """The reward for a share of the win, scaled so that it is 1 at most and sums to zero."""
    return (rules.players * share - 1) / (rules.players - 1)


@inlined
def turn_key(table: Table, salt: Key) -> Key:
    """Randomness for the player to move, which depends on nothing but the game's progress."""
    key = derive(derive(table.key, PLAYERS_DRAW), salt)
    return derive(derive(key, table.deals_finished), table.turn)
