"""An observation as plain Python values, for people who write bots."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from ..core.state import Array, new_tables, pack
from ..notation import CARDS
from ..rules import Rules
from .encoding import impossible_position, recall
from .layout import layout_of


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


def decode(observation: Array | Mapping[str, Array], rules: Rules) -> View:
    """Read an observation array, or the dict that holds one."""
    layout = layout_of(rules)
    given = observation["observation"] if isinstance(observation, Mapping) else observation
    array = layout.checked(given, rows=False)
    part = {name: array[span] for name, span in layout.slices.items()}
    table = new_tables(1)[0]
    if not recall(pack(rules), layout.offsets, array, table):
        raise impossible_position()
    moves = table.moves[: table.turn].tolist()
    return View(
        hand=_marked(part["hand"]),
        table=_marked(part["table"]),
        open=_marked(part["open"]),
        playable=_marked(part["hand"] & part["open"]),
        played_by=tuple(map(_marked, part["played_by"].reshape(-1, CARDS))),
        passed_on=tuple(map(_marked, part["passed_on"].reshape(-1, CARDS))),
        moves=tuple(
            (turn % rules.players, action) for turn, action in enumerate(moves, int(table.leader))
        ),
        hand_sizes=tuple(part["hand_sizes"].tolist()),
        passes=tuple(part["passes"].tolist()),
        scores=tuple(part["scores"].tolist()),
        dealer=int(table.dealer),
        to_move=next(iter(_marked(part["to_move"])), None),
        pot=int(part["pot"][0]),
    )


def _marked(plane: Array) -> tuple[int, ...]:
    return tuple(np.nonzero(plane)[0].tolist())
