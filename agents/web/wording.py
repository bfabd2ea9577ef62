"""Rules as the page words them."""

from fantan_env import Rules, describe_rules
from fantan_env.notation import counted


def variant_title(rules: Rules) -> str:
    return str(rules.keywords().get("variant", "fan tan")).replace("_", " ").title()


def summary(rules: Rules) -> str:
    """All that sets these rules apart, as in `Fan Tan, 4 players, series to 100`."""
    parts = [variant_title(rules), counted(rules.players, "player")]
    for name, value in rules.keywords().items():
        if name not in ("variant", "players"):
            parts.append(name.replace("_", " ") + ("" if value is True else f" {value}"))
    return ", ".join(parts)


def lesson(rules: Rules) -> list[str]:
    """The rules for a newcomer, who sees cards and need not learn how they are typed."""
    text = describe_rules(rules).replace(" T is the ten.", "")
    text = text.replace(" ".join(rules.ranks), " ".join(rules.ranks).replace("T", "10"))
    return [line for line in text.splitlines() if not line.startswith("A card is written")]
