"""How players choose, in a model simple enough to reason backward from.

A player plays the card of highest worth, give or take some noise. A card's *rest* is the number of
cards beyond it on its arm. Its worth is mostly set by that, and by the rest of the player's
outermost card there. A seven is worth the sum for its two arms.
"""

import numpy as np

from .simd import LANES

FURTHEST = LANES - 1  # A longer rest counts as this.

# Logits, fitted to the choices of `expert-v1`. `benchmarks/beliefs.py` fits them again.
_FITTED = (
    (0.2,),
    (1.5, -1.7),
    (2.4, 0.6, -3.6),
    (3.3, 1.6, 0.6, -5.1),
    (3.6, 1.9, 0.4, 0.5, -6.3),
    (4.0, 2.1, 0.4, -0.5, 0.1, -7.7),
    (5.1, 3.4, 1.6, 0.3, -0.2, 0.3, -7.0),
)
# By [the card's rest, the outermost card's rest].
WORTH = np.array([np.pad(row, (0, LANES - len(row)), "edge") for row in (*_FITTED, _FITTED[-1])])
# What each card held between those two adds, by its distance from the first.
BETWEEN = np.array([0, 0.8, 2.2, 2.8, 3.1, 3.1, 3.1, 3.1])

# `WORTH` with a quarter of the cards between.
_GAPS = np.subtract.outer(np.arange(LANES), np.arange(1, LANES + 1)).clip(0)
USUAL_WORTH = (WORTH + BETWEEN.cumsum()[_GAPS] / 4).astype(np.float32)

# A card's kind is 0, or for a seven, which of these its other arm is expected to add.
OTHER_ARM_STEP, OTHER_ARM_LEAST = 2.0, -5.75
_ADDED = np.array([0, *(OTHER_ARM_LEAST + OTHER_ARM_STEP * np.arange(LANES - 1))])
_NOISE = np.array([0.5] + [2.0] * (LANES - 1))
_WHIM = 0.025  # the chance of a worth that owes nothing to the hand
_LEVEL_EDGES = np.array([-np.inf, *np.linspace(-5.8, 5.7, LANES - 1), np.inf])


def level_chances() -> np.ndarray:
    """By [was it played, kind, rest, outermost rest, level], with worths cut into eight levels.

    For the card played, the chance that its worth is at that level. For another, that it is lower.
    """
    worth = (USUAL_WORTH + _ADDED[:, None, None])[..., None]
    under = 1 / (1 + np.exp((worth - _LEVEL_EDGES) / _NOISE[:, None, None, None]))
    under += _WHIM * (np.linspace(0, 1, LANES + 1) - under)
    return np.stack([(under[..., 1:] + under[..., :-1]) / 2, np.diff(under)]).astype(np.float32)
