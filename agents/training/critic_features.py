"""What the critic is told, which includes every hand. It exists only during training."""

from fantan_env.core.bits import count, has
from fantan_env.core.chips import net_chips
from fantan_env.core.deal import left_of, open_cards
from fantan_env.core.episode import points_in
from fantan_env.core.jit import compiled, compiled_apart
from fantan_env.core.state import Array, Packed, Table

from ..arms import arm_cards, card_at, free_cards, longest_arm, needed_and_freed

(SIZE, LAST_CARD, PLAYABLE, FREE, ALL_FREE, NEEDED, WORST_ARM, NEEDY_ARMS, AT_MERCY, WITHHOLDING,
 POINTS, CHIPS, SCORE, LEAD, _PER_SEAT) = range(15)  # fmt: skip


@compiled
def critic_arm_size(rules: Packed) -> int:
    return 1 + longest_arm(rules) * rules.players


@compiled
def critic_table_size(rules: Packed) -> int:
    return _PER_SEAT * rules.players


@compiled_apart
def write_critic_features(rules: Packed, table: Table, out: Array) -> None:
    """For each arm, who holds each card to come; then a summary of each seat's prospects."""
    out[:] = 0
    arms, size = 2 * rules.suits, critic_arm_size(rules)
    for place in range(rules.players):
        seat, summary = left_of(rules, table.seat, place), out[arms * size + place * _PER_SEAT :]
        _summarise(rules, table, seat, summary)
    for arm in range(arms):
        _write_arm(rules, table, arm, out[arm * size :], out[arms * size :])


@compiled
def _write_arm(rules: Packed, table: Table, arm: int, row: Array, summaries: Array) -> None:
    left = arm_cards(rules, arm) & ~table.layout
    played = count(arm_cards(rules, arm) & table.layout)
    row[0] = played == 0
    unwilling = 0  # seats further in, which have nothing beyond and so no wish to open the way
    for step in range(count(left)):
        card, place = card_at(rules, arm, played + step), 0
        while not has(table.hands[left_of(rules, table.seat, place)], card):
            place += 1
        row[1 + step * rules.players + place] = 1
        hand = table.hands[left_of(rules, table.seat, place)]
        needed, freed = needed_and_freed(left, arm, hand)
        if freed == count(left) - step - 1:  # the seat's outermost card
            summary = summaries[place * _PER_SEAT :]
            summary[NEEDED] += needed / 8
            summary[WORST_ARM] = max(summary[WORST_ARM], needed / 4)
            summary[NEEDY_ARMS] += (needed > 0) / 4
            summary[AT_MERCY] += unwilling / 4
            summary[WITHHOLDING] += freed / 8
            unwilling += 1


@compiled
def _summarise(rules: Packed, table: Table, seat: int, summary: Array) -> None:
    hand, share = table.hands[seat], rules.deck_size / rules.players
    free, target = count(free_cards(rules, table.layout, hand)), max(1, rules.series_to)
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
    summary[SCORE] = table.scores[seat] / target
    summary[LEAD] = (table.scores[seat] - table.scores[table.seat]) / (target * usual_points) ** 0.5
