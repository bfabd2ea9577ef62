"""`Result`: how one agent did against one table."""

import dataclasses
import functools
import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.games import Games, games_at
from fantan_env.game.keys import Stream
from fantan_env.rules import Rules

from ..language.agent import TextAgent
from ..language.replies import Replies
from ..statistics import Bounds, Estimate, estimate, within
from .match import Match
from .metrics import SHARED_OUT, bounds_of, headline, metrics, per_shuffle
from .playing import Played
from .worst import MOST_KEPT, Worst


@dataclasses.dataclass(frozen=True)
class Result:
    """How an agent did, for each deal. A figure that the rules have no use for is None.

    Attributes:
        chips: Net chips. This and the other figures are each an `Estimate`.
        by_seat: The same figures for each seat, from the dealer's left.
        values: The figure that agents are ranked on, for each shuffle.
        luck_free: If asked for, that same figure with most of the luck of the cards taken out.
        losses: With it, what each `kind` of move at each `stage` loses in a deal, worst first.
        judge: The agent whose moves those losses are measured against.
        replies: How a text agent's replies went.
        opponent_replies: The same, for text agents among its opponents.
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
    # For comparisons: equal for agents that are sure to play alike.
    _player: Hashable = dataclasses.field(default=None, repr=False, compare=False)
    # What `values` could be, unless their mean is known by symmetry.
    _bounds: Bounds | None = dataclasses.field(default=None, repr=False, compare=False)
    _worst: Worst | None = dataclasses.field(default=None, repr=False, compare=False)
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
        return f"{where}: {', '.join(figures)}"


def result_of(match: Match, parts: Sequence[Played]) -> Result:
    rules, tallies = match.rules, np.concatenate([part.tallies for part in parts])
    player = match.entrant.player(rules)
    against_itself = all(other.player(rules) == player for other in match.opponents)
    widest = {name: bounds_of(rules, name) for name in metrics(rules)}
    bounds = {n: None if against_itself and n in SHARED_OUT else b for n, b in widest.items()}
    by_seat = [
        {name: estimate(per_shuffle(tallies[:, [seat]], name), widest[name]) for name in widest}
        for seat in range(rules.players)
    ]
    figures = {
        name: within(estimate(per_shuffle(tallies, name), bounds[name]), widest[name])
        for name in widest
    }
    tables = [part.tables for part in parts if part.tables is not None]
    return Result(
        agent=match.entrant.label,
        against=match.against,
        rules=rules,
        deals=match.deals,
        seed=match.seed,
        by_seat=tuple(by_seat),
        values=per_shuffle(tallies, headline(rules)),
        replies=_replies(match, parts, own=True),
        opponent_replies=_replies(match, parts, own=False),
        stream=match.stream,
        _player=player,
        _bounds=bounds[headline(rules)],
        _worst=functools.reduce(operator.or_, (part.worst for part in parts)),
        _games=games_at(rules, np.concatenate(tables)) if tables else None,
        **figures,  # type: ignore[arg-type]
    )


def _replies(match: Match, parts: Sequence[Played], own: bool) -> Replies | None:
    lineup = match.lineup()
    if not any(isinstance(agent, TextAgent) for agent in (lineup[:1] if own else lineup[1:])):
        return None
    replies = Replies()
    for part in parts:
        for is_own, answer in part.answers:
            if is_own == own:
                replies.count(answer)
    return replies
