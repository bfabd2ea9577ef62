"""A scene as a picture: the layout in the middle, and the seats clockwise round it."""

import textwrap
from collections.abc import Iterator

from PIL import Image

from ..notation import ROW, counted
from . import cards, sprites
from .scene import Scene

WIDTH = 960

_FELT, _PANEL, _MARKING = "#1f6b49", "#16513a", "#4b9572"
_WHITE, _PALE, _GOLD, _DARK = "#ffffff", "#c2e0d0", "#ffd257", "#1b1d23"

_MARGIN, _PADDING = 10, 10
_PANEL_HEIGHT = 148
_BAND = _PANEL_HEIGHT + 2 * _MARGIN  # at the top and at the bottom, for the seats
_ROW_HEIGHT = 96
_ARM_REACH = 240  # from the centre line to the far edge of the longest pile
_PILE_STEP, _HAND_STEP = 17, 32  # how much of a covered card shows, where there is room
_LIFT = 6  # of a playable card


class _Canvas:
    def __init__(self, height: int, scale: int) -> None:
        self.scale = scale
        self.image = Image.new("RGB", (WIDTH * scale, height * scale), _FELT)

    def put(self, sprite: Image.Image, x: float, y: float) -> None:
        self.image.paste(sprite, (round(x * self.scale), round(y * self.scale)), sprite)

    def plate(
        self, x: float, y: float, size: tuple[int, int], fill: str | None, edge: str | None = None
    ) -> None:
        self.put(sprites.plate(*size, 8, fill, edge, self.scale), x, y)

    def write(
        self,
        text: str,
        x: float,
        middle: float,
        size: int,
        colour: str,
        *,
        bold: bool = False,
        align: float = 0,
    ) -> int:
        """Write a line with the fraction `align` of it to the left of `x`. Returns its width."""
        sprite = sprites.lettering(text, size, colour, bold, self.scale)
        width, height = sprite.width // self.scale, sprite.height // self.scale
        self.put(sprite, x - align * width, middle - height / 2)
        return width


def as_picture(scene: Scene, scale: int = 1) -> Image.Image:
    """An RGB image, 960 pixels wide at scale 1. Its size depends only on the number of suits."""
    height = 2 * _BAND + _ROW_HEIGHT * max(scene.rules.suits, 2)
    canvas = _Canvas(height, scale)
    _draw_layout(canvas, scene, height / 2)
    _draw_captions(canvas, scene, height / 2)
    if scene.rules.has_chips:
        _draw_pot(canvas, scene.pot, height / 2)
    for seat, x, y, width in _places(scene, height):
        _draw_seat(canvas, scene, seat, x, y, width)
    return canvas.image


def _places(scene: Scene, height: int) -> Iterator[tuple[int, int, int, int]]:
    """Each seat with its panel's left, top and width. The viewer, or seat 0, is bottom left."""
    players = scene.rules.players
    clockwise = [((scene.viewer or 0) + place) % players for place in range(players)]
    far_side = (players + 1) // 2
    top, bottom = clockwise[1 : 1 + far_side], [clockwise[0], *clockwise[:far_side:-1]]
    for seats, y in ((top, _MARGIN), (bottom, height - _MARGIN - _PANEL_HEIGHT)):
        pitch = (WIDTH - _MARGIN) // len(seats)
        for column, seat in enumerate(seats):
            yield seat, _MARGIN + column * pitch, y, pitch - _MARGIN


