"""The agents that the browser may choose among, each with threads of its own."""

import asyncio
import collections
import contextlib
import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fantan_env import FanTanError, Rules

from ...agent import Player
from ...loading import load_player
from ...loading.spec import BUILT_IN, parse
from ...players.experts import EXPERTS, game_for
from ..hosted_game import Session
from .executor import Executor, Result
from .frames import Json
from .rule_text import in_words

_MOST_LOADED = 64
_THREADS_EACH = 4

_STRONGEST_FIRST = (BUILT_IN["expert"], "expert-v1", BUILT_IN["heuristic"])
_BUILT_ON_V2 = ("expert-v2", "search-v2", "adaptive-v1")
_TRAITS = {
    "bluffs": "bluffs: it often pays the fine and passes when it could play, so most turns may be "
    "passes, and a pass says little about its hand.",
    "learns": "learns: it is shown every hand once a deal ends, and adapts to how you play over a "
    "series, or over games in a row.",
}

_catching_warnings = threading.Lock()


class Loaded(NamedTuple):
    agent: Player
    caution: str = ""  # a warning that loading gave
    bluffs: bool = False  # known only of the built-in agents


class Roster:
    """The built-in agents, and those `named` on the command line. No other name reaches `load`."""

    def __init__(self, named: Sequence[str] = (), allow_pickle: bool = False) -> None:
        self._spellings: dict[str, str] = {}
        for name in (parse(one).name for one in named):
            self._spellings.setdefault(identity_of(name), name)
        self.named = list(self._spellings.values())
        self.names = list(dict.fromkeys([*self.named, *BUILT_IN.values(), *_STRONGEST_FIRST]))
        self._allow_pickle = allow_pickle
        self._loaded: collections.OrderedDict[tuple[str, Rules], Loaded] = collections.OrderedDict()
        self._executors: dict[tuple[str, str], Executor] = {}

    def checked(self, name: object) -> str:
        """An agent's full name, if it is on offer."""
        if isinstance(name, str) and is_built_in(name):
            return BUILT_IN.get(name, name)
        if isinstance(name, str) and name and identity_of(name) in self._spellings:
            return self._spellings[identity_of(name)]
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
        """Each agent, with what to expect of it, or the reason that it cannot play these rules."""

        async def one(name: str) -> Json:
            try:
                agent, caution, bluffs = await self.loaded(name, rules)
            except FanTanError as error:
                return {"name": name, "available": False, "traits": [], "note": str(error)}
            traits = [word for word, has in (("bluffs", bluffs), ("learns", agent.learns)) if has]
            notes = [*(f"{name} {_TRAITS[word]}" for word in traits), caution]
            note = " ".join(filter(None, notes))
            return {"name": name, "available": True, "traits": traits, "note": note}

        return await asyncio.gather(*map(one, self.names))

    async def usual(self, rules: Rules) -> str:
        """The strongest agent that answers at once, and plays a card whenever it can."""
        for name in _STRONGEST_FIRST[:-1]:
            with contextlib.suppress(FanTanError):
                if not (await self.loaded(name, rules)).bluffs:
                    return name
        return _STRONGEST_FIRST[-1]

    async def stand_in(self, name: str, rules: Rules) -> str:
        """This agent if it is on offer for these rules, or else the usual one."""
        with contextlib.suppress(FanTanError):
            await self.loaded(offered := self.checked(name), rules)
            return offered
        return await self.usual(rules)

    async def next_move(self, name: str, session: Session, patience: float) -> int:
        if not (agent := session.thinker):
            return session.next_move()
        return await self._ask(name, agent, patience, session.next_move)

    async def ready(self, session: Session, patience: float) -> None:
        """Seat a session's agents, and tell those that learn of the deals that have ended."""
        names, rules = session.players, session.rules
        lineup = [(await self.loaded(one, rules)).agent if one else None for one in names]
        learners = [
            (str(name), one) for name, one in zip(names, lineup, strict=True) if one and one.learns
        ]
        if not learners:
            return session.seat(lineup)
        name, agent = min(learners, key=lambda learner: learner[1].thread_safe)
        await self._ask(name, agent, patience, session.seat, lineup)
        return await self._ask(name, agent, patience, session.tell)

    async def _ask(
        self, name: str, agent: Player, patience: float, work: Callable[..., Result], *given: Any
    ) -> Result:
        executor = self._executor(name, "move", _THREADS_EACH if agent.thread_safe else 1)
        try:
            return await executor.run(work, *given, patience=patience)
        except TimeoutError:  # That instance is still busy, so later games get a new one.
            self._loaded.pop((self.checked(name), agent.rules), None)
            raise

    def _executor(self, name: str, purpose: str, width: int) -> Executor:
        return self._executors.setdefault((self.checked(name), purpose), Executor(width))

    def _load(self, name: str, rules: Rules) -> Loaded:
        if not is_built_in(name):
            return Loaded(load_player(name, rules=rules, allow_pickle=self._allow_pickle))
        with _catching_warnings, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            agent = load_player(name, rules=rules)
            bluffs = name in _BUILT_ON_V2 and game_for(name, "v2", rules) == "fines"
        cautions = [str(one.message) for one in caught if issubclass(one.category, UserWarning)]
        caution = in_words(" ".join(dict.fromkeys(cautions)), [rules, *EXPERTS["v2"].values()])
        return Loaded(agent, caution, bluffs)


def identity_of(name: str) -> str:
    """The same for each way to write one path, such as `runs/demo` and `./runs/demo/`."""
    if is_built_in(name) or "://" in name:
        return name
    return os.path.abspath(re.sub(r"[/\\]+(?=[@+])", "", name))


def is_built_in(name: str) -> bool:
    """Whether this is a built-in agent's name, with any version that there has been."""
    bare, _, version = name.partition("-v")
    if bare not in BUILT_IN:
        return False
    latest = int(BUILT_IN[bare].partition("-v")[2])
    return name == bare or version in map(str, range(1, latest + 1))
