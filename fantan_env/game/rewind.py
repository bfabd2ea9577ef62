"""Going back over a deal: its earlier positions, its choices, and other hands for its moves."""

import functools
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..compile.jit import apart, compiled
from ..core.bits import count
from ..core.chance import PLAY_STREAM, derive, episode_key
from ..core.deal import clear_table, left_of, legal_actions, take_turn
from ..core.episode import play, settle
from ..core.hidden import redeal_hidden
from ..core.history import next_move, replay
from ..core.state import ACCOUNTS, NOBODY, Packed, Table, copied, new_tables, pack
from ..observation.encoding import impossible_position, observe
from ..observation.layout import layout_of
from ..rules import Rules, resolve_rules


class Decisions(NamedTuple):
    """Turns on which the mover had more than one legal action. Each field has a row for each."""

    game: Array
    turn: Array  # of the deal, from 0
    seat: Array
    action: Array
    observations: Array
    masks: Array


@functools.cache
def as_one_deal(rules: Rules) -> Rules:
    """The rules of a deal taken by itself. What a deal does towards winning a series is points."""
    if not rules.series_to:
        return rules
    reward = "points" if rules.reward_mode == "win" else rules.reward_mode
    return resolve_rules(rules, {"series_to": None, "reward": reward})


def choices_at(rules: Rules, tables: Array, seats: Array) -> Decisions:
    """The choices made so far in each table's deal by the `seats`, as booleans [table, seat]."""
    layout = layout_of(rules)
    most = int((seats.sum(axis=1) * tables["round_number"]).sum())
    details, seen = np.empty((4, most), np.int64), layout.blank(most)
    found = _write_choices(*layout.packed, tables, seats, _unsettled(rules, tables), details, *seen)
    return Decisions(*details[:, :found], *(part[:found] for part in seen))


def rewound(rules: Rules, tables: Array, turns: Array) -> Array:
    """The tables as they stood after so many turns, which must be before the end of each deal."""
    earlier = _unsettled(rules, tables)
    _rewind(pack(rules).base, tables, turns, earlier)
    return earlier


def seen_from(rules: Rules, finished: Array, seat: int) -> Array:
    """One finished deal, played again by itself with that seat as seat 0. It has no key."""
    turned = new_tables(1)
    _play_again(pack(rules).base, finished, seat, new_tables(1), turned)
    return turned


def redrawn(rules: Rules, tables: Array, viewers: Array, cards: Array, keys: Array) -> Array:
    """The tables with those of the `cards` that each viewer cannot see dealt out afresh.

    Every hidden field is written over, the key included.
    """
    worlds = copied(tables)
    if not _redraw(pack(rules).base, tables, viewers, cards, keys, new_tables(1), worlds):
        raise impossible_position()
    return worlds


def _unsettled(rules: Rules, tables: Array) -> Array:
    """Copies with the accounts that they had when their deals began."""
    copies = copied(tables)
    if (tables["winner"] != NOBODY).any():
        _settle_again(pack(rules).base, copies)  # which shows what the first time added
        for account in ACCOUNTS:
            copies[account] = 2 * tables[account] - copies[account]
    return copies


@apart
def _restart(rules: Packed, table: Table, earlier: Table) -> None:
    earlier.over = 0
    for seat in range(rules.players):
        earlier.hands[seat] = table.hands[seat] | table.played[seat]
    clear_table(rules, earlier, table.leader)


@compiled
def _settle_again(rules: Array, tables: Array) -> None:
    for row in range(len(tables)):
        if tables[row].winner != NOBODY:
            settle(rules[0], tables[row])


@compiled
def _rewind(rules: Array, tables: Array, turns: Array, earlier: Array) -> None:
    for row in range(len(tables)):
        _restart(rules[0], tables[row], earlier[row])
        for _ in range(turns[row]):
            take_turn(rules[0], earlier[row], next_move(tables[row], earlier[row]))


@compiled
def _play_again(rules: Array, finished: Array, viewer: int, spare: Array, turned: Array) -> None:
    table, earlier, new, back = finished[0], spare[0], turned[0], rules[0].players - viewer
    earlier.dealer, new.dealer = table.dealer, left_of(rules[0], table.dealer, back)
    _restart(rules[0], table, earlier)
    for seat in range(rules[0].players):
        new.hands[left_of(rules[0], seat, back)] = earlier.hands[seat]
    clear_table(rules[0], new, left_of(rules[0], table.leader, back))
    for _ in range(table.turn):
        move = next_move(table, earlier)
        take_turn(rules[0], earlier, move)
        play(rules[0], new, move)


@compiled
def _write_choices(
    rules: Array,
    at: Array,
    tables: Array,
    seats: Array,
    copies: Array,
    details: Array,
    observations: Array,
    masks: Array,
) -> int:
    found = 0
    for row in range(len(tables)):
        table, earlier = tables[row], copies[row]
        _restart(rules[0], table, earlier)
        for turn in range(table.turn):
            seat, action = earlier.seat, next_move(table, earlier)
            if seats[row, seat] and count(legal_actions(rules[0], earlier)) > 1:
                observe(rules[0], at[0], earlier, seat, observations[found], masks[found])
                details[0, found], details[1, found] = row, turn
                details[2, found], details[3, found] = seat, action
                found += 1
            take_turn(rules[0], earlier, action)
    return found


@compiled
def _redraw(
    rules: Array,
    tables: Array,
    viewers: Array,
    cards: Array,
    keys: Array,
    spare: Array,
    worlds: Array,
) -> bool:
    for row in range(len(tables)):
        # A card that stays where it is might as well have been played from there.
        spare[0] = tables[row]
        known, world = spare[0], worlds[row]
        for seat in range(rules[0].players):
            kept = known.hands[seat] & ~cards[row]
            known.played[seat] |= kept
            known.layout |= kept
            known.hand_sizes[seat] -= count(kept)
        world.key = episode_key(PLAY_STREAM, keys[row], 0, 0)
        if not redeal_hidden(rules[0], known, viewers[row], derive(keys[row], 1), world):
            return False
        replay(rules[0], tables[row], world)
    return True
