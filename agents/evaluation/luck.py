"""Adding the luck-free figure to a result, in the metric that the plain one has."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from fantan_env.errors import FanTanError

from ..statistics import Estimate, all_alike, scaled, within
from .match import Match
from .metrics import bounds_of, headline
from .result import Result

MOST_GAMES = 250_000  # in a match, since each is kept until the match ends


def check_luck_free(matches: Sequence[Match]) -> None:
    """Refuse, before any game is played, a match for which the method does not hold."""
    for match in matches:
        if match.luck_free:
            from .. import analysis  # Its kernels are slow to load.

            if match.deals * match.rules.players > MOST_GAMES:
                raise FanTanError(
                    f"luck-free figures are for up to {MOST_GAMES // match.rules.players:,} "
                    f"shuffles at this table, not {match.deals:,}"
                )
            analysis.check_luck_free(match.rules, match.lineup()[1:])


def with_luck_free(match: Match, result: Result, on_progress: Callable[[float], None]) -> Result:
    from .. import analysis

    games, players = result._games, match.rules.players
    assert games
    shuffles, seats = np.divmod(np.arange(len(games)), players)
    found = analysis.luck_free(
        games,
        seats,
        match.lineup()[1:],
        shuffles=shuffles,
        seed=match.seed,
        on_progress=on_progress,
    )
    rewards = {"chips": (1, 0), "points": (-1, 0), "win": (1 - 1 / players, 1 / players)}
    scale, shift = rewards[match.rules.reward_mode]
    figure = scaled(found.reward, scale, shift)
    if result._bounds is None and all_alike(result.values) and not found.reward.mean:
        figure = Estimate(shift, shift, shift)  # It played itself, so no departure was missed.
    losses = [
        {key: row[key] for key in ("stage", "kind", "departures")}
        | {"loss": Estimate(*(abs(scale) * row[part] for part in ("loss", "low", "high")))}
        for row in found.losses
    ]
    return dataclasses.replace(
        result,
        luck_free=within(figure, bounds_of(match.rules, headline(match.rules))),
        losses=tuple(losses),
        judge=found.judge,
        _games=None,
    )
