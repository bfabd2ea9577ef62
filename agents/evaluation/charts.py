"""The report as one web page of charts, with no script and nothing to fetch."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path

import jinja2

from .rows import Document, Row
from .sections import best_figure, figure, sections_of, spaced, split_by, tables_in_sittings

_TEMPLATE = Path(__file__).with_name("report.html")
_MOST_TICKS = 6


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
    def around(cls, estimates: Iterable[Row], *also: float) -> "Axis":
        return cls.over([*also, *(one[end] for one in estimates for end in ("low", "high"))])

    def at(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


def as_page(document: Document) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.globals.update(Axis=Axis, figure=figure, spaced=spaced, split_by=split_by)
    environment.globals.update(best_figure=best_figure, tables_in_sittings=tables_in_sittings)
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    return template.render(document=document, tables=list(sections_of(document)))
