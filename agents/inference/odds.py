"""Each seat's choice model in the form that kernels read, and deals played out by it."""

import functools
from typing import NamedTuple

import numpy as np

from fantan_env import Games, Rules
from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled, inlined
from fantan_env.core.bits import Cards, lowest, without_lowest
from fantan_env.core.chance import Key, derive
from fantan_env.core.deal import open_cards, show_move
from fantan_env.core.episode import returns, settle
from fantan_env.core.state import NOBODY, Packed, Table, new_tables, pack
from fantan_env.game.rewind import as_one_deal
from fantan_env.notation import CARDS, PASS

from .choice_model import look_up, usual_worths

# The highest odds, each divided by an exponential draw, are a draw in proportion to the odds.
_DRAWS = 4096
_UNIFORM = np.random.RandomState(0).rand(_DRAWS + 2 * CARDS)
_NOISE = -1 / np.log(_UNIFORM)


class Odds(NamedTuple):
    """A seat plays a card in proportion to the product of `by_lie` and `by_card`.

    A card's *lie* is how it sits among its holder's cards of that suit.
    """

    lies: Array  # numbers them, as [the suit's cards held as bits, the card's place]
    by_lie: Array  # [seat, lie]
    by_card: Array  # [seat, card]
    epsilons: Array  # for each seat, the share of its choices that are any playable card


@functools.lru_cache(4)
def usual_odds(rules: Rules, epsilon: float) -> Odds:
    """Every seat follows the usual choice model."""
    worths, each = usual_worths(rules).astype(np.float32), np.ones((rules.players, 1))
    distinct, lies = np.unique(worths, return_inverse=True)
    lies = lies.reshape(worths.shape).astype(np.uint16)
    return Odds(lies, each * np.exp(distinct), each * np.ones(CARDS), each[:, 0] * epsilon)


@inlined
def odds_of(odds: Odds, seat: int, hand: Cards, card: int) -> float:
    return odds.by_lie[seat, look_up(odds.lies, hand, card)] * odds.by_card[seat, card]


def quick_values(start: Games, hands: Array, moves: Array, odds: Odds, key: int, fresh=1) -> Array:
    """What one position's deal brings seat 0, who is to move, as [world, move].

    `hands` is [world, seat], and the `moves` are playable cards. Later, seat 0 takes its likeliest
    card and the others draw theirs, alike after each of the moves. Nobody passes by choice.
    """
    rules = start.rules
    lead = bool(rules.series_to) and rules.reward_mode == "win"
    values, packed = np.empty((len(hands), len(moves))), pack(as_one_deal(rules)).base
    _roll_out(packed, odds, start._tables, hands, moves, key, lead, new_tables(1), values, fresh)
    return values


@compiled
def _roll_out(
    packed: Array,
    odds: Odds,
    start: Array,
    hands: Array,
    moves: Array,
    key: Key,
    lead: bool,
    room: Array,
    values: Array,
    fresh: int,
) -> None:
    rules, table = packed[0], room[0]
    for world in range(len(hands)):
        for index in range(len(moves)):
            room[0] = start[0]
            for seat in range(rules.players):
                table.hands[seat] = hands[world, seat]
            _play_on(rules, table, odds, moves[index], derive(key, world), fresh)
            settle(rules, table)
            values[world, index] = returns(rules, table, 0)
            for seat in range(rules.players * lead):
                values[world, index] -= returns(rules, table, seat) / rules.players


@apart
def _play_on(rules: Packed, table: Table, odds: Odds, move: int, key: Key, fresh: int) -> None:
    while True:
        table.hands[table.seat] &= ~(1 << move)
        show_move(rules, table, move)
        if table.winner != NOBODY:
            return
        seat, hand = table.seat, table.hands[table.seat]
        playable = hand & open_cards(rules, table.layout)
        move = lowest(playable | 1 << PASS)
        if without_lowest(playable):
            draw, most = derive(key, table.turn) % _DRAWS, 0.0
            careless = _UNIFORM[draw + CARDS] < odds.epsilons[seat]
            if not fresh and not careless:
                draw = key % _DRAWS
            while playable:
                card, playable = lowest(playable), without_lowest(playable)
                its = 1.0 if careless else odds_of(odds, seat, hand, card)
                its *= _NOISE[draw + card] if seat else 1.0
                move, most = card if its > most else move, max(its, most)
