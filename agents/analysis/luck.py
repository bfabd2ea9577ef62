"""An agent's result with the luck taken out, and where it loses most.

This is variance reduction by control variates, of AIVAT's family (Burch et al., 2018).

The fewer moves on which an agent departs from the reference, the less noise is left. So the
shuffles are split in two, and each half is measured against the policy that best imitates the
agent in the other. No game helps to choose its own reference, which keeps the figure unbiased.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fantan_env import Decisions, FanTanError, Games, Rules, limits
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.keys import checked_seed, child_key

from ..agent import Player
from ..inference.choice_players import fit_choices
from ..inference.rollouts import par
from ..loading import load_player
from ..support.statistics import Estimate, estimate, skewed_estimate, within
from .advice import strongest
from .luck_free_engine import KINDS, STAGES, Departures, LuckFree, missed_departures

_BASELINE = 20  # shuffles of the reference, for each of the agent's
_MOST_FITTED, _MOST_JUDGED = 1000, 2000  # games
_USUAL_MISSES = 0.25  # of the choices; with fewer, each departure gets more worlds
_EFFORTS = 0.6, 1.5  # the least and the most
_JUDGING = 0.15  # the effort on where it loses
_BUILT_IN = ("heuristic", "greedy", "expert", "expert-v1")  # that may be the reference
_MOST_CHOICES = 6000  # by which the reference is picked
_FLATTERY = 10  # choices that a fit may get right only by having seen them


@dataclasses.dataclass(frozen=True)
class LuckFreeResult:
    """What `luck_free` found."""

    reward: Estimate  # for a game, in the rules' reward
    losses: list[dict[str, Any]]  # what is lost to the judge's moves, by stage and kind of move
    judge: str


def luck_free(
    games: Games,
    seats: Any,
    opponents: Any,
    *,
    shuffles: Any = None,
    seed: int = 0,
    on_progress: Callable[[float], None] | None = None,
) -> LuckFreeResult:
    """The expected reward of whoever held a seat in these finished games, without their luck.

    `seats` is one seat, or one for each game, and the dealer must have been random or rotated.
    `opponents` is the agent that played the other seats, or a list leftward. Games that have the
    same label in `shuffles` count as one sample. `on_progress` is given the share done.
    """
    _check_games(games, seats)
    rules, seed = games.rules, checked_seed(seed)
    judge = LuckFree(rules, opponents, strongest(rules), effort=_JUDGING)
    others = judge.opponents.agents
    seats, samples = np.broadcast_to(seats, len(games)), _numbered(shuffles, len(games))

    def tell(part: int, share: float) -> None:
        if on_progress:
            on_progress((part + share) / 3)

    values, margins = [], [missed_departures(rules, len(games))]
    for half in (0, 1):
        own, rest = samples % 2 == half, np.flatnonzero(samples % 2 != half)[:_MOST_FITTED]
        reference, missed = _closest(rules, games[rest].choices(seats[rest]), others)
        effort = float(np.clip(_USUAL_MISSES / max(missed, 0.01), *_EFFORTS))
        engine, key = LuckFree(rules, others, reference, effort=effort), child_key(seed, half)
        gains = engine.gains(games[own], seats[own], key, functools.partial(tell, half))
        totals = np.bincount(samples[own] // 2, gains.total) / np.bincount(samples[own] // 2)
        baseline = par(rules, engine.opponents, engine.reference, _BASELINE * len(totals), key)
        values.append(totals + baseline.mean)
        margins.append(baseline.margin * len(totals) / (samples.max() + 1))
    found = skewed_estimate(np.concatenate(values), *margins)

    judged = samples < max(2, (samples.max() + 1) * _MOST_JUDGED // len(games))
    gains = judge.gains(games[judged], seats[judged], seed, functools.partial(tell, 2))
    losses = breakdown(gains.departures, samples[judged])
    return LuckFreeResult(within(found, limits.return_bounds(rules)), losses, judge.reference.name)


def _closest(rules: Rules, choices: Decisions, preferred: Sequence[Player]) -> tuple[Player, float]:
    """The policy that would have made most of these choices, and the share that it would miss.

    It is one of `preferred`, a built-in agent, or a fitted one, in that order where they tie.
    """
    choices = Decisions(*(field[:_MOST_CHOICES] for field in choices))

    def misses(agent: Player) -> int:
        probabilities = agent.chances(choices.observations, choices.masks)
        return int((probabilities[np.arange(len(probabilities)), choices.action] < 1).sum())

    candidates = list(dict.fromkeys(preferred))
    for name in _BUILT_IN:
        with contextlib.suppress(FanTanError):  # It does not play these rules.
            candidates.append(load_player(name, rules=rules))
    missed = {agent: misses(agent) for agent in candidates}
    if min(missed.values()) > _FLATTERY:
        fitted = fit_choices(rules, choices)
        missed[fitted] = misses(fitted) + _FLATTERY
    best = min(missed, key=missed.__getitem__)
    return best, missed[best] / max(1, len(choices.action))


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


def _check_games(games: Games, seats: Any) -> None:
    if not isinstance(games, Games) or not games.over.all():
        raise FanTanError("luck_free takes finished Games; Games.of makes them from a list")
    if games.hands().sum(axis=2).min(axis=1).any():
        raise FanTanError("a game that ended in a forfeit has no luck-free figure")
    if np.shape(seats) not in ((), (len(games),)):
        raise FanTanError(f"give one seat, or one for each of {len(games)} games")
    for seat in np.unique(seats).tolist():
        whole_number("a seat", seat, 0, games.rules.players - 1)


def _numbered(shuffles: Any, games: int) -> Array:
    """Each game's sample, from 0."""
    labels = np.arange(games) if shuffles is None else np.asarray(shuffles)
    if labels.shape != (games,):
        raise FanTanError(f"shuffles must have a label for each of {games} games")
    samples = np.unique(labels, return_inverse=True)[1]
    if not samples.any():
        raise FanTanError("an interval needs at least two shuffles")
    return samples
