"""The person's running result against each line-up of opponents."""

import collections
import dataclasses
from typing import NamedTuple

import numpy as np

from fantan_env import FanTanError, Games, Rules, limits

from ...agent import Player
from ...analysis import luck_free
from ...support.statistics import Estimate, all_alike, estimate
from .coach import opponents_to_model
from .executor import Executor
from .frames import Json
from .room import Room
from .roster import identity_of
from .rule_text import summary
from .saving import Entry

_RECENT = 30


class Contest(NamedTuple):
    """Games are pooled only under the same rules, against the same versions of the same agents."""

    rules: Rules
    opponents: tuple[tuple[str, str | None], ...]  # identities and digests, leftward


class Results:
    def __init__(self, room: Room) -> None:
        self._room, self._lane = room, Executor(1)
        self._estimates: dict[Contest, tuple[int, Estimate]] = {}  # with the number of games

    def plain(self) -> Json:
        """A row for each contest, the latest games with every unfinished one, and the damaged."""
        folder = self._room.folder
        latest_first = enumerate(sorted(folder.entries.items(), reverse=True))
        return {
            "rows": [self._row(*each) for each in self._contests().items()],
            "recent": [
                _listed(number, entry)
                for age, (number, entry) in latest_first
                if age < _RECENT or not entry.over
            ],
            "damaged": [folder.damaged[number] for number in sorted(folder.damaged)],
        }

    async def luck_free(self) -> Json:
        """The same, with each row's luck-free figure, or the reason that it has none."""
        rows, contests = [], self._contests()
        for contest, games in contests.items():
            row = self._row(contest, games)
            try:
                found = await self._without_luck(contest, _counted(games))
                rows.append(row | {"luck_free": dataclasses.asdict(found)})
            except FanTanError as error:
                rows.append(row | {"luck_free_note": str(error)})
        return self.plain() | {"rows": rows}

    def _contests(self) -> dict[Contest, dict[int, Entry]]:
        """The games of each contest in which one has been finished, latest first."""
        contests: dict[Contest, dict[int, Entry]] = collections.defaultdict(dict)
        for number, entry in sorted(self._room.folder.entries.items(), reverse=True):
            if opponents := [(identity_of(name), sha) for name, sha in entry.opponents]:
                contests[Contest(entry.rules, tuple(opponents))][number] = entry
        return {
            contest: games
            for contest, games in contests.items()
            if any(one.reward is not None for one in games.values())
        }

    def _row(self, contest: Contest, games: dict[int, Entry]) -> Json:
        counted = _counted(games)
        practice = [one for one in games.values() if one.aids and one.reward is not None]
        return {
            "against": _against(next(iter(games.values()))),
            "rules": summary(contest.rules),
            "players": contest.rules.players,
            "unit": contest.rules.reward_mode,
            "games": len(counted),
            "plain": _figure(contest.rules, [one.reward for one in counted.values()]),
            "practice_games": len(practice),
            "practice": _figure(contest.rules, [one.reward for one in practice]),
            "unfinished": sum(not one.over for one in games.values()),
            "ended_early": sum(one.failed is not None for one in games.values()),
        }

    async def _without_luck(self, contest: Contest, games: dict[int, Entry]) -> Estimate:
        if contest.rules.series_to:
            raise FanTanError("it is only for single deals")
        if len(games) < 2:
            raise FanTanError("it needs two games")
        known = self._estimates.get(contest)
        if not known or known[0] != len(games):
            latest = next(iter(games.values()))
            opponents = await opponents_to_model(self._room.roster, latest)
            if not opponents:
                raise FanTanError("it needs opponents that are bots or networks, with no search")
            for agent, (name, digest) in zip(opponents, latest.opponents, strict=True):
                if digest and agent.sha256 != digest:
                    raise FanTanError(f"{name} has changed since these games")
            found = await self._lane.run(self._estimate, opponents, list(games))
            known = self._estimates[contest] = len(games), found
        return known[1]

    def _estimate(self, opponents: list[Player], numbers: list[int]) -> Estimate:
        sessions = [self._room.folder.open(number).session for number in sorted(numbers)]
        games, seats = Games.of(one.game for one in sessions), [one.person for one in sessions]
        return luck_free(games, np.array(seats), opponents).reward


def _counted(games: dict[int, Entry]) -> dict[int, Entry]:
    return {n: one for n, one in games.items() if one.reward is not None and not one.aids}


def _figure(rules: Rules, rewards: list[float | None]) -> Json | None:
    """A mean, with an interval if the results differ enough to give one."""
    values = np.array(rewards, float)
    if not len(values):
        return None
    if all_alike(values):
        return {"mean": values.mean()}
    return dataclasses.asdict(estimate(values, limits.return_bounds(rules)))


def _against(entry: Entry) -> str:
    names = [f"{name} ({sha[:6]})" if sha else name for name, sha in entry.opponents]
    return names[0] if len(set(names)) == 1 else ", ".join(names)


def _listed(number: int, entry: Entry) -> Json:
    return {
        "game": number,
        "agents": ", ".join(dict.fromkeys(filter(None, entry.players))),
        "rules": summary(entry.rules),
        "watched": None not in entry.players,
        "over": entry.over,
        "failed": entry.failed,
        "aids": entry.aids,
        "unit": entry.rules.reward_mode,
        "reward": entry.reward,
    }
