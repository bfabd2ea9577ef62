"""Beliefs as the network is told them: more numbers at the end of each row of `features`.

Stored networks depend on every number here and beneath: a change needs a new checkpoint format.
"""

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, inlined
from fantan_env.core.arms import arm_cards, card_at, longest_arm
from fantan_env.core.bits import count, has
from fantan_env.core.state import Packed, Table

from .beliefs import Beliefs, infer, slot_of

# What is expected of an opponent on an arm: these, and then its chance of each card to come.
CARDS, NEEDED, NEEDS_ME, BEHIND_ME, BLOCKS_ME, HOLDS_GAP, ENDS_AT_GAP, _FIRST_CARD = range(8)
# And over the whole table.
PLAYABLE, STUCK, FREE, ALL_NEEDED, ALL_NEEDS_ME, WORST_ARM, _PER_OPPONENT = range(7)


@inlined
def arm_belief_size(rules: Packed) -> int:
    return (_FIRST_CARD + longest_arm(rules)) * (rules.players - 1)


@inlined
def table_belief_size(rules: Packed) -> int:
    return _PER_OPPONENT * (rules.players - 1)


@apart
def write_beliefs(rules: Packed, table: Table, beliefs: Beliefs, size: int, out: Array) -> None:
    """Fill the ends of the rows, which must be zero. `size` is that of an arm's whole row."""
    infer(rules, table, beliefs)
    overall = out[len(out) - table_belief_size(rules) :]
    for place in range(1, rules.players):
        overall[(place - 1) * _PER_OPPONENT + STUCK] = 1
    for arm in range(2 * rules.suits):
        row = out[(arm + 1) * size - arm_belief_size(rules) :]
        _write_arm(rules, table, beliefs, arm, row, overall)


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
    gap = slot_of(rules, left, count(mine & ~(mine + 1)))  # the first card that is not mine
    first, share = slot_of(rules, left, 0), 0.5 if left == count(cards) else 1.0
    for place in range(1, rules.players):
        part = row[(place - 1) * (_FIRST_CARD + longest_arm(rules)) :]
        held = reach = needs_me = behind_me = blocks_me = free = 0.0
        run = 1.0
        for step in range(left):
            slot = slot_of(rules, left, step)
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
