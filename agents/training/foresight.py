"""How each position would end under rough play, for the critic.

A small network is poor at counting out a race, and a few play-outs do that for it. Every seat
follows the usual choice model, at a hundredth of a network's cost.
"""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled
from fantan_env.compile.threads import spread
from fantan_env.core.bits import lowest, without_lowest
from fantan_env.core.chips import net_chips
from fantan_env.core.deal import left_of, open_cards, show_move
from fantan_env.core.episode import points_in
from fantan_env.core.state import NOBODY, Packed, Table, new_tables, pack
from fantan_env.notation import CARDS, PASS
from fantan_env.rules import Rules

from ..inference.choice_model import look_up, usual_worths

WINS, POINTS, CHIPS, FORESEEN = range(4)  # for each seat, counted from the mover

_PLAY_OUTS = 4
# The same for every position, so that two moves are compared on the same noise.
_NOISE = -0.7 * np.log(-np.log(np.random.RandomState(0).rand(_PLAY_OUTS, CARDS)))


def foresee(rules: Rules, tables: Array, undealt: Array, out: Array) -> None:
    """Add the mean of the play-outs to the zeros in `out`, except for tables that are `undealt`."""
    stake = max(1, rules.ante, rules.pass_stake, rules.card_stake)
    scales = np.array([1, 1 / (2 * pack(rules).points.max() ** 0.5), 1 / (12 * stake)]) / _PLAY_OUTS

    def foresee_rows(start: int, stop: int) -> None:
        rows = tables[start:stop], undealt[start:stop], out[start:stop]
        _foresee(pack(rules).base, scales, new_tables(1), usual_worths(rules), *rows)

    spread(foresee_rows, len(tables), grain=256)


@compiled
def _foresee(
    packed: Array,
    scales: Array,
    room: Array,
    worths: Array,
    tables: Array,
    undealt: Array,
    out: Array,
) -> None:
    rules, end = packed[0], room[0]
    for row in range(len(tables)):
        for attempt in range(0 if undealt[row] else _PLAY_OUTS):
            room[0] = tables[row]
            _play_roughly(rules, end, worths, _NOISE[attempt])
            for place in range(rules.players):
                seat, at = left_of(rules, tables[row].seat, place), place * FORESEEN
                out[row, at + WINS] += scales[WINS] * (seat == end.winner)
                out[row, at + POINTS] += scales[POINTS] * points_in(rules, end.hands[seat])
                out[row, at + CHIPS] += scales[CHIPS] * net_chips(rules, end, seat)


@apart
def _play_roughly(rules: Packed, table: Table, worths: Array, noise: Array) -> None:
    """Play until someone is out, and settle nothing. Nobody passes by choice."""
    while table.winner == NOBODY:
        playable, move, most = table.hands[table.seat] & open_cards(rules, table.layout), PASS, -1e9
        while playable:
            card, playable = lowest(playable), without_lowest(playable)
            worth = look_up(worths, table.hands[table.seat], card) + noise[card]
            if worth > most:
                move, most = card, worth
        table.hands[table.seat] &= ~(1 << move)
        show_move(rules, table, move)
