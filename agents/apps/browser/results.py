"""The person's running result against each lineup of opponents."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fantan_env import FanTanError, Games, Rules, limits

from ...agent import Player
from ...analysis import luck_free
from ...analysis.reviews import leftward
from ...support.statistics import all_alike, estimate
from .live_games import LiveGames
from .page_data import Json
from .rule_text import summary
from .saved_games import GameHeader
from .threads import DaemonThreads

_RECENT = 30


class Matchup(NamedTuple):
    """Games are pooled only under the same rules, against the same versions of the same agents."""

    rules: Rules
    names: tuple[str, ...]  # leftward from the person
    digests: tuple[str | None, ...]


class Results:
    def __init__(self, games: LiveGames) -> None:
        self._folder, self._agents, self._thread = games.folder, games.agents, DaemonThreads(1)
        self._luck_free: dict[Matchup, tuple[int, Json]] = {}  # with the number of games

    async def listed(self, without_luck: bool = False) -> Json:
        """A row for each matchup, the latest games with every unfinished one, and the damaged."""
        latest_first = sorted(self._folder.headers.items(), reverse=True)
        matchups: dict[Matchup, dict[int, GameHeader]] = {}
        for number, header in latest_first:
            if None in header.players:
                matchups.setdefault(self._matchup_of(header), {})[number] = header
        return {
            "rows": [
                await self._row(matchup, games, without_luck)
                for matchup, games in matchups.items()
                if any(one.reward is not None for one in games.values())
            ],
            "recent": [
                _line_for(number, header)
                for age, (number, header) in enumerate(latest_first)
                if age < _RECENT or not header.over
            ],
            "damaged": [why for _, why in sorted(self._folder.damaged.items())],
        }

    def _matchup_of(self, header: GameHeader) -> Matchup:
        names = [self._agents.spellings.get(name, name) for name in header.players]
        seats = (leftward(each, names.index(None)) for each in (names, list(header.sha256)))
        return Matchup(header.rules, *map(tuple, seats))

    async def _row(
        self, matchup: Matchup, games: dict[int, GameHeader], without_luck: bool
    ) -> Json:
        rules, opponents = matchup.rules, zip(matchup.names, matchup.digests, strict=True)
        against = [f"{name} ({sha[:6]})" if sha else name for name, sha in opponents]
        finished = {number: one for number, one in games.items() if one.reward is not None}
        counted = sorted(number for number, one in finished.items() if not one.aids)
        row = {
            "against": against[0] if len(set(against)) == 1 else ", ".join(against),
            "rules": summary(rules),
            "players": rules.players,
            "unit": rules.reward_mode,
            "games": len(counted),
            "plain": _figure(rules, [one.reward for one in finished.values() if not one.aids]),
            "practice_games": len(finished) - len(counted),
            "practice": _figure(rules, [one.reward for one in finished.values() if one.aids]),
            "unfinished": sum(not one.over for one in games.values()),
            "ended_early": sum(one.failed is not None for one in games.values()),
        }
        if without_luck:
            try:
                row["luck_free"] = await self._without_luck(matchup, counted)
            except FanTanError as error:
                row["luck_free_note"] = str(error)
        return row

    async def _without_luck(self, matchup: Matchup, numbers: list[int]) -> Json:
        rules, names, digests = matchup
        if rules.series_to:
            raise FanTanError("it is only for single deals")
        if len(numbers) < 2:
            raise FanTanError("it needs two games")
        known = self._luck_free.get(matchup)
        if not known or known[0] != len(numbers):
            if await self._agents.digests(names, rules) != digests:
                raise FanTanError("an opponent's file has changed since these games")
            opponents = [await self._agents.modelled(name, rules) for name in names]
            if not all(opponents):
                raise FanTanError("it needs opponents that are bots or networks, with no search")
            found = await self._thread.run(self._estimate, opponents, numbers)
            known = self._luck_free[matchup] = len(numbers), found
        return known[1]

    def _estimate(self, opponents: list[Player], numbers: list[int]) -> Json:
        played = [self._folder.open(number).hosted for number in numbers]
        games, seats = Games.of(one.game for one in played), [one.person for one in played]
        return dataclasses.asdict(luck_free(games, np.array(seats), opponents).reward)


def _figure(rules: Rules, rewards: list[float | None]) -> Json | None:
    """A mean, with an interval if the results differ enough to give one."""
    if not rewards:
        return None
    if all_alike(values := np.array(rewards, float)):
        return {"mean": values.mean()}
    return dataclasses.asdict(estimate(values, limits.return_bounds(rules)))


def _line_for(number: int, header: GameHeader) -> Json:
    return {
        "game": number,
        "agents": ", ".join(dict.fromkeys(filter(None, header.players))),
        "rules": summary(header.rules),
        "watched": None not in header.players,
        "over": header.over,
        "failed": header.failed,
        "aids": header.aids,
        "unit": header.rules.reward_mode,
        "reward": header.reward,
    }
