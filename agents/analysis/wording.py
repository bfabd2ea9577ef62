"""Advice and reviews in words and tables."""

import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fantan_env import Game, Rules, draw
from fantan_env.arrays import Array
from fantan_env.notation import ROW, counted
from fantan_env.render.ledger import listed_seats

from ..support.sections import Block, Folded, Section, as_paragraphs
from ..support.statistics import Estimate, scaled, written

if TYPE_CHECKING:
    from .judgement import Advice
    from .reviews import Review, ReviewedMove, ReviewedSeat


class _Scale(NamedTuple):
    """How rewards are shown: with the ledger's signs, or as a chance of winning."""

    caption: str
    noun: str
    factor: float
    shift: float = 0
    digits: int = 2
    sign: str = ""  # of a level
    mark: str = ""

    def level(self, value: Estimate) -> str:
        return written(scaled(value, self.factor, self.shift), self.digits, self.sign, self.mark)

    def mean(self, reward: float) -> str:
        return self.plain(self.factor * reward + self.shift, self.sign)

    def size(self, loss: Estimate) -> str:
        return written(scaled(loss, abs(self.factor)), self.digits, "", self.mark)

    def plain(self, number: float, sign: str) -> str:
        return f"{number:{sign}z.{self.digits}f}{self.mark}"


def _scale_of(unit: str, rules: Rules) -> _Scale:
    if unit == "chips":
        return _Scale("net chips", " chips", 1, sign="+")
    if unit == "points":
        return _Scale("points left in hand (fewer is better)", " points", -1)
    even = 100 / rules.players
    return _Scale("chance of winning", "", 100 - even, even, digits=0, mark="%")


def advice_blocks(advice: "Advice", rules: Rules) -> list[Block]:
    """Each move's value, and a verdict."""
    scale, best = _scale_of(advice.unit, rules), rules.name(advice.best)
    verdict = f"Play {best}." if len(advice.values) > 1 else f"The only legal move is {best}."
    if advice.close:
        verdict += f" It is too close to call with {', '.join(map(rules.name, advice.close))}."
    rows = [
        (
            rules.name(move),
            scale.level(value),
            "" if move == advice.best else scale.size(advice.losses[move]),
        )
        for move, value in advice.values.items()
    ]
    note = f"Values are this deal's {scale.caption}, with 95% intervals."
    note += _what_counts(advice.unit, rules)
    return [verdict, Section("values", "", ("move", "value", "loss"), rows, words=()), note]


def beliefs_text(beliefs: Array, rules: Rules, viewer: int) -> str:
    """Who probably holds each hidden card. `beliefs` counts seats from the viewer."""
    by_seat, rows = np.roll(beliefs, viewer, axis=0), []
    for suit in range(rules.suits):
        cards = [card for card in range(ROW * suit, ROW * (suit + 1)) if beliefs[1:, card].any()]
        if cards:
            rows += [[], ["", *map(rules.name, cards)]]
            for seat in np.delete(np.arange(rules.players), viewer):
                rows.append([f"seat {seat}", *map(_percent, by_seat[seat, cards])])
    lines = (
        f"  {row[0]:6}" + "".join(f"{cell:>5}" for cell in row[1:]) if row else ""
        for row in rows[1:]
    )
    return "\n".join(lines)


def review_text(review: "Review") -> str:
    opening, verdict, moves, totals, note = _parts_of(review)
    return as_paragraphs([opening, verdict, *[moves] * bool(review.moves), totals, note])


def review_blocks(review: "Review") -> list[Block]:
    """For a notebook: the moves are folded away, with the position in which most was lost."""
    opening, verdict, moves, totals, note = _parts_of(review)
    folded = [Folded("Every choice", moves)] * bool(review.moves)
    if move := review.costliest:
        turns = (game for game in Game.replay(review.record) if game.winner is None)
        seen = draw(next(itertools.islice(turns, move.turn, None)), move.seat)
        folded.insert(0, Folded(f"What seat {move.seat} saw before the costliest mistake", seen))
    return [opening, verdict, totals, note, *folded]


