"""Who an analysis takes the other seats to be, and playing a deal out with them."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.keys import checked_seed, child_key
from fantan_env.game.play_outs import as_one_deal

from ..agent import Agent
from ..loading import load, load_player
from ..statistics import Estimate, estimate

_AT_ONCE = 2048  # shuffles


@dataclasses.dataclass(frozen=True)
class Lineup:
    """An agent for each seat, counted leftward from a viewer."""

    agents: tuple[Agent, ...]

    @classmethod
    def of(cls, rules: Rules, opponents: Any = None, own: Any = None) -> "Lineup":
        """`opponents` is one agent or a list leftward, by default the strongest. `own` plays the
        viewer's seat, and is by default the first of them."""
        others = rules.players - 1
        given = list(opponents) if isinstance(opponents, list | tuple) else [opponents]
        if len(given) not in (1, others):
            raise FanTanError(f"give one opponent or a list of {others}, not {len(given)}")
        first = given[0] if own is None else own
        agents = loaded(rules, [first, *given * (others // len(given))])
        for agent in agents[1:]:
            require_probabilities(agent)
        return cls(tuple(agents))

    @property
    def own(self) -> Agent:
        return self.agents[0]

    @property
    def opponents(self) -> tuple[Agent, ...]:
        return self.agents[1:]

    @property
    def names(self) -> tuple[str, ...]:
        """The opponents' names."""
        return tuple(agent.name for agent in self.opponents)

    @property
    def all_alike(self) -> bool:
        return len(set(self.agents)) == 1

    @property
    def cheap(self) -> bool:
        """Whether the opponents are all bots, whose moves cost next to nothing."""
        return all(agent.bot_style is not None for agent in self.opponents)

    def chances(self, places: Array, observations: Array, masks: Array, actions: Array) -> Array:
        """How likely the agent at each of these places was to take each of these actions."""
        chances = np.empty(len(actions))
        for agent in dict.fromkeys(self.opponents):
            its = np.array([agent is other for other in self.agents])[places]
            rows = slice(None) if its.all() else its
            if its.any():
                odds = odds_of(agent, observations[rows], masks[rows])
                chances[rows] = odds[np.arange(len(odds)), actions[rows]]
        return chances

    def play_out(self, games: Games, viewers: Array, first: Array | None = None) -> Array:
        """What each game's deal would bring its viewer, after any `first` moves."""
        if self.all_alike:
            return games.value_deal(self.own, first)[np.arange(len(games)), viewers]
        values = np.empty(len(games))
        for viewer in np.unique(viewers):
            rows, seated = viewers == viewer, self.agents[-viewer:] + self.agents[:-viewer]
            moves = None if first is None else first[rows]
            values[rows] = games[rows].value_deal(seated, moves)[:, viewer]
        return values

    def par(self, rules: Rules, deals: int, seed: int) -> Estimate:
        """What the viewer's agent expects from a deal, over so many shuffles, each from every seat.

        Where all play alike and the rewards sum to zero, that is exactly 0 and nothing is played.
        """
        if self.all_alike and unit_of(rules) != "points":
            return Estimate(0.0, 0.0, 0.0)
        values = []
        for start in range(0, deals, _AT_ONCE):
            key = child_key(child_key(checked_seed(seed), -1), start)
            games = Games(min(_AT_ONCE, deals - start), seed=key, rules=rules)
            if self.all_alike:
                values.append(games.value_deal(self.own).mean(axis=1))
            else:
                seats = np.indices((rules.players, len(games)))[0]
                values.append(np.mean([self.play_out(games, seat) for seat in seats], axis=0))
        return estimate(np.concatenate(values))


def unit_of(rules: Rules) -> str:
    """The reward in which a deal is valued."""
    return as_one_deal(rules).reward_mode


def loaded(rules: Rules, given: Sequence[Any]) -> list[Agent]:
    """These agents, with `None` for the strongest. One that is given twice is loaded once."""
    names = [one if isinstance(one, str | os.PathLike) else id(one) for one in given]
    agents = {
        name: strongest(rules) if one is None else load_player(one, rules=rules)
        for name, one in dict(zip(names, given, strict=True)).items()
    }
    return [agents[name] for name in names]


def require_probabilities(agent: Agent) -> None:
    if not agent.knows_probabilities:
        raise FanTanError(
            f"{agent.name} cannot say how likely its moves are, which analysis and luck-free "
            "figures need of an opponent or a judge; use a bot, a network, or an agent with a "
            "probabilities(observations, masks) method"
        )


def odds_of(agent: Agent, observations: Array, masks: Array) -> Array:
    return agent.chances(observations, masks) if len(masks) else np.zeros(masks.shape)


def strongest(rules: Rules) -> Agent:
    """The strongest built-in agent that plays these rules and knows its probabilities."""
    try:
        return load("expert", rules=rules)
    except FanTanError:
        return load("heuristic", rules=rules)
