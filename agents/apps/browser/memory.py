"""What the agents that learn remember: the folder's finished games at the same table, in order."""

import itertools
import sys

from fantan_env import Rules
from fantan_env.errors import PolicyError

from ...support.console import printable
from ..hosted_game import HostedGame, Sitting
from .offered_agents import OfferedAgents, keep_recent
from .saved_games import RETRY, SEED, GameHeader, GamesFolder, SavedGame

_MOST_KEPT = 16


class Memory:
    """Only the folder decides what they are shown. Agents are kept to save showing it all again."""

    def __init__(self, folder: GamesFolder, agents: OfferedAgents) -> None:
        self._folder, self._agents = folder, agents
        self._kept: dict[object, Sitting] = {}

    async def ready(self, saved: SavedGame) -> None:
        """Seat a game's agents, and show those that learn all that has gone before."""
        hosted, table = saved.hosted, self._table_of(saved.header)
        lineup = await self._agents.lineup(hosted)
        if not any(one and one.learns for one in lineup):
            return hosted.seat(lineup)
        if hosted.sitting.earlier is None:
            due = self._earlier_games(saved)
            known = self._take_over(hosted, table, due)
            await self._agents.with_learners(hosted, hosted.seat, lineup)
            for number, _ in due[known:]:
                await self._recall(hosted, number)
            hosted.sitting.earlier = due
        await self._agents.with_learners(hosted, hosted.tell)
        is_drawn = any(one and one.is_population for one in lineup)  # afresh, for each game
        if saved.header.over and not (is_drawn or _may_repeat_a_shuffle(saved.header)):
            shown = (*hosted.sitting.earlier, (saved.number, saved.header.revision))
            keep_recent(self._kept, table, Sitting(hosted.sitting.driver, 0, shown), _MOST_KEPT)
        return None

    async def _recall(self, hosted: HostedGame, number: int) -> None:
        """An exception over one earlier game must not end every later one."""
        for earlier in await self._folder.open_all([number]):
            try:
                await self._agents.with_learners(hosted, hosted.tell_of, earlier.hosted)
            except PolicyError as error:
                print(printable(f"Game {number} is not remembered: {error}"), file=sys.stderr)

    def _earlier_games(self, saved: SavedGame) -> tuple[tuple[int, int], ...]:
        """The number and revision of each game to be shown, none of which has this one's shuffle.

        A shuffle is drawn for the first game with its seed, and only later games can repeat it. So
        the list ends before that first game: this one, or the one from which it was taken back.
        """
        header, table = saved.header, self._table_of(saved.header)
        if _may_repeat_a_shuffle(header):
            return ()
        in_order = sorted(self._folder.headers.items())
        return tuple(
            (number, one.revision)
            for number, one in itertools.takewhile(lambda it: it[1].seed != header.seed, in_order)
            if one.over and not one.failed and RETRY not in one.aids
            if self._table_of(one) == table
        )

    def _take_over(self, hosted: HostedGame, table: object, due: tuple[object, ...]) -> int:
        """Seat the kept agents, if they know only the first of these games. Gives how many."""
        kept = self._kept.get(table)
        if not (kept and kept.earlier and kept.earlier == due[: len(kept.earlier)]):
            return 0
        hosted.sitting.driver = self._kept.pop(table).driver
        return len(kept.earlier)

    def _table_of(self, header: GameHeader) -> tuple[Rules, tuple[str | None, ...]]:
        return header.rules, self._agents.spelled(header.players)


def _may_repeat_a_shuffle(header: GameHeader) -> bool:
    return SEED in header.aids or RETRY in header.aids
