"""The person's running result against each lineup of opponents."""

import dataclasses
from collections.abc import Sequence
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
from .saved_games import GameHeader, SavedGame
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
        self._luck_free: dict[Matchup, tuple[list[int], Json]] = {}  # with the games that it is of

    async def listed(self, without_luck: bool = False, every_game: bool = False) -> Json:
        """A row for each matchup, the latest games with every unfinished one, and the damaged."""
        await self._folder.look_again()
        # These come first, since a game that they find to be damaged is in no other figure.
        luck_free = {}
        if without_luck:
            for matchup, games in self._matchups().items():
                luck_free[matchup] = await self._without_luck(matchup, _counted(games))
        latest_first = sorted(self._folder.headers.items(), reverse=True)
        return {
            "rows": [
                _row(matchup, games) | luck_free.get(matchup, {})
                for matchup, games in self._matchups().items()
            ],
            "recent": [
                _line_for(number, header)
                for age, (number, header) in enumerate(latest_first)
                if every_game or age < _RECENT or not header.over
            ],
            "games": len(latest_first),
            "damaged": [why for _, why in sorted(self._folder.damaged.items())],
        }

    def _matchups(self) -> dict[Matchup, dict[int, GameHeader]]:
        """The person's games, with the latest first, in each matchup that has a finished one."""
        matchups: dict[Matchup, dict[int, GameHeader]] = {}
        for number, header in sorted(self._folder.headers.items(), reverse=True):
            if None in (names := self._agents.spelled(header.players)):
                seats = (leftward([*each], names.index(None)) for each in (names, header.sha256))
                matchups.setdefault(Matchup(header.rules, *map(tuple, seats)), {})[number] = header
        return {
            matchup: games
            for matchup, games in matchups.items()
            if any(one.reward is not None for one in games.values())
        }

    async def _without_luck(self, matchup: Matchup, numbers: list[int]) -> Json:
        """The luck-free figure, or a note that says why there is none."""
        known = self._luck_free.get(matchup)
        if not known or known[0] != numbers:
            try:
                opponents = await self._modelled(matchup)
                played = await self._folder.open_all(numbers)
                found = await self._thread.run(_estimate, opponents, played)
            except FanTanError as error:
                return {"luck_free_note": str(error)}
            known = self._luck_free[matchup] = [one.number for one in played], found
        return {"luck_free": known[1]}

    async def _modelled(self, matchup: Matchup) -> list[Player | None]:
        rules, names, digests = matchup
        if rules.series_to:
            raise FanTanError("It is only for single deals")
        if await self._agents.digests(names, rules) != digests:
            raise FanTanError("An opponent's file has changed since these games")
        opponents = [await self._agents.modelled(name, rules) for name in names]
        if not all(opponents):
            raise FanTanError("It needs opponents that are bots or networks, with no search")
        return opponents


def _counted(games: dict[int, GameHeader]) -> list[int]:
    return sorted(
        number for number, one in games.items() if one.reward is not None and not one.aids
    )


def _estimate(opponents: list[Player], played: list[SavedGame]) -> Json:
    if len(played) < 2:
        raise FanTanError("It needs two games")
    games, seats = (
        Games.of(one.hosted.game for one in played),
        [one.hosted.person for one in played],
    )
    return dataclasses.asdict(luck_free(games, np.array(seats), opponents).reward)


def _row(matchup: Matchup, games: dict[int, GameHeader]) -> Json:
    rules, opponents = matchup.rules, zip(matchup.names, matchup.digests, strict=True)
    against = [f"{name} ({sha[:6]})" if sha else name for name, sha in opponents]
    counted = [games[number].reward for number in _counted(games)]
    practice = [one.reward for one in games.values() if one.reward is not None and one.aids]
    return {
        "against": against[0] if len(set(against)) == 1 else ", ".join(against),
        "rules": summary(rules),
        "players": rules.players,
        "unit": rules.reward_mode,
        "games": len(counted),
        "plain": _figure(rules, counted),
        "practice_games": len(practice),
        "practice": _figure(rules, practice),
        "unfinished": sum(not one.over for one in games.values()),
        "ended_early": sum(one.failed is not None for one in games.values()),
    }


def _figure(rules: Rules, rewards: Sequence[float | None]) -> Json | None:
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
