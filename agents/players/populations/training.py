"""The members of `population-v1`, which is the one to train on."""

from collections.abc import Callable

from fantan_env.game.keys import child_key

from ...inference.choice_model import Arm
from .members import Recipe, by_worth, noisy_expert, reader


def _quirk(seed: int, sense: float) -> Callable[[Arm], float]:
    """A taste of its own for each length of arm and reach, with so much liking for a long reach."""

    def worth(arm: Arm) -> float:
        return child_key(seed, 16 * arm.rest + arm.reach) % 97 / 16 - 3 + sense * arm.reach

    return worth


def _balance(arm: Arm) -> float:
    return arm.needed - arm.freed


MEMBERS: dict[str, Recipe] = {
    # Counters
    "counter": by_worth(lambda arm: arm.held - arm.rest / 16),
    "share": by_worth(lambda arm: (arm.held + 0.6) / (arm.rest + 1)),
    "any-beyond": by_worth(lambda arm: (arm.held > 0) + arm.rest / 16),
    # Reachers
    "reacher": by_worth(lambda arm: arm.reach),
    "needy": by_worth(lambda arm: arm.needed + arm.rest / 16),
    "gap": by_worth(lambda arm: arm.gap - arm.held / 8),
    # Blockers
    "miser": by_worth(lambda arm: -arm.freed - arm.reach / 16),
    "tight": by_worth(lambda arm: arm.held - arm.rest),
    "balanced": by_worth(_balance),
    "squares": by_worth(lambda arm: arm.needed**2 - 3 * (arm.freed > 0) + arm.held / 2),
    # Runners
    "runner": by_worth(lambda arm: arm.run - arm.freed / 16),
    "saver": by_worth(lambda arm: arm.needed - 2 * arm.run - arm.freed / 4),
    # Contrarians
    "generous": by_worth(lambda arm: arm.freed - arm.held / 4),
    "opener": by_worth(lambda arm: arm.rest - arm.needed / 4, epsilon=0.05),
    # Quirks
    "quirk-a": by_worth(_quirk(1, 0)),
    "quirk-b": by_worth(_quirk(2, 0.4)),
    "quirk-c": by_worth(_quirk(3, 0.8), temperature=0.3),
    # Careless
    "hasty": by_worth(lambda arm: arm.reach - arm.freed / 2, epsilon=0.25),
    "vague": by_worth(lambda arm: 2 * arm.held - arm.freed / 2, temperature=1.5),
    "sleepy": by_worth(_balance, epsilon=0.7),
    # Readers
    "reader": reader(lambda arm: arm.reach - 1.5 * arm.freed, spite=2),
    "spiteful": reader(lambda arm: arm.held + arm.gap - arm.freed / 4, spite=3),
    # Networks
    "master": noisy_expert("v2", temperature=0.3),
    "veteran": noisy_expert("v1", epsilon=0.05),
    "amateur": noisy_expert("v1", temperature=3),
    "novice": noisy_expert("v2", epsilon=0.4),
}
