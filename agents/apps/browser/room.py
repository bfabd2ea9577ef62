"""The games being played: starting them, making moves, and saying how each stands."""

import asyncio
import collections
import contextlib
import dataclasses
import sys
import weakref
from collections.abc import AsyncIterator, Sequence

from fantan_env import PASS, FanTanError, Game, IllegalMoveError, Rules
from fantan_env.errors import whole_number
from fantan_env.game.keys import checked_seed

from ...analysis.reviews import players_in
from ...support.console import printable
from ...support.user_code import described
from ..hosted_game import Session, Sitting, price_of_a_pass
from .executor import Executor
from .frames import Json, frame_of, ledger_of, moves_of, refusals, setting_of
from .roster import Roster, is_built_in
from .rule_text import keywords_of, summary
from .saving import CHANGED_AGENT, RETRY, SEED, TAKE_BACK, Entry, Folder, SavedGame

PATIENCE = 300.0  # seconds for an agent's move

_MOST_IN_MEMORY = 128


class NoSuchGameError(FanTanError):
    pass


class StaleError(FanTanError):
    """A request that was made from a position that has gone."""


class Room:
    """Each change is made on a copy, saved, and only then shown. So one that fails changes nothing.

    The opponents' replies are one change, so no response tells how long any of them took.
    """

    def __init__(self, folder: Folder, roster: Roster, patience: float = PATIENCE) -> None:
        self.folder, self.roster, self._patience = folder, roster, patience
        self._tables: collections.OrderedDict[int, SavedGame] = collections.OrderedDict()
        self._locks: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()
        self._going_on: dict[tuple[int, int], asyncio.Task[Json]] = {}
        # The opponents of finished games, who go on to the next one with what they have learned.
        self._sittings: dict[tuple[Rules, tuple[str | None, ...]], Sitting] = {}
        self._disk = Executor(4)

    async def start(self, rules: Rules, players: Sequence[object], seed: int | None) -> Json:
        names = tuple(None if one is None else self.roster.checked(one) for one in players)
        session = Session(rules, names, checked_seed(seed))
        # A seed may repeat a shuffle that the last game's opponents have been shown.
        if seed is None and (sitting := self._sittings.pop((rules, names), None)):
            session.sitting = Sitting(sitting.driver)
        return await self._begin(session, () if seed is None else (SEED,))

    async def retry(self, record: str, deal: int, turn: int, seat: int) -> Json:
        """A practice game from a record, after `turn` moves of a deal, with the person in `seat`.

        Each other seat goes to a fresh copy of the agent that the record names, if it is on offer.
        """
        positions = await self._disk.run(_positions_of, record, deal)
        position = positions[whole_number("turn", turn, 0, len(positions) - 1)]
        if position.winner is not None:
            raise IllegalMoveError("the deal is over there, so choose an earlier turn")
        rules = position.rules
        whole_number("seat", seat, 0, rules.players - 1)
        names = [
            None if place == seat else await self.roster.stand_in(name, rules)
            for place, name in enumerate(players_in(record, rules))
        ]
        moves = [action for _, action in position.moves]
        opening = positions[0].record()
        session = await self._disk.run(Session, rules, names, checked_seed(None), moves, opening)
        return await self._begin(session, (RETRY,))

    async def _begin(self, session: Session, aids: tuple[str, ...]) -> Json:
        entry = Entry(session.rules, session.players, await self._digests(session), aids=aids)
        return state_of(await self._keep(SavedGame(self.folder.claim(), entry, session)))

    async def _digests(self, session: Session) -> tuple[str | None, ...]:
        digests: dict[str | None, str | None] = {}
        for name in filter(None, session.players):
            agent = (await self.roster.loaded(name, session.rules)).agent
            with_neighbours = agent.source and agent.source.sha256
            digests[name] = None if is_built_in(name) else with_neighbours or agent.sha256
        return tuple(map(digests.get, session.players))

    async def table(self, number: int) -> SavedGame:
        if number in self.folder.damaged:
            raise FanTanError(self.folder.damaged[number])
        if number not in self.folder.entries:
            raise NoSuchGameError(f"there is no game {number} here")
        while not (table := self._tables.get(number)):
            known = self.folder.entries[number]
            opened = await self._disk.run(self.folder.open, number)
            if self.folder.entries[number] is known:  # or else it was changed meanwhile
                self._remember(self._tables.get(number, opened))
        return table

    async def earlier(self, number: int, step: int) -> Json:
        """How a game between agents stood at an earlier step. Nothing changes."""
        table = await self.table(number)
        if table.session.person is not None:
            raise IllegalMoveError("only a game between agents can be stepped through")
        whole_number("step", step, 0, table.session.step)
        session = await self._disk.run(table.session.rewound, step)
        return state_of(table.at(session)) | {"at": table.entry.revision}

    async def play(self, number: int, at: int, move: str) -> Json:
        """The person's move."""
        async with self._changing(number, at) as table:
            session = table.session.copy()
            require_turn(table)
            await self._digests(session)  # An agent that is not on offer is refused, not failed.
            ended = session.play(session.rules.action(move))
            return state_of(await self._played(table.at(session), ended))

    async def go_on(self, number: int, at: int) -> Json:
        """The moves up to the person's next turn, or one move if agents hold every seat.

        A page that is reloaded while they think waits for the same answer.
        """
        key = number, at
        if key not in self._going_on:
            self._going_on[key] = asyncio.create_task(self._go_on(number, at))
            self._going_on[key].add_done_callback(lambda _: self._going_on.pop(key))
        return await self._going_on[key]

    async def deal_next(self, number: int, at: int) -> Json:
        async with self._changing(number, at) as table:
            session = table.session.copy()
            session.deal_next()
            return state_of(await self._keep(table.at(session)))

    async def take_back(self, number: int, at: int) -> Json:
        """A result that has been counted stands, and the game goes on under a new number."""
        async with self._changing(number, at, even_if_over=True) as table:
            earlier = await self._disk.run(table.session.taken_back)
            if table.entry.over and not table.entry.aids:
                table = dataclasses.replace(table, number=self.folder.claim())
            return state_of(await self._keep(table.at(earlier).aided(TAKE_BACK)))

    async def aid(self, number: int, at: int, aid: str) -> SavedGame:
        """Note that the person, who is to move, has had help."""
        async with self._changing(number, at) as table:
            require_turn(table)
            return table if aid in table.entry.aids else await self._keep(table.aided(aid))

    async def _go_on(self, number: int, at: int) -> Json:
        async with self._changing(number, at) as table:
            if status_of(table) != "waiting":
                raise IllegalMoveError("no agent is to move")
            session = table.session.copy()
            if (digests := await self._digests(session)) != table.entry.sha256:
                entry = dataclasses.replace(table.entry, sha256=digests)
                table = dataclasses.replace(table, entry=entry).aided(CHANGED_AGENT)
            frames: list[Json] = []
            while True:
                name, action = session.players[session.game.seat], PASS
                if name is not None:
                    try:
                        await self.roster.ready(session, self._patience)
                        action = await self.roster.next_move(name, session, self._patience)
                    except Exception as error:
                        self._report(number, name, error)
                        return state_of(await self._keep(table.at(session, failed=name)), frames)
                ended = session.play(action)
                if ended or session.person in (None, session.game.seat):
                    return state_of(await self._played(table.at(session), ended), frames)
                frames.append(frame_of(session.game, session.person))

    async def _played(self, table: SavedGame, deal_ended: bool) -> SavedGame:
        """Keep a table after some moves, and tell its agents of any deal that those ended."""
        session = (await self._keep(table)).session
        if not deal_ended:
            return table
        try:
            await self.roster.ready(session, self._patience)
        except Exception as error:
            learners = [one.name for one in session.learners]
            name = next((one for one in learners if str(error).startswith(one)), "an opponent")
            self._report(table.number, name, error)
            return table if session.game.over else await self._keep(table.at(session, failed=name))
        if session.game.over and session.learners:
            self._sittings[session.rules, session.players] = session.sitting
            if len(self._sittings) > _MOST_IN_MEMORY:
                del self._sittings[next(iter(self._sittings))]
        return table

    def _report(self, number: int, name: str, error: Exception) -> None:
        """The cause goes to the terminal, not to the page: it may hold a path or a key."""
        cause = str(error) if isinstance(error, FanTanError) else f"{name}: {described(error)}"
        if isinstance(error, TimeoutError):
            cause = f"{name} made no move in {self._patience:g} seconds; see --patience"
        print(f"Game {number} has ended early: {printable(cause)}", file=sys.stderr, flush=True)

    @contextlib.asynccontextmanager
    async def _changing(
        self, number: int, at: int, even_if_over: bool = False
    ) -> AsyncIterator[SavedGame]:
        lock = self._locks.setdefault(number, asyncio.Lock())
        async with lock:
            table = await self.table(number)
            if at != table.entry.revision:
                raise StaleError(
                    "the game has moved on since that position, so nothing was changed"
                )
            if table.entry.failed or (table.entry.over and not even_if_over):
                raise IllegalMoveError("the game is over")
            yield table

    async def _keep(self, table: SavedGame) -> SavedGame:
        await self._disk.run(self.folder.save, table)
        self.folder.entries[table.number] = table.entry
        self._remember(table)
        return table

    def _remember(self, table: SavedGame) -> None:
        self._tables[table.number] = table
        self._tables.move_to_end(table.number)
        if len(self._tables) > _MOST_IN_MEMORY:
            self._tables.popitem(last=False)


