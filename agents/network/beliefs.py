"""Who probably holds each card, as more numbers at the end of each row of `features`.

Each card is in one hand and each hand has its size, so evidence about one opponent or arm bears
on the others. A few rounds of belief propagation share it out. Here the lanes are the arms.
Stored networks depend on every number in this file: a change needs a new checkpoint format.
"""

from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, inlined
from fantan_env.core.arms import arm_cards, card_at, longest_arm
from fantan_env.core.bits import count, has
from fantan_env.core.deal import left_of
from fantan_env.core.state import Packed, Table, record_type
from fantan_env.notation import ROW
from fantan_env.rules import MAX_PLAYERS

from .likelihoods import ARMS, EVIDENCE, FURTHEST, HOLDING, LACKING, level_chances, weigh_evidence
from .simd import LANES, as_lanes, spread_out, total

Beliefs = Any  # a record of BELIEFS

_BY_CARD = (MAX_PLAYERS, ROW, ARMS)  # [place, slot, arm]; see `_slot_of`
BELIEFS = record_type(
    [
        ("holds", "f4", _BY_CARD),  # the chance that the seat holds the card
        ("ends_at", "f4", _BY_CARD),  # and that it holds it, and none further out
        # `Evidence.likelihood`, turned round. The row after the last rest is for nothing beyond.
        ("likelihood", "f4", (MAX_PLAYERS, 2, LANES + 1, ARMS)),
        ("left_for", "f4", _BY_CARD),  # the chance, going by the other seats' evidence alone
        ("odds", "f4", _BY_CARD),  # how far the seat's own evidence favours holding the card
        ("unseen", "f4", (ROW, ARMS)),
        ("share", "f4", (ROW, ARMS)),  # of a card that each slot is: a seven has two
        ("appetite", "f4", MAX_PLAYERS),  # a weight that brings each hand to its size
        ("evidence", EVIDENCE),
    ]
)
_ROUNDS, _DOUBT, _TINY = 3, 0.01, 1e-12
_CHANCES = level_chances()

# What is expected of an opponent on an arm: these, and then its chance of each card to come.
CARDS, NEEDED, NEEDS_ME, BEHIND_ME, BLOCKS_ME, HOLDS_GAP, ENDS_AT_GAP, _FIRST_CARD = range(8)
# And over the whole table.
PLAYABLE, STUCK, FREE, ALL_NEEDED, ALL_NEEDS_ME, WORST_ARM, _PER_OPPONENT = range(7)


def new_beliefs() -> Array:
    """Room for one thread to work beliefs out in: an array of one record."""
    room = np.zeros(1, BELIEFS)
    room["evidence"]["by_rest"], room["evidence"]["by_level"] = _CHANCES, _CHANCES.swapaxes(3, 4)
    return room


@inlined
def arm_belief_size(rules: Packed) -> int:
    return (_FIRST_CARD + longest_arm(rules)) * (rules.players - 1)


@inlined
def table_belief_size(rules: Packed) -> int:
    return _PER_OPPONENT * (rules.players - 1)


@apart
def write_beliefs(rules: Packed, table: Table, beliefs: Beliefs, size: int, out: Array) -> None:
    """Fill the ends of the rows, which must be zero. `size` is that of an arm's whole row."""
    _infer(rules, table, beliefs)
    overall = out[len(out) - table_belief_size(rules) :]
    for place in range(1, rules.players):
        overall[(place - 1) * _PER_OPPONENT + STUCK] = 1
    for arm in range(2 * rules.suits):
        row = out[(arm + 1) * size - arm_belief_size(rules) :]
        _write_arm(rules, table, beliefs, arm, row, overall)


@inlined
def _slot_of(rules: Packed, left: int, step: int) -> int:
    """Where a card is, `step` past the next of an arm's `left`: its rest, or last if it is next."""
    return left - 1 - step if step else longest_arm(rules) - 1


@apart
def _infer(rules: Packed, table: Table, beliefs: Beliefs) -> None:
    """Fill in `holds` and `ends_at`, from what the player to move knows."""
    weigh_evidence(rules, table, beliefs.evidence)
    _lay_out(rules, table, beliefs)
    for _ in range(_ROUNDS):
        for place in range(1, rules.players):
            _weigh_cards(longest_arm(rules), place, beliefs)
        for _ in range(2):
            _share_out(rules, table, beliefs)


@inlined
def _lay_out(rules: Packed, table: Table, beliefs: Beliefs) -> None:
    evidence, last = beliefs.evidence, longest_arm(rules) - 1
    unseen = rules.deck & ~table.layout & ~table.hands[table.seat]
    for slot in range(last + 1):
        as_lanes(beliefs.unseen)[slot] = as_lanes(beliefs.share)[slot] = spread_out(0.0)
    for arm in range(2 * rules.suits):
        cards = arm_cards(rules, arm)
        left = count(cards & ~table.layout)
        for step in range(left):
            card = card_at(rules, arm, count(cards) - left + step)
            slot = _slot_of(rules, left, step)
            beliefs.unseen[slot, arm] = has(unseen, card)
            beliefs.share[slot, arm] = 1 - 0.5 * has(rules.sevens, card)

    for place in range(1, rules.players):
        size = beliefs.appetite[place] = table.hand_sizes[left_of(rules, table.seat, place)]
        share = min(1 - _DOUBT, size / count(unseen))
        for slot in range(last + 1):
            as_lanes(beliefs.left_for)[place, slot] = as_lanes(beliefs.unseen)[slot] * share
        for state in range(2):
            by_arm, by_rest = evidence.likelihood[place, state], beliefs.likelihood[place, state]
            for arm in range(ARMS):
                for rest in range(LANES):
                    by_rest[rest, arm] = by_arm[arm, rest]
                by_rest[LANES, arm] = by_arm[arm, evidence.nothing_beyond[place, state, arm]]


