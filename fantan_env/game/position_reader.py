"""Reading what one player knows at a real table: a record with only that player's hand."""

from typing import NamedTuple

from ..arrays import Array
from ..core.deal import cards_due, clear_table, left_of, legal_actions, take_turn
from ..core.state import NOBODY, new_tables, pack
from ..errors import IllegalMoveError, MalformedError
from ..limits import most_turns
from ..notation import PASS, counted
from ..rules import Rules, card_names
from . import dealing
from .checks import checked_seat, illegal_move
from .game import Game, game_at
from .records import reading
from .records.reading import KeyValue, at_line


class _Move(NamedTuple):
    line: int
    number: int  # from 1
    seat: int
    action: int


def read_position(text: str, seat: int | None = None) -> tuple[Game, int]:
    """A game that fits what one player knows, and that player's seat. The other hands are guessed.

    The text is a record of one deal with one hand, as dealt or as it stands, and needs no header.
    `hand:` gives the hand of `seat`, by default 0. Where another seat opened with a fixed card,
    `leader:` names it. A whole record is read too, for `seat` or else for the seat to move.
    """
    lines = reading.lines_in(text)
    if lines and lines[0][1].lower().startswith("fan"):
        reading.check_header(*lines.pop(0))
    items = reading.key_values_in(lines, further=("hand", "leader", "seat"))
    named = [item.seat for item in items if item.seat is not None]
    if len(named) > 1:
        game = Game.from_record(text, seed=0)
        asked = checked_seat("seat", seat, game.rules)
        viewer = game.seat if asked is None else asked
        return game.resample(viewer, 0), viewer

    given = reading.by_name(
        [item if item.seat is None else KeyValue("hand", None, item.lines) for item in items]
    )
    for key, example in (("hand", "7h 8h Td ..."), ("dealer", "3")):
        if key not in given:
            raise MalformedError(f"the {key} is not given; add a line such as '{key}: {example}'")
    rules = reading.rules_in(given)
    viewer = _viewer(rules, given, named, checked_seat("seat", seat, rules))
    return game_at(rules, _world(rules, given, viewer)), viewer


def _viewer(rules: Rules, given: dict[str, KeyValue], named: list[int], asked: int | None) -> int:
    """Whose hand it is: as its own line names it, as `seat:` states, or as the caller asks."""
    stated = reading.seat_in(rules, given["seat"]) if "seat" in given else None
    with at_line(given["hand"].line):
        claims = (checked_seat("a seat", seat, rules) for seat in (*named, stated, asked))
        seats = sorted({seat for seat in claims if seat is not None})
        if len(seats) > 1:
            raise MalformedError(f"this hand is given to both seat {seats[0]} and seat {seats[1]}")
    return seats[0] if seats else 0


def _world(rules: Rules, given: dict[str, KeyValue], viewer: int) -> Array:
    """Make the moves at a table that holds only the known cards, and draw the others to fit."""
    known = new_tables(1)
    table = known[0]
    table.scores[: rules.players] = reading.scores_in(rules, given) or 0
    table.dealer = reading.seat_in(rules, given["dealer"])
    hand = reading.hand_in(rules, given["hand"])
    clear_table(pack(rules), table, _leader(rules, given, table.dealer, viewer, hand))
    moves = _moves(rules, given, int(table.leader))

    with at_line(given["hand"].line):
        table.hands[viewer] = _as_dealt(rules, hand, table.dealer, viewer, moves)
    for move in moves:  # Whoever plays a card has held it all along.
        placed = (table.hands >> move.action & 1).any()
        if move.action != PASS and move.seat != viewer and not placed:
            table.hands[move.seat] |= 1 << move.action
    with at_line(given.get("leader", given["hand"]).line):
        world = _fitting(rules, known, viewer)
    for move in moves:
        with at_line(move.line, f"at move {move.number}, "):
            _check(rules, known, viewer, move, moves)
            take_turn(pack(rules), table, move.action)
            if table.winner != NOBODY:
                raise IllegalMoveError(f"seat {table.winner} goes out, so the deal is over")
            world = _fitting(rules, known, viewer)
    return world


