"""A network's inputs as arrays, of each kind, for code that runs the network itself."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled
from fantan_env.compile.threads import spread
from fantan_env.core.deal import legal_actions
from fantan_env.core.state import NOBODY as NOBODY
from fantan_env.core.state import pack
from fantan_env.errors import FanTanError, MalformedError, one_of
from fantan_env.notation import PASS, ROW
from fantan_env.observation.encoding import impossible_position
from fantan_env.observation.layout import Observation, layout_of
from fantan_env.observation.reading import observed, recalled
from fantan_env.rules import Rules

from .beliefs import new_beliefs
from .features import arm_size, feature_size, table_size, write_choices, write_features
from .history import history_of, history_shape

FEATURES = ("observation", "arms", "beliefs", "history")


@overload
def features(observations: Observation, rules: Rules, kind: str) -> Array: ...
@overload
def features(
    observations: Observation, rules: Rules, kind: tuple[str, ...] | list[str]
) -> tuple[Array, ...]: ...
def features(
    observations: Observation, rules: Rules, kind: str | Sequence[str]
) -> Array | tuple[Array, ...]:
    """What a network that asks for this kind of input is given, as float32.

    Args:
        observations: One observation of a player to move, or rows of them. For a finished game,
            every kind but `"observation"` is all zeros.
        rules: The rules of the game.
        kind: `"observation"`, `"arms"`, `"beliefs"` or `"history"`. Several give a tuple.
    """
    kinds, (seen, leading) = kinds_in(kind), checked_rows(observations, rules)
    tables, to_move = recalled(rules, seen), seen[:, layout_of(rules).slices["to_move"]]
    live = to_move.any(axis=1)
    if kinds != ("observation",):
        for row in np.flatnonzero(to_move[:, 1:].any(axis=1))[:1]:
            raise MalformedError(
                f"features are for the player to move, and observation {row} is another seat's"
            )
        require_to_move(tables, live)

    def array(one: str) -> Array:
        if one == "observation":
            return seen.astype(np.float32)
        if live.all():
            return features_at(rules, tables, one)
        rows = np.zeros((len(seen), *shape_of(rules, one)), np.float32)
        rows[live] = features_at(rules, tables[live], one)
        return rows

    arrays = tuple(array(one).reshape(*leading, *shape_of(rules, one)) for one in kinds)
    return arrays[0] if isinstance(kind, str) else arrays


def require_to_move(tables: Array, live: Array | np.bool_ = np.True_) -> None:
    """Refuse recalled tables whose viewers claim a turn that the moves do not give them."""
    if (live & ((tables["seat"] != 0) | (tables["winner"] != NOBODY))).any():
        raise impossible_position()


def arm_actions(observations: Observation, rules: Rules) -> Array:
    """The action that each arm's score counts toward, and then the pass, as `[..., arms + 1]`.

    That is the arm's next card, legal or not, so a seven stands for both of its arms. A finished
    arm has its last card, which no mask allows.
    """
    seen, leading = checked_rows(observations, rules)
    rows = seen[:, layout_of(rules).slices["table"]].reshape(-1, 4, ROW)[:, : rules.suits]
    seven, top = rules.ranks.index(rules.start_rank), len(rules.ranks) - 1
    up = seven + rows[..., seven:].sum(axis=2, dtype=np.int64)
    down = seven - rows[..., : seven + 1].sum(axis=2, dtype=np.int64)
    cards = np.stack([up, down], axis=2).clip(0, top) + ROW * np.arange(rules.suits)[:, None]
    actions = np.full((len(seen), 2 * rules.suits + 1), PASS)
    actions[:, :-1] = cards.reshape(len(seen), 2 * rules.suits)
    return actions.reshape(*leading, actions.shape[1])


def kinds_in(asked: Any) -> tuple[str, ...]:
    """The kinds in a request for one or for several."""
    if isinstance(asked, set | frozenset) and len(asked) > 1:
        raise FanTanError(f"a set has no order, so give features as a tuple: {(*sorted(asked),)}")
    several = asked if isinstance(asked, list | tuple | set | frozenset) else [asked]
    kinds = tuple(one_of("features", one, FEATURES) for one in several)
    if not kinds or len(set(kinds)) < len(kinds):
        raise FanTanError(f"features must name one kind or more, each once, not {asked}")
    return kinds


def shape_of(rules: Rules, kind: str) -> tuple[int, ...]:
    if kind == "observation":
        return (layout_of(rules).size,)
    if kind == "history":
        return history_shape(rules)
    return 2 * rules.suits, sum(feature_sizes(rules, kind == "beliefs"))


def features_at(rules: Rules, tables: Array, kind: str) -> Array:
    """What the player to move at each table is told."""
    if kind == "observation":
        return observed(rules, tables, tables["seat"].copy())[0].astype(np.float32)
    if kind == "history":
        return history_of(rules, tables)
    beliefs = kind == "beliefs"
    flat = features_of(rules, tables, beliefs=beliefs)
    return by_arm(flat, rules, feature_sizes(rules, beliefs)[0])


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


def by_arm(flat: Array, rules: Rules, per_arm: int) -> Array:
    """A row for each arm, with the table's features at the end of each."""
    arms, rows = 2 * rules.suits, len(flat)
    own, shared = np.split(flat, [arms * per_arm], axis=1)
    shared = np.broadcast_to(shared[:, None], (rows, arms, shared.shape[1]))
    return np.concatenate([own.reshape(rows, arms, per_arm), shared], axis=2)


def checked_rows(observations: Observation, rules: Rules) -> tuple[Array, tuple[int, ...]]:
    """Checked rows, and the axes that came before each observation's own."""
    if not isinstance(rules, Rules):
        raise FanTanError(f"rules must be a Rules, such as env.rules, not {rules!r:.60}")
    layout = layout_of(rules)
    given = layout.array_in(observations)
    rows = given.reshape(-1, layout.size) if given.shape[-1:] == (layout.size,) else given
    return layout.checked(rows, rows=rows.ndim > 1), given.shape[:-1]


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
