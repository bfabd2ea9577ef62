"""Smooth shapes and lettering, as small transparent images.

Pillow does not anti-alias shapes, so each is drawn large and shrunk. Sizes are in units that are
pixels at scale 1. Sprites are cached: paste them, and never draw on them.
"""

import functools
from collections.abc import Iterable
from typing import Any

from PIL import Image, ImageDraw, ImageFont

Point = tuple[float, float]
Box = tuple[float, float, float, float]

_OVERSAMPLING = 4


class Sketch:
    """A sprite in the making."""

    def __init__(self, width: int, height: int, scale: int) -> None:
        self._zoom = scale * _OVERSAMPLING
        self._image = Image.new("RGBA", (width * self._zoom, height * self._zoom))
        self._draw = ImageDraw.Draw(self._image)

    def _zoomed(self, lengths: Iterable[float]) -> list[int]:
        return [round(length * self._zoom) for length in lengths]

    def box(
        self, box: Box, radius: float, fill: str | None, edge: str | None = None, width: float = 1
    ) -> None:
        left, top, right, bottom, corner, line = self._zoomed([*box, radius, width])
        self._draw.rounded_rectangle((left, top, right - 1, bottom - 1), corner, fill, edge, line)

    def disc(self, centre: Point, radius: float, fill: str) -> None:
        x, y = centre
        self._draw.ellipse(self._zoomed([x - radius, y - radius, x + radius, y + radius]), fill)

    def polygon(self, points: Iterable[Point], fill: str) -> None:
        self._draw.polygon(self._zoomed(length for point in points for length in point), fill)

    def text(self, centre: Point, text: str, size: float, fill: str, bold: bool = True) -> None:
        x, y, height = self._zoomed([*centre, size])
        stroke = round(height * (0.028 if bold else 0.008))
        self._draw.text((x, y), text, fill, _font(height), "mm", stroke_width=stroke)

    def finished(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)


@functools.cache
def _font(size: int) -> Any:
    """The font that comes inside Pillow, which is the same on every machine."""
    return ImageFont.load_default(size)


def text_width(text: str, size: int) -> int:
    return round(_font(size * _OVERSAMPLING).getlength(text) / _OVERSAMPLING) + 3


@functools.lru_cache(maxsize=1024)
def lettering(text: str, size: int, colour: str, bold: bool, scale: int) -> Image.Image:
    width, height = text_width(text, size), size * 3 // 2
    sketch = Sketch(width, height, scale)
    sketch.text((width / 2, height / 2), text, size, colour, bold)
    return sketch.finished()


@functools.lru_cache(maxsize=64)
def plate(
    width: int, height: int, radius: int, fill: str | None, edge: str | None, scale: int
) -> Image.Image:
    """A box with rounded corners."""
    sketch = Sketch(width, height, scale)
    sketch.box((0, 0, width, height), radius, fill, edge, 2)
    return sketch.finished()
