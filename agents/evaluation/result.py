"""`Result`: how one agent did against one table."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, whole_number
from fantan_env.game.games import Games, games_at
from fantan_env.game.keys import Stream
from fantan_env.rules import Rules

from ..support.answers import Replies
from ..support.sections import Block, Displayed, Folded
from ..support.statistics import (
    Bounds,
    Estimate,
    all_alike,
    estimate,
    scaled,
    skewed_estimate,
    within,
)
from .entrants import members_of
from .findings import printed, seat_effects
from .match import MOST_KEPT, Match, Measured, Played, WorstGames
from .metrics import SHARED_OUT, bounds_of, headline, metrics, per_shuffle
from .rows import FINDINGS, Row, as_plain

_STRETCHES = 10  # of a sitting, in a report
MOST_GAMES = 250_000  # in a luck-free match, since each is kept until the match ends
_ONLY_IF_PRESENT = (
    *("luck_free", "judge", "losses", "replies", "opponent_replies"),
    *("sitting", "by_deal", "luck_free_by_deal"),
)


@dataclasses.dataclass(frozen=True)
class Result(Displayed):
    """How an agent did, for each deal. A figure that the rules have no use for is None.

    Attributes:
        chips: Net chips. This and the other figures are each an `Estimate`.
        by_seat: The same figures for each seat, from the dealer's left.
        values: The figure that agents are ranked on, for each shuffle, or for each sitting.
        luck_free: If asked for, that same figure with most of the luck of the cards taken out.
        losses: With it, what each `kind` of move at each `stage` loses in a deal, worst first.
        judge: The agent whose moves those losses are measured against.
        replies: How a text agent's replies went.
        opponent_replies: The same, for text agents among its opponents.
        sitting: The deals in a sitting, which is then the unit of every interval.
        by_deal: With it, the figure that agents are ranked on, for each place in the sitting.
        luck_free_by_deal: The same, luck-free.
        values_by_deal: What `by_deal` is the mean of, as [sitting, place].
        luck_free_values: The same, luck-free. Results with one seed and table pair up by sitting.
    """

    agent: str
    against: str
    rules: Rules
    deals: int
    seed: int
    win_rate: Estimate
    cards_left: Estimate
    passes: Estimate
    by_seat: tuple[dict[str, Estimate], ...]
    values: Array = dataclasses.field(repr=False, compare=False)
    chips: Estimate | None = None
    points: Estimate | None = None
    series_won: Estimate | None = None
    luck_free: Estimate | None = None
    losses: tuple[dict[str, Any], ...] | None = None
    judge: str | None = None
    replies: Replies | None = None
    opponent_replies: Replies | None = None
    stream: Stream = dataclasses.field(default=Stream.EVALUATION, repr=False)
    sitting: int | None = None
    by_deal: tuple[Estimate, ...] | None = dataclasses.field(default=None, repr=False)
    luck_free_by_deal: tuple[Estimate, ...] | None = dataclasses.field(default=None, repr=False)
    values_by_deal: Array | None = dataclasses.field(default=None, repr=False, compare=False)
    luck_free_values: Array | None = dataclasses.field(default=None, repr=False, compare=False)
    # For comparisons: equal for agents that are sure to play alike.
    _player: Hashable = dataclasses.field(default=None, repr=False, compare=False)
    # What `values` could be, unless their mean is known by symmetry.
    _bounds: Bounds | None = dataclasses.field(default=None, repr=False, compare=False)
    # For a run of a method: the like of `values`, for each figure.
    _by_metric: dict[str, Array] = dataclasses.field(
        default_factory=dict, repr=False, compare=False
    )
    _worst: WorstGames | None = dataclasses.field(default=None, repr=False, compare=False)
    _games: Games | None = dataclasses.field(default=None, repr=False, compare=False)

    @property
    def fallbacks(self) -> int:
        """How many of a text agent's moves were made for it, because its tries ran out."""
        return self.replies.fallbacks if self.replies else 0

    def worst(self, number: int = 5) -> list[str]:
        """The records of the agent's worst games, up to 100, as they were played.

        The worst is first. Each record's comment says where the agent sat.
        """
        most = whole_number("the number of games", number, 1, MOST_KEPT)
        records = []
        for index, game in self._worst.games(most) if self._worst else ():
            shuffle, seat = divmod(index, self.rules.players)
            about = f"{self.agent} in seat {seat}, against {self.against}"
            records.append(game.record(f"{about}\nShuffle {shuffle} of seed {self.seed}"))
        return records

    def __str__(self) -> str:
        shown = dict.fromkeys([headline(self.rules), "luck_free", "win_rate"])
        figures = [f"{name} {getattr(self, name)}" for name in shown if getattr(self, name)]
        for whose, replies in (("its", self.replies), ("its opponents'", self.opponent_replies)):
            if replies:
                figures += [f"fallbacks {replies.fallbacks} of {whose} {replies.moves} moves"]
            if replies and replies.cut_off:
                figures += [f"{replies.cut_off} cut off by the token limit ({replies.token_limit})"]
        where = f"{self.agent} against {self.against}, {self.deals:,} shuffles"
        where += f" in sittings of {self.sitting}" if self.sitting else ""
        return f"{where}: {', '.join(figures)}"

    def _blocks(self) -> list[Block]:
        rows = [as_plain(row_of(self))]
        alone = {"kind": "versus", "suite": None, "complete": True, "results": rows}
        seats = seat_effects(rows)
        return [*printed(alone | {key: [] for key in FINDINGS}), Folded(seats.title, seats)]


