"""Pictures of playing cards and chips."""

import functools
import math

import numpy as np
from PIL import Image

from .sprites import Point, Sketch

WIDTH, HEIGHT, CORNER = 64, 88, 6

_PAPER, _LIT_PAPER, _EDGE = "#ffffff", "#fff0b8", "#6d7672"
_RED, _BLACK, _BLUE, _PALE_BLUE = "#c51f30", "#1b1d23", "#2b4c8c", "#6f8fca"
_COURT, _REGALIA = "#f8f0da", "#cf9a1f"

# Pips as (column, row): columns -1, 0 and 1, and rows from -1 at the top to 1 at the bottom.
_CORNERS = [(column, row) for column in (-1, 1) for row in (-1.0, 1.0)]
_SIX = [*_CORNERS, (-1, 0.0), (1, 0.0)]
_FOUR_ROWS = _CORNERS + [(column, row / 3) for column, row in _CORNERS]
_PIPS: dict[str, list[tuple[int, float]]] = {
    "2": [(0, -1), (0, 1)],
    "3": [(0, -1), (0, 0), (0, 1)],
    "4": _CORNERS,
    "5": [*_CORNERS, (0, 0)],
    "6": _SIX,
    "7": [*_SIX, (0, -0.5)],
    "8": [*_SIX, (0, -0.5), (0, 0.5)],
    "9": [*_FOUR_ROWS, (0, 0)],
    "T": [*_FOUR_ROWS, (0, -2 / 3), (0, 2 / 3)],
}
# The top edge of each court card's headgear, from left to right.
_HEADGEAR: dict[str, list[Point]] = {
    "K": [(-10, -6), (-5, 0), (0, -8), (5, 0), (10, -6)],
    "Q": [
        (-10, -2),
        (-5.5, 2),
        (-5.5, -5),
        (-2, 1),
        (0, -7),
        (2, 1),
        (5.5, -5),
        (5.5, 2),
        (10, -2),
    ],
    "J": [(-10, 1), (-7, -3), (-2, -4.5), (2, -3.5), (9, -8), (6, -2), (10, 1)],
}


@functools.cache
def face(card: str, scale: int, lit: bool = False) -> Image.Image:
    """A card such as `Td`. Both top corners have an index, so it fans either way."""
    rank, suit = card[0], card[1]
    sketch = _blank(_LIT_PAPER if lit else _PAPER, scale)
    ink, x, y = _ink(suit), WIDTH / 2, HEIGHT / 2
    for side in (9.5, WIDTH - 9.5):
        if rank == "T":  # set tight, to fit the width of one figure
            sketch.text((side - 3.6, 11), "1", 13, ink)
            sketch.text((side + 2.4, 11), "0", 13, ink)
        else:
            sketch.text((side, 11), rank, 14, ink)
        _pip(sketch, suit, (side, 24.5), 4.6, ink)
    if rank == "A":
        _pip(sketch, suit, (x, y + 2), 15, ink)
    elif rank in _HEADGEAR:
        _court(sketch, rank, suit)
    else:
        for column, row in _PIPS[rank]:
            _pip(sketch, suit, (x + 8.8 * column, y + 27 * row), 5.7, ink, upside_down=row > 0)
    return sketch.finished()


@functools.cache
def back(scale: int) -> Image.Image:
    sketch = _blank(_PAPER, scale)
    sketch.box((4, 4, WIDTH - 4, HEIGHT - 4), 3, _BLUE)
    for x in range(12, WIDTH - 8, 10):
        for y in range(14, HEIGHT - 8, 12):
            sketch.polygon([(x - 3.5, y), (x, y - 5), (x + 3.5, y), (x, y + 5)], _PALE_BLUE)
    return sketch.finished()


@functools.cache
def space(card: str, colour: str, scale: int) -> Image.Image:
    """The marked place on the table where a row will start."""
    rank, suit = card[0], card[1]
    sketch = Sketch(WIDTH, HEIGHT, scale)
    sketch.box((0, 0, WIDTH, HEIGHT), CORNER, None, colour, 1.5)
    sketch.text((WIDTH / 2, 29), rank.replace("T", "10"), 24, colour)
    _pip(sketch, suit, (WIDTH / 2, 59), 11, colour)
    return sketch.finished()


