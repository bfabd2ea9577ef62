"""Bounds on what can happen under given rules, for sizing observations and pricing a forfeit."""

from .notation import RANKS
from .rules import Rules


def points_for(rules: Rules, rank: str) -> int:
    """What a card left in hand scores."""
    return RANKS.index(rank) + 1 if rules.scoring == "pips" else 1


def most_rounds(rules: Rules) -> int:
    """A card is played in every round, or in every second round if players may stall."""
    return rules.deck_size * (2 if rules.voluntary_pass else 1)


def most_passes_in_a_row(rules: Rules) -> int:
    return rules.players * (2 if rules.voluntary_pass else 1) - 1


def most_turns(rules: Rules) -> int:
    return most_rounds(rules) * rules.players


def largest_pot(rules: Rules) -> int:
    antes = rules.players * (rules.ante + rules.short_hand_ante)
    return antes + rules.deck_size * most_passes_in_a_row(rules) * rules.pass_stake


def highest_score(rules: Rules) -> int:
    points = sorted(points_for(rules, rank) for rank in rules.ranks * rules.suits)
    return (rules.series_to or 1) - 1 + sum(points[-rules.largest_hand :])


def worst_return(rules: Rules) -> int:
    """A lower bound on one seat's rewards over an episode."""
    if rules.reward_mode == "win":
        return -1
    if rules.reward_mode == "points":
        return -highest_score(rules)
    # Before each card, a seat is forced to pass at most once, and chooses to at most once.
    per_card = rules.pass_stake
    if rules.voluntary_pass:
        per_card += max(rules.fine + 2 * rules.suits * rules.seven_fine, rules.pass_stake)
    per_deal = rules.ante + rules.short_hand_ante + rules.largest_hand * rules.card_stake
    per_deal += rules.deck_size * per_card
    # In each deal, every seat but one scores.
    deals = rules.players * ((rules.series_to or 1) - 1) // (rules.players - 1) + 1
    return -per_deal * deals


def return_bounds(rules: Rules) -> tuple[float, float]:
    """The least and the most that one seat's rewards can come to, in an episode played out."""
    if rules.reward_mode == "win":
        return -1 / (rules.players - 1), 1
    worst = worst_return(rules)
    return worst, 0 if rules.reward_mode == "points" else -worst * (rules.players - 1)
