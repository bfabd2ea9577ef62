"""Phrases that the text, the picture and the ledger share."""

from collections.abc import Sequence

from ..rules import Rules


def listed_seats(seats: Sequence[int]) -> str:
    """`seat 1`, or `seats 0, 2 and 3`."""
    *most, last = map(str, seats)
    return f"seats {', '.join(most)} and {last}" if most else f"seat {last}"


def counts_points(rules: Rules) -> bool:
    """Whether points are worth showing: in a plain deal for chips, they decide nothing."""
    return bool(rules.series_to) or not rules.has_chips or rules.reward_mode == "points"
