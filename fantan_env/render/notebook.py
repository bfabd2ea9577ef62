"""A game as the output of a notebook's cell."""

import base64
from typing import Any

from ..game import Game
from .scene import scene_of
from .text import as_text

_WIDTH = 640


def for_notebook(game: Game) -> tuple[dict[str, Any], dict[str, Any]]:
    """A spectator's view as Jupyter's data and metadata: text, and with Pillow a picture."""
    scene = scene_of(game)
    data = {"text/plain": as_text(scene)}
    try:
        from .animation import as_small_png
    except ModuleNotFoundError:
        return data, {}
    data["image/png"] = base64.b64encode(as_small_png(scene)).decode()
    return data, {"image/png": {"width": _WIDTH}}
