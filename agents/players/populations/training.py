"""The members of `population-v1`, which is the one to train on."""

from collections.abc import Callable

from fantan_env.game.keys import child_key

from .styles import Arm, Families, Network, Reader, Table


def _quirk(seed: int, sense: float) -> Callable[[Arm], float]:
    """A taste of its own for each length of arm and reach, with so much liking for a long reach."""

    def worth(arm: Arm) -> float:
        return child_key(seed, 16 * arm.rest + arm.reach) % 97 / 16 - 3 + sense * arm.reach

    return worth


def _balance(arm: Arm) -> float:
    return arm.needed - arm.freed


FAMILIES: Families = {
    "counters": {
        "counter": Table(lambda arm: arm.held - arm.rest / 16),
        "share": Table(lambda arm: (arm.held + 0.6) / (arm.rest + 1)),
        "any-beyond": Table(lambda arm: (arm.held > 0) + arm.rest / 16),
    },
    "reachers": {
        "reacher": Table(lambda arm: arm.reach),
        "needy": Table(lambda arm: arm.needed + arm.rest / 16),
        "gap": Table(lambda arm: arm.gap - arm.held / 8),
    },
    "blockers": {
        "miser": Table(lambda arm: -arm.freed - arm.reach / 16),
        "tight": Table(lambda arm: arm.held - arm.rest),
        "balanced": Table(_balance),
        "squares": Table(lambda arm: arm.needed**2 - 3 * (arm.freed > 0) + arm.held / 2),
    },
    "runners": {
        "runner": Table(lambda arm: arm.run - arm.freed / 16),
        "saver": Table(lambda arm: arm.needed - 2 * arm.run - arm.freed / 4),
    },
    "contrarians": {
        "generous": Table(lambda arm: arm.freed - arm.held / 4),
        "opener": Table(lambda arm: arm.rest - arm.needed / 4, epsilon=0.05),
    },
    "quirks": {
        "quirk-a": Table(_quirk(1, 0)),
        "quirk-b": Table(_quirk(2, 0.4)),
        "quirk-c": Table(_quirk(3, 0.8), temperature=0.3),
    },
    "careless": {
        "hasty": Table(lambda arm: arm.reach - arm.freed / 2, epsilon=0.25),
        "vague": Table(lambda arm: 2 * arm.held - arm.freed / 2, temperature=1.5),
        "sleepy": Table(_balance, epsilon=0.7),
    },
    "readers": {
        "reader": Reader(Table(lambda arm: arm.reach - 1.5 * arm.freed), spite=2),
        "spiteful": Reader(Table(lambda arm: arm.held + arm.gap - arm.freed / 4), spite=3),
    },
    "networks": {
        "master": Network("v2", temperature=0.3),
        "veteran": Network("v1", epsilon=0.05),
        "amateur": Network("v1", temperature=3),
        "novice": Network("v2", epsilon=0.4),
    },
}
