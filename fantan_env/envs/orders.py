"""What a table can be told to do in place of an action, and the check that an action is legal."""

import numpy as np

from ..arrays import Array
from ..core.bits import has
from ..core.jit import compiled
from ..notation import ACTIONS, PASS

WAIT = -1
FORFEIT = -2
COLLECT = -3  # the reward
DEAL = -4
SIT = -5  # down to cards that have already been dealt
LEAVE = -6  # a table that has no game fit to be looked at

# For each action or order, what is left to do once the other seats have answered.
AFTER_THE_PLAYERS = np.array([COLLECT] * ACTIONS + [LEAVE] + [WAIT] * (WAIT - LEAVE))


@compiled
def all_legal(legal: Array, actions: Array) -> bool:
    fine = 1
    for row in range(len(legal)):
        action = actions[row]
        fine &= (action >= 0) & (action <= PASS) & has(legal[row], action & 63)
    return fine != 0
