"""What a player sees of a state, as OpenSpiel's strings and tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.notation import CARDS
from fantan_env.observation.layout import FIELDS, layout_of
from fantan_env.rules import Rules

from .deal_text import table_text
from .state import FanTanState

_PUBLIC_FIELDS = [field for field in FIELDS if field.name != "hand"]


class Observer:
    """The default tensor is the environments' observation, which recalls the whole of one deal.

    An information state adds the player's seat. A series has no such tensor, only the string.
    Nobody sees anything of a deal until its last card is dealt.
    """

    def __init__(self, rules: Rules, kind: pyspiel.IIGObservationType, parameters: Any) -> None:
        if parameters:
            raise FanTanError(f"the observer takes no parameters, but was given {parameters}")
        self._rules, self._recall, self._public = rules, kind.perfect_recall, kind.public_info
        self._own_hand = kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        self._all_hands = kind.private_info == pyspiel.PrivateInfoType.ALL_PLAYERS
        self.tensor: Array | None = None
        self.dict: dict[str, Array] = {}
        if self._recall and rules.series_to:
            return
        shapes: dict[str, tuple[int, ...]] = {}
        if self._own_hand and self._recall:
            shapes["seat"] = (rules.players,)
        if self._own_hand or self._all_hands:
            shapes["hand"] = (CARDS,) if self._own_hand else (rules.players, CARDS)
        if self._public:
            shapes |= {field.name: field.shape(rules) or (1,) for field in _PUBLIC_FIELDS}
        edges = np.cumsum([0, *(np.prod(shape) for shape in shapes.values())])
        self.tensor = np.zeros(edges[-1], np.float32)
        for (name, shape), start, stop in zip(shapes.items(), edges[:-1], edges[1:], strict=True):
            self.dict[name] = self.tensor[start:stop].reshape(shape)

    def _seats_shown(self, player: int) -> Sequence[int]:
        if self._all_hands:
            return range(self._rules.players)
        return [player] if self._own_hand else []

    def set_from(self, state: FanTanState, player: int) -> None:
        if self.tensor is None:
            raise FanTanError("a series has information-state strings, but no tensors")
        self.tensor.fill(0)
        if "seat" in self.dict:
            self.dict["seat"][player] = 1
        if state.is_chance_node():
            return
        spans = layout_of(self._rules).slices
        # Seats are counted from the viewer, and a view that is no one player's starts at seat 0.
        seen = state.position.observe(player if self._own_hand else 0)["observation"]
        for field in _PUBLIC_FIELDS if self._public else ():
            self.dict[field.name].flat[:] = seen[spans[field.name]]
        for row, seat in enumerate(self._seats_shown(player)):
            hand = state.position.observe(seat)["observation"][spans["hand"]]
            self.dict["hand"].reshape(-1, CARDS)[row] = hand

    def string_from(self, state: FanTanState, player: int) -> str:
        if self._recall:
            deals = state.deals()
        else:
            deals = [] if state.is_chance_node() else [table_text(state.position)]
        seats = self._seats_shown(player)
        return "\n".join([deal.shown(seats, public=self._public) for deal in deals])