def result_of(match: Match, parts: Sequence[Played]) -> Result:
    rules, tallies = match.rules, np.concatenate([part.tallies for part in parts])
    player = match.entrant.player(rules)
    against_itself = all(other.player(rules) == player for other in match.opponents)
    widest = {name: bounds_of(rules, name) for name in metrics(rules)}
    bounds = {n: None if against_itself and n in SHARED_OUT else b for n, b in widest.items()}

    def samples(own: Array, name: str) -> Array:
        values = per_shuffle(own, name)
        return values.reshape(-1, match.sitting).mean(axis=1) if match.sitting else values

    by_seat = [
        {name: estimate(samples(tallies[:, [seat]], name), widest[name]) for name in widest}
        for seat in range(rules.players)
    ]
    values = {name: samples(tallies, name) for name in widest}
    figures = {name: within(estimate(values[name], bounds[name]), widest[name]) for name in widest}
    tables = [part.tables for part in parts if part.tables is not None]
    metric = headline(rules)
    result = Result(
        agent=match.entrant.label,
        against=match.against,
        rules=rules,
        deals=match.deals,
        seed=match.seed,
        by_seat=tuple(by_seat),
        values=values[metric],
        replies=_replies(match, parts, own=True),
        opponent_replies=_replies(match, parts, own=False),
        stream=match.stream,
        _player=player,
        _bounds=bounds[metric],
        _by_metric={} if match.entrant.method is None else values,
        _worst=functools.reduce(operator.or_, (part.worst for part in parts)),
        _games=games_at(rules, np.concatenate(tables)) if tables else None,
        **figures,  # type: ignore[arg-type]
    )
    if length := match.sitting:
        places = [per_shuffle(tallies[place::length], metric) for place in range(length)]
        by_deal = tuple(within(estimate(one, bounds[metric]), widest[metric]) for one in places)
        result = dataclasses.replace(
            result, sitting=length, by_deal=by_deal, values_by_deal=np.column_stack(places)
        )
    measured = [part.measured for part in parts if part.measured]
    return _as_measured(result, measured) if measured else result


def row_of(result: Result) -> Row:
    """Its entry in a report."""
    extras = {name: getattr(result, name) for name in _ONLY_IF_PRESENT}
    return {
        "agent": result.agent,
        "against": result.against,
        "players": result.rules.players,
        "rules": result.rules.keywords(),
        "deals": int(result.deals),
        "seed": int(result.seed),
        "stream": result.stream.name.lower(),
        "metric": headline(result.rules),
        **{name: getattr(result, name) for name in metrics(result.rules)},
        "by_seat": result.by_seat,
        **{name: value for name, value in extras.items() if value is not None},
        **({"stretches": list(_stretches_of(result))} if result.sitting else {}),
    }


