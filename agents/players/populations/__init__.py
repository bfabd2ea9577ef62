"""The built-in populations. A version, once released, never changes its members or their play."""

from fantan_env.errors import FanTanError, unknown
from fantan_env.rules import Rules

from ...agent import Player
from . import held_out, training
from .population import Population
from .styles import Families, Kit

# Oldest first, since a name without its version means the latest.
POPULATIONS: dict[str, Families] = {
    "population-v1": training.FAMILIES,
    "population-test-v1": held_out.FAMILIES,
}


def built_in_population(name: str, rules: Rules, ignoring: tuple[str, ...]) -> Player:
    """A population by its full name, or as `POPULATION/MEMBER`, one of its members."""
    population, _, wanted = name.partition("/")
    styles = {
        one: its for family in POPULATIONS[population].values() for one, its in family.items()
    }
    if wanted and wanted not in styles:
        raise FanTanError(unknown(f"{population} member", wanted, list(styles)))
    kit, members = Kit(name, rules, ignoring), []
    for one in [wanted] if wanted else styles:
        members.append(styles[one].player(kit))
        members[-1].name = f"{population}/{one}"
    return members[0] if wanted else Population(members, name=name).loaded(members, rules)
