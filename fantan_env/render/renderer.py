"""A position in each render mode: for an environment, for `draw`, and for a notebook."""

import base64
import importlib
from typing import Any

import gymnasium
import numpy as np

from ..arrays import Array
from ..errors import FanTanError, needs_extra, one_of, whole_number
from ..position import Position
from .scene import scene_of
from .text import as_text

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}

_DRAWN_BY = {"rgb_array": ".picture", "human": ".window"}
_NOTEBOOK_WIDTH = 640


class Renderer:
    """An environment's `render` and `close`. It holds no window, so it pickles and copies."""

    def __init__(self, mode: str | None) -> None:
        modes = RENDER_METADATA["render_modes"]
        self.mode = None if mode is None else one_of("render_mode", mode, modes)
        self._opened = self._dismissed = False
        if self.mode in _DRAWN_BY:
            _require_graphics(self.mode)

    def render(self, game: Position | None, viewer: int | None) -> str | Array | None:
        """The table as one seat sees it, or as a spectator does if `viewer` is None."""
        if self.mode is None:
            gymnasium.logger.warn(
                "render() was called with no render mode. Make the environment with "
                "render_mode='ansi', 'rgb_array' or 'human'."
            )
            return None
        if game is None:
            raise FanTanError("call reset() first")
        scene = scene_of(game, viewer)
        if self.mode == "ansi":
            return as_text(scene)

        from .picture import as_picture

        if self.mode == "rgb_array":
            return np.array(as_picture(scene))

        from . import window

        if not self._dismissed:
            self._opened = window.show(as_picture(scene), RENDER_METADATA["render_fps"])
            self._dismissed = not self._opened
        return None

    def close(self) -> None:
        if self._opened:
            from . import window

            window.close()
        self._opened = self._dismissed = False


def draw(game: Position, seat: int | None = None, mode: str = "ansi") -> Any:
    """A game as one seat sees it, or as a spectator does: `"ansi"` text, or an `"rgb_array"`."""
    renderer = Renderer(one_of("mode", mode, ("ansi", "rgb_array")))
    viewer = None if seat is None else whole_number("seat", seat, 0, game.rules.players - 1)
    return renderer.render(game, viewer)


def for_notebook(game: Position) -> tuple[dict[str, Any], dict[str, Any]]:
    """A spectator's view as Jupyter's data and metadata: text, and with Pillow a picture."""
    scene = scene_of(game)
    data = {"text/plain": as_text(scene)}
    try:
        from .animation import as_small_png
    except ModuleNotFoundError:
        return data, {}
    data["image/png"] = base64.b64encode(as_small_png(scene)).decode()
    return data, {"image/png": {"width": _NOTEBOOK_WIDTH}}


class Rendering:
    """Gives an environment a `render_mode` that takes effect when it is set."""

    _renderer: Renderer

    @property
    def render_mode(self) -> str | None:
        """`"ansi"`, `"rgb_array"`, `"human"` or None."""
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        old, self._renderer = self._renderer, Renderer(mode)
        old.close()


def _require_graphics(mode: str) -> None:
    try:
        importlib.import_module(_DRAWN_BY[mode], __package__)
    except ModuleNotFoundError as error:
        raise FanTanError(needs_extra(f"render_mode={mode!r}", "render", error.name)) from error
