"""Playing shuffles: each one from every seat, with the others in the same order leftward."""

from collections.abc import Sequence

import numpy as np

from fantan_env.core.chance import Stream
from fantan_env.core.state import Array
from fantan_env.rules import Rules
from fantan_env.seated import SeatedTables, episode_keys

from ..agent import Agent

# Totals over an episode. The first four are reported for each deal, and the last for each series.
TALLIES = ("chips", "win_rate", "cards_left", "passes", "series_won", "deals")
_FIELDS = ("total_chips", "total_wins", "total_cards_left", "total_passes")


def play_shuffles(
    rules: Rules,
    lineup: Sequence[Agent],
    salts: Sequence[int],
    stream: Stream,
    seed: int,
    shuffles: range,
) -> Array:
    """The first agent's `TALLIES`, as [shuffle, seat, tally]. Seat 0 is left of the dealer."""
    players = rules.players
    agents = list(dict.fromkeys(lineup))
    seated = SeatedTables(rules, len(shuffles) * players, agents, caller_sees_forced_turns=False)
    seats = seated.rows % players
    places = np.arange(players) - seats[:, None]
    seated.seating[:] = np.array([agents.index(agent) + 1 for agent in lineup])[places]
    seated.salts[:] = np.array(salts)[places] + seats[:, None]
    numbers = np.repeat(shuffles, players)
    seated.deal(
        seated.rows, episode_keys(stream, seed, numbers, np.zeros_like(numbers)), players - 1
    )
    seated.advance(seated.rows)

    tables = seated.tables
    scores = tables["scores"][:, :players]
    lowest = scores == scores.min(axis=1, keepdims=True)
    tallies = [tables[field][seated.rows, seats] for field in _FIELDS]
    tallies += [lowest[seated.rows, seats] / lowest.sum(axis=1), tables["deals_finished"]]
    return np.stack(tallies, axis=1).reshape(len(shuffles), players, len(TALLIES))
