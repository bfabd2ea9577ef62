"""How advice and reviews write a reward: with the ledger's signs, or as a chance of winning."""

from typing import NamedTuple

from fantan_env import Rules

from ..inference.rollouts import unit_of
from ..support.statistics import Estimate, scaled, written


class Scale(NamedTuple):
    caption: str  # which ends a sentence about the figures
    noun: str
    factor: float
    shift: float = 0
    digits: int = 2
    sign: str = ""  # of a level
    mark: str = ""
    gained: str = "gained"

    def level(self, value: Estimate) -> str:
        return written(scaled(value, self.factor, self.shift), self.digits, self.sign, self.mark)

    def mean(self, reward: float) -> str:
        return self._plain(self.factor * reward + self.shift, self.sign)

    def loss(self, loss: Estimate) -> str:
        return written(scaled(loss, abs(self.factor)), self.digits, "", self.mark)

    def size(self, loss: float) -> str:
        """A loss or a margin. A pass that is not called best can lose less than nothing."""
        return self._plain(abs(self.factor) * loss, "")

    def effect(self, change: float) -> str:
        """A change of reward, with a verb in place of a sign that could be read either way."""
        return f"{'cost' if change < 0 else self.gained} {self.size(abs(change))}"

    def _plain(self, number: float, sign: str) -> str:
        return f"{number:{sign}z.{self.digits}f}{self.mark}"


def scale_of(rules: Rules) -> Scale:
    unit, intervals = unit_of(rules), ", with 95% intervals."
    if unit == "chips":
        return Scale(f"net chips{intervals}", " chips", 1, sign="+")
    if unit == "points":
        caption = f"points left in hand (fewer is better){intervals}"
        if rules.has_chips:
            caption += "\nOnly points count in this game, so chips and fines are left out."
        return Scale(caption, " points", -1, gained="saved")
    even = 100 / rules.players
    return Scale(f"chance of winning{intervals}", " of a win", 100 - even, even, digits=0, mark="%")
