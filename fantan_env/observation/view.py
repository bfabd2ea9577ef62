"""An observation as plain Python values, for people who write bots."""

import dataclasses

import numpy as np

from ..arrays import Array
from ..limits import most_turns
from ..notation import CARDS
from ..rules import Rules
from .layout import Observation, layout_of
from .reading import moves_at, padded_moves, recalled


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
    """Read an observation array, or the dict that holds one."""
    layout = layout_of(rules)
    array = layout.checked(observation, rows=False)
    part = {name: array[span] for name, span in layout.slices.items()}
    known = recalled(rules, array[None])
    return View(
        hand=_marked(part["hand"]),
        table=_marked(part["table"]),
        open=_marked(part["open"]),
        playable=_marked(part["hand"] & part["open"]),
        played_by=tuple(map(_marked, part["played_by"].reshape(-1, CARDS))),
        passed_on=tuple(map(_marked, part["passed_on"].reshape(-1, CARDS))),
        moves=tuple(moves_at(rules, known)),
        hand_sizes=tuple(part["hand_sizes"].tolist()),
        passes=tuple(part["passes"].tolist()),
        scores=tuple(part["scores"].tolist()),
        dealer=known["dealer"].item(),
        to_move=next(iter(_marked(part["to_move"])), None),
        pot=int(part["pot"][0]),
    )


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


def _marked(plane: Array) -> tuple[int, ...]:
    return tuple(np.nonzero(plane)[0].tolist())
