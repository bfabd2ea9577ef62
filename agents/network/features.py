"""What the network is told: a row of numbers for each arm, and then a row for the table.

Nothing names a suit or a direction, so all 384 symmetries of the game only reorder the arms.
Seats count leftward from the player to move, whose hand is the only hidden thing read here.
Stored networks depend on every number in this file: a change needs a new checkpoint format.
"""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, inlined
from fantan_env.core.arms import arm_cards, card_at, free_cards, longest_arm, needed_and_freed
from fantan_env.core.bits import Cards, as_int, count, has
from fantan_env.core.deal import left_of, open_cards
from fantan_env.core.episode import points_in
from fantan_env.core.history import turn_of
from fantan_env.core.state import MAX_TURNS, NOBODY, Packed, Table
from fantan_env.notation import PASS, ROW
from fantan_env.rules import MAX_PLAYERS

from .beliefs import arm_belief_size, table_belief_size, write_beliefs

# An arm's row: these, then two for each card still to come, then some for each opponent.
UNOPENED, MINE, POINTS, NEEDED, FREED, _FIRST_CARD = range(6)
LACKS, SKIPPED, PLAYED_LAST, PLAYED, PREFERRED, DELAYED, FORCED, _PER_OPPONENT = range(8)
_PER_SEAT, _OVERALL = 6, 6

# Looked up, because divisions and powers would be most of the work.
_FADED = 0.6 ** np.arange(ROW)  # what is left of a play's evidence under so many later cards
_COUNTS = np.arange(MAX_TURNS + MAX_PLAYERS)
_SHARED = 1 / (1 + _COUNTS)
_SATURATED = 2 * _COUNTS / (_COUNTS + 2)
_LAPS = _COUNTS // np.maximum(1, np.arange(MAX_PLAYERS + 1))[:, None]  # [players, turns]


@inlined
def arm_size(rules: Packed, beliefs: bool = False) -> int:
    hints = _PER_OPPONENT * (rules.players - 1)
    return _FIRST_CARD + 2 * longest_arm(rules) + hints + beliefs * arm_belief_size(rules)


@inlined
def table_size(rules: Packed, beliefs: bool = False) -> int:
    return _PER_SEAT * rules.players + _OVERALL + beliefs * table_belief_size(rules)


@inlined
def feature_size(rules: Packed, beliefs: bool = False) -> int:
    return 2 * rules.suits * arm_size(rules, beliefs) + table_size(rules, beliefs)


@apart
def write_features(
    rules: Packed, table: Table, history: bool, beliefs: Array | None, out: Array
) -> int:
    """`beliefs` is from `new_beliefs`, if they are wanted. Returns the size of an arm's row."""
    for index in range(len(out)):
        out[index] = 0
    size, needed = arm_size(rules, beliefs is not None), 0
    if beliefs is not None:
        write_beliefs(rules, table, beliefs[0], size, out)
    for arm in range(2 * rules.suits):
        needed += _write_holding(rules, table, arm, out[arm * size :])
    if history:
        _write_plays(rules, table, size, out)
        _write_silences(rules, table, size, out)
    _write_table(rules, table, needed, out[2 * rules.suits * size :])
    return size


@inlined
def write_choices(rules: Packed, layout: Cards, legal: Cards, choices: Array) -> None:
    """The legal action on each arm, or NOBODY, and then the pass. A seven is its upper arm's."""
    for arm in range(2 * rules.suits):
        cards = arm_cards(rules, arm)
        played = count(cards & layout)
        on_offer = cards & legal and (played or not arm & 1)
        choices[arm] = card_at(rules, arm, played) if on_offer else NOBODY
    choices[2 * rules.suits] = PASS if has(legal, PASS) else NOBODY


@inlined
def _write_holding(rules: Packed, table: Table, arm: int, row: Array) -> int:
    """My cards on an arm, read outward from its next card. Returns how many others' I need."""
    hand, cards = table.hands[table.seat], arm_cards(rules, arm)
    played, left = count(cards & table.layout), cards & ~table.layout
    for step in range(count(left)):
        row[_FIRST_CARD + 2 * step + has(hand, card_at(rules, arm, played + step))] = 1
    needed, freed = needed_and_freed(left, arm, hand)
    row[UNOPENED] = played == 0
    row[MINE] = count(left & hand) / 3
    row[POINTS] = points_in(rules, left & hand) / (3 * rules.points[card_at(rules, arm, 0)])
    row[NEEDED] = needed / 3
    row[FREED] = freed / 3
    return needed


