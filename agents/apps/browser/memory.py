"""What the agents that learn remember: the folder's finished games at the same table, in order."""

import itertools

from fantan_env import Rules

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
                for game in await self._folder.open_all([number]):
                    await self._agents.with_learners(hosted, hosted.tell_of, game.hosted)
            hosted.sitting.earlier = due
        await self._agents.with_learners(hosted, hosted.tell)
        # A population's members are drawn afresh for each game.
        if saved.header.over and not any(one and one.is_population for one in lineup):
            shown = (*hosted.sitting.earlier, (saved.number, saved.header.revision))
            keep_recent(self._kept, table, Sitting(hosted.sitting.driver, 0, shown), _MOST_KEPT)
        return None

    def _earlier_games(self, saved: SavedGame) -> tuple[tuple[int, int], ...]:
        """Their numbers and revisions. None of them can have had one of this game's shuffles.

        A game with a chosen seed or from a record may repeat any, so it has none. One that was
        taken back after it had counted has the seed of its first number, and stops short of that.
        """
        header, table = saved.header, self._table_of(saved.header)
        if {SEED, RETRY} & {*header.aids}:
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
