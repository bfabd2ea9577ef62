"""Findings as paragraphs and tables, which are shown alike as text, on a page and in a notebook."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import console as text

if TYPE_CHECKING:
    import jinja2

_MOST_TICKS = 6


@dataclasses.dataclass(frozen=True)
class Section:
    """A table. As text, one with no title is set in from the paragraphs round it."""

    kind: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)  # the columns that hold names rather than figures
    estimates: Sequence[dict[str, Any]] = ()  # one for each row, to be drawn as a bar
    shades: Sequence[Sequence[float]] = ()  # for each cell, from -1 for the worst to 1 for the best

    def __str__(self) -> str:
        if not self.title:
            return text.table(self.header, self.rows, left=self.words, indent="  ")
        lines = text.table(self.header, self.rows, left=self.words, ruled=True)
        return f"{text.printable(self.title)}\n{lines}"


@dataclasses.dataclass(frozen=True)
class Folded:
    """What a notebook shows on a click. Text in it keeps its layout."""

    label: str
    content: Section | str


Block = str | Section | Folded


@dataclasses.dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def over(cls, values: Iterable[float]) -> "Axis":
        """Round ticks that take in all the values."""
        values = list(values)
        span = max(values) - min(values) or 1.0
        unit = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
        step = next(unit * n for n in (1, 2, 5, 10) if span / (unit * n) <= _MOST_TICKS)
        first = math.floor(min(values) / step)
        last = max(first + 1, math.ceil(max(values) / step))
        return cls([round(step * tick, 12) for tick in range(first, last + 1)])

    @classmethod
    def around(cls, estimates: Iterable[dict[str, Any]], *also: float) -> "Axis":
        return cls.over([*also, *(one[end] for one in estimates for end in ("low", "high"))])

    def at(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


def template(name: str, **functions: Any) -> "jinja2.Template":
    """One of the package's, by its path there. It escapes whatever it is given."""
    import jinja2  # It is slow to import.

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.globals.update(Axis=Axis, **functions)
    return templates.get_template(name)


def as_paragraphs(blocks: Iterable[Block]) -> str:
    """As text, without what is folded."""
    return "\n\n".join(str(block) for block in blocks if not isinstance(block, Folded))


class Displayed:
    """Shows itself in a notebook, as HTML that needs no script and takes the theme's colours."""

    def _blocks(self) -> Sequence[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return as_paragraphs(self._blocks())

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        html = template("support/cell.html").render(blocks=self._blocks())
        forms = {"text/plain": str(self), "text/html": html}
        return {
            kind: "\n".join(map(text.printable, form.split("\n"))) for kind, form in forms.items()
        }