@functools.cache
def chip(scale: int) -> Image.Image:
    """A chip lying flat, seen a little from above, for stacking."""
    sketch = Sketch(36, 20, scale)

    def oval(y: float, radius: float, start: float = 0, arc: float = 1) -> list[Point]:
        turns = (math.tau * (start + arc * step / 40) for step in range(41))
        return [(18 + radius * math.cos(t), y + 0.42 * radius * math.sin(t)) for t in turns]

    sketch.polygon(oval(11.5, 17.5, 0, 0.5) + oval(8, 17.5, 0.5, 0.5), "#7d1420")
    sketch.polygon(oval(8, 17.5), _RED)
    for notch in range(6):
        sketch.polygon([(18, 8), *oval(8, 17.5, notch / 6 + 0.05, 0.06)], _PAPER)
    sketch.polygon(oval(8, 12), _RED)
    return sketch.finished()


def _ink(suit: str) -> str:
    return _RED if suit in "dh" else _BLACK


def _blank(paper: str, scale: int) -> Sketch:
    sketch = Sketch(WIDTH, HEIGHT, scale)
    sketch.box((0, 0, WIDTH, HEIGHT), CORNER, paper, _EDGE, 0.75)
    return sketch


def _court(sketch: Sketch, rank: str, suit: str) -> None:
    x, y, ink = WIDTH / 2, 24, _ink(suit)
    sketch.box((18, 9, WIDTH - 18, HEIGHT - 9), 2.5, _COURT, _REGALIA, 0.75)
    outline = [*_HEADGEAR[rank], (8, 5.5), (-8, 5.5)]
    sketch.polygon([(x + across, y + down) for across, down in outline], _REGALIA)
    for across, down in _HEADGEAR[rank][::2] if rank != "J" else ():
        sketch.disc((x + across, y + down), 1.5, ink)
    sketch.box((x - 8, y + 5, x + 8, y + 7.5), 0.5, ink)
    sketch.text((x, 46), rank, 22, ink)
    _pip(sketch, suit, (x, 67), 6.5, ink)


def _pip(
    sketch: Sketch, suit: str, centre: Point, radius: float, ink: str, upside_down: bool = False
) -> None:
    tall = -radius if upside_down else radius
    for outline in _suit_shapes()[suit]:
        sketch.polygon([(centre[0] + radius * x, centre[1] + tall * y) for x, y in outline], ink)


@functools.cache
def _suit_shapes() -> dict[str, list[list[Point]]]:
    """Each suit as outlines that reach from -1 at the top to 1 at the bottom."""
    heart = _mirrored(
        _curve((0, -0.5), (0.12, -1.12), (0.92, -1.08), (0.92, -0.4))
        + _curve((0.92, -0.4), (0.92, 0.1), (0.25, 0.5), (0, 1))
    )
    diamond = _mirrored(
        _curve((0, -1.05), (0.22, -0.66), (0.48, -0.3), (0.78, 0))
        + _curve((0.78, 0), (0.48, 0.3), (0.22, 0.66), (0, 1.05))
    )
    stem = _mirrored([(0.12, -0.2), *_curve((0.06, 0.2), (0.08, 0.6), (0.16, 0.85), (0.38, 1))])
    turns = [math.tau * step / 36 for step in range(36)]
    leaves = [
        [(x + 0.43 * math.cos(turn), y + 0.43 * math.sin(turn)) for turn in turns]
        for x, y in ((0, -0.56), (-0.5, 0.2), (0.5, 0.2))
    ]
    hub = [(0, -0.5), (0.4, 0.2), (-0.4, 0.2)]
    spade = [(0.95 * x, -0.84 * y - 0.2) for x, y in heart]
    return {"c": [*leaves, hub, stem], "d": [diamond], "h": [heart], "s": [spade, stem]}


def _curve(*controls: Point) -> list[Point]:
    """Points along a cubic Bézier curve."""
    points = []
    for step in range(17):
        t = step / 16
        weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3)
        x, y = np.dot(weights, controls)
        points.append((x, y))
    return points


def _mirrored(right_half: list[Point]) -> list[Point]:
    return right_half + [(-x, y) for x, y in reversed(right_half)]
