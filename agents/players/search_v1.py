"""Version 1 of `search`, frozen: it stays as released, and nothing but `load` builds on it.

It samples worlds uniformly, weighs them, plays each move out in them, and overrules the network on
evidence. Networks without beliefs search this way.
"""

from typing import NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled, inlined
from fantan_env.compile.threads import spread
from fantan_env.core.bits import Cards, count, lowest
from fantan_env.core.chance import Key, derive, fraction
from fantan_env.core.deal import legal_actions, take_turn
from fantan_env.core.episode import play, points_in, returns
from fantan_env.core.hidden import redeal_hidden
from fantan_env.core.history import next_move
from fantan_env.core.state import NOBODY, WIN, Packed, Table, new_tables, pack
from fantan_env.observation.encoding import impossible_position, read_mask, recall_turn
from fantan_env.observation.layout import Offsets, layout_of

from ..agent import Agent, trusted
from ..network.agent import NetworkAgent
from ..network.choosing import known_moves, likeliest, network_move
from ..network.forward import Net, score_choices

_KNOWN, _WORLD, _PLAYED = range(3)
_PICKINESS = 2.0  # a world is sure to be played out only if it is this much likelier than usual
_WORLDS_PER_PLAYOUT = 8  # at least; early in a deal most worlds are likely, and play-outs long
# The evidence needed to overrule the network, and more for each unit of logit that it is sure by.
_DOUBT, _TRUST = 4.0, 1.5
# Opponents are taken to play the network's likelier moves more often than it would sample them,
# and now and then to play anything. So no choice, not even a voluntary pass, rules a world out.
_INVERSE_TEMPERATURE, _EPSILON = 2.0, 0.03


class SearchNotes(NamedTuple):
    """Room for one thread to search. Each array but the first has an entry for each choice."""

    tables: Array
    moves: Array
    logits: Array
    gains: Array  # over the network's move, as a weighted sum over worlds
    squares: Array


@trusted
class SearchV1(Agent):
    slow = thread_safe = True

    def __init__(self, network: NetworkAgent, worlds: int) -> None:
        super().__init__(network.rules)
        self._network, self._worlds = network, worlds

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        game = pack(self.rules), layout_of(self.rules).offsets, pack(self._network.model.rules)

        def choose_rows(start: int, stop: int) -> None:
            net = self._network.new_net()
            notes = SearchNotes(new_tables(3), net.choices.copy(), *np.zeros((3, len(net.choices))))
            for row in range(start, stop):
                seen = observations[row], masks[row], keys[row]
                actions[row] = _choose(*game, net, notes, self._worlds, *seen)

        spread(choose_rows, len(masks), grain=4)
        if (actions == NOBODY).any():
            raise impossible_position()
        return actions


@compiled
def _choose(
    rules: Packed,
    at: Offsets,
    trained: Packed,
    net: Net,
    notes: SearchNotes,
    worlds: int,
    observation: Array,
    mask: Array,
    key: Key,
) -> int:
    legal = known_moves(trained, read_mask(mask))
    if count(legal) == 1:
        return lowest(legal)
    if not recall_turn(rules, at, observation, legal, notes.tables[_KNOWN]):
        return NOBODY
    return _search(rules, trained, net, notes, worlds, legal, key)


@apart
def _search(
    rules: Packed,
    trained: Packed,
    net: Net,
    notes: SearchNotes,
    worlds: int,
    legal: Cards,
    key: Key,
) -> int:
    known, world = notes.tables[_KNOWN], notes.tables[_WORLD]
    score_choices(trained, net, known, legal)
    usual = likeliest(net)
    for choice in range(len(notes.moves)):
        notes.moves[choice], notes.logits[choice] = net.choices[choice], net.logits[choice]
        notes.gains[choice] = notes.squares[choice] = 0

    for seat in range(rules.players):
        world.scores[seat] = known.scores[seat]

    mean_weight = total = total_of_squares = 0.0
    playouts = 0
    for number in range(worlds):
        if not redeal_hidden(rules, known, known.seat, derive(key, number), world):
            return NOBODY
        # An unlikely world is mostly dropped, and otherwise stands in for those that were.
        bar = _PICKINESS * mean_weight
        least = bar * fraction(derive(key, worlds + number))
        likelihood = replay_and_weigh(rules, trained, net, known, world, least)
        weight = max(likelihood, bar) if likelihood else 0.0
        mean_weight += (weight - mean_weight) / (number + 1)
        if weight:
            _try_every_move(rules, trained, net, notes, usual, weight)
            total, total_of_squares = total + weight, total_of_squares + weight**2
            playouts += 1
            if playouts * _WORLDS_PER_PLAYOUT >= worlds:
                break
    return notes.moves[_best_supported(notes, usual, total, total**2 / total_of_squares)]


