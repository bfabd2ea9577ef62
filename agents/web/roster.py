"""The agents that the browser may choose among, each with threads of its own."""

import asyncio
import collections
import contextlib
import threading
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from fantan_env import FanTanError, Rules

from ..agent import Agent
from ..loading import load_player
from ..loading.names import BUILT_IN, full_name
from ..session import Session
from .executor import Executor
from .frames import Json

_MOST_LOADED = 64
_THREADS_EACH = 4
_LAST_RESORT = BUILT_IN["heuristic"]  # It plays any rules.

_catching_warnings = threading.Lock()


class Loaded(NamedTuple):
    agent: Agent
    caution: str = ""  # a warning that loading gave


class Roster:
    """The built-in agents, and those `named` on the command line. No other name reaches `load`."""

    def __init__(self, named: Sequence[str] = (), allow_pickle: bool = False) -> None:
        self.named = list(dict.fromkeys(map(full_name, named)))
        self.names = list(dict.fromkeys([*self.named, *BUILT_IN.values()]))
        self._allow_pickle = allow_pickle
        self._loaded: collections.OrderedDict[tuple[str, Rules], Loaded] = collections.OrderedDict()
        self._executors: dict[tuple[str, str], Executor] = {}

    def checked(self, name: object) -> str:
        """An agent's full name, if it is on offer."""
        if isinstance(name, str) and (name in self.names or is_built_in(name)):
            return BUILT_IN.get(name, name)
        raise FanTanError(
            f"{name!r:.60} is not on offer here: choose a built-in agent, or name it with "
            "--against when you start the server"
        )

    async def loaded(self, name: str, rules: Rules) -> Loaded:
        """One agent serves every game under these rules, since each seat copies one that learns."""
        key = self.checked(name), rules
        found = self._loaded.get(key) or await self._executor(name, "load", 1).run(self._load, *key)
        found = self._loaded.setdefault(key, found)
        self._loaded.move_to_end(key)
        if len(self._loaded) > _MOST_LOADED:
            self._loaded.popitem(last=False)
        return found

    async def offer(self, rules: Rules) -> list[Json]:
        """Each agent, with the reason if it cannot play these rules."""

        async def one(name: str) -> Json:
            try:
                caution = (await self.loaded(name, rules)).caution
            except FanTanError as error:
                return {"name": name, "available": False, "note": str(error)}
            return {"name": name, "available": True, "note": caution}

        return await asyncio.gather(*map(one, self.names))

    async def stand_in(self, name: str | None, rules: Rules) -> str:
        """This agent if it is on offer for these rules, or else the usual opponent."""
        for one in filter(None, (name, BUILT_IN["expert"])):
            with contextlib.suppress(FanTanError):
                await self.loaded(one, rules)
                return self.checked(one)
        return _LAST_RESORT

    async def next_move(self, name: str, session: Session) -> int:
        if not (agent := session.thinker):
            return session.next_move()
        return await self._asking(name, agent).run(session.next_move)

    async def ready(self, session: Session) -> None:
        """Seat a session's agents, and tell those that learn of the deals that have ended."""
        names, rules = session.players, session.rules
        lineup = [(await self.loaded(one, rules)).agent if one else None for one in names]
        learners = [
            (name, one) for name, one in zip(names, lineup, strict=True) if one and one.learns
        ]
        if not learners:
            return session.seat(lineup)
        executor = self._asking(*min(learners, key=lambda learner: learner[1].thread_safe))
        await executor.run(session.seat, lineup)
        return await executor.run(session.tell)

    def _asking(self, name: str | None, agent: Agent) -> Executor:
        return self._executor(str(name), "move", _THREADS_EACH if agent.thread_safe else 1)

    def _executor(self, name: str, purpose: str, width: int) -> Executor:
        return self._executors.setdefault((name, purpose), Executor(width))

    def _load(self, name: str, rules: Rules) -> Loaded:
        if not is_built_in(name):
            return Loaded(load_player(name, rules=rules, allow_pickle=self._allow_pickle))
        with _catching_warnings, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            agent = load_player(name, rules=rules)
        cautions = [str(one.message) for one in caught if issubclass(one.category, UserWarning)]
        return Loaded(agent, " ".join(cautions))


def is_built_in(name: str) -> bool:
    """Whether this is a built-in agent's name, with any version that there has been."""
    bare, _, version = name.partition("-v")
    if bare not in BUILT_IN:
        return False
    latest = int(BUILT_IN[bare].partition("-v")[2])
    return name == bare or version in map(str, range(1, latest + 1))