def _draw_seat(canvas: _Canvas, scene: Scene, number: int, x: int, y: int, width: int) -> None:
    seat = scene.seats[number]
    active = number in (scene.to_move, scene.winner)
    canvas.plate(x, y, (width, _PANEL_HEIGHT), _PANEL, _GOLD if active else None)
    left = cursor = x + _PADDING
    cursor += canvas.write(f"Seat {number}", left, y + 17, 16, _WHITE, bold=True) + 6
    for label, colour in _badges(scene, number):
        size = sprites.text_width(label, 11) + 8, 17
        canvas.plate(cursor, y + 9, size, colour)
        canvas.write(label, cursor + 4, y + 17, 11, _DARK, bold=True)
        cursor += size[0] + 4
    canvas.write(",  ".join(scene.tallies(seat)), left, y + 37, 13, _PALE)
    if seat.net_chips is not None:
        right = x + width - _PADDING
        canvas.write(f"net {seat.net_chips:+}", right, y + 17, 15, _GOLD, bold=True, align=1)

    room = width - 2 * _PADDING - cards.WIDTH
    step = min(_HAND_STEP, room // max(scene.rules.largest_hand - 1, 1))
    top = y + _PANEL_HEIGHT - cards.HEIGHT - 7
    for place in range(seat.hand_size):
        if seat.hand is None:
            canvas.put(cards.back(canvas.scale), left + place * step, top)
        else:
            card = seat.hand[place]
            lit = card in scene.playable
            face = cards.face(scene.rules.name(card), canvas.scale, lit)
            canvas.put(face, left + place * step, top - _LIFT * lit)


def _badges(scene: Scene, seat: int) -> list[tuple[str, str]]:
    badges = [
        (scene.dealer, "dealer", _WHITE),
        (scene.to_move, "to move", _GOLD),
        (scene.forfeited_by, "forfeited", _GOLD),
    ]
    return [(label, colour) for holder, label, colour in badges if holder == seat]


def _draw_layout(canvas: _Canvas, scene: Scene, middle: float) -> None:
    rules = scene.rules
    centre = rules.ranks.index(rules.start_rank)
    longest_arm = max(centre, len(rules.ranks) - 1 - centre)
    beside = cards.WIDTH + 10
    step = min(_PILE_STEP, (_ARM_REACH - beside - cards.WIDTH // 2) // max(longest_arm - 1, 1))
    # Outward from the seven, so that each card lies on the one before.
    positions = sorted(range(len(rules.ranks)), key=lambda position: abs(position - centre))
    for suit in range(rules.suits):
        y = middle + _ROW_HEIGHT * (suit - rules.suits / 2) + (_ROW_HEIGHT - cards.HEIGHT) / 2
        for position in positions:
            card, steps = ROW * suit + position, abs(position - centre)
            out = beside + step * (steps - 1) if steps else 0
            x = (WIDTH - cards.WIDTH) / 2 + (out if position < centre else -out)
            if card in scene.layout:
                canvas.put(cards.face(rules.name(card), canvas.scale), x, y)
            elif not steps:
                canvas.put(cards.space(rules.name(card), _MARKING, canvas.scale), x, y)
            if scene.last_move and card == scene.last_move.action:
                canvas.plate(x - 3, y - 3, (cards.WIDTH + 6, cards.HEIGHT + 6), None, _GOLD)


def _draw_captions(canvas: _Canvas, scene: Scene, middle: float) -> None:
    x = _MARGIN + _PADDING
    canvas.write(scene.title, x, middle - 64, 28, _WHITE, bold=True)
    for row, line in enumerate(filter(None, [scene.whose_view, scene.progress])):
        canvas.write(line, x, middle - 34 + 20 * row, 15, _PALE)
    canvas.write(scene.what_happened, x, middle + 22, 16, _WHITE)
    for row, line in enumerate(textwrap.wrap(scene.what_next, 25)):
        canvas.write(line, x, middle + 46 + 20 * row, 16, _GOLD, bold=True)


def _draw_pot(canvas: _Canvas, pot: int, middle: float) -> None:
    centre, per_stack, most_stacks = WIDTH - 120, 10, 4
    shown = min(pot, per_stack * most_stacks)
    chip = cards.chip(canvas.scale)
    pitch = chip.width // canvas.scale + 2
    left = centre - pitch * -(-shown // per_stack) / 2
    for number in range(shown):
        stack, level = divmod(number, per_stack)
        canvas.put(chip, left + stack * pitch, middle - 12 - 4 * level)
    canvas.write(f"Pot: {counted(pot, 'chip')}", centre, middle + 28, 17, _WHITE, align=0.5)