@inlined
def _weigh_cards(slots: int, place: int, beliefs: Beliefs) -> None:
    """Turn a seat's likelihoods for its outermost card into odds for each card."""
    likelihood, last = as_lanes(beliefs.likelihood)[place], slots - 1
    left_for, odds = as_lanes(beliefs.left_for), as_lanes(beliefs.odds)
    ends_at, next_held = as_lanes(beliefs.ends_at), left_for[place, last]
    if_holding = if_lacking = spread_out(_TINY)
    none_yet = spread_out(1.0)
    for slot in range(last):
        chance = left_for[place, slot]
        holding = none_yet * likelihood[HOLDING, min(slot, FURTHEST)]
        lacking = none_yet * likelihood[LACKING, min(slot, FURTHEST)]
        here = lacking + next_held * (holding - lacking)
        odds[place, slot] = here + if_lacking + next_held * (if_holding - if_lacking)
        ends_at[place, slot] = here * chance
        if_holding, if_lacking = if_holding + holding * chance, if_lacking + lacking * chance
        none_yet = none_yet * (1 - chance)

    only_next = none_yet * likelihood[HOLDING, LANES]
    if_holding = if_holding + only_next
    if_lacking = if_lacking + none_yet * likelihood[LACKING, LANES]
    scale = 1 / (if_lacking + next_held * (if_holding - if_lacking))
    for slot in range(last):
        chance, gain = left_for[place, slot], odds[place, slot] * scale
        odds[place, slot] = gain * (1 - chance) / (1.0001 - chance * gain)
        ends_at[place, slot] = ends_at[place, slot] * scale
    odds[place, last] = if_holding / if_lacking
    ends_at[place, last] = only_next * next_held * scale


@inlined
def _share_out(rules: Packed, table: Table, beliefs: Beliefs) -> None:
    """Give each card out by the odds, and then correct each seat's appetite for cards."""
    odds, holds = as_lanes(beliefs.odds), as_lanes(beliefs.holds)
    for slot in range(longest_arm(rules)):
        unseen, claims = as_lanes(beliefs.unseen)[slot], spread_out(1e-30)
        for place in range(1, rules.players):
            claims = claims + odds[place, slot] * beliefs.appetite[place]
        each = unseen / claims
        for place in range(1, rules.players):
            appetite = beliefs.appetite[place]
            holds[place, slot] = odds[place, slot] * appetite * each
            rivals = claims * (1.0001 - holds[place, slot])
            as_lanes(beliefs.left_for)[place, slot] = (
                unseen * (appetite * (1 - _DOUBT)) / (rivals + appetite)
            )
    for place in range(1, rules.players):
        cards = spread_out(_TINY)
        for slot in range(longest_arm(rules)):
            cards = cards + holds[place, slot] * as_lanes(beliefs.share)[slot]
        size = table.hand_sizes[left_of(rules, table.seat, place)]
        beliefs.appetite[place] *= size / total(cards)


@inlined
def _write_arm(
    rules: Packed, table: Table, beliefs: Beliefs, arm: int, row: Array, overall: Array
) -> None:
    cards = arm_cards(rules, arm)
    left, mine = count(cards & ~table.layout), 0
    for step in range(left):
        mine |= (
            has(table.hands[table.seat], card_at(rules, arm, count(cards) - left + step)) << step
        )
    if count(mine) == left:
        return
    gap = _slot_of(rules, left, count(mine & ~(mine + 1)))  # the first card that is not mine
    first, share = _slot_of(rules, left, 0), 0.5 if left == count(cards) else 1.0
    for place in range(1, rules.players):
        part = row[(place - 1) * (_FIRST_CARD + longest_arm(rules)) :]
        held = reach = needs_me = behind_me = blocks_me = free = 0.0
        run = 1.0
        for step in range(left):
            slot = _slot_of(rules, left, step)
            holds, ends = beliefs.holds[place, slot, arm], beliefs.ends_at[place, slot, arm]
            past_mine = mine & (1 << step) - 1 != 0
            part[_FIRST_CARD + step] = holds
            held += holds
            reach += ends * (step + 1)
            needs_me += ends * past_mine
            behind_me += holds * past_mine
            blocks_me += ends * (mine >> step != 0)
            run *= holds
            free += run
        needed = max(0.0, reach - held)
        part[CARDS], part[NEEDED], part[BEHIND_ME] = held * 0.5, needed * 0.5, behind_me * 0.5
        part[NEEDS_ME], part[BLOCKS_ME] = needs_me, blocks_me
        part[HOLDS_GAP] = beliefs.holds[place, gap, arm]
        part[ENDS_AT_GAP] = beliefs.ends_at[place, gap, arm]

        sums, playable = overall[(place - 1) * _PER_OPPONENT :], beliefs.holds[place, first, arm]
        sums[PLAYABLE] += 0.5 * share * playable
        sums[STUCK] *= 1 - share * playable
        sums[FREE] += 0.25 * free
        sums[ALL_NEEDED] += 0.125 * needed
        sums[ALL_NEEDS_ME] += 0.25 * needs_me
        sums[WORST_ARM] = max(sums[WORST_ARM], 0.25 * needed)
