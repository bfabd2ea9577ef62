"""Reading a record as a person may have typed it, and checking it move by move."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ...errors import IllegalMoveError, MalformedError, whole_number
from ...notation import cards_in, words
from ...rules import Rules
from ..checks import read_hand
from .lines import (
    OF_A_DEAL,
    Entry,
    at_line,
    check_header,
    entries_in,
    lines_in,
    number_in,
    rules_in,
    scores_in,
)

if TYPE_CHECKING:
    from ..game import Game


def positions_in(text: str, new_game: Callable[..., "Game"]) -> Iterator["Game"]:
    """One game, moved on in place: yielded as each deal begins and after each move.

    `MalformedError` and `IllegalMoveError` give the line at fault.
    """
    lines = lines_in(text)
    check_header(*lines[0] if lines else (1, ""))
    sections: list[list[Entry]] = [[]]
    for entry in entries_in(lines[1:]):
        if entry.key == "dealer":
            sections.append([])
        _check_place(entry, sections[-1], in_a_deal=len(sections) > 1)
        sections[-1].append(entry)

    preamble = {entry.key: entry for entry in sections[0]}
    scores_entry = preamble.pop("scores", None)
    rules = rules_in(preamble)
    scores = scores_in(rules, scores_entry) if scores_entry else None
    if len(sections) == 1:
        raise MalformedError(f"line {lines[-1][0]}: no deal follows; begin one with 'dealer: 0'")
    game = None
    for number, section in enumerate(sections[1:], 1):
        opening = section[0]
        with at_line(opening.line):
            dealer = number_in("dealer", opening.value, rules.players - 1)
            if game:
                _check_follows(game, number, dealer)
        hands = _hands(rules, section)
        with at_line(opening.line):
            game = game or new_game(rules=rules, dealer=dealer, scores=scores)
            game.redeal(list(map(cards_in, hands)))
        yield game
        yield from _moves_made(game, section)


def _check_place(entry: Entry, section: list[Entry], in_a_deal: bool) -> None:
    name = entry.key if entry.seat is None else f"seat {entry.seat}"
    with at_line(entry.line):
        if in_a_deal and entry.key not in OF_A_DEAL:
            raise MalformedError(f"{name} must come before the first 'dealer:' line")
        if not in_a_deal and entry.key in OF_A_DEAL:
            raise MalformedError(f"a deal must begin with a 'dealer:' line, before {name}")
        for other in section:
            if (other.key, other.seat) == (entry.key, entry.seat):
                raise MalformedError(f"{name} was already given, on line {other.line}")


def _moves_made(game: "Game", section: list[Entry]) -> Iterator["Game"]:
    ended = None
    for entry in section:
        for number, line in entry.lines.items() if entry.key == "moves" else ():
            with at_line(number):
                for action in map(game.rules.action, words(line)):
                    if ended:
                        raise IllegalMoveError(
                            f"{game.rules.name(action)} comes after the end of the deal: "
                            f"seat {ended.winner} is out"
                        )
                    ended = game.last_deal if game.play(action) else None
                    yield game


def _check_follows(game: "Game", deal: int, dealer: int) -> None:
    if game.rules.series_to is None:
        raise IllegalMoveError("a second deal needs a series; give series_to")
    if game.over:
        raise IllegalMoveError(f"the series is over: a total has reached {game.rules.series_to}")
    if game.deal < deal:
        raise IllegalMoveError(f"the deal before is unfinished: seat {game.seat} is to move")
    if dealer != game.dealer:
        raise IllegalMoveError(
            f"the deal moves left, so seat {game.dealer} deals, not seat {dealer}"
        )


def _hands(rules: Rules, section: list[Entry]) -> list[int]:
    hands = [0] * rules.players
    for entry in section:
        if entry.seat is None:
            continue
        for number, line in entry.lines.items():
            with at_line(number):
                seat = whole_number("a seat", entry.seat, 0, rules.players - 1)
                hands[seat] |= read_hand(rules, line, taken=sum(hands))
    if 0 in hands:
        raise MalformedError(f"line {section[0].line}: seat {hands.index(0)} is given no hand")
    return hands
