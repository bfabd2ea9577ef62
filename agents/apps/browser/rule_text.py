"""Rules as the page words them."""

import functools

from fantan_env import Rules, describe_rules
from fantan_env.notation import SUITS, counted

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
    """All that sets these rules apart, as in `Fan Tan, 4 players, series to 100`."""
    parts = [variant_title(rules), counted(rules.players, "player")]
    for name, value in keywords_of(rules).items():
        if name == "voluntary_pass":
            parts.append("with fines" if _has_fines(rules) else "with free passes")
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


def lesson(rules: Rules) -> list[str]:
    """The rules for a newcomer, who sees cards and need not learn how they are typed."""
    text = describe_rules(rules).replace(" T is the ten.", "")
    text = text.replace(" ".join(rules.ranks), " ".join(rules.ranks).replace("T", "10"))
    return [line for line in text.splitlines() if not line.startswith("A card is written")]
