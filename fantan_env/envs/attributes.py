"""The attributes that every environment built on `OneSeat` has."""

from typing import Any

from ..arrays import OwnsArrays
from ..game.games import Games
from ..render.renderer import Renderer, Rendering
from ..rules import RULE_TYPES, Rules
from .one_seat import OneSeat

_SETTINGS = {"opponents", "seat", "sitting", "on_illegal", "rules", *RULE_TYPES}


class OneSeatAttributes(Rendering, OwnsArrays):
    """Setting one of these takes effect, or is refused."""

    _tables: OneSeat

    def _sit_down(self, size: int, forced_turns: bool, keywords: dict[str, Any]) -> OneSeat:
        self._renderer = Renderer(keywords.pop("render_mode", None))
        self._tables = OneSeat(size, forced_turns, **keywords)
        return self._tables

    @property
    def rules(self) -> Rules:
        """The rules, which are fixed when the environment is made."""
        return self._tables.rules

    @property
    def opponents(self) -> Any:
        """The first table's opponents. New ones take over at every table from the next move."""
        return self._tables.get_each("opponents")[0]

    @property
    def seat(self) -> int | None:
        """The learner's seat from the next episode on, or None to draw one for each."""
        return self._tables.get_each("seat")[0]

    @property
    def sitting(self) -> int | None:
        """How many episodes in a row are played against the same opponents."""
        return self._tables.sitting

    @property
    def on_illegal(self) -> str:
        """`"forfeit"` or `"raise"`."""
        return self._tables.on_illegal

    @property
    def games(self) -> Games:
        """A copy of every table's game."""
        return self._tables.games()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SETTINGS or name == "render_seat":
            self._tables.set_each(name, value, self._tables.rows)
        else:
            super().__setattr__(name, value)

    def _rendered(self) -> list[Any]:
        """Each table, from its learner's seat."""
        if self.render_mode is None:
            return [self._renderer.render(None, None)] * self._tables.size
        views = zip(self.games, self._tables.seats.tolist(), strict=True)
        return [self._renderer.render(game, seat) for game, seat in views]