def _leader(rules: Rules, given: dict[str, KeyValue], dealer: int, viewer: int, hand: int) -> int:
    stated = reading.seat_in(rules, given["leader"]) if "leader" in given else None
    if not rules.opening_card:
        leader, why = int(left_of(pack(rules), dealer)), "is left of the dealer"
    elif hand & pack(rules).opening_card:
        leader, why = viewer, f"holds {rules.opening_card}"
    elif stated is None and _has_opened(rules, _moves(rules, given, 0), dealer, viewer, hand):
        return viewer
    elif stated is None:
        raise MalformedError(f"give the leader: the seat that opened with {rules.opening_card}")
    else:
        return stated
    if stated not in (None, leader):
        with at_line(given["leader"].line):
            raise MalformedError(f"seat {leader} {why}, so it leads, not seat {stated}")
    return leader


def _has_opened(rules: Rules, moves: list[_Move], dealer: int, viewer: int, hand: int) -> bool:
    """Whether a hand as it stands is short of the opening card because the viewer played it.

    The moves' seats are counted from the leader. The hand's size may fit other leaders too. Then it
    must be the viewer's turn, as when advice is asked.
    """
    due = cards_due(pack(rules), dealer, viewer)
    plays = [_plays(moves, place) for place in range(rules.players)]
    fits = [(hand | cards).bit_count() == due for cards in plays]
    opened = plays[0] & pack(rules).opening_card and fits[0]
    return bool(opened) and (not any(fits[1:]) or len(moves) % rules.players == 0)


def _plays(moves: list[_Move], seat: int) -> int:
    return sum({1 << move.action for move in moves if move.seat == seat and move.action != PASS})


def _moves(rules: Rules, given: dict[str, KeyValue], leader: int) -> list[_Move]:
    moves: list[_Move] = []
    for line, actions in reading.moves_in(rules, given).items():
        for action in actions:
            if len(moves) == most_turns(rules):
                raise IllegalMoveError(f"line {line}: no deal lasts more than {len(moves)} moves")
            moves.append(_Move(line, len(moves) + 1, (leader + len(moves)) % rules.players, action))
    return moves


def _as_dealt(rules: Rules, hand: int, dealer: int, viewer: int, moves: list[_Move]) -> int:
    due, plays = cards_due(pack(rules), dealer, viewer), _plays(moves, viewer)
    for cards in (hand, hand | plays):
        if cards.bit_count() == due:
            return cards
    more = f", and it plays {card_names(rules, plays & ~hand)} besides" if plays & ~hand else ""
    raise MalformedError(
        f"seat {viewer} is dealt {counted(due, 'card')} when seat {dealer} deals, but its hand has "
        f"{hand.bit_count()}{more}"
    )


def _check(rules: Rules, known: Array, viewer: int, move: _Move, moves: list[_Move]) -> None:
    table = known[0]
    legal = int(legal_actions(pack(rules), table))
    if legal & table.lacks[move.seat] & 1 << move.action:  # Only an opening card gets this far.
        raise IllegalMoveError(f"seat {move.seat} plays {rules.opening_card}, so it was the leader")
    if legal >> move.action & 1:
        return
    if move.action == PASS and move.seat != viewer:
        shown = next(later for later in moves[move.number :] if legal >> later.action & 1)
        raise IllegalMoveError(
            f"seat {move.seat} cannot pass: it could play {rules.name(shown.action)}, as it does "
            f"at move {shown.number}"
        )
    if move.seat != viewer and table.hands[viewer] >> move.action & 1:
        raise IllegalMoveError(
            f"seat {move.seat} cannot play {rules.name(move.action)}: seat {viewer} holds it"
        )
    raise illegal_move(rules, table, move.action)


def _fitting(rules: Rules, known: Array, viewer: int) -> Array:
    """A table that the viewer cannot tell from this one."""
    table = known[0]
    homeless = int(pack(rules).deck & ~table.layout & ~table.hands[viewer])
    for seat in range(rules.players):
        homeless &= -1 if seat == viewer else int(table.lacks[seat])
    if homeless:
        raise IllegalMoveError(
            f"nobody is left who could hold {card_names(rules, homeless)}: it is not in seat "
            f"{viewer}'s hand, and every other seat has shown that it could not play it"
        )
    try:
        return dealing.worlds_for(rules, known, viewer, 1, 0)
    except MalformedError:
        raise IllegalMoveError(
            "no deal fits the passes: too many cards can only be with too few seats"
        ) from None
