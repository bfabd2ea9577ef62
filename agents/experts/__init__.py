"""The networks that ship with the package, and which of them plays given rules."""

import warnings
from pathlib import Path

from fantan_env.rules import MAX_PLAYERS, VARIANTS, Rules, resolve_rules

from ..network.checkpoint import SUFFIX, check_rules

_SIZES = {f"{players}p": Rules(players=players) for players in range(2, MAX_PLAYERS + 1)}

# What each network was trained on. The first that suits the rules plays.
EXPERTS = {
    "v1": _SIZES,
    "v2": {
        "fines": Rules(voluntary_pass=True),
        "series": Rules(series_to=100),
        **{variant: Rules(variant=variant) for variant in VARIANTS if variant != "fantan"},
        **_SIZES,
    },
}

# At other table sizes, these are played by the standard game's networks.
_STANDARD_DECK = {"sevens", "badam_satti"}
_FINES = ("fine", "seven_fine")
_MAY_DIFFER = ("reward", "series_to", "voluntary_pass", *_FINES)


class UntrainedRulesWarning(UserWarning):
    """An expert is playing rules that it did not train on."""


def file_of(version: str, game: str) -> Path:
    return Path(__file__).with_name(f"expert-{version}-{game}{SUFFIX}")


def game_for(name: str, version: str, rules: Rules, ignoring: tuple[str, ...] = ()) -> str:
    """Which of a version's networks plays these rules. `ignoring` are settings that may differ."""
    games, ignoring = EXPERTS[version], (*_MAY_DIFFER, *ignoring)
    size = f"{rules.players}p"
    known = [*games.items()]
    known += [
        (size, Rules(variant=one, players=rules.players)) for one in _STANDARD_DECK & {*games}
    ]
    game = next((game for game, its in known if _suits(its, rules, ignoring)), "")
    if not game:  # This says what differs.
        nearest = games.get(rules.keywords().get("variant", size), games[size])
        check_rules(name, nearest, rules, ignoring=ignoring)
    if version != "v1" and _essence(games[game]) != _essence(rules):
        message = f"{name} never trained on {rules}; it plays as it would under {games[game]}"
        warnings.warn(message, UntrainedRulesWarning, stacklevel=4)
    return game


def _suits(trained: Rules, rules: Rules, ignoring: tuple[str, ...]) -> bool:
    """A network that passes by choice, or plays for a series, would be misled under other terms."""
    if trained.voluntary_pass and (
        not rules.voluntary_pass
        or any(getattr(rules, one) > getattr(trained, one) for one in _FINES)
    ):
        return False
    if trained.series_to and (trained.series_to, "win") != (rules.series_to, rules.reward_mode):
        return False
    return all(
        name in ignoring or value == vars(rules)[name] for name, value in vars(trained).items()
    )


def _essence(rules: Rules) -> Rules:
    """The same for two spellings of one game."""
    unused = () if rules.voluntary_pass else _FINES
    return resolve_rules(rules, {"reward": rules.reward_mode} | dict.fromkeys(unused, 0))
