"""The choice view of an observation: a slot for each playable card, and then the table.

It reads nothing but the observation, and it holds counts, never a judgement of them. Stored models
depend on every number here, so a change needs a new `CHOICE_VERSION`.
"""

from .. import limits
from ..arrays import Array
from ..compile.jit import compiled, inlined
from ..core.arms import arm_cards, beyond, needed_and_freed
from ..core.bits import Cards, as_int, count, has
from ..core.bots import GREEDY, bot_move
from ..core.deal import may_pass_after
from ..core.episode import points_in
from ..core.state import Packed
from ..notation import PASS, ROW, SUITS
from ..rules import Rules
from .layout import Offsets
from .planes import read_cards

MOST_PICKS = 2 * len(SUITS) + 1

_COUNTS = ("mine", "needed", "freed", "given")
_PIPS = ("pips", "pips_beyond")  # only where cards score their pips
_PER_SLOT = 1 + len(_COUNTS)


def slots_under(rules: Rules) -> int:
    """The most cards that can be playable at once."""
    return min(2 * rules.suits, rules.largest_hand)


def bounds_under(rules: Rules) -> dict[str, tuple[float, float]]:
    """The name of each number in a view, in order, with its least and its most."""
    has_pips, hand = rules.scoring == "pips", rules.largest_hand
    row_pips = sum(limits.points_for(rules, rank) for rank in rules.ranks)
    of_a_card: dict[str, float] = dict.fromkeys(_COUNTS, len(rules.ranks))
    of_a_card |= dict.fromkeys(_PIPS * has_pips, row_pips / 8)
    bounds: dict[str, tuple[float, float]] = {}
    for slot in range(slots_under(rules)):
        bounds[f"filled[{slot}]"] = 0, 1
        for name, most in of_a_card.items():
            bounds[f"{name}[{slot}]"] = -most if slot else 0, most
    bounds["hand_size"] = 0, hand / 4
    bounds |= {f"lead[{place}]": (-hand / 2, hand / 2) for place in range(1, rules.players)}
    bounds |= dict.fromkeys(("all_needed", "all_freed"), (0, rules.deck_size / 2))
    bounds["passes"] = 0, limits.most_rounds(rules) / 2
    if has_pips:
        bounds["hand_pips"] = 0, rules.suits * row_pips / 8
    if rules.voluntary_pass:
        bounds |= {"may_pass": (0, 1), "sevens": (0, rules.suits)}
        bounds["passes_in_a_row"] = 0, limits.most_passes_in_a_row(rules) / 2
    for place in range(rules.players if rules.series_to else 0):
        bounds[f"score[{place}]"] = 0, limits.highest_score(rules) / (rules.series_to or 1)
    return bounds


@compiled
def write_views(
    start: int,
    stop: int,
    rules: Array,
    at: Array,
    has_pips: bool,
    observations: Array,
    views: Array,
    moves: Array,
) -> None:
    """`moves` gets the action that each pick is."""
    slots, width = moves.shape[1] - rules[0].voluntary_pass, _PER_SLOT + len(_PIPS) * has_pips
    for row in range(max(start, 0), stop):
        seen, view, own_moves = observations[row], views[row], moves[row]
        hand = read_cards(seen, at[0].hand)
        playable = hand & read_cards(seen, at[0].open) if seen[at[0].to_move] else 0
        may_pass = playable != 0 and may_pass_after(rules[0], seen[at[0].passes_in_a_row])
        for index in range(len(view)):
            view[index] = 0
        _write_slots(rules[0], hand, playable, slots, width, view, own_moves)
        if rules[0].voluntary_pass:
            own_moves[slots] = PASS if may_pass else own_moves[0]
        # Play pauses only where a seat has a choice, so when it pauses would tell of that hand.
        if not _is_waiting(rules[0], at[0], seen):
            _write_table(rules[0], at[0], has_pips, seen, may_pass, view[slots * width :])


@inlined
def _is_waiting(rules: Packed, at: Offsets, seen: Array) -> bool:
    waiting = False
    for place in range(1, rules.players):
        waiting |= seen[at.to_move + place] != 0
    return waiting


@inlined
def _write_slots(
    rules: Packed, hand: Cards, playable: Cards, slots: int, width: int, view: Array, moves: Array
) -> None:
    """The cards come in `greedy`'s order, which plays badly, so the order gives nothing away."""
    for slot in range(slots):
        if not playable:  # A spare pick is the first card, from which its slot differs in nothing.
            moves[slot] = moves[0] if slot else PASS
            continue
        card = moves[slot] = bot_move(rules, GREEDY, hand, playable, 0)
        playable &= ~(1 << card)
        _write_card(rules, hand, card, width > _PER_SLOT, view[slot * width :])
        # A choice turns on the differences, and stock learners find it sooner if given them.
        for index in range(1, width if slot else 0):
            view[slot * width + index] -= view[index]


@inlined
def _write_card(rules: Packed, hand: Cards, card: int, has_pips: bool, out: Array) -> None:
    """What lies beyond a card on its arm, or on both for a seven."""
    mine = needed = freed = given = 0
    for side in range(2):
        arm = card // ROW * 2 + side
        further = beyond(arm_cards(rules, arm), arm, card) * has(arm_cards(rules, arm), card)
        inward, outward = needed_and_freed(further, arm, hand)
        mine, needed, freed = mine | further & hand, needed + inward, freed + outward
        given += outward * (not further & hand)
    out[0], out[1], out[2], out[3], out[4] = 1, count(mine), needed, freed, given
    if has_pips:
        out[5], out[6] = rules.points[card] / 8, points_in(rules, mine) / 8


@inlined
def _write_table(
    rules: Packed, at: Offsets, has_pips: bool, seen: Array, may_pass: bool, out: Array
) -> None:
    """These are scaled down, so that they do not drown the slots."""
    hand, layout = read_cards(seen, at.hand), read_cards(seen, at.table)
    out[0] = count(hand) / 4
    for place in range(1, rules.players):
        out[place] = (as_int(seen[at.hand_sizes + place]) - count(hand)) / 2
    needed = freed = 0
    for arm in range(2 * rules.suits):
        left = arm_cards(rules, arm) & ~layout
        inward, outward = needed_and_freed(left, arm, hand)
        needed, freed = needed + inward, freed + outward * (left & hand != 0)
    end = rules.players + 3
    out[end - 3], out[end - 2], out[end - 1] = needed / 4, freed / 4, seen[at.passes] / 2
    if has_pips:
        out[end] = points_in(rules, hand) / 8
        end += 1
    if rules.voluntary_pass:
        out[end], out[end + 1] = may_pass, count(hand & rules.sevens)
        out[end + 2] = seen[at.passes_in_a_row] / 2
        end += 3
    for place in range(rules.players if rules.series_to else 0):
        out[end + place] = seen[at.scores + place] / rules.series_to
