"""An observation as plain Python values, for people who write bots."""

import dataclasses
from typing import Any

import numpy as np

from ..arrays import Array
from ..compile.jit import apart, compiled, inlined
from ..compile.threads import Scratch
from ..core.bits import Cards, as_int, lowest, without_lowest
from ..core.history import write_moves
from ..core.state import MAX_TURNS, new_tables
from ..limits import most_turns
from ..notation import ACTIONS, CARDS, PASS
from ..rules import MAX_PLAYERS, Rules
from .encoding import impossible_position, recall
from .layout import Observation, layout_of, within
from .planes import read_cards
from .reading import padded_moves, recalled

_END = 255  # of a list of cards, seats or moves
_BETWEEN = bytes([_END])


@dataclasses.dataclass(frozen=True)
class View:
    """What a seat knows. Cards are action numbers, lowest first; `rules.name` spells them.

    Seats are counted leftward from the viewer, who is 0.
    """

    hand: tuple[int, ...]
    table: tuple[int, ...]
    open: tuple[int, ...]
    playable: tuple[int, ...]
    played_by: tuple[tuple[int, ...], ...]
    passed_on: tuple[tuple[int, ...], ...]
    moves: tuple[tuple[int, int], ...]  # (seat, action) for every turn of this deal
    hand_sizes: tuple[int, ...]
    passes: tuple[int, ...]
    scores: tuple[int, ...]
    dealer: int
    to_move: int | None
    pot: int


def decode(observation: Observation, rules: Rules) -> View:
    """Read an observation array, or the dict that holds one, whose mask then limits `playable`."""
    layout, (table, out, text) = layout_of(rules), _SCRATCH.room
    seen: Any = observation.get("observation") if type(observation) is dict else observation
    size = layout.is_plain(seen) and _list(*layout.packed, layout.high, seen, table, out)
    if not size:
        seen = layout.checked(observation, rows=False)
        size = _list(*layout.packed, layout.high, seen, table, out)
    if not size:
        raise impossible_position()
    players = rules.players
    lists = tuple(map(tuple, text[:size].split(_BETWEEN)))
    hand, on_table, open_, playable, seats, actions, (dealer, *movers) = lists[:7]
    if playable and type(observation) is dict:
        playable = _allowed(playable, observation.get("action_mask"))
    counts = seen[layout.slices["hand_sizes"].start :].tolist()
    view = View.__new__(View)  # A frozen class's own `__init__` would take as long as the rest.
    vars(view).update(
        hand=hand,
        table=on_table,
        open=open_,
        playable=playable,
        played_by=lists[7::2],
        passed_on=lists[8::2],
        moves=tuple(zip(seats, actions, strict=False)),
        hand_sizes=tuple(counts[:players]),
        passes=tuple(counts[players : 2 * players]),
        scores=tuple(counts[2 * players : 3 * players]),
        dealer=dealer,
        to_move=movers[0] if movers else None,
        pot=counts[-1],
    )
    return view


def _allowed(cards: tuple[int, ...], mask: Any) -> tuple[int, ...]:
    """A waiting seat's mask allows nothing, so it leaves out no card."""
    if type(mask) is not np.ndarray or mask.shape != (ACTIONS,):
        return cards
    flags = mask.tolist()
    allowed = tuple(filter(flags.__getitem__, cards))
    return allowed if allowed or flags[PASS] else cards


def slices(rules: Rules) -> dict[str, slice]:
    """Where each named field lies in an observation."""
    return dict(layout_of(rules).slices)


def history(observations: Observation, rules: Rules) -> Array:
    """Every turn of the deal, as [..., turn, (seat, action)], for one observation or rows of them.

    Seats are counted from the viewer. Each is padded with -1 to the longest deal of these rules.
    """
    layout = layout_of(rules)
    many = np.ndim(layout.array_in(observations)) == 2
    known = recalled(rules, layout.checked(observations, rows=many).reshape(-1, layout.size))
    actions = padded_moves(rules, known, most_turns(rules))
    seats = (known["leader"][:, None] + np.arange(actions.shape[1])) % rules.players
    turns = np.stack([np.where(actions < 0, -1, seats).astype(np.int8), actions], axis=-1)
    return turns if many else turns[0]


def _new_scratch() -> tuple[Array, Array, bytearray]:
    text = bytearray(2 * MAX_TURNS + (5 + 2 * MAX_PLAYERS) * (CARDS + 1))
    return new_tables(1), np.frombuffer(text, np.uint8), text


_SCRATCH = Scratch(_new_scratch)


@compiled
def _list(rules: Array, at: Array, high: Array, seen: Array, room: Array, out: Array) -> int:
    """Write a view's lists, with `_END` between them. Returns their length, or 0 for a fault."""
    table, players = room[0], rules[0].players
    if not (within(high, seen) and recall(rules[0], at[0], seen, table)):
        return 0
    hand, open_ = read_cards(seen, at[0].hand), read_cards(seen, at[0].open)
    size = 0
    for cards in (hand, table.layout, open_, hand & open_):
        size = _list_cards(cards, out, size)
    for turn in range(table.turn):
        out[size + turn] = (table.leader + turn) % players
    size = _end(out, size + table.turn)
    write_moves(rules[0], table, out[size:])
    size = _end(out, size + table.turn)
    out[size], movers = table.dealer, 0
    for seat in range(players):
        movers |= as_int(seen[at[0].to_move + seat]) << seat
    size = _list_cards(movers, out, size + 1)
    for seat in range(players):
        size = _list_cards(read_cards(seen, at[0].played_by + CARDS * seat), out, size)
        size = _list_cards(read_cards(seen, at[0].passed_on + CARDS * seat), out, size)
    return size - 1


@apart
def _list_cards(cards: Cards, out: Array, size: int) -> int:
    while cards:
        out[size], cards, size = lowest(cards), without_lowest(cards), size + 1
    return _end(out, size)


@inlined
def _end(out: Array, size: int) -> int:
    out[size] = _END
    return size + 1