@inlined
def _try_every_move(
    rules: Packed, trained: Packed, net: Net, notes: SearchNotes, usual: int, weight: float
) -> None:
    tables = notes.tables
    tables[_PLAYED] = tables[_WORLD]
    to_beat = _rollout(rules, trained, net, tables[_PLAYED], notes.moves[usual])
    for choice in range(len(notes.moves)):
        if choice != usual and notes.moves[choice] != NOBODY:
            tables[_PLAYED] = tables[_WORLD]
            gain = _rollout(rules, trained, net, tables[_PLAYED], notes.moves[choice]) - to_beat
            notes.gains[choice] += weight * gain
            notes.squares[choice] += weight * gain**2


@inlined
def _best_supported(
    notes: SearchNotes, usual: int, total_weight: float, effective_worlds: float
) -> int:
    """Evidence is the mean gain over its root mean square, for each world: it has no unit."""
    best, best_margin = usual, 0.0
    for choice in range(len(notes.moves)):
        if notes.gains[choice] > 0:
            size = np.sqrt(notes.squares[choice] * total_weight)
            needed = _DOUBT + _TRUST * (notes.logits[usual] - notes.logits[choice])
            margin = effective_worlds * notes.gains[choice] / size - needed
            if margin > best_margin:
                best, best_margin = choice, margin
    return best


@apart
def replay_and_weigh(
    rules: Packed, trained: Packed, net: Net, known: Table, world: Table, least: float
) -> float:
    """Play the known moves in a freshly dealt world, and return how likely the opponents' were.

    Gives up, returning 0, as soon as that falls below `least`.
    """
    likelihood = 1.0
    while world.turn < known.turn:
        move, legal = next_move(known, world), legal_actions(rules, world)
        if world.seat != known.seat and count(legal) > 1:
            likelihood *= _chance_of(trained, net, world, legal, move)
            if likelihood < least:
                return 0.0
        take_turn(rules, world, move)
    return likelihood


@inlined
def _chance_of(trained: Packed, net: Net, table: Table, legal: Cards, move: int) -> float:
    score_choices(trained, net, table, known_moves(trained, legal))
    highest, chosen, total = net.logits[likeliest(net)], 0.0, 0.0
    for choice in range(len(net.choices)):
        if net.logits[choice] > -np.inf:
            odds = np.exp(_INVERSE_TEMPERATURE * (net.logits[choice] - highest))
            chosen += odds * (net.choices[choice] == move)
            total += odds
    return (1 - _EPSILON) * chosen / total + _EPSILON / count(legal)


@apart
def _rollout(rules: Packed, trained: Packed, net: Net, world: Table, move: int) -> float:
    """What a move is worth to the player to move. The world is used up."""
    seat, before = world.seat, returns(rules, world, world.seat)
    while not play(rules, world, move):
        legal = known_moves(trained, legal_actions(rules, world))
        move = network_move(trained, net, world, legal, False, 0)
    if rules.series_to and rules.reward == WIN:  # The reward is deals away.
        return _points_gained(rules, world, seat)
    return returns(rules, world, seat) - before


@inlined
def _points_gained(rules: Packed, world: Table, seat: int) -> float:
    total = 0
    for other in range(rules.players):
        total += points_in(rules, world.hands[other])
    return total / rules.players - points_in(rules, world.hands[seat])
