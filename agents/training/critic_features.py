"""What the critic is told, which includes every hand. It exists only during training."""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled, inlined
from fantan_env.compile.threads import spread
from fantan_env.core.arms import arm_cards, card_at, free_cards, longest_arm, needed_and_freed
from fantan_env.core.bits import count, lowest, without_lowest
from fantan_env.core.chips import net_chips
from fantan_env.core.deal import left_of, open_cards
from fantan_env.core.episode import points_in
from fantan_env.core.state import Packed, Table, pack
from fantan_env.rules import Rules

(SIZE, LAST_CARD, PLAYABLE, FREE, ALL_FREE, NEEDED, WORST_ARM, NEEDY_ARMS, AT_MERCY, WITHHOLDING,
 POINTS, CHIPS, SCORE, LEAD, _PER_SEAT) = range(15)  # fmt: skip


def critic_sizes(rules: Rules) -> tuple[int, int]:
    """How many features each arm has, and how many the table has after them."""
    return int(_arm_size(pack(rules))), _PER_SEAT * rules.players


def critic_features(rules: Rules, tables: Array, undealt: Array, spare: int) -> Array:
    """For each arm, who holds each card to come; a summary of each seat; and `spare` zeros.

    Of a table that is `undealt`, only the scores are told.
    """
    per_arm, overall = critic_sizes(rules)
    out = np.zeros((len(tables), 2 * rules.suits * per_arm + overall + spare), np.float32)
    spread(_write, len(tables), pack(rules).base, tables, undealt, out, grain=256)
    return out


@inlined
def _arm_size(rules: Packed) -> int:
    return 1 + longest_arm(rules) * rules.players


@compiled
def _write(start: int, stop: int, packed: Array, tables: Array, undealt: Array, out: Array) -> None:
    rules = packed[0]
    arms, size = 2 * rules.suits, _arm_size(rules)
    for row in range(start, stop):
        table, summaries = tables[row], out[row, arms * size :]
        for place in range(rules.players):
            seat, summary = left_of(rules, table.seat, place), summaries[place * _PER_SEAT :]
            _write_score(rules, table, seat, summary)
            if not undealt[row]:
                _summarise(rules, table, seat, summary)
        for arm in range(0 if undealt[row] else arms):
            _write_arm(rules, table, arm, out[row, arm * size :], summaries)


@inlined
def _write_arm(rules: Packed, table: Table, arm: int, row: Array, summaries: Array) -> None:
    left = arm_cards(rules, arm) & ~table.layout
    played = count(arm_cards(rules, arm) & table.layout)
    row[0] = played == 0
    if not left:
        return
    first, outermost = card_at(rules, arm, played), 0
    for place in range(rules.players):
        hand = table.hands[left_of(rules, table.seat, place)]
        # A bit for each seat's outermost card, numbered from the end of the arm.
        outermost |= 1 << needed_and_freed(left, arm, hand)[1]
        held = hand & left
        while held:
            row[1 + abs(lowest(held) - first) * rules.players + place] = 1
            held = without_lowest(held)
    outermost &= (1 << count(left)) - 1
    for place in range(rules.players):
        hand, at = table.hands[left_of(rules, table.seat, place)], place * _PER_SEAT
        needed, freed = needed_and_freed(left, arm, hand)
        # Seats further in have nothing beyond, and so no wish to open the way.
        unwilling = count(outermost >> freed + 1)
        summaries[at + NEEDED] += needed / 8
        summaries[at + WORST_ARM] = max(summaries[at + WORST_ARM], needed / 4)
        summaries[at + NEEDY_ARMS] += (needed > 0) / 4
        summaries[at + AT_MERCY] += unwilling / 4
        summaries[at + WITHHOLDING] += (hand & left != 0) * freed / 8


@inlined
def _summarise(rules: Packed, table: Table, seat: int, summary: Array) -> None:
    hand, share = table.hands[seat], rules.deck_size / rules.players
    free = count(free_cards(rules, table.layout, hand))
    usual_points = rules.points[card_at(rules, 0, 0)]
    stake = max(1, rules.ante, rules.pass_stake, rules.card_stake)
    # Differences from the mover's hand decide most deals, so they get a scale of their own.
    summary[SIZE] = (
        count(hand) / share
        if seat == table.seat
        else (count(hand) - table.hand_sizes[table.seat]) / 2
    )
    summary[LAST_CARD] = count(hand) == 1
    summary[PLAYABLE] = count(hand & open_cards(rules, table.layout)) / 3
    summary[FREE] = free / 4
    summary[ALL_FREE] = free == count(hand)
    summary[POINTS] = points_in(rules, hand) / (share * usual_points)
    summary[CHIPS] = (net_chips(rules, table, seat) + count(hand) * rules.card_stake) / (4 * stake)


@inlined
def _write_score(rules: Packed, table: Table, seat: int, summary: Array) -> None:
    target, usual_points = max(1, rules.series_to), rules.points[card_at(rules, 0, 0)]
    summary[SCORE] = table.scores[seat] / target
    summary[LEAD] = (table.scores[seat] - table.scores[table.seat]) / (target * usual_points) ** 0.5
