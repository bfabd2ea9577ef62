"""The rules in JAX, for one table. This is the core's only copy, and tests hold it to the core.

A set of cards is 52 booleans. `rules` is known when a function is traced, so a plain `if` on it
costs nothing. Every type is spelled out, so that 64-bit mode changes nothing and strict
promotion has nothing to refuse.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..limits import points_for, worst_return
from ..notation import CARDS, ROW, SUITS
from ..rules import Rules

NOBODY = -1
POSITION = np.arange(CARDS) % ROW  # of each card in its row


class Accounts(NamedTuple):
    """Each seat's totals over the finished deals."""

    scores: Array
    total_chips: Array
    total_wins: Array
    total_passes: Array
    total_cards_left: Array


class Table(NamedTuple):
    dealt_to: Array  # for each card: a seat, or NOBODY if the deck lacks it
    round_played: Array  # for each card: from 1, or 0 while it is held
    passed_on: Array  # for each card: a bit for each seat that passed while it was open
    dealer: Array
    leader: Array  # who moved first
    turn: Array  # turns taken in this deal
    passes_in_a_row: Array
    hand_sizes: Array
    passes: Array
    fined_passes: Array
    seven_fines: Array  # the chips that each seat is owed by the others, less those that it owes
    accounts: Accounts
    over: Array  # whether the whole episode has ended


def seats(rules: Rules) -> Array:
    return jnp.arange(rules.players, dtype=jnp.int32)


def mover(rules: Rules, table: Table) -> Array:
    return (table.leader + table.turn) % rules.players


def hand(table: Table, seat: Array) -> Array:
    return (table.dealt_to == seat.astype(jnp.int8)) & (table.round_played == 0)


# Dealing


def begin_episode(rules: Rules, key: Array) -> Table:
    draws = _below(key, [rules.players, *range(rules.deck_size, 0, -1)])
    dealer, nothing = draws[0].astype(jnp.int32), jnp.zeros(rules.players, jnp.int32)
    return _deal(rules, draws[1:], dealer, Accounts(*[nothing] * len(Accounts._fields)))


def next_deal(rules: Rules, table: Table, key: Array) -> Table:
    draws = _below(key, [*range(rules.deck_size, 0, -1)])
    return _deal(rules, draws, (table.dealer + 1) % rules.players, table.accounts)


def _deal(rules: Rules, draws: Array, dealer: Array, accounts: Accounts) -> Table:
    hand_sizes = _cards_due(rules, dealer)
    rows = _shuffled(draws, hand_sizes).reshape(rules.suits, len(rules.ranks))
    absent = (0, len(SUITS) - rules.suits), (0, ROW - len(rules.ranks))
    dealt_to = jnp.pad(rows, absent, constant_values=NOBODY).ravel()
    leader = (dealer + 1) % rules.players
    if rules.opening_card:
        leader = dealt_to[rules.action(rules.opening_card)].astype(jnp.int32)
    no_cards, no_seats = jnp.zeros(CARDS, jnp.uint8), jnp.zeros(rules.players, jnp.int32)
    return Table(
        dealt_to=dealt_to,
        round_played=no_cards,
        passed_on=no_cards,
        dealer=dealer,
        leader=leader,
        turn=jnp.int32(0),
        passes_in_a_row=jnp.int32(0),
        hand_sizes=hand_sizes,
        passes=no_seats,
        fined_passes=no_seats,
        seven_fines=no_seats,
        accounts=accounts,
        over=jnp.bool_(False),
    )


def _cards_due(rules: Rules, dealer: Array) -> Array:
    """Each seat's share when the deck goes round one card at a time, from the dealer's left."""
    place = (seats(rules) - dealer - 1) % rules.players
    return (rules.deck_size - place + rules.players - 1) // rules.players


def _shuffled(draws: Array, hand_sizes: Array) -> Array:
    """Give each card to a random place among those still empty: a uniform shuffle, with no sort."""

    def give(ends: list[Array], place: Array) -> tuple[list[Array], Array]:
        # The empty places are numbered seat by seat, and `ends` says where each seat's stop.
        seat = sum(((place >= end).astype(jnp.int8) for end in ends), start=jnp.int8(0))
        return [end - (place < end).astype(jnp.int8) for end in ends], seat

    ends = list(jnp.cumsum(hand_sizes, dtype=jnp.int8)[:-1])
    return jax.lax.scan(give, ends, draws)[1]


