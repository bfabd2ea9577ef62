"""Proposals for importance sampling: worlds in which a choice model would explain the play.

They come from a compiled Metropolis chain. The viewer is seat 0, and each step swaps two hidden
cards. `worlds` weights them for the opponent model itself.
"""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled, inlined
from fantan_env.compile.threads import spread
from fantan_env.core.bits import Cards, as_int, count, has, lowest, without_lowest
from fantan_env.core.chance import Key, any_of, derive, fraction
from fantan_env.core.deal import clear_table, open_cards
from fantan_env.core.history import replay
from fantan_env.core.state import Packed, Table, pack
from fantan_env.game.games import Games, games_at
from fantan_env.notation import CARDS

from .choice_model import Odds, odds_of

_BURN_IN, _THINNING = 400, 12  # steps before the first world, and between worlds


def propose(starts: Games, keys: Array, worlds: int, odds: Odds) -> tuple[Array, Array]:
    """From each start, the hands of so many worlds, and the likelihood of each seat's moves.

    Both are [start, world, seat].
    """
    rules = starts.rules
    hands = np.empty((len(starts), worlds, rules.players), np.int64)
    likelihoods = np.empty(hands.shape)

    def propose_rows(start: int, stop: int) -> None:
        rows = (array[start:stop] for array in (starts.copy()._tables, keys, hands, likelihoods))
        _propose(pack(rules).base, odds, np.empty((rules.players, CARDS, 2), np.int64), *rows)

    spread(propose_rows, len(starts), grain=4)
    return hands, likelihoods


def with_hands(starts: Games, hands: Array, keys: Array) -> Games:
    """The same games, as they would stand had the seats been left with these hands."""
    worlds = starts.copy()._tables
    worlds["key"] = keys >> 3  # The top bits name a stream of shuffles.
    _replay(pack(starts.rules).base, starts._tables, hands, worlds)
    return games_at(starts.rules, worlds)


@compiled
def _propose(
    rules: Array,
    odds: Odds,
    plays: Array,
    tables: Array,
    keys: Array,
    hands: Array,
    likelihoods: Array,
) -> None:
    players = rules[0].players
    for row in range(len(tables)):
        table, now, step = tables[row], likelihoods[row, -1], 0
        for seat in range(players):
            _list_plays(rules[0], table, seat, plays[seat])
            now[seat] = _likelihood(odds, table, seat, 0, plays[seat])
        for world in range(hands.shape[1]):
            while step < _BURN_IN + world * _THINNING:
                _try_a_swap(rules[0], odds, plays, table, now, derive(keys[row], step))
                step += 1
            for seat in range(players):
                hands[row, world, seat] = table.hands[seat]
                likelihoods[row, world, seat] = now[seat]


@inlined
def _list_plays(rules: Packed, table: Table, seat: int, plays: Array) -> None:
    """Each card that a seat played, and the cards that were open then."""
    layout = 0
    for number in range(count(table.layout)):
        card, made = as_int(table.plays[number]), count(layout & table.played[seat])
        plays[made, 0], plays[made, 1] = card, open_cards(rules, layout)
        layout |= 1 << card


@inlined
def _try_a_swap(
    rules: Packed, odds: Odds, plays: Array, table: Table, now: Array, key: Key
) -> None:
    hidden = rules.deck & ~table.layout & ~table.hands[0]
    this, that, giver, taker = any_of(key, hidden), any_of(derive(key, 0), hidden), 0, 0
    for seat in range(rules.players):
        giver += seat * has(table.hands[seat], this)
        taker += seat * has(table.hands[seat], that)
    if giver == taker or has(table.lacks[taker], this) or has(table.lacks[giver], that):
        return
    both = 1 << this | 1 << that
    givers = _likelihood(odds, table, giver, both, plays[giver])
    takers = _likelihood(odds, table, taker, both, plays[taker])
    if fraction(derive(key, 1)) * now[giver] * now[taker] < givers * takers:
        table.hands[giver] ^= both
        table.hands[taker] ^= both
        now[giver], now[taker] = givers, takers


@apart
def _likelihood(odds: Odds, table: Table, seat: int, swap: Cards, plays: Array) -> float:
    """Of a seat's plays, with the cards of `swap` given away or taken in."""
    hand, likelihood = table.hands[seat] ^ swap | table.played[seat], 1.0
    epsilon = odds.epsilons[seat]
    for made in range(count(table.played[seat])):
        options, its_odds, all_odds = plays[made, 1] & hand, 0.0, 0.0
        any_one = epsilon / count(options)
        while options:
            card, options = lowest(options), without_lowest(options)
            these = odds_of(odds, seat, hand, card)
            its_odds, all_odds = its_odds + these * (card == plays[made, 0]), all_odds + these
        likelihood *= (1 - epsilon) * its_odds / all_odds + any_one
        hand ^= 1 << plays[made, 0]
    return likelihood


@compiled
def _replay(rules: Array, tables: Array, hands: Array, worlds: Array) -> None:
    for row in range(len(tables)):
        for seat in range(rules[0].players):
            worlds[row].hands[seat] = hands[row, seat] | tables[row].played[seat]
        clear_table(rules[0], worlds[row], tables[row].leader)
        replay(rules[0], tables[row], worlds[row])
