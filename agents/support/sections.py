"""Findings as paragraphs and tables, which are shown alike as text, on a page and in a notebook."""

import dataclasses
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .console import printable

# No name is read as markup, and no figure is wrapped or cut, wherever the text is then shown.
_AS_PLAIN_TEXT: dict[str, Any] = {"width": 10**9, "color_system": None}
_AS_PLAIN_TEXT |= dict.fromkeys(["markup", "emoji", "force_terminal", "force_jupyter"], False)
_MOST_TICKS = 6


@dataclasses.dataclass(frozen=True)
class Section:
    """A table. As text, one with no title is set in from the paragraphs round it."""

    kind: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)  # the columns that hold names rather than figures
    estimates: Sequence[dict[str, Any]] = ()  # for the rows from the first, to be drawn as bars
    shades: Sequence[Sequence[float]] = ()  # for each cell, from -1 for the worst to 1 for the best
    links: Mapping[tuple[int, int], str] = dataclasses.field(default_factory=dict)  # by row, column

    def __str__(self) -> str:
        from rich import cells, console, table  # They are slow to import.

        grid = table.Table(box=None, pad_edge=False)
        for column, name in enumerate(self.header):
            grid.add_column(printable(name), justify="left" if column in self.words else "right")
        for row in self.rows:
            grid.add_row(*map(printable, row))
        text = io.StringIO()
        console.Console(file=text, **_AS_PLAIN_TEXT).print(grid)
        header, *rows = text.getvalue().splitlines()
        if not self.title:
            return "\n".join(f"  {line}".rstrip() for line in (header, *rows))
        lines = [printable(self.title), header, "-" * cells.cell_len(header), *rows]
        return "\n".join(map(str.rstrip, lines))


@dataclasses.dataclass(frozen=True)
class Folded:
    """What a notebook shows on a click. Text in it keeps its layout."""

    label: str
    content: Section | str


Block = str | Section | Folded


@dataclasses.dataclass(frozen=True)
class Axis:
    """One axis of a chart on a page."""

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


def as_html(template: str, **values: Any) -> str:
    """Fill in one of the package's templates, by its path there. Whatever it shows is escaped."""
    import jinja2  # It is slow to import.

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.globals["Axis"] = Axis
    return templates.get_template(template).render(values)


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
        html = as_html("support/cell.html", blocks=self._blocks())
        forms = {"text/plain": str(self), "text/html": html}
        return {kind: "\n".join(map(printable, form.split("\n"))) for kind, form in forms.items()}
