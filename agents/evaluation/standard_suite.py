"""The standard suite: fixed shuffles and opponents, for scores that projects can compare."""

from collections.abc import Sequence

from fantan_env.errors import FanTanError, whole_number
from fantan_env.game.keys import Stream
from fantan_env.rules import Rules

from ..loading.spec import stored_rules
from .match import Match
from .participants import Participant

# A change to any of these, or to an opponent's play, makes a new version of the suite.
NAME, SIZES = "standard-v1", (3, 4, 6)
OPPONENTS = ("random-v1", "greedy-v1", "heuristic-v1", "expert-v1")
DEALS, SLOW_DEALS, SEED = 10_000, 200, 1

FIELD = ("random", "greedy", "heuristic", "expert", "search")  # who plays, if nobody is named


def matches_for(
    participants: Sequence[Participant],
    sizes: Sequence[int] | None,
    prefix: int | None,
    luck_free: bool,
) -> list[Match]:
    """On the suite's shuffles, or the first so many. By default a checkpoint plays its own size."""
    if prefix is not None:
        whole_number("deals, in the suite,", prefix, 2, DEALS)
    tables, matches = [(Participant(name, name),) for name in OPPONENTS], []
    for participant in participants:
        made_for = stored_rules(participant.source)
        for players in sizes or ([made_for.players] if made_for else SIZES):
            if players not in SIZES:
                raise FanTanError(f"the suite has tables of {SIZES} players, not {players}")
            rules = Rules(players=players)
            deals = prefix or (SLOW_DEALS if luck_free or participant.agent(rules).slow else DEALS)
            for table in tables:
                matches.append(
                    Match(participant, table, rules, deals, SEED, Stream.SUITE, luck_free)
                )
    return matches
