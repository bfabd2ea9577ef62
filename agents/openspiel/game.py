"""Fan Tan as a `pyspiel.Game`, whose parameters are the rule settings."""

from collections.abc import Mapping
from typing import Any

import pyspiel

from fantan_env import limits
from fantan_env.game.checks import checked_seat
from fantan_env.notation import ACTIONS
from fantan_env.rules import MAX_PLAYERS, RULE_TYPES, Rules, resolve_rules

from .observer import Observer
from .state import FanTanState

# OpenSpiel fills in each parameter that is left out, so a true default would override a variant.
_UNSET = {int: -1, str: "", bool: False}
_PARAMETERS = {name: _UNSET[kind] for name, kind in (RULE_TYPES | {"dealer": int}).items()}


def game_type(rules: Rules) -> pyspiel.GameType:
    kinds = pyspiel.GameType
    return kinds(
        short_name="fantan",
        long_name="Fan Tan",
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM if _is_zero_sum(rules) else kinds.Utility.GENERAL_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=MAX_PLAYERS,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=rules.series_to is None,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_PARAMETERS,
    )


class FanTanGame(pyspiel.Game):
    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        rules, dealer = _read_parameters(parameters or {})
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=rules.players,
            num_players=rules.players,
            min_utility=limits.worst_return(rules),
            max_utility=limits.return_bounds(rules)[1],
            utility_sum=0.0 if _is_zero_sum(rules) else None,
            max_game_length=_most_deals(rules) * limits.most_turns(rules),
        )
        super().__init__(game_type(rules), info, _write_parameters(rules, dealer))
        self.rules, self.dealer = rules, dealer

    def new_initial_state(self) -> FanTanState:
        return FanTanState(self)

    def max_chance_nodes_in_history(self) -> int:
        return (self.dealer is None) + _most_deals(self.rules) * self.rules.deck_size

    def make_py_observer(self, kind: Any = None, parameters: Any = None) -> Observer:
        if isinstance(kind, Mapping):  # Without a kind, C++ passes the parameters first.
            kind, parameters = None, kind
        default = pyspiel.IIGObservationType(perfect_recall=False)
        return Observer(self.rules, kind or default, parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        # OpenSpiel's own pickling would lose the attributes set in Python.
        return FanTanGame, (_write_parameters(self.rules, self.dealer),)


def load_game(
    *, dealer: int | None = None, rules: Rules | None = None, **rule_keywords: Any
) -> FanTanGame:
    """The game, from the keywords that every other constructor takes."""
    rules = resolve_rules(rules, rule_keywords)
    return FanTanGame(_write_parameters(rules, checked_seat("dealer", dealer, rules)))


def _read_parameters(parameters: Mapping[str, Any]) -> tuple[Rules, int | None]:
    """The rules, and the first dealer if it is fixed."""
    given: dict[str, Any] = {
        name: None if value == "none" else value
        for name, value in parameters.items()
        if value != _PARAMETERS.get(name)
    }
    dealer = given.pop("dealer", None)
    rules = Rules(**given)
    return rules, checked_seat("dealer", dealer, rules)


def _write_parameters(rules: Rules, dealer: int | None) -> dict[str, Any]:
    """Parameters that survive being written as a game string and read back."""
    settings = rules.keywords() | ({} if dealer is None else {"dealer": dealer})
    return {name: _spelled(value) for name, value in settings.items()}


def _spelled(value: Any) -> Any:
    if value is None:
        return "none"
    # Without the space, ranks such as 56789 would be read back as a number.
    return f"{value} " if isinstance(value, str) and value.isdigit() else value


def _is_zero_sum(rules: Rules) -> bool:
    return rules.reward_mode != "points"


def _most_deals(rules: Rules) -> int:
    """A loose bound: someone scores in every deal."""
    return rules.players * rules.series_to if rules.series_to else 1
