"""Sample worlds, weigh them, play each move out in them, and overrule the network on evidence."""

from typing import NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled, inlined
from fantan_env.compile.threads import spread
from fantan_env.core.bits import Cards, count, lowest
from fantan_env.core.chance import Key, derive, fraction
from fantan_env.core.hidden import redeal_hidden
from fantan_env.core.state import NOBODY, Packed, new_tables, pack
from fantan_env.observation.encoding import impossible_position, read_mask, recall_turn
from fantan_env.observation.layout import Offsets, layout_of

from ..agent import Agent, trusted
from ..network.agent import NetworkAgent
from ..network.choosing import known_moves, likeliest
from ..network.forward import Net, score_choices
from .beliefs import replay_and_weigh
from .playouts import play_out

_KNOWN, _WORLD, _PLAYED = range(3)
_PICKINESS = 2.0  # a world is sure to be played out only if it is this much likelier than usual
_WORLDS_PER_PLAYOUT = 8  # at least; early in a deal most worlds are likely, and play-outs long
# The evidence needed to overrule the network, and more for each unit of logit that it is sure by.
_DOUBT, _TRUST = 4.0, 1.5


class Notes(NamedTuple):
    """Room for one thread to search. Each array but the first has an entry for each choice."""

    tables: Array
    moves: Array
    logits: Array
    gains: Array  # over the network's move, as a weighted sum over worlds
    squares: Array


@trusted
class SearchAgent(Agent):
    slow = thread_safe = True

    def __init__(self, network: NetworkAgent, worlds: int) -> None:
        super().__init__(network.rules)
        self._network, self._worlds = network, worlds

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        game = pack(self.rules), layout_of(self.rules).offsets, pack(self._network.model.rules)

        def choose_rows(start: int, stop: int) -> None:
            net = self._network.new_net()
            notes = Notes(new_tables(3), net.choices.copy(), *np.zeros((3, len(net.choices))))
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
    notes: Notes,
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
    rules: Packed, trained: Packed, net: Net, notes: Notes, worlds: int, legal: Cards, key: Key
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
    rules: Packed, trained: Packed, net: Net, notes: Notes, usual: int, weight: float
) -> None:
    tables = notes.tables
    tables[_PLAYED] = tables[_WORLD]
    to_beat = play_out(rules, trained, net, tables[_PLAYED], notes.moves[usual])
    for choice in range(len(notes.moves)):
        if choice != usual and notes.moves[choice] != NOBODY:
            tables[_PLAYED] = tables[_WORLD]
            gain = play_out(rules, trained, net, tables[_PLAYED], notes.moves[choice]) - to_beat
            notes.gains[choice] += weight * gain
            notes.squares[choice] += weight * gain**2


@inlined
def _best_supported(notes: Notes, usual: int, total_weight: float, effective_worlds: float) -> int:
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
