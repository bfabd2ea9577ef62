"""What is measured under given rules. The unit is the shuffle: its games are not independent."""

from fantan_env.arrays import Array
from fantan_env.rules import Rules

from .playing import PER_DEAL, TALLIES, WHOLE_WIN


def metrics(rules: Rules) -> list[str]:
    """What there is to report under these rules."""
    absent = {
        "chips": not rules.has_chips,
        "points": rules.scoring == "cards" and rules.reward_mode != "points",
    }
    per_deal = [name for name in PER_DEAL if not absent.get(name)]
    return [*per_deal, "series_won"] if rules.series_to else per_deal


def headline(rules: Rules) -> str:
    """The metric that the rules' reward stands for, on which agents are ranked."""
    if rules.reward_mode == "win":
        return "series_won" if rules.series_to else "win_rate"
    return rules.reward_mode


def direction(metric: str) -> int:
    """1 where more is better, and -1 where less is."""
    return -1 if metric == "points" else 1


def per_shuffle(tallies: Array, metric: str) -> Array:
    """One value for each shuffle, whose mean and spread give the metric and its interval."""
    totals = tallies[:, :, TALLIES.index(metric)].sum(axis=1)
    if metric == "series_won":
        return totals / (WHOLE_WIN * tallies.shape[1])
    deals = tallies[:, :, TALLIES.index("deals")].sum(axis=1)
    if (deals == deals[0]).all():
        return totals / deals
    # Series differ in length, so a figure per deal is a ratio. This is the delta method for it.
    ratio = totals.sum() / deals.sum()
    return ratio + (totals - ratio * deals) / deals.mean()
