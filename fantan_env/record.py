"""A game as it was dealt and played, and its text. `record_reader` reads that text back."""

import dataclasses
from collections.abc import Iterator

from .checks import GivenDeal
from .core.episode import points_in
from .core.state import NOBODY, Table, pack
from .game import Game
from .notation import cards_in
from .rules import Rules

RECORD_VERSION = 1
HEADER = f"fantan record {RECORD_VERSION}"

_MOVES_PER_LINE = 16


@dataclasses.dataclass(frozen=True)
class Deal:
    dealer: int
    hands: tuple[int, ...]  # as dealt: a bitboard for each seat
    moves: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True)
class Record:
    """One deal, or the deals of a series. The last may be unfinished. `str` gives the text."""

    rules: Rules
    deals: tuple[Deal, ...]
    scores: tuple[int, ...] = ()  # before the first deal; empty if nobody had scored
    comment: str = dataclasses.field(default="", compare=False)

    def positions(self) -> Iterator[Game]:
        """One game, moved on in place: yielded as each deal begins and after each move."""
        game = Game(self.rules)
        game.table.scores[: len(self.scores)] = self.scores
        for deal in self.deals:
            lay_out(game, deal)
            yield game
            for move in deal.moves:
                game.play(move)
                yield game

    def final_position(self) -> Game:
        *_, game = self.positions()
        return game

    def cut_after(self, moves: int) -> "Record":
        """The record as it stood after this many moves, counted from its first deal."""
        kept = []
        for deal in self.deals:
            kept.append(dataclasses.replace(deal, moves=deal.moves[:moves]))
            moves -= len(deal.moves)
            if moves <= 0:
                break
        return dataclasses.replace(self, deals=tuple(kept))

    def updated(self, table: Table) -> "Record":
        """The record brought up to date with the table at which it began.

        A table forgets a deal when the next begins, so call this at least as each one ends.
        """
        earlier = self.deals[: deal_number(table) - 1]
        return dataclasses.replace(self, deals=(*earlier, _deal_at(self.rules, table)))

    def __str__(self) -> str:
        lines = [HEADER, *(f"# {line}".rstrip() for line in self.comment.splitlines())]
        for name, value in self.rules.keywords().items():
            lines.append(f"{name}: {value if isinstance(value, str) else str(value).lower()}")
        if self.scores:
            lines.append(f"scores: {' '.join(map(str, self.scores))}")
        for deal in self.deals:
            lines += ["", *_deal_lines(self.rules, deal)]
        return "\n".join(lines) + "\n"


def record_of_table(rules: Rules, table: Table) -> Record:
    """The table's current deal so far, starting from the scores that stood before it."""
    scores = table.scores[: rules.players].tolist()
    if table.winner != NOBODY:
        for seat in range(rules.players):
            scores[seat] -= int(points_in(pack(rules), table.hands[seat]))
    return Record(rules, (_deal_at(rules, table),), tuple(scores) if any(scores) else ())


def deal_number(table: Table) -> int:
    """Which deal of its episode is on the table, from 1."""
    return int(table.deals_finished) + int(table.winner == NOBODY)


def lay_out(game: Game, deal: Deal) -> None:
    """Put a deal on the table, ready for its first move. The scores stay as they are."""
    game.table.dealer = deal.dealer
    GivenDeal(deal.dealer, deal.hands).replace_hands(game.rules, game.table)


def _deal_at(rules: Rules, table: Table) -> Deal:
    hands = (table.hands | table.played)[: rules.players]
    return Deal(int(table.dealer), tuple(hands.tolist()), tuple(table.moves[: table.turn].tolist()))


def _deal_lines(rules: Rules, deal: Deal) -> Iterator[str]:
    yield f"dealer: {deal.dealer}"
    for seat, hand in enumerate(deal.hands):
        yield f"seat {seat}: {' '.join(map(rules.name, cards_in(hand)))}"
    # Commas part the rounds, so that a reader can tell whose move is whose.
    rounds = _joined([rules.name(move) for move in deal.moves], rules.players, " ")
    lines = _joined(rounds, _MOVES_PER_LINE // rules.players, ", ")
    yield ("moves: " + ",\n       ".join(lines)).rstrip()


def _joined(parts: list[str], at_a_time: int, separator: str) -> list[str]:
    starts = range(0, len(parts), at_a_time)
    return [separator.join(parts[start : start + at_a_time]) for start in starts]
