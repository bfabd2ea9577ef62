"""The agents that the browser may choose among, each with threads of its own."""

import asyncio
import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fantan_env import FanTanError, Rules

from ...agent import Player
from ...loading import load_player
from ...loading.spec import BUILT_IN, FULL_NAMES, Kind, parse
from ...players.experts import EXPERTS
from ..hosted_game import HostedGame
from .page_data import Json, setting_of
from .rule_text import summary
from .threads import DaemonThreads, Result

PATIENCE = 300.0  # seconds for an agent's move

_MOST_LOADED = 64
_THREADS_EACH = 4
_TRAITS = {
    "bluffs": "bluffs: it often pays the fine and passes when it could play, so most turns may be "
    "passes, and a pass says little about its hand.",
    "learns": "learns: it is shown every hand once a deal ends, and adapts to how you play over a "
    "series, and over your finished games at this table. With a seed, it starts afresh.",
}

_catching_warnings = threading.Lock()


class _Loaded(NamedTuple):
    agent: Player
    caution: str = ""  # a warning that loading gave
    bluffs: bool = False  # known only of the built-in agents


class OfferedAgents:
    """The built-in agents, and those `named` on the command line.

    A name from the browser is only looked up, since even to parse it would touch the disk.
    """

    def __init__(
        self, named: Sequence[str] = (), allow_pickle: bool = False, patience: float = PATIENCE
    ) -> None:
        self.patience, self._allow_pickle = patience, allow_pickle
        # One name for all the ways to write an agent, such as `runs/demo` and `./runs/demo/`.
        self.spellings: dict[str | None, str] = {}
        self._by_place: dict[object, str] = {}
        self.learn_spellings([*named, *BUILT_IN, *FULL_NAMES])
        self.names = list(dict.fromkeys(self.spellings.values()))
        self._loaded: dict[tuple[str, Rules], _Loaded] = {}
        self._threads: dict[tuple[str, str], DaemonThreads] = {}

    def learn_spellings(self, names: Iterable[str]) -> None:
        """Take in names from the command line or the folder. This puts none on offer."""
        for name in names:
            with contextlib.suppress(FanTanError, OSError):  # A saved name may lead nowhere now.
                spec = parse(name)
                is_path = spec.kind not in (Kind.BUILT_IN, Kind.ENDPOINT)
                place = os.path.abspath(spec.agent) if is_path else spec.built_in or spec.agent
                first = self._by_place.setdefault((place, spec.network, spec.worlds), spec.name)
                self.spellings[name] = self.spellings[spec.name] = first

    def spelled(self, names: Iterable[str | None]) -> tuple[str | None, ...]:
        return tuple(self.spellings.get(name, name) for name in names)

    def checked(self, name: object) -> str:
        """An agent's full name, if it is on offer."""
        if isinstance(name, str) and self.spellings.get(name) in self.names:
            return self.spellings[name]
        advice = "choose a built-in agent, or name it with --against when you start the server"
        bare, _, version = str(name).partition("-v")
        if version.isdecimal() and (latest := BUILT_IN.get(bare)):
            advice = f"this release lacks that version, so start a new game against {latest}"
        raise FanTanError(f"{name!r:.60} is not on offer here: {advice}")

    async def offer(self, rules: Rules) -> Json:
        """Each agent, with what to expect of it, or the reason that it cannot play these rules."""

        async def one(name: str) -> Json:
            try:
                agent, caution, bluffs = await self._get(name, rules)
            except FanTanError as error:
                return {"name": name, "available": False, "traits": [], "note": str(error)}
            traits = [word for word, has in (("bluffs", bluffs), ("learns", agent.learns)) if has]
            note = " ".join([*(f"{name} {_TRAITS[word]}" for word in traits), caution]).strip()
            return {"name": name, "available": True, "traits": traits, "note": note}

        agents = await asyncio.gather(*map(one, self.names))
        return {"agents": agents, "usual": await self._usual(rules), "setting": setting_of(rules)}

    async def stand_in(self, name: str, rules: Rules) -> str:
        """This agent if it is on offer for these rules, or else the usual one."""
        with contextlib.suppress(FanTanError):
            await self._get(name, rules)
            return self.checked(name)
        return await self._usual(rules)

    async def _usual(self, rules: Rules) -> str:
        """The strongest agent that answers at once, and plays a card whenever it can."""
        for name in (BUILT_IN["expert"], "expert-v1"):
            with contextlib.suppress(FanTanError):
                if not (await self._get(name, rules)).bluffs:
                    return name
        return BUILT_IN["heuristic"]

    async def modelled(self, name: str | None, rules: Rules) -> Player | None:
        """This agent, if it is on offer and can be asked thousands of questions at once."""
        with contextlib.suppress(FanTanError):
            agent = (await self._get(name, rules)).agent
            if agent.knows_probabilities and agent.thread_safe and not (agent.slow or agent.learns):
                return agent
        return None

    async def digests(self, names: Sequence[str | None], rules: Rules) -> tuple[str | None, ...]:
        """The hash of each agent's files. An agent that is not on offer is refused."""
        digests: dict[str | None, str | None] = {}
        for name in filter(None, names):
            agent = (await self._get(name, rules)).agent
            with_neighbours = agent.source and agent.source.sha256
            digests[name] = None if name in FULL_NAMES else with_neighbours or agent.sha256
        return tuple(map(digests.get, names))

    async def lineup(self, hosted: HostedGame) -> list[Player | None]:
        names, rules = hosted.players, hosted.rules
        return [(await self._get(name, rules)).agent if name else None for name in names]

    async def with_learners(
        self, hosted: HostedGame, work: Callable[..., None], *given: Any
    ) -> None:
        """Do some work on a game's agents that learn, on the thread of one that needs its own."""
        seats = zip(hosted.players, await self.lineup(hosted), strict=True)
        learners = [(name, agent) for name, agent in seats if agent and agent.learns]
        name, agent = min(learners, key=lambda learner: learner[1].thread_safe)
        await self._ask(name, agent, work, *given)

    async def next_move(self, hosted: HostedGame) -> int:
        name, agent = hosted.players[hosted.game.seat], hosted.thinker
        return await self._ask(name, agent, hosted.next_move) if agent else hosted.next_move()

    async def _ask(
        self, name: str | None, agent: Player, work: Callable[..., Result], *given: Any
    ) -> Result:
        name, width = self.checked(name), _THREADS_EACH if agent.thread_safe else 1
        threads = self._threads.setdefault((name, "move"), DaemonThreads(width))
        try:
            return await threads.run(work, *given, patience=self.patience)
        except TimeoutError:  # That instance is still busy, so later games get a new one.
            self._loaded.pop((name, agent.rules), None)
            raise

    async def _get(self, name: str | None, rules: Rules) -> _Loaded:
        """One agent serves every game under these rules, since each seat copies one that learns."""
        key = self.checked(name), rules
        threads = self._threads.setdefault((key[0], "load"), DaemonThreads(1))
        found = self._loaded.get(key) or await threads.run(self._load, *key)
        keep_recent(self._loaded, key, self._loaded.get(key, found), _MOST_LOADED)
        return self._loaded[key]

    def _load(self, name: str, rules: Rules) -> _Loaded:
        if name not in FULL_NAMES:
            return _Loaded(load_player(name, rules=rules, allow_pickle=self._allow_pickle))
        with _catching_warnings, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            agent = load_player(name, rules=rules)
        cautions = [str(one.message) for one in caught if issubclass(one.category, UserWarning)]
        caution = " ".join(dict.fromkeys(cautions))
        for quoted in (rules, *EXPERTS["v2"].values()):  # It was worded for programmers.
            caution = caution.replace(repr(quoted), summary(quoted))
        return _Loaded(agent, caution, bluffs=agent.expert == ("v2", "fines"))


def keep_recent(recent: dict[Any, Any], key: object, value: object, most: int) -> None:
    """Put a value last in a dict, and drop the first if that makes too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
