"""A small game, walked once and handed to OpenSpiel's C++ solvers.

Those solvers call back into a Python game at every node of every pass. On a copy of the tree in
Gambit's EFG format they never leave C++.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyspiel

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.rules import Rules, resolve_rules

from ..agent import Player, one_hot
from ..loading import load_player
from .game import load_game
from .state import FanTanState

MOST_DEALS = 50_000
MOST_NODES = 2_000_000

# How hard to look for draws in an agent that has no `probabilities`.
_FEWEST_ASKINGS, _FEWEST_ANSWERS = 4, 2000


class _Choice(NamedTuple):
    """An information state with more than one legal action."""

    seat: int
    number: int  # among that seat's, from 1
    observation: Array
    mask: Array


class GameTree:
    """Every deal from one dealer, without the forced turns. `game` is the tree for OpenSpiel.

    The dealer is public and every seat is alike, so other dealers only rotate the seats.
    An action of `game` is an index into the legal actions, lowest first.
    """

    def __init__(self, *, rules: Rules | None = None, **rule_keywords: Any) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        if self.rules.series_to or _count_deals(self.rules) > MOST_DEALS:
            raise FanTanError(
                f"{self.rules} is too large to walk: the limit is a single deal with "
                f"{MOST_DEALS:,} shuffles; try variant='mini'"
            )
        self._choices: list[dict[str, _Choice]] = [{} for _ in range(self.rules.players)]
        seats = " ".join(f'"seat {seat}"' for seat in range(self.rules.players))
        lines = [f'EFG 2 R "Fan Tan" {{ {seats} }}']
        root = load_game(rules=self.rules, dealer=self.rules.players - 1).new_initial_state()
        for line in self._walk(root):
            lines.append(line)
            if len(lines) > MOST_NODES:
                raise FanTanError(f"{self.rules} is too large to walk: over {MOST_NODES:,} nodes")
        self.game = pyspiel.load_efg_game("\n".join(lines) + "\n")

    def policy(self, agent: Any) -> pyspiel.TabularPolicy:
        """An agent's `probabilities` in each information state, or else the one move it gives.

        An agent without them is asked several times, and is refused if its move ever changes.
        """
        choices = [choice for own in self._choices for choice in own.values()]
        player = load_player(agent, rules=self.rules, seed=0)
        seen = np.array([c.observation for c in choices]), np.array([c.mask for c in choices])
        knows = player.knows_probabilities
        rows = player.probabilities(*seen) if knows else one_hot(_sure_moves(player, *seen))
        table = {}
        for choice, row in zip(choices, rows, strict=True):
            # How OpenSpiel spells an EFG game's information states.
            key = f"{choice.seat}-{choice.seat}-{choice.number}-"
            table[key] = list(enumerate(row[choice.mask != 0].tolist()))
        return pyspiel.TabularPolicy(table)

    def gains(self, policy: pyspiel.Policy) -> list[float]:
        """What each seat gains by a best response to the others. The sum is NashConv."""
        root = self.game.new_initial_state()
        returns = pyspiel.expected_returns(root, policy, -1, use_infostate_get_policy=False)
        return [
            pyspiel.TabularBestResponse(self.game, seat, policy).value_from_state(root) - usual
            for seat, usual in enumerate(returns)
        ]

    def _walk(self, state: FanTanState) -> Iterator[str]:
        """The lines of EFG for a state and all that follows it. The state is used up."""
        while len(actions := state.legal_actions()) == 1:
            state.apply_action(actions[0])
        if state.is_terminal():
            yield f't "" 1 "" {{ {" ".join(map(str, state.returns()))} }}'
            return
        # Branches are named by index, as OpenSpiel sorts a node's actions but not its children.
        if state.is_chance_node():
            outcomes = enumerate(state.chance_outcomes())
            branches = " ".join(f'"{index}" {chance}' for index, (_, chance) in outcomes)
            yield f'c "" 1 "" {{ {branches} }} 0'
        else:
            choice = self._choice_at(state)
            branches = " ".join(f'"{index}"' for index in range(len(actions)))
            yield f'p "" {choice.seat + 1} {choice.number} "" {{ {branches} }} 0'
        for action in actions[:-1]:
            yield from self._walk(state.child(action))
        state.apply_action(actions[-1])
        yield from self._walk(state)

    def _choice_at(self, state: FanTanState) -> _Choice:
        key, seat = state.information_state_string(), state.current_player()
        own = self._choices[seat]
        if key not in own:
            seen = state.position.observe(seat)
            own[key] = _Choice(seat, len(own) + 1, seen["observation"], seen["action_mask"])
        return own[key]


def _sure_moves(agent: Player, observations: Array, masks: Array) -> Array:
    """One draw for each state would pass for a pure strategy, which is far easier to exploit."""
    moves = agent.act_batch(observations, masks)
    for _ in range(1, max(_FEWEST_ASKINGS, _FEWEST_ANSWERS // len(moves))):
        if (agent.act_batch(observations, masks) != moves).any():
            raise FanTanError(
                f"{agent.name} gave different moves in the same position, so its moves alone give "
                "no exact figure; give it a probabilities(observations, masks) method"
            )
    return moves


def _count_deals(rules: Rules) -> int:
    sizes = Games(1, rules=rules).hands()[0].sum(axis=1).tolist()
    return math.factorial(rules.deck_size) // math.prod(map(math.factorial, sizes))