def _below(key: Array, bounds: list[int]) -> Array:
    """A random number below each bound. Random bits are dear, so each word of 32 gives two."""
    first, second = np.resize(np.array(bounds, np.uint32), (2, (len(bounds) + 1) // 2))
    words = jax.random.bits(key, first.shape, jnp.uint32)
    return jnp.append(words % first, words // first % second)[: len(bounds)].astype(jnp.int8)


# Playing


def _outward(rules: Rules) -> np.ndarray:
    """For each card, how far it lies above its row's seven. Below the seven, that is negative."""
    return POSITION - rules.ranks.index(rules.start_rank)


def _neighbours(rules: Rules, cards: Array) -> Array:
    """The cards one step further from the seven than any of these."""
    up, down = jnp.pad(cards[:-1], (1, 0)), jnp.pad(cards[1:], (0, 1))
    return (up & (_outward(rules) > 0)) | (down & (_outward(rules) < 0))


def open_cards(rules: Rules, table: Table) -> Array:
    """The cards that could be played now, whoever holds them."""
    layout = table.round_played > 0
    cards = ((_outward(rules) == 0) | _neighbours(rules, layout)) & ~layout
    if rules.opening_card:
        cards &= layout.any() | (np.arange(CARDS) == rules.action(rules.opening_card))
    return cards & (table.dealt_to != NOBODY)


def legal_actions(rules: Rules, table: Table) -> Array:
    """What the seat to move may do: the 52 cards, and then the pass."""
    playable = hand(table, mover(rules, table)) & open_cards(rules, table)
    may_pass = ~playable.any()
    if rules.voluntary_pass:
        may_pass |= table.passes_in_a_row < rules.players
    return jnp.append(playable, may_pass)


def take_turn(rules: Rules, table: Table, card: Array, passed: Array) -> Table:
    """Make a legal move: a set of one card, or of none for a pass."""
    seat, this_round = mover(rules, table), table.turn // rules.players + 1
    is_mover, declined = seats(rules) == seat, passed & open_cards(rules, table)
    if rules.voluntary_pass:
        table = _fined(rules, table, (declined & hand(table, seat)).any())
    return table._replace(
        round_played=jnp.where(card, this_round.astype(jnp.uint8), table.round_played),
        passed_on=table.passed_on | declined.astype(jnp.uint8) << seat.astype(jnp.uint8),
        turn=table.turn + 1,
        passes_in_a_row=jnp.where(passed, table.passes_in_a_row + 1, 0),
        hand_sizes=table.hand_sizes - (is_mover & ~passed).astype(jnp.int32),
        passes=table.passes + (is_mover & passed).astype(jnp.int32),
    )


def _fined(rules: Rules, table: Table, offended: Array) -> Table:
    """Remember a voluntary pass, to be paid for when the deal ends."""
    offender = mover(rules, table)
    is_offender = seats(rules) == offender
    blocked = _neighbours(rules, offended & hand(table, offender) & (_outward(rules) == 0))
    claims = rules.seven_fine * _in_each_hand(rules, table, blocked.astype(jnp.int32))
    owed = jnp.where(is_offender, claims.sum(dtype=jnp.int32), 0)
    return table._replace(
        fined_passes=table.fined_passes + (is_offender & offended).astype(jnp.int32),
        # What the offender pays itself, for a six or an eight of its own, cancels out.
        seven_fines=table.seven_fines + claims - owed,
    )


def _in_each_hand(rules: Rules, table: Table, values: Array) -> Array:
    return jnp.where(hand(table, seats(rules)[:, None]), values, 0).sum(axis=1, dtype=jnp.int32)


# Paying


def stakes(rules: Rules, table: Table) -> Array:
    """What everyone has seen each seat pay into the pot."""
    short = _cards_due(rules, table.dealer) < rules.largest_hand
    antes = rules.ante + rules.short_hand_ante * short.astype(jnp.int32)
    return antes + rules.pass_stake * table.passes


def settle(rules: Rules, table: Table) -> tuple[Table, Array]:
    """The table of a deal in which a hand is empty, with its accounts made up; and the rewards."""
    won = (table.hand_sizes == 0).astype(jnp.int32)
    paid = stakes(rules, table) + rules.card_stake * table.hand_sizes
    paid += (rules.fine - rules.pass_stake) * table.fined_passes
    chips = won * paid.sum(dtype=jnp.int32) - paid + table.seven_fines
    points = table.hand_sizes
    if rules.scoring == "pips":
        pips = np.array([points_for(rules, rank) for rank in rules.ranks], np.int32)
        points = _in_each_hand(rules, table, jnp.asarray(pips.take(POSITION, mode="clip")))

    this_deal = Accounts(points, chips, won, table.passes, table.hand_sizes)
    accounts = jax.tree.map(jnp.add, table.accounts, this_deal)
    over = accounts.scores.max() >= (rules.series_to or 0)
    win = over.astype(jnp.float32) * _win(rules, accounts.scores)
    rewards = {"chips": chips, "points": -points, "win": win}
    settled = table._replace(accounts=accounts, over=over)
    return settled, rewards[rules.reward_mode].astype(jnp.float32)


def _win(rules: Rules, scores: Array) -> Array:
    """The lowest totals share the win."""
    n, winners = rules.players, scores == scores.min()
    shared_by = jnp.array([(n / k - 1) / (n - 1) for k in range(1, n + 1)], jnp.float32)
    return jnp.where(winners, shared_by[winners.sum() - 1], -1 / (n - 1))


def forfeit(rules: Rules, table: Table) -> tuple[Table, Array]:
    """End the episode. The seat to move gets the worst that play could give."""
    worst = worst_return(rules)
    others = 0 if rules.reward_mode == "points" else -worst / (rules.players - 1)
    rewards = jnp.where(seats(rules) == mover(rules, table), np.float32(worst), np.float32(others))
    return table._replace(over=jnp.bool_(True)), rewards
