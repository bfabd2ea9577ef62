"""Rules as the page words them."""

import functools

from fantan_env import Rules, describe_rules
from fantan_env.notation import SUITS, counted
from fantan_env.render.ledger import counts_points

# Every response uses these, and finding them costs more than a move does.
keywords_of = functools.lru_cache(256)(Rules.keywords)


@functools.lru_cache(256)
def names_under(rules: Rules) -> dict[int, str]:
    """The text for each action."""
    cards = [rank + suit for suit in SUITS[: rules.suits] for rank in rules.ranks]
    return {rules.action(move): move for move in (*cards, "pass")}


def variant_title(rules: Rules) -> str:
    return str(keywords_of(rules).get("variant", "fan tan")).replace("_", " ").title()


def summary(rules: Rules) -> str:
    """All that sets these rules apart, as in `Fan Tan, 4 players, series to 100 points`."""
    parts = [variant_title(rules), counted(rules.players, "player")]
    for name, value in keywords_of(rules).items():
        if name == "voluntary_pass":
            parts.append("with fines" if _has_fines(rules) else "with free passes")
        elif name == "series_to":
            parts.append(f"series to {counted(value, 'point')}")
        elif name not in ("variant", "players"):
            parts.append(f"{name.replace('_', ' ')} {value}")
    return ", ".join(parts)


def fines_on_offer(rules: Rules) -> dict[str, str | bool]:
    """The form's choice of passing. Free passes are offered only if the command line asked."""
    if _has_fines(rules):
        return {"allowed": True, "text": "Fines: players may pass by choice"}
    if rules.voluntary_pass:
        return {"allowed": True, "text": "Players may pass by choice, for nothing"}
    return {"allowed": False, "text": "This variant has no fines"}


def _has_fines(rules: Rules) -> bool:
    return bool(rules.fine or rules.seven_fine)


def about_points(rules: Rules) -> str | None:
    """What the ledger's points are and which way is good, if it shows any."""
    if not counts_points(rules):
        return None
    points = f"Points count the {'pips' if rules.scoring == 'pips' else 'cards'} left in a hand"
    if rules.series_to:
        return f"{points}. Once anybody has {rules.series_to}, the fewest win the series."
    if rules.reward_mode == "points":
        return f"{points}, and fewer are better."
    return f"{points}. Fewer are better, but only going out first wins."


def lesson(rules: Rules) -> list[str]:
    """The rules for a newcomer, who sees cards and need not learn how they are typed."""
    text = describe_rules(rules).replace(" T is the ten.", "")
    text = text.replace(" ".join(rules.ranks), " ".join(rules.ranks).replace("T", "10"))
    lines = [line for line in text.splitlines() if not line.startswith("A card is written")]
    points_decide = rules.series_to or rules.reward_mode == "points"
    if (points := about_points(rules)) and not points_decide:  # or else the rules have them already
        lines.append(points)
    return lines
