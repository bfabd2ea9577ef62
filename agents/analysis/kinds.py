"""Sorting moves by the stage of the deal and by kind, to show where an agent loses."""

from typing import Any, NamedTuple

import numpy as np

from fantan_env import PASS, Games
from fantan_env.arrays import Array
from fantan_env.notation import CARDS, ROW

from ..statistics import estimate

STAGES = ("early", "middle", "late")  # by thirds of the deck on the table
KINDS = (
    "passes",
    "starts a row",
    "ends a row",
    "opens its own next card",
    "leads to a card of its own",
    "helps only others",
)


class Departures(NamedTuple):
    """Moves that the reference might not have made. Each field has a row for each."""

    game: Array
    turn: Array
    stage: Array  # an index into STAGES
    kind: Array  # of the move played, as an index into KINDS
    played: Array
    usual: Array  # the reference's likeliest move
    gain: Array  # in expected reward, over leaving the move to the reference; a loss is negative


def stages_of(games: Games) -> Array:
    """The stage of each game's deal, as an index into `STAGES`."""
    deck = games.rules.deck_size
    return (deck - games.hands().sum(axis=(1, 2))) * len(STAGES) // deck


def kinds_of(games: Games, actions: Array) -> Array:
    """The kind of each mover's action, as an index into `KINDS`: the first that fits."""
    ranks = games.rules.ranks
    start, (suit, place) = ranks.index(games.rules.start_rank), np.divmod(actions[:, None], ROW)
    cards = np.arange(CARDS)
    further = (cards % ROW - place) * np.sign(place - start) * (cards // ROW == suit)
    held = further * games.hands()[np.arange(len(games)), games.seat]
    fitting = [
        actions == PASS,
        place[:, 0] == start,
        np.isin(place[:, 0], (0, len(ranks) - 1)),
        (held == 1).any(axis=1),
        (held > 1).any(axis=1),
        np.ones(len(games), bool),
    ]
    return np.argmax(fitting, axis=0)


def breakdown(departures: Departures, samples: Array) -> list[dict[str, Any]]:
    """A row for each stage and kind of move, worst first: its `departures` and its `loss` in a
    game, with the loss's interval. `samples` numbers the shuffle of each game, from 0."""
    rows: list[dict[str, Any]] = []
    sizes = np.bincount(samples)
    for stage, kind in sorted({*zip(departures.stage, departures.kind, strict=True)}):
        its = (departures.stage == stage) & (departures.kind == kind)
        lost = np.bincount(samples[departures.game[its]], -departures.gain[its], len(sizes))
        loss, named = estimate(lost / sizes), {"stage": STAGES[stage], "kind": KINDS[kind]}
        figures = {"loss": loss.mean, "low": loss.low, "high": loss.high}
        rows.append(named | {"departures": float(its.sum() / len(samples))} | figures)
    return sorted(rows, key=lambda row: -row["loss"])
