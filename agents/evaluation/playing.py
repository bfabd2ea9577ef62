"""Playing shuffles: each one from every seat, with the others in the same order leftward."""

import math
from collections.abc import Sequence

import numpy as np

from fantan_env.arrays import Array
from fantan_env.game.keys import Stream, episode_keys
from fantan_env.game.seated import SeatedTables
from fantan_env.rules import MAX_PLAYERS, Rules

from ..agent import Agent, PolicyError

# What is counted over an episode, and the field of a table that holds it for each seat.
PER_DEAL = {
    "chips": "total_chips",
    "win_rate": "total_wins",
    "cards_left": "total_cards_left",
    "passes": "total_passes",
    "points": "scores",
}
METRICS = (*PER_DEAL, "series_won")
TALLIES = (*METRICS, "deals")
WHOLE_WIN = math.lcm(*range(1, MAX_PLAYERS + 1))  # so that any share of a win is a whole number


def play_shuffles(
    rules: Rules, lineup: Sequence[Agent], copy: int, stream: Stream, seed: int, shuffles: range
) -> Array:
    """The first agent's `TALLIES`, as [shuffle, seat, tally]. Seat 0 is left of the dealer.

    The others draw the same random numbers whoever that agent is. Its own depend on `copy`.
    """
    players, agents = rules.players, list(dict.fromkeys(lineup))
    seated = SeatedTables(rules, len(shuffles) * players, agents, caller_sees_forced_turns=False)
    seats = seated.rows % players
    places = (np.arange(players) - seats[:, None]) % players
    seated.seating[:] = np.array([agents.index(agent) + 1 for agent in lineup])[places]
    seated.salts[:] = np.where(places, places, players + copy) * players + seats[:, None]
    numbers = np.repeat(np.arange(shuffles.start, shuffles.stop), players)
    keys = episode_keys(stream, seed, numbers, np.zeros_like(numbers))
    seated.deal(seated.rows, keys, dealer=players - 1)
    try:
        seated.advance(seated.rows)
    except PolicyError as error:
        game = seated.game(error.row)
        where = f"shuffle {numbers[error.row]}, deal {game.deal}, turn {len(game.moves) + 1}"
        error.args = (f"{error} (seat {game.seat} at {where})",)
        raise

    tables = seated.tables
    scores = tables["scores"][:, :players]
    lowest = scores == scores.min(axis=1, keepdims=True)
    tallies = [tables[field][seated.rows, seats] for field in PER_DEAL.values()]
    tallies += [lowest[seated.rows, seats] * WHOLE_WIN // lowest.sum(1), tables["deals_finished"]]
    return np.stack(tallies, axis=1).astype(np.int32).reshape(len(shuffles), players, len(TALLIES))
