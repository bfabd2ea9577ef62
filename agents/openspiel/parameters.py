"""Rule settings as OpenSpiel's game parameters."""

from collections.abc import Mapping
from typing import Any

from fantan_env.game.checks import checked_seat
from fantan_env.rules import RULE_TYPES, Rules

# OpenSpiel fills in each parameter that is left out, so a true default would override a variant.
_UNSET = {int: -1, str: "", bool: False}
PARAMETERS = {name: _UNSET[kind] for name, kind in (RULE_TYPES | {"dealer": int}).items()}


def read_parameters(parameters: Mapping[str, Any]) -> tuple[Rules, int | None]:
    """The rules, and the first dealer if it is fixed."""
    given: dict[str, Any] = {
        name: None if value == "none" else value
        for name, value in parameters.items()
        if value != PARAMETERS.get(name)
    }
    dealer = given.pop("dealer", None)
    rules = Rules(**given)
    return rules, checked_seat("dealer", dealer, rules)


def write_parameters(rules: Rules, dealer: int | None) -> dict[str, Any]:
    """Parameters that survive being written as a game string and read back."""
    settings = rules.keywords() | ({} if dealer is None else {"dealer": dealer})
    return {name: _spelled(value) for name, value in settings.items()}


def _spelled(value: Any) -> Any:
    if value is None:
        return "none"
    # Without the space, ranks such as 56789 would be read back as a number.
    return f"{value} " if isinstance(value, str) and value.isdigit() else value
