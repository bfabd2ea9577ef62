"""Which matches to play: agents against tables, a league, or the standard suite."""

import itertools
from collections.abc import Sequence

from fantan_env.errors import FanTanError, whole_number
from fantan_env.game.keys import Stream
from fantan_env.rules import Rules

from ..loading.names import stored_rules
from .match import Entrant, Match

USUAL_DEALS, SLOW_DEALS = 20_000, 200

# A change to any of these, or to an opponent's play, makes a new version of the suite.
SUITE = "standard-v1"
SUITE_SIZES = (3, 4, 6)
SUITE_OPPONENTS = ("random-v1", "greedy-v1", "heuristic-v1", "expert-v1")
SUITE_DEALS, SUITE_SEED = 10_000, 1


def in_episodes(deals: int, rules: Rules) -> int:
    """How many shuffles make about this many deals, given that a series is many deals."""
    return max(2, deals // (1 + (rules.series_to or 0) // 4))


def versus(
    entrants: Sequence[Entrant],
    tables: Sequence[tuple[Entrant, ...]],
    games: Sequence[Rules],
    deals: int,
    seed: int,
) -> list[Match]:
    return [
        Match(entrant, table, rules, deals, seed)
        for rules, table, entrant in itertools.product(games, tables, entrants)
    ]


def league(
    entrants: Sequence[Entrant], games: Sequence[Rules], deals: int, seed: int
) -> list[Match]:
    """Each agent against a table of each other one."""
    if len(entrants) < 2:
        raise FanTanError("a league needs at least two agents")
    return [
        Match(entrant, (other,), rules, deals, seed)
        for rules in games
        for entrant, other in itertools.permutations(entrants, 2)
    ]


def suite(
    entrants: Sequence[Entrant],
    sizes: Sequence[int] | None,
    prefix: int | None,
    luck_free: bool = False,
) -> list[Match]:
    """The standard suite, or its first shuffles. By default a checkpoint plays its own size."""
    if prefix is not None:
        whole_number("deals, in the suite,", prefix, 2, SUITE_DEALS)
    tables = [(Entrant(name, name),) for name in SUITE_OPPONENTS]
    matches = []
    for entrant in entrants:
        made_for = stored_rules(entrant.source)
        for players in sizes or ([made_for.players] if made_for else SUITE_SIZES):
            if players not in SUITE_SIZES:
                raise FanTanError(f"the suite has tables of {SUITE_SIZES} players, not {players}")
            rules = Rules(players=players)
            slow = luck_free or entrant.agent(rules).slow
            deals = prefix or (SLOW_DEALS if slow else SUITE_DEALS)
            matches += [
                Match(entrant, one, rules, deals, SUITE_SEED, Stream.SUITE, luck_free)
                for one in tables
            ]
    return matches
