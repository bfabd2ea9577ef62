"""Showing a table: as text, as a picture, or in a window."""

from typing import Any

from ..core.state import Array, Table
from ..errors import one_of
from ..rules import Rules

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}


class Renderer:
    """An environment's `render` and `close`."""

    def __init__(self, mode: str | None) -> None:
        self.mode = mode and one_of("render_mode", mode, RENDER_METADATA["render_modes"])

    def render(self, rules: Rules, table: Table, viewer: int | None) -> str | Array | None:
        """The table as one seat sees it, or as a spectator does if `viewer` is None."""
        raise NotImplementedError

    def close(self) -> None:
        pass
