"""Scenes as small files, in a few colours: an animated GIF, or a PNG."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image

from .picture import as_picture
from .scene import Scene

_MOVE_MS, _PAUSE_MS = 600, 2500
_COLOURS = 63  # More make a larger file, and look no better.
_UNCHANGED = _COLOURS  # the transparent index, through which the frame before shows


def write_gif(scenes: Sequence[Scene], path: str | Path) -> None:
    """A frame for each scene, pausing as a deal begins and ends.

    Frames are written one by one, as what changed. `Image.save` would keep them all in memory,
    which for a series is gigabytes.
    """
    with open(path, "wb") as file:
        palette = _palette(scenes)
        shown = None
        for scene in scenes:
            frame = as_picture(scene).quantize(palette=palette, dither=Image.Dither.NONE)
            pixels = np.asarray(frame)
            if shown is None:
                file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
                changes = pixels
            else:
                changes = np.where(pixels == shown, np.uint8(_UNCHANGED), pixels)
            pause = scene.last_move is None or scene.to_move is None or scene is scenes[-1]
            blocks = GifImagePlugin.getdata(
                Image.fromarray(changes),
                duration=_PAUSE_MS if pause else _MOVE_MS,
                transparency=_UNCHANGED,
                disposal=1,
            )
            file.writelines(blocks)
            blocks.clear()  # Pillow would hold on to them until a full garbage collection.
            shown = pixels
        file.write(b";")


def as_small_png(scene: Scene) -> bytes:
    file = io.BytesIO()
    _in_few_colours(as_picture(scene)).save(file, "png")
    return file.getvalue()


def _palette(scenes: Sequence[Scene]) -> Image.Image:
    """The colours of the first, middle and last scenes."""
    samples = [np.asarray(as_picture(scenes[index])) for index in (0, len(scenes) // 2, -1)]
    return _in_few_colours(Image.fromarray(np.vstack(samples)))


def _in_few_colours(picture: Image.Image) -> Image.Image:
    return picture.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
