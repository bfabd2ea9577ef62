"""The built-in populations. A version, once released, never changes its members or their play."""

from fantan_env.errors import FanTanError, unknown
from fantan_env.rules import Rules

from ...agent import Player
from . import held_out, training
from .members import Kit
from .population import Population

# Oldest first, since a name without its version means the latest.
POPULATIONS = {"population-v1": training.MEMBERS, "population-test-v1": held_out.MEMBERS}


def built_in_population(name: str, rules: Rules, ignoring: tuple[str, ...]) -> Player:
    """A population by its full name, or as `POPULATION/MEMBER`, one of its members."""
    population, _, wanted = name.partition("/")
    recipes = POPULATIONS[population]
    if wanted and wanted not in recipes:
        raise FanTanError(unknown(f"{population} member", wanted, list(recipes)))
    kit, members = Kit(name, rules, ignoring), []
    for one in [wanted] if wanted else recipes:
        members.append(recipes[one](kit))
        members[-1].name = f"{population}/{one}"
    return members[0] if wanted else Population(members, name=name).loaded(members, rules)