@inlined
def _write_plays(rules: Packed, table: Table, size: int, out: Array) -> None:
    """What each opponent's plays hint about each arm that is still unfinished."""
    unfinished = 0
    for arm in range(2 * rules.suits):
        unfinished |= arm_cards(rules, arm) if arm_cards(rules, arm) & ~table.layout else 0
    telling = unfinished & ~table.played[table.seat]
    layout, first = 0, left_of(rules, table.leader, rules.players - table.seat)
    for number in range(count(table.layout)):
        card = as_int(table.plays[number])
        if has(telling, card):
            arm, turn = card // ROW * 2 + has(rules.lower, card), turn_of(rules, table, card)
            place = left_of(rules, first, turn - _LAPS[rules.players, turn] * rules.players)
            for side in range(arm, arm + 1 + has(rules.sevens, card)):
                _write_play(rules, table, layout, turn, side, place, out[side * size :])
        layout |= 1 << card


@inlined
def _write_play(
    rules: Packed, table: Table, layout: Cards, turn: int, arm: int, place: int, row: Array
) -> None:
    """One play onto `layout`, judged by what its player is now known to have had to choose from."""
    seat, cards = left_of(rules, table.seat, place), arm_cards(rules, arm)
    if not cards & ~table.layout:
        return
    others = open_cards(rules, layout) & ~cards
    held = others & table.played[seat]
    possible = held | others & ~table.layout & ~table.hands[table.seat] & ~table.lacks[seat]
    depth = count(cards & layout)
    covered = count(cards & table.layout) - depth - 1
    waited = _LAPS[rules.players, _turns_open(rules, table, arm, depth, turn - 1)]
    hints, weight = row[_hints_start(rules, place) :], _FADED[covered]
    hints[PLAYED_LAST] = covered == 0
    hints[PLAYED] += weight
    hints[PREFERRED] += weight * count(held) / 2
    hints[DELAYED] += weight * _SATURATED[waited]
    hints[FORCED] += weight * _SHARED[count(possible)]


@inlined
def _write_silences(rules: Packed, table: Table, size: int, out: Array) -> None:
    """What each opponent has done while an arm's next card lay open."""
    players, me = rules.players, table.seat
    theirs = open_cards(rules, table.layout) & ~table.hands[me]
    for arm in range(2 * rules.suits):
        card_open = arm_cards(rules, arm) & theirs
        if card_open:
            depth = count(arm_cards(rules, arm) & table.layout)
            turns = _turns_open(rules, table, arm, depth, table.turn - 1)
            for place in range(1, players):
                hints = out[arm * size + _hints_start(rules, place) :]
                if table.passed_on[left_of(rules, me, place)] & card_open:
                    hints[LACKS] = 1
                else:
                    hints[SKIPPED] = _SATURATED[_LAPS[players, turns + place]]


@inlined
def _hints_start(rules: Packed, place: int) -> int:
    """Where the part of an arm's row that is about one opponent begins."""
    return _FIRST_CARD + 2 * longest_arm(rules) + (place - 1) * _PER_OPPONENT


@inlined
def _turns_open(rules: Packed, table: Table, arm: int, depth: int, last_turn: int) -> int:
    """How many turns, up to and including `last_turn`, a card had been open for."""
    if depth == 0:
        return last_turn + 1
    return last_turn - turn_of(rules, table, card_at(rules, arm, depth - 1))


@inlined
def _write_table(rules: Packed, table: Table, needed: int, row: Array) -> None:
    me, hand = table.seat, table.hands[table.seat]
    share, target, highest = rules.deck_size / rules.players, max(1, rules.series_to), 0
    scored = rules.series_to > 0  # A network for single deals has only ever seen scores of 0.
    spread = (target * rules.points[card_at(rules, 0, 0)]) ** 0.5
    for place in range(rules.players):
        seat, part = left_of(rules, me, place), row[_OVERALL + place * _PER_SEAT :]
        part[0] = 2 * table.hand_sizes[seat] / share - 1
        for nearly_out in (1, 2, 3):
            part[nearly_out] = table.hand_sizes[seat] == nearly_out
        part[4] = _SATURATED[table.passes[seat]]
        part[5] = scored * (table.scores[seat] - table.scores[me]) / spread
        highest = max(highest, table.scores[seat])
    free = count(free_cards(rules, table.layout, hand))
    row[0] = count(hand & open_cards(rules, table.layout)) / 3
    row[1] = free / 4
    row[2] = _SATURATED[count(hand) - free]
    row[3] = needed / 10
    row[4] = table.passes_in_a_row / rules.players
    row[5] = scored * highest / target
