"""What a review finds, as values and as JSON."""

import dataclasses
from typing import Any

import numpy as np

from fantan_env import Rules
from fantan_env.arrays import Array

from ..statistics import Estimate
from .wording import review_text

REVIEW_FORMAT, REVIEW_VERSION = "fantan review", 1


@dataclasses.dataclass(frozen=True, eq=False)
class ReviewedMove:
    """A move that offered a choice. Moves are actions, and figures are in the review's unit."""

    turn: int  # from 0, over the whole record
    deal: int  # from 1
    seat: int
    played: int
    best: int
    loss: Estimate  # how far the move played falls short of the best
    mistake: bool  # whether that is clearly more than noise, and more than a trifle
    skill: Estimate  # what it gains over the judge's own choice
    values: dict[int, Estimate]  # the deal's reward after each legal move, best first
    beliefs: Array = dataclasses.field(repr=False)  # [seat, 52], with seats as in the record


@dataclasses.dataclass(frozen=True)
class ReviewedSeat:
    """A seat's totals. `result` is `par + skill + luck` over the finished deals, if there are any.

    `par` is what the judge expects in that seat before the cards are dealt. `skill` is what the
    seat's choices gain over the judge's, give or take `skill_margin`. `luck` is the rest.
    """

    seat: int
    choices: int
    mistakes: int
    total_loss: float
    mean_loss: float
    skill: float
    skill_margin: float
    result: float | None = None
    par: float | None = None
    luck: float | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Review:
    """What `review` found. Printed, it is the text of `fantan review`."""

    rules: Rules
    record: str = dataclasses.field(repr=False)
    deal: int | None  # the only one reviewed, if one was asked for
    unit: str  # chips, win or points
    opponents: tuple[str, ...]  # how each seat was taken to play, when it was an opponent
    judge: str
    stray: float
    worlds: int
    seed: int
    moves: tuple[ReviewedMove, ...] = dataclasses.field(repr=False)
    seats: tuple[ReviewedSeat, ...]

    def to_dict(self) -> dict[str, Any]:
        """The review as `fantan review --json` writes it, with cards as text."""
        plain = {
            "rules": self.rules.keywords(),
            "opponents": list(self.opponents),
            "moves": [self._move(move) for move in self.moves],
            "seats": [dataclasses.asdict(seat) for seat in self.seats],
        }
        return {"format": REVIEW_FORMAT, "version": REVIEW_VERSION} | vars(self) | plain

    def __str__(self) -> str:
        return review_text(self)

    def _move(self, move: ReviewedMove) -> dict[str, Any]:
        name = self.rules.name
        hidden = np.flatnonzero(move.beliefs.any(axis=0) & (move.beliefs[move.seat] == 0)).tolist()
        return {
            "turn": move.turn,
            "deal": move.deal,
            "seat": move.seat,
            "played": name(move.played),
            "best": name(move.best),
            "loss": move.loss.mean,
            "loss_low": move.loss.low,
            "loss_high": move.loss.high,
            "mistake": move.mistake,
            "skill": move.skill.mean,
            "values": {name(one): dataclasses.asdict(value) for one, value in move.values.items()},
            "beliefs": {name(card): move.beliefs[:, card].round(3).tolist() for card in hidden},
        }
