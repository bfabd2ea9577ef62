"""Rough play: every seat follows the usual `habits`, at a hundredth of a network's cost.

A card's worth depends only on the cards beyond it, so it stays the same until it is played.
"""

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, inlined
from fantan_env.core.arms import arm_cards, beyond, needed_and_freed
from fantan_env.core.bits import Cards, count, has, lowest, without_lowest
from fantan_env.core.deal import open_cards, show_move
from fantan_env.core.state import NOBODY, Packed, Table
from fantan_env.notation import PASS, ROW

from .habits import BETWEEN, FURTHEST, WORTH


@inlined
def worth_of(rules: Packed, hand: Cards, card: int) -> float:
    first, worth = card // ROW * 2 + has(rules.lower, card), 0.0
    for arm in range(first, first + 1 + has(rules.sevens, card)):
        further = beyond(arm_cards(rules, arm), arm, card)
        freed = needed_and_freed(further, arm, hand)[1]
        worth += WORTH[min(count(further), FURTHEST), min(freed, FURTHEST)]
        held = further & hand
        while held:
            distance, held = abs(lowest(held) - card), without_lowest(held)
            worth += BETWEEN[min(distance, FURTHEST)] * (distance < count(further) - freed)
    return worth


@apart
def write_worths(rules: Packed, table: Table, worths: Array) -> None:
    """What each card in a hand is worth to its holder."""
    for seat in range(rules.players):
        cards = table.hands[seat]
        while cards:
            worths[lowest(cards)] = worth_of(rules, table.hands[seat], lowest(cards))
            cards = without_lowest(cards)


@apart
def play_roughly(rules: Packed, table: Table, worths: Array, noise: Array) -> None:
    """Play until someone is out, and settle nothing. Nobody passes by choice."""
    while table.winner == NOBODY:
        playable, move, most = table.hands[table.seat] & open_cards(rules, table.layout), PASS, -1e9
        while playable:
            card, playable = lowest(playable), without_lowest(playable)
            if worths[card] + noise[card] > most:
                move, most = card, worths[card] + noise[card]
        table.hands[table.seat] &= ~(1 << move)
        show_move(rules, table, move)
