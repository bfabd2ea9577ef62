"""The games being played: starting them and making moves. Each change gives the page's state."""

import asyncio
import contextlib
import sys
import weakref
from collections.abc import AsyncIterator, Sequence

from fantan_env import FanTanError, IllegalMoveError, Rules
from fantan_env.errors import whole_number
from fantan_env.game.keys import checked_seed

from ...analysis.reviews import players_in
from ...support.console import printable
from ...support.user_code import described
from ..hosted_game import HostedGame
from .memory import Memory
from .offered_agents import OfferedAgents, keep_recent
from .page_data import Json, frame_of, state_of
from .replays import positions_of
from .saved_games import CHANGED_AGENT, RETRY, SEED, TAKE_BACK, GameHeader, GamesFolder, SavedGame
from .threads import DaemonThreads

_MOST_OPEN = 128


class NoSuchGameError(FanTanError):
    pass


class LiveGames:
    """Each change is made on a copy, saved, and only then shown. So one that fails changes nothing.

    A change names the revision that it was asked `at`. The opponents' replies are one change, so
    no response tells how long any of them took.
    """

    def __init__(self, folder: GamesFolder, agents: OfferedAgents) -> None:
        self.folder, self.agents, self._replaying = folder, agents, DaemonThreads(4)
        self._memory = Memory(folder, agents)
        saved = (name for _, one in sorted(folder.headers.items()) for name in one.players if name)
        agents.learn_spellings(dict.fromkeys(saved))
        self._open: dict[int, SavedGame] = {}
        self._locks: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()
        self._going_on: dict[tuple[int, int], asyncio.Task[Json]] = {}

    async def start(self, rules: Rules, players: Sequence[object], seed: int | None) -> Json:
        names = tuple(None if one is None else self.agents.checked(one) for one in players)
        hosted = HostedGame(rules, names, checked_seed(seed))
        return await self._begin(hosted, () if seed is None else (SEED,))

    async def retry(self, record: str, deal: int = 1, turn: int = 0, seat: int = 0) -> Json:
        """A practice game from a record, after `turn` moves of a deal, with the person in `seat`.

        Each other seat goes to a fresh copy of the agent that the record names, if it is on offer.
        """
        positions = await self._replaying.run(positions_of, record, deal)
        position = positions[whole_number("turn", turn, 0, len(positions) - 1)]
        if position.winner is not None:
            raise IllegalMoveError("the deal is over there, so choose an earlier turn")
        rules = position.rules
        whole_number("seat", seat, 0, rules.players - 1)
        names = [
            None if place == seat else await self.agents.stand_in(name, rules)
            for place, name in enumerate(players_in(record, rules))
        ]
        moves, opening = [action for _, action in position.moves], positions[0].record()
        hosted = await self._replaying.run(
            HostedGame, rules, names, checked_seed(None), moves, opening
        )
        return await self._begin(hosted, (RETRY,))

    async def _begin(self, hosted: HostedGame, aids: tuple[str, ...]) -> Json:
        digests = await self.agents.digests(hosted.players, hosted.rules)
        header = GameHeader(hosted.rules, hosted.players, digests, hosted.seed, aids=aids)
        return state_of(await self._keep(SavedGame(self.folder.claim(), header, hosted)))

    async def find(self, number: int) -> SavedGame:
        if number not in self.folder.headers and number not in self.folder.damaged:
            raise NoSuchGameError(f"there is no game {number} here")
        while number not in self._open:
            opened = await self.folder.open(number)
            # It may have been changed or opened meanwhile.
            if self.folder.headers.get(number) == opened.header and number not in self._open:
                keep_recent(self._open, number, opened, _MOST_OPEN)
        return self._open[number]

    async def state(self, number: int, step: int | None = None) -> Json:
        """How a game stands, or how one between agents stood at an earlier step."""
        saved = await self.find(number)
        if step is None:
            return state_of(saved)
        if saved.hosted.person is not None:
            raise IllegalMoveError("only a game between agents can be stepped through")
        whole_number("step", step, 0, saved.hosted.step)
        earlier = await self._replaying.run(saved.hosted.rewound, step)
        return state_of(saved.at(earlier)) | {"at": saved.header.revision}

    async def play(self, number: int, at: int, move: str) -> Json:
        """The person's move."""
        async with self._changing(number, at) as (saved, hosted):
            _require_persons_turn(hosted)
            ended = hosted.play(hosted.rules.action(move))
            return state_of(await self._played(saved.at(hosted), ended))

    async def deal_next(self, number: int, at: int) -> Json:
        async with self._changing(number, at) as (saved, hosted):
            hosted.deal_next()
            return state_of(await self._keep(saved.at(hosted)))

    async def take_back(self, number: int, at: int) -> Json:
        """A result that has been counted stands, and the game goes on under a new number."""
        async with self._changing(number, at, even_if_over=True) as (saved, hosted):
            earlier = await self._replaying.run(hosted.taken_back)
            if saved.header.over and not saved.header.aids:
                saved = saved._replace(number=self.folder.claim())
            return state_of(await self._keep(saved.at(earlier).aided(TAKE_BACK)))

    async def aid(self, number: int, at: int, aid: str) -> SavedGame:
        """Note that the person, who is to move, has had help."""
        async with self._changing(number, at) as (saved, hosted):
            _require_persons_turn(hosted)
            return saved if aid in saved.header.aids else await self._keep(saved.aided(aid))

    async def go_on(self, number: int, at: int) -> Json:
        """The moves up to the person's next turn, or one move if agents hold every seat.

        A page that is reloaded while they think waits for the same answer.
        """
        key = number, at
        if key not in self._going_on:
            self._going_on[key] = asyncio.create_task(self._go_on(number, at))
            self._going_on[key].add_done_callback(lambda _: self._going_on.pop(key))
        return await self._going_on[key]

    async def _go_on(self, number: int, at: int) -> Json:
        async with self._changing(number, at) as (saved, hosted):
            if saved.status != "waiting":
                raise IllegalMoveError("no agent is to move")
            digests = await self.agents.digests(hosted.players, hosted.rules)
            if digests != saved.header.sha256:
                saved = saved.with_header(sha256=digests).aided(CHANGED_AGENT)
            if failed := await self._failing_to_get_ready(saved):
                return state_of(await self._keep(saved.at(hosted, failed)))
            frames: list[Json] = []
            while True:
                try:
                    action = await self.agents.next_move(hosted)
                except Exception as error:
                    self._report(saved, name := hosted.names[hosted.game.seat], error)
                    return state_of(await self._keep(saved.at(hosted, failed=name)), frames)
                ended = hosted.play(action)
                if ended or hosted.person in (None, hosted.game.seat):
                    return state_of(await self._played(saved.at(hosted), ended), frames)
                frames.append(frame_of(hosted.game, hosted.person))

    async def _played(self, saved: SavedGame, deal_ended: bool) -> SavedGame:
        """Keep a game after some moves, and tell its agents of any deal that those ended."""
        await self._keep(saved)
        failed = await self._failing_to_get_ready(saved) if deal_ended else None
        if failed and not saved.header.over:
            return await self._keep(saved.at(saved.hosted, failed))
        return saved

    async def _failing_to_get_ready(self, saved: SavedGame) -> str | None:
        """Seat a game's agents and show them the finished deals. Names any that fails."""
        try:
            await self._memory.ready(saved)
        except Exception as error:
            named = (one for one in saved.header.players if one and f" {one} " in f" {error}")
            self._report(saved, name := next(named, "an agent that learns"), error)
            return name
        return None

    def _report(self, saved: SavedGame, name: str, error: Exception) -> None:
        """The cause goes to the terminal, not to the page: it may hold a path or a key."""
        cause = str(error) if isinstance(error, FanTanError) else f"{name}: {described(error)}"
        if isinstance(error, TimeoutError):
            cause = f"{name} gave no answer in {self.agents.patience:g} seconds; see --patience"
        outcome = "is not remembered" if saved.header.over else "has ended early"
        print(f"Game {saved.number} {outcome}: {printable(cause)}", file=sys.stderr, flush=True)

    @contextlib.asynccontextmanager
    async def _changing(
        self, number: int, at: int, even_if_over: bool = False
    ) -> AsyncIterator[tuple[SavedGame, HostedGame]]:
        """Gives a game as it is saved and a copy to change, to one request at a time."""
        async with self._locks.setdefault(number, asyncio.Lock()):
            saved = await self.find(number)
            header = saved.header
            if at != header.revision:
                raise IllegalMoveError(
                    "the game has moved on since that position, so nothing was changed"
                )
            if header.failed or (header.over and not even_if_over):
                raise IllegalMoveError("the game is over")
            # An agent that is not on offer is refused here, so that it does not fail the game.
            await self.agents.digests(header.players, header.rules)
            yield saved, saved.hosted.copy()

    async def _keep(self, saved: SavedGame) -> SavedGame:
        await self.folder.save(saved)
        keep_recent(self._open, saved.number, saved, _MOST_OPEN)
        return saved


def _require_persons_turn(hosted: HostedGame) -> None:
    if hosted.between_deals or hosted.game.seat != hosted.person:
        raise IllegalMoveError("it is not your turn")
