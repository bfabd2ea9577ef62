"""Rollouts that never leave a kernel, since the opponents are only `Odds`."""

import numpy as np

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled, inlined
from fantan_env.core.bits import Cards, as_int, lowest, without_lowest
from fantan_env.core.chance import Key, derive
from fantan_env.core.deal import open_cards, show_move
from fantan_env.core.episode import returns, settle
from fantan_env.core.state import NOBODY, Packed, Table, new_tables, pack
from fantan_env.game.rewind import as_one_deal
from fantan_env.notation import CARDS, PASS

from ..network.agent import NetworkAgent
from ..network.forward import Net, network_move
from .choice_model import Odds, odds_of

# The highest odds, each divided by an exponential draw, are a draw in proportion to the odds.
_DRAWS = 4096
_UNIFORM = np.random.RandomState(0).rand(_DRAWS + CARDS)
_NOISE = -1 / np.log(_UNIFORM)
_REMEMBERED = 4096  # of the network's moves


class CompiledRollouts:
    """Plays out one position, in which seat 0 is to move. Nobody passes by choice."""

    def __init__(self, start: Games, odds: Odds, network: NetworkAgent) -> None:
        rules = start.rules
        lead = bool(rules.series_to) and rules.reward_mode == "win"
        self._game = pack(as_one_deal(rules)).base, lead, start._tables, new_tables(1), odds
        self._network = pack(network.model.rules).base, network.new_net()
        self._memory = np.zeros((_REMEMBERED, 2), np.int64)

    def values(self, hands: Array, moves: Array, key: int, *, by_network: bool = False) -> Array:
        """What the deal brings seat 0, as [world, move], for `hands` as [world, seat].

        Its later moves are the network's, or else the likeliest by its own odds, which is far
        faster. The others draw their moves, and draw alike after each of its `moves`.
        """
        values, network = np.empty((len(hands), len(moves))), (*self._network, self._memory)
        _roll_out(*self._game, *network, by_network, hands, moves, key, values)
        return values


@compiled
def _roll_out(
    packed: Array,
    lead: bool,
    start: Array,
    room: Array,
    odds: Odds,
    trained: Array,
    net: Net,
    memory: Array,
    by_network: bool,
    hands: Array,
    moves: Array,
    key: Key,
    values: Array,
) -> None:
    rules, table = packed[0], room[0]
    for world in range(len(hands)):
        for index in range(len(moves)):
            room[0], move, draws = start[0], moves[index], derive(key, world)
            for seat in range(rules.players):
                table.hands[seat] = hands[world, seat]
            while True:
                table.hands[table.seat] &= ~(1 << move)
                show_move(rules, table, move)
                if table.winner != NOBODY:
                    break
                playable = table.hands[table.seat] & open_cards(rules, table.layout)
                if not without_lowest(playable):
                    move = lowest(playable | 1 << PASS)
                elif by_network and table.seat == 0:
                    move = _remembered_move(trained[0], net, memory, table, playable)
                else:
                    move = _drawn_move(odds, table, playable, derive(draws, table.turn))
            settle(rules, table)
            values[world, index] = returns(rules, table, 0)
            for seat in range(rules.players * lead):
                values[world, index] -= returns(rules, table, seat) / rules.players


@inlined
def _drawn_move(odds: Odds, table: Table, playable: Cards, key: Key) -> int:
    seat, draw, move, most = table.seat, key % _DRAWS, PASS, -1.0
    careless = _UNIFORM[draw + CARDS] < odds.epsilons[seat]
    while playable:
        card, playable = lowest(playable), without_lowest(playable)
        its = 1.0 if careless else odds_of(odds, seat, table.hands[seat], card)
        its *= _NOISE[draw + card] if seat else 1.0
        move, most = card if its > most else move, max(its, most)
    return move


@apart
def _remembered_move(
    trained: Packed, net: Net, memory: Array, table: Table, playable: Cards
) -> int:
    """The network is asked once for each layout and set of hand sizes, however they came about."""
    name = table.layout
    for seat in range(1, trained.players):
        name = derive(name, as_int(table.hand_sizes[seat]))
    slot = name % _REMEMBERED
    if memory[slot, 0] != name:
        memory[slot, 0] = name
        memory[slot, 1] = network_move(trained, net, table, playable, False, 0)
    return memory[slot, 1]
