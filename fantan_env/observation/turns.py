"""Checking what an agent is asked, and what it answers, before compiled code reads either."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..compile.jit import compiled, inlined
from ..core.bits import Cards
from ..core.state import NOBODY, PASS_BIT
from ..errors import MalformedError
from ..notation import ACTIONS, PASS
from ..rules import Rules
from .encoding import read_mask
from .layout import Offsets, layout_of, within
from .planes import read_cards
from .reading import masks_of

_OF_MASKS = np.dtype(np.int8)


def checked_turns(rules: Rules, observations: Any, masks: Any) -> tuple[Array, Array, Array]:
    """Rows of observations and masks, and whether each row's game goes on.

    Without masks, they are worked out. A finished game's mask allows the pass.
    """
    layout = layout_of(rules)
    seen = layout.checked(observations, rows=True)
    masks = masks_of(rules, seen) if masks is None else masks
    if np.shape(masks) != (wanted := (len(seen), ACTIONS)):
        raise MalformedError(f"expected masks of shape {wanted}, not {np.shape(masks)}")
    allowed, live = np.array(masks, bool, order="C").view(np.int8), np.empty(len(seen), bool)
    if (row := _first_unfit(*layout.packed, seen, allowed, live)) != NOBODY:
        if allowed[row].any():
            raise MalformedError("a mask allows a card that its observation cannot play")
        raise MalformedError("a mask allows no action: that seat is not to move")
    return seen, allowed, live


def plain_turn(rules: Rules, observation: Any, mask: Any) -> Cards:
    """The legal actions of one turn, if its arrays are sound and need no converting; or else 0."""
    layout = layout_of(rules)
    is_plain = (
        layout.is_plain(observation)
        and type(mask) is np.ndarray
        and mask.dtype is _OF_MASKS
        and mask.shape == (ACTIONS,)
        and mask.flags.carray
    )
    return _legal_if_sound(*layout.packed, layout.high, observation, mask) if is_plain else 0


@compiled
def first_illegal(masks: Array, actions: Array) -> int:
    """The first row whose mask forbids its action, or NOBODY."""
    for row in range(len(masks)):
        if not (0 <= actions[row] <= PASS and masks[row, actions[row]]):
            return row
    return NOBODY


@compiled
def _first_unfit(rules: Array, at: Array, observations: Array, masks: Array, live: Array) -> int:
    for row in range(len(masks)):
        live[row] = _goes_on(rules[0].players, at[0], observations[row], masks[row])
        masks[row, PASS] |= not live[row]
        if not _legal(at[0], observations[row], masks[row]):
            return row
    return NOBODY


@compiled
def _legal_if_sound(rules: Array, at: Array, high: Array, observation: Array, mask: Array) -> Cards:
    bits = 0
    for action in range(ACTIONS):
        bits |= mask[action]
    if bits != 1 or not within(high, observation):
        return 0
    goes_on = _goes_on(rules[0].players, at[0], observation, mask)
    return _legal(at[0], observation, mask) if goes_on else 0


@inlined
def _goes_on(players: int, at: Offsets, observation: Array, mask: Array) -> bool:
    movers = 0
    for place in range(players):
        movers += observation[at.to_move + place]
    return movers > 0 or read_cards(mask, 0) != 0


@inlined
def _legal(at: Offsets, observation: Array, mask: Array) -> Cards:
    """The mask as a bitboard, or 0 if it allows a card that cannot be played."""
    playable = read_cards(observation, at.hand) & read_cards(observation, at.open)
    return 0 if read_mask(mask) & ~(playable | PASS_BIT) else read_mask(mask)
