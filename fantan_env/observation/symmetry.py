"""The ways to relabel the cards that leave the game as it is."""

import itertools
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import MalformedError
from ..notation import ACTIONS, CARDS, ROW
from ..rules import Rules, resolve_rules
from .layout import FIELDS, layout_of


class Symmetries:
    """Every reordering of the suits and mirroring of rows that the rules cannot tell apart.

    The standard game has 384. An opening card, pip scoring or unequal arms leave fewer. In each
    method, `which` is a number below `len(self)`, or one for each row; 0 changes nothing.
    """

    def __init__(self, *, rules: Rules | None = None, **rule_keywords: Any) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        self._images = np.array(list(_relabellings(self.rules)))  # what each action becomes
        self._sources = self._images.argsort(axis=1)
        numbers = {image.tobytes(): number for number, image in enumerate(self._images)}
        self._inverses = np.array([numbers[source.tobytes()] for source in self._sources])
        layout = layout_of(self.rules)
        self._columns = np.tile(np.arange(layout.size, dtype=np.int16), (len(self), 1))
        for span in (layout.slices[field.name] for field in FIELDS if "card" in field.axes):
            for start in range(span.start, span.stop, CARDS):
                self._columns[:, start : start + CARDS] = start + self._sources[:, :CARDS]

    def __len__(self) -> int:
        return len(self._images)

    def __repr__(self) -> str:
        return f"<{len(self)} symmetries of {self.rules}>"

    def observations(self, observations: Array, which: int | Array) -> Array:
        """The observations with their cards relabelled."""
        return self._gathered("observations", observations, self._columns, which)

    def masks(self, masks: Array, which: int | Array) -> Array:
        """The same for masks, or for anything with a value for each action, such as logits."""
        return self._gathered("masks", masks, self._sources, which)

    def actions(self, actions: int | Array, which: int | Array) -> Array:
        """What these actions become."""
        actions = _below("actions", actions, ACTIONS)
        return self._images[self._checked(which, actions.shape), actions]

    def inverse(self, which: int | Array) -> Array:
        """The symmetry that undoes each of these."""
        return self._inverses[_below("which", which, len(self))]

    def _gathered(self, name: str, given: Array, columns: Array, which: int | Array) -> Array:
        rows = np.asarray(given)
        if rows.shape[-1:] != columns.shape[1:]:
            raise MalformedError(
                f"expected {name} of {columns.shape[1]} values each, not of shape {rows.shape}"
            )
        picks = columns[self._checked(which, rows.shape[:-1])]
        return np.take_along_axis(rows, np.broadcast_to(picks, rows.shape), axis=-1)

    def _checked(self, which: int | Array, rows: tuple[int, ...]) -> Array:
        numbers = _below("which", which, len(self))
        if numbers.shape not in ((), rows):
            raise MalformedError(f"give one symmetry, or {rows} of them, not {numbers.shape}")
        return numbers


def _below(name: str, given: int | Array, bound: int) -> Array:
    numbers = np.asarray(given)
    if numbers.dtype.kind not in "iu" or ((numbers < 0) | (numbers >= bound)).any():
        raise MalformedError(f"{name} must be whole numbers from 0 to {bound - 1}")
    return numbers


def _relabellings(rules: Rules) -> Any:
    row = np.arange(len(rules.ranks))
    balanced = 2 * rules.ranks.index(rules.start_rank) == len(row) - 1 > 0
    ways = [row, row[::-1]] if balanced and rules.scoring == "cards" else [row]
    opener = [rules.action(rules.opening_card) // ROW] if rules.opening_card else []
    for suits in itertools.permutations(range(rules.suits)):
        if all(suits[suit] == suit for suit in opener):
            for rows in itertools.product(ways, repeat=rules.suits):
                image = np.arange(ACTIONS)
                for suit in range(rules.suits):
                    image[ROW * suit + row] = ROW * suits[suit] + rows[suit]
                yield image
