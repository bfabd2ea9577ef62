"""Lets `flax.serialization` save and restore a `State`, as it does those of Pgx's own games."""

from typing import Any

from flax import serialization

from ..errors import FanTanError
from ..rules import Rules
from .environment import State


def _to_state_dict(state: State) -> dict[str, Any]:
    return serialization.to_state_dict(vars(state) | {"_rules": state._rules.keywords()})


def _from_state_dict(target: State, saved: dict[str, Any]) -> State:
    arrays = {name: field for name, field in vars(target).items() if name != "_rules"}
    restored = target.replace(**serialization.from_state_dict(arrays, saved))
    if (rules := Rules(**saved["_rules"])) != target._rules:
        raise FanTanError(f"the saved state is under {rules}, not the target's {target._rules}")
    return restored


serialization.register_serialization_state(State, _to_state_dict, _from_state_dict)