def _parts_of(review: "Review") -> tuple[str, str, Section, Section, str]:
    rules, scale = review.rules, _scale_of(review.unit, review.rules)
    series = bool(rules.series_to)
    moves = [(*[str(move.deal)] * series, *_row(move, rules, scale)) for move in review.moves]
    heads = (*["deal"] * series, "turn", "seat", "played", "value", "best", "value", "loss", "")
    totals = ("seat", "choices", "mistakes", "mean loss", "result", "par", "skill", "luck")
    shades = [[-0.5 * move.mistake] * len(heads) for move in review.moves]
    return (
        f"{counted(len(review.moves), 'choice')}, each judged on what its seat knew. "
        f"{_opponents(review)}\nFigures are {scale.caption}, with 95% intervals."
        f"{_what_counts(review.unit, rules)}",
        _costliest(review, scale),
        Section("moves", "", heads, moves, words=(), shades=shades),
        Section("totals", "", totals, [_totals(seat, scale) for seat in review.seats], words=()),
        f"result = par + skill + luck. Par is what {review.judge} expects before the cards are "
        "dealt.\nSkill is what the choices changed, against its own. Luck is the rest.",
    )


def _row(move: "ReviewedMove", rules: Rules, scale: _Scale) -> tuple[str, ...]:
    def valued(action: int) -> tuple[str, str]:
        return rules.name(action), scale.mean(move.values[action].mean)

    played = (str(move.turn_of_deal), str(move.seat), *valued(move.played))
    if move.played == move.best:
        return (*played, "", "", "", "")
    verdict = "mistake" if move.mistake else "too close to call"
    return (*played, *valued(move.best), scale.size(move.loss), verdict)


def _costliest(review: "Review", scale: _Scale) -> str:
    if not (move := review.costliest):
        return "No move was a clear mistake."
    name, deal = review.rules.name, f" of deal {move.deal}" * bool(review.rules.series_to)
    return (
        f"The costliest mistake was seat {move.seat}'s {name(move.played)} at turn "
        f"{move.turn_of_deal}{deal}. Against {name(move.best)}, it cost "
        f"{scale.size(move.loss)}{scale.noun}."
    )


def _opponents(review: "Review") -> str:
    reviewed = {seat.seat for seat in review.seats}
    others = [seat for seat in range(review.rules.players) if reviewed - {seat}]
    names = ", ".join(dict.fromkeys(review.opponents[seat] for seat in others))
    text = f"The others are taken to play like {names}."
    if unknown := [seat for seat in review.stand_ins if seat in others]:
        stand_in = review.opponents[unknown[0]]
        text += f"\n{stand_in} stands in for {listed_seats(unknown)}, "
        text += "whose play is unknown or cannot be modelled."
    return text


def _totals(seat: "ReviewedSeat", scale: _Scale) -> tuple[str, ...]:
    def level(reward: float | None) -> str:
        return "" if reward is None else scale.mean(reward)

    size = abs(scale.factor)
    margin = scale.plain(size * seat.skill_margin, "")
    return (
        *map(str, (seat.seat, seat.choices, seat.mistakes)),
        scale.plain(size * seat.mean_loss, ""),
        level(seat.result),
        level(seat.par),
        f"{scale.plain(scale.factor * seat.skill, '+')} ± {margin}",
        "" if seat.luck is None else scale.plain(scale.factor * seat.luck, "+"),
    )


def _what_counts(unit: str, rules: Rules) -> str:
    if unit != "points" or not rules.has_chips:
        return ""
    return "\nOnly points count in this game, so chips and fines are left out."


def _percent(chance: float) -> str:
    """Only what is certain is shown as none or all."""
    return "-" if chance == 0 else "100" if chance == 1 else f"{np.clip(100 * chance, 1, 99):.0f}"
