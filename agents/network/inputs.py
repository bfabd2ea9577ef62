"""Many tables as a network is told them, for code that runs the network itself."""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled
from fantan_env.compile.threads import spread
from fantan_env.core.deal import legal_actions
from fantan_env.core.state import NOBODY as NOBODY
from fantan_env.core.state import pack
from fantan_env.rules import Rules

from .beliefs import new_beliefs
from .features import arm_size, feature_size, table_size, write_choices, write_features


def feature_sizes(rules: Rules, beliefs: bool = False) -> tuple[int, int]:
    """How many features each arm has, and how many the table has after them."""
    return int(arm_size(pack(rules), beliefs)), int(table_size(pack(rules), beliefs))


def features_of(rules: Rules, tables: Array, history: bool = True, beliefs: bool = False) -> Array:
    """What the player to move at each table is told."""
    features = np.empty((len(tables), feature_size(pack(rules), beliefs)), np.float32)

    def write_rows(start: int, stop: int) -> None:
        room = new_beliefs() if beliefs else None
        _write_features(pack(rules).base, tables[start:stop], history, room, features[start:stop])

    spread(write_rows, len(tables), grain=64)
    return features


def choices_of(rules: Rules, tables: Array) -> Array:
    """For each table, the legal action on each arm, or NOBODY, and then the pass."""
    choices = np.empty((len(tables), 2 * rules.suits + 1), np.int64)
    _write_choices(pack(rules).base, tables, choices)
    return choices


@compiled
def _write_features(
    rules: Array, tables: Array, history: bool, beliefs: Array | None, out: Array
) -> None:
    for row in range(len(tables)):
        write_features(rules[0], tables[row], history, beliefs, out[row])


@compiled
def _write_choices(rules: Array, tables: Array, choices: Array) -> None:
    for row in range(len(tables)):
        legal = legal_actions(rules[0], tables[row])
        write_choices(rules[0], tables[row].layout, legal, choices[row])