def _positions_of(record: str, deal: int) -> list[Game]:
    if positions := [game for game in Game.replay(record) if game.deal == deal]:
        return positions
    raise FanTanError(f"the record has no deal {deal}")


def status_of(table: SavedGame) -> str:
    session = table.session
    if table.entry.over:
        return "failed" if table.entry.failed else "over"
    if session.between_deals:
        return "between_deals"
    can_play = session.game.seat == session.person and session.game.legal_actions() != [PASS]
    return "your_move" if can_play else "waiting"


def require_turn(table: SavedGame) -> None:
    session = table.session
    if session.between_deals or session.game.seat != session.person:
        raise IllegalMoveError("it is not your turn")


def state_of(table: SavedGame, on_the_way: Sequence[Json] = ()) -> Json:
    """All that the page is told of a game. Until a deal ends, it is what the person can see."""
    session, entry, status = table.session, table.entry, status_of(table)
    game, yours = session.game, status == "your_move"
    legal = game.legal_actions() if yours else []
    return {
        "game": table.number,
        "at": entry.revision,
        "step": session.step,
        "status": status,
        "setting": setting_of(session.rules),
        "rules": keywords_of(session.rules),
        "summary": summary(session.rules),
        "players": session.players,
        "you": session.person,
        "frames": [*on_the_way, frame_of(game, session.person)],
        "moves": moves_of(game),
        "legal": [session.rules.name(action) for action in legal],
        "refusals": refusals(game) if yours else {},
        "price_of_a_pass": price_of_a_pass(session.rules) if PASS in legal else None,
        "can_take_back": session.can_take_back and not entry.failed,
        "has_record": entry.over
        or session.person is None
        or game.deal > 1
        or session.between_deals,
        "aids": entry.aids,
        "ledger": ledger_of(game),
        "failed": entry.failed,
        # JavaScript would round a number.
        "seed": str(session.seed) if entry.over and not session.opening else None,
    }