def _stretches_of(result: Result) -> Iterator[dict[str, Any]]:
    """Its figures over each tenth of the sitting, which show a trend that single deals hide."""
    rules, plain, free = result.rules, result.values_by_deal, result.luck_free_values
    assert plain is not None
    possible, size = bounds_of(rules, headline(rules)), math.ceil(plain.shape[1] / _STRETCHES)
    for start in range(0, plain.shape[1], size):
        own = plain[:, start : start + size]
        score = within(estimate(own.mean(axis=1), result._bounds), possible)
        row = {"first": start + 1, "last": start + own.shape[1], "score": score}
        if free is not None:
            row["luck_free"] = luck_free_estimate(rules, free[:, start : start + size], possible)
        yield row


def _replies(match: Match, parts: Sequence[Played], own: bool) -> Replies | None:
    agent, *others = match.lineup()
    if not any(one.replies for one in members_of(*([agent] if own else others))):
        return None
    return Replies.of(answer for part in parts for whose, answer in part.answers if whose == own)


def check_luck_free(matches: Sequence[Match]) -> None:
    """Refuse, before any game is played, a match for which the method does not hold."""
    for match in matches:
        if match.luck_free and match.in_sittings:
            match.luck_free_tables()
        elif match.luck_free:
            from .. import analysis  # Its kernels are slow to load.

            if match.deals * match.rules.players > MOST_GAMES:
                raise FanTanError(
                    f"luck-free figures are for up to {MOST_GAMES // match.rules.players:,} "
                    f"shuffles at this table, not {match.deals:,}"
                )
            analysis.check_luck_free(match.rules, match.lineup()[1:])


def with_luck_free(match: Match, result: Result, on_progress: Callable[[float], None]) -> Result:
    """The result with its luck-free figure, in the metric that the plain one has."""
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
    scale, shift = _in_the_metric(match.rules)
    figure = scaled(found.reward, scale, shift)
    if result._bounds is None and all_alike(result.values) and not found.reward.mean:
        figure = Estimate(shift, shift, shift)  # It played itself, so no departure was missed.
    return dataclasses.replace(
        result,
        luck_free=within(figure, bounds_of(match.rules, headline(match.rules))),
        losses=_losses(found.losses, scale),
        judge=found.judge,
        _games=None,
    )


def _as_measured(result: Result, parts: Sequence[Measured]) -> Result:
    """The result with the luck-free figures that were measured as its sittings were played."""
    from ..analysis.gains import Departures
    from ..analysis.luck import breakdown

    rules, (scale, shift) = result.rules, _in_the_metric(result.rules)
    values = scale * np.concatenate([part.rewards for part in parts]) + shift
    sittings = np.arange(values.size * rules.players) // (values.shape[1] * rules.players)
    losses = breakdown(Departures.of(part.departures for part in parts), sittings)
    possible = bounds_of(rules, headline(rules))
    by_deal = (luck_free_estimate(rules, one[:, None], possible) for one in values.T)
    return dataclasses.replace(
        result,
        luck_free=luck_free_estimate(rules, values, possible),
        luck_free_by_deal=tuple(by_deal) if result.sitting else None,
        luck_free_values=values,
        losses=_losses(losses, scale),
        judge=parts[0].reference,
    )


def luck_free_estimate(rules: Rules, values: Array, bounds: Bounds) -> Estimate:
    """The mean of luck-free values, or of differences between them, as [sitting, place]."""
    from ..analysis.gains import missed_departures

    missed = abs(_in_the_metric(rules)[0]) * missed_departures(rules, values.size * rules.players)
    return within(skewed_estimate(values.mean(axis=1), missed), bounds)


def _in_the_metric(rules: Rules) -> tuple[float, float]:
    """The scale and shift that turn a reward into the figure on which agents are ranked."""
    share = 1 / rules.players
    return {"chips": (1, 0), "points": (-1, 0), "win": (1 - share, share)}[rules.reward_mode]


def _losses(rows: Sequence[dict[str, Any]], scale: float) -> tuple[dict[str, Any], ...]:
    return tuple(
        {key: row[key] for key in ("stage", "kind", "departures")}
        | {"loss": Estimate(*(abs(scale) * row[part] for part in ("loss", "low", "high")))}
        for row in rows
    )
