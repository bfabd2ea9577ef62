"""Playing a world to the end of its deal, with the network in every seat."""

from fantan_env.compile.jit import apart, inlined
from fantan_env.core.deal import legal_actions
from fantan_env.core.episode import play, points_in, returns
from fantan_env.core.state import WIN, Packed, Table

from ..network.choosing import known_moves, network_move
from ..network.forward import Net


@apart
def play_out(rules: Packed, trained: Packed, net: Net, world: Table, move: int) -> float:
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
