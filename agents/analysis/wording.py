"""Advice and reviews as plain text."""

from typing import TYPE_CHECKING

import numpy as np

from fantan_env import Rules
from fantan_env.arrays import Array
from fantan_env.notation import ROW, counted

from ..statistics import Estimate, written
from ..text import table

if TYPE_CHECKING:
    from .advice import Advice
    from .reviews import Review

_UNITS = {
    "chips": "net chips",
    "win": "the reward for winning, which is 1 for a sure win and 0 for an even share",
    "points": "minus the points left in hand",
}


def advice_text(advice: "Advice", rules: Rules) -> str:
    """Each move's value, and a verdict."""
    rivals = [move for move, loss in advice.losses.items() if move != advice.best and loss.low <= 0]
    verdict = f"Play {rules.name(advice.best)}."
    if len(advice.values) == 1:
        verdict = f"The only legal move is {rules.name(advice.best)}."
    elif rivals:
        verdict += f" Too close to tell from it: {', '.join(map(rules.name, rivals))}."
    rows = [
        (
            rules.name(move),
            _figure(value),
            "" if move == advice.best else _loss(advice.losses[move]),
        )
        for move, value in advice.values.items()
    ]
    note = f"Values are this deal's reward ({_UNITS[advice.unit]}), with 95% intervals."
    return "\n\n".join([verdict, table(("move", "value", "loss"), rows, indent="  "), note])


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
    name, series = review.rules.name, bool(review.rules.series_to)
    moves = [
        (
            *[str(move.deal)] * series,
            *(str(move.turn), str(move.seat), name(move.played)),
            *(("", "") if move.played == move.best else (name(move.best), _loss(move.loss))),
            "mistake" * move.mistake,
        )
        for move in review.moves
    ]
    heads = (*["deal"] * series, "turn", "seat", "played", "best", "loss", "")
    seats = [
        (
            *map(str, (seat.seat, seat.choices, seat.mistakes)),
            f"{seat.mean_loss:.2f}",
            *("" if part is None else f"{part:+.2f}" for part in (seat.result, seat.par)),
            f"{seat.skill:+.2f} ± {seat.skill_margin:.2f}",
            "" if seat.luck is None else f"{seat.luck:+.2f}",
        )
        for seat in review.seats
    ]
    totals = ("seat", "choices", "mistakes", "mean loss", "result", "par", "skill", "luck")
    return "\n\n".join(
        [
            f"{counted(len(review.moves), 'choice')}, each judged on what its seat knew, against "
            f"{', '.join(dict.fromkeys(review.opponents))}.\n"
            f"Figures are {_UNITS[review.unit]}, with 95% intervals.",
            *[table(heads, moves, indent="  ")] * bool(moves),
            table(totals, seats, indent="  "),
            f"result = par + skill + luck. Skill is what the choices gained over {review.judge}'s.",
        ]
    )


def _figure(value: Estimate) -> str:
    return written(value, 2)


def _loss(loss: Estimate) -> str:
    return written(loss, 2, sign="")


def _percent(chance: float) -> str:
    """Only what is certain is shown as none or all."""
    return "-" if chance == 0 else "100" if chance == 1 else f"{np.clip(100 * chance, 1, 99):.0f}"
