"""`FanTan`: the JAX rules behind Pgx's interface, with the observation and the checks of input."""

import dataclasses
import functools
import html
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from jax import Array

from ..errors import FanTanError, MalformedError, one_of, whole_number
from ..game.game import Game
from ..notation import ACTIONS, PASS
from ..observation.layout import FIELDS, layout_of
from ..rules import ENV_VERSION, Rules, resolve_rules
from . import conversion
from .table import (
    Table,
    begin_episode,
    forfeit,
    hand,
    legal_actions,
    mover,
    next_deal,
    open_cards,
    seats,
    settle,
    stakes,
    take_turn,
)

Tree = TypeVar("Tree")
_ID = "fantan"
# So that a call outside the user's own `jit` is quick too.
_compiled_for_its_rules = functools.partial(jax.jit, static_argnames="rules")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State(pgx.State):
    """A `pgx.State`. Its private fields hold every hand, so give a policy only the public ones."""

    _table: Table
    _seed: Array  # of later shuffles: two words, so that either kind of key gives the same state
    _rules: Rules = dataclasses.field(metadata={"static": True})

    @property
    def env_id(self) -> Any:
        return _ID

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """The table and every hand as text in an SVG image, for one table or for each of many."""
        dark = one_of("color_theme", color_theme or "light", ("light", "dark")) == "dark"
        ink, paper = ("white", "black") if dark else ("black", "white")
        table, seed = jax.device_get((self._table, self._seed))
        lines = []
        for at in np.ndindex(table.turn.shape):
            one = jax.tree.map(lambda field, at=at: field[at], table)
            lines += [*str(conversion.to_game(self._rules, one, seed[at])).splitlines(), ""]
        width, height = 9 * max(map(len, lines)) + 20, 20 * len(lines)
        texts = "".join(
            f'<text x="10" y="{20 * row}">{html.escape(line)}</text>'
            for row, line in enumerate(lines, 1)
        )
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width * (scale or 1)}" font-family="monospace" font-size="14" fill="{ink}">'
            f'<rect width="100%" height="100%" fill="{paper}"/>{texts}</svg>'
        )

    def save_svg(self, filename: str | Path, **style: Any) -> None:
        """Write `to_svg` to a file."""
        Path(filename).write_text(self.to_svg(**style), encoding="utf-8")


class FanTan(pgx.Env):
    """A `pgx.Env`. `init`, `step`, `step_batch` and `observe` run under `jit`, `vmap` and `scan`.

    `current_player` is the seat, and `observation`, `legal_action_mask` and `rewards` are those of
    `BatchEnv`.
    """

    def __init__(self, *, rules: Rules | None = None, **rule_keywords: Any) -> None:
        self._rules = resolve_rules(rules, rule_keywords)

    @property
    def rules(self) -> Rules:
        """The rules of this environment."""
        return self._rules

    @property
    def id(self) -> Any:
        return _ID

    @property
    def version(self) -> str:
        return f"v{ENV_VERSION}"

    @property
    def num_players(self) -> int:
        return self.rules.players

    def init(self, key: Array) -> State:
        """Draw a dealer, shuffle and deal."""
        return self._init(key)

    def step(self, state: State, action: Any, key: Array | None = None) -> State:
        """Make the mover's move. An illegal or out-of-range action forfeits.

        A finished state comes back as it was, with no rewards. The later deals of a series are
        shuffled by the key that `init` was given, together with this `key` if there is one.
        """
        # Pgx's own `step` wraps a negative action round, and has its own price for a forfeit.
        self._require_own(state)
        return self._step(state, action, key)

    def step_batch(self, states: State, actions: Any, key: Array) -> tuple[State, Array, Array]:
        """Move at many tables, and deal again at the cost of only those that have finished.

        The states are from `jax.vmap(env.init)` or an earlier call, and one key serves them all.
        It returns states that are all live; the rewards, as [table, seat]; and whether each table's
        episode ended. Where it did, the rewards are that episode's, and the state is a new one.
        """
        self._require_own(states, batched=True)
        is_typed = jnp.issubdtype(getattr(key, "dtype", int), jax.dtypes.prng_key)
        if getattr(key, "ndim", None) != (0 if is_typed else 1):
            raise MalformedError("step_batch takes one random key, which serves all the tables")
        if not isinstance(actions, Array):
            actions = np.asarray(actions)
            if actions.dtype.kind in "iu":  # JAX would cut them to 32 bits.
                actions = np.where((actions < 0) | (actions > PASS), ACTIONS, actions)
        shape = jnp.shape(states.current_player)
        return _next_states(self.rules, states, _integers("actions", actions, shape), key)

    def observe(self, state: State, player_id: Any = None) -> Array:
        """What a seat sees, which by default is the seat to move. A traced seat wraps round."""
        self._require_own(state)
        seat = _integers("player_id", state.current_player if player_id is None else player_id)
        if not isinstance(seat, jax.core.Tracer):
            seat = whole_number("player_id", seat.item(), 0, self.num_players - 1)
        return self._observe(state, seat)

    def from_game(self, game: Game) -> State:
        """The position of a `Game`, with its scores, chips and fines. Later shuffles differ."""
        if not isinstance(game, Game):
            raise FanTanError(f"from_game takes a fantan_env.Game, not {type(game).__name__}")
        self._require_rules("game", game.rules)
        table, seed = conversion.from_game(game)
        return _state(self.rules, table, seed, np.zeros(self.num_players, np.float32), table.turn)

    def to_game(self, state: State) -> Game:
        """One table's position as a `Game`, whose record begins with the deal in hand."""
        self._require_own(state)
        if isinstance(state._table.turn, jax.core.Tracer):
            raise FanTanError("to_game makes a Python object, so call it outside jit and vmap")
        return conversion.to_game(self.rules, *jax.device_get((state._table, state._seed)))

    def _init(self, key: Array) -> State:
        return _first_state(self.rules, key)

    def _step(self, state: State, action: Any, key: Array | None) -> State:
        if isinstance(action, np.ndarray):
            action = action[()]  # A single number comes out of its array.
        if isinstance(action, Integral) and not isinstance(action, bool):
            action = min(max(int(action), -1), ACTIONS)  # JAX would cut it to 32 bits.
        return _next_state(self.rules, state, _integers("an action", action), key)

    def _observe(self, state: State, player_id: Array) -> Array:
        return _observation(self.rules, state._table, player_id)

    def _require_own(self, state: State, batched: bool = False) -> None:
        if not isinstance(state, State):
            raise FanTanError(f"expected a state from init or step, not {type(state).__name__}")
        self._require_rules("state", state._rules)
        shape = jnp.shape(state.current_player)
        if batched and (len(shape) != 1 or not shape[0]):
            raise MalformedError(
                f"expected a batch of states along one axis, as from jax.vmap(env.init), not one "
                f"of shape {shape}"
            )
        if shape and not batched:
            raise MalformedError(
                f"expected one table's state, not a batch of shape {shape}. Use jax.vmap, or take "
                "one out with jax.tree.map(lambda field: field[0], state)"
            )

    def _require_rules(self, what: str, rules: Rules) -> None:
        if rules != self.rules:
            raise FanTanError(f"the {what} is under {rules}, not this environment's {self.rules}")


@_compiled_for_its_rules
def _first_state(rules: Rules, key: Array) -> State:
    nothing = jnp.zeros(rules.players, jnp.float32)
    return _state(rules, *_first_deal(rules, key), nothing, jnp.int32(0))


def _first_deal(rules: Rules, key: Array) -> tuple[Table, Array]:
    """A new episode's table, and the seed of its later shuffles."""
    now, later = jax.random.split(key)
    return begin_episode(rules, now), jax.random.bits(later, (2,), jnp.uint32)


@_compiled_for_its_rules
def _next_state(rules: Rules, state: State, action: Array, key: Array | None) -> State:
    table, rewards, steps = _moved(rules, state, action)
    if rules.series_to:
        table = jax.lax.cond(
            _is_between_deals(table),
            lambda: next_deal(rules, table, _shuffle_key(state._seed, table, key)),
            lambda: table,
        )
    after = _state(rules, table, state._seed, rewards, steps)
    return after.replace(terminated=state.terminated | table.over, truncated=state.truncated)


@_compiled_for_its_rules
def _next_states(
    rules: Rules, states: State, actions: Array, key: Array
) -> tuple[State, Array, Array]:
    tables, rewards, steps = jax.vmap(functools.partial(_moved, rules))(states, actions)
    done = states.terminated | states.truncated | tables.over

    def deal(row: Array, table: Table, seed: Array) -> tuple[Table, Array]:
        own_key = _shuffle_key(seed, table, jax.random.fold_in(key, row))
        first = _first_deal(rules, own_key)
        if not rules.series_to:
            return first
        return _either(done[row], first, (next_deal(rules, table, own_key), seed))

    due = done | jax.vmap(_is_between_deals)(tables)
    # A deal takes more turns than the deck has cards, so this many is usually all that are due.
    at_once = -(-3 * len(due) // (2 * rules.deck_size))
    tables, seeds = _map_where(due, deal, (tables, states._seed), at_once)
    kept = jnp.where(done[:, None], 0, rewards), jnp.where(done, 0, steps)
    return jax.vmap(functools.partial(_state, rules))(tables, seeds, *kept), rewards, done


def _moved(rules: Rules, state: State, action: Array) -> tuple[Table, Array, Array]:
    """The table after a move, before any new deal; the rewards; and the episode's steps."""
    chosen = jnp.arange(ACTIONS, dtype=action.dtype) == action  # none, if it is out of range
    nothing = jnp.zeros(rules.players, jnp.float32)
    table = take_turn(rules, state._table, chosen[:PASS], chosen[PASS])
    deal_ended = (table.hand_sizes == 0).any()
    table, rewards = _either(deal_ended, settle(rules, table), (table, nothing))
    is_legal = (chosen & state.legal_action_mask).any()
    table, rewards = _either(is_legal, (table, rewards), forfeit(rules, state._table))
    # `auto_reset` clears `terminated`, even of a finished game that it did not deal again.
    idle = state.terminated | state.truncated | state._table.over
    table, rewards = _either(idle, (state._table, nothing), (table, rewards))
    return table, rewards, state._step_count + (~idle).astype(jnp.int32)


def _is_between_deals(table: Table) -> Array:
    return (table.hand_sizes == 0).any() & ~table.over


def _map_where(due: Array, change: Callable[..., Any], batch: Tree, at_once: int) -> Tree:
    """Put each due row through `change(row, *its parts)`, so many at once, until none is left.

    Under `vmap`, a `cond` would run it for every row.
    """
    size = len(due)
    rows = jnp.flatnonzero(due, size=size + at_once, fill_value=size).astype(jnp.int32)

    def change_some(number: Array, batch: Any) -> Any:
        some = jax.lax.dynamic_slice_in_dim(rows, number * at_once, at_once)
        inside = jnp.minimum(some, size - 1)
        changed = jax.vmap(change)(inside, *jax.tree.map(lambda part: part[inside], batch))
        return jax.tree.map(lambda old, new: old.at[some].set(new, mode="drop"), batch, changed)

    return jax.lax.fori_loop(
        jnp.int32(0), -(-due.sum(dtype=jnp.int32) // at_once), change_some, batch
    )


@_compiled_for_its_rules
def _state(rules: Rules, table: Table, seed: Array, rewards: Array, steps: Array) -> State:
    seat = mover(rules, table)
    return State(
        current_player=seat,
        observation=_observation(rules, table, seat),
        rewards=rewards,
        terminated=table.over,
        truncated=jnp.bool_(False),
        legal_action_mask=legal_actions(rules, table) | table.over,  # Pgx's is all true at the end.
        _step_count=steps,
        _table=table,
        _seed=seed,
        _rules=rules,
    )


@_compiled_for_its_rules
def _observation(rules: Rules, table: Table, viewer: Array) -> Array:
    """The viewer's hand is the only hidden thing that this shows."""
    viewer = (viewer % rules.players).astype(jnp.int32)
    around, layout = (viewer + seats(rules)) % rules.players, table.round_played > 0
    fields = {
        "hand": hand(table, viewer),
        "table": layout,
        "open": open_cards(rules, table),
        "played_by": [layout & (table.dealt_to == seat) for seat in around.astype(jnp.int8)],
        "passed_on": [table.passed_on & bit > 0 for bit in (1 << around).astype(jnp.uint8)],
        "round_played": table.round_played,
        "hand_sizes": table.hand_sizes[around],
        "passes": table.passes[around],
        "scores": table.accounts.scores[around],
        "dealer": around == table.dealer,
        "leader": around == table.leader,
        "to_move": (around == mover(rules, table)) & ~table.over,
        "passes_in_a_row": table.passes_in_a_row,
        "pot": stakes(rules, table).sum(),
    }
    # A plane for each seat, in a list, is several times faster on a CPU than one array flattened.
    parts = jax.tree.leaves([fields[field.name] for field in FIELDS])
    return jnp.hstack([part.astype(layout_of(rules).dtype) for part in parts])


def _shuffle_key(seed: Array, table: Table, key: Array | None) -> Array:
    """A key for each deal of each episode, even if every step is given the same key, or none."""
    if key is not None:
        seed ^= jax.random.bits(key, (2,), jnp.uint32)
    deals = table.accounts.total_wins.sum(dtype=jnp.int32)
    return jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), deals)


def _integers(name: str, value: Any, shape: tuple[int, ...] = ()) -> Any:
    found = value if isinstance(value, Array) else np.asarray(value)
    if found.shape != shape or not jnp.issubdtype(found.dtype, jnp.integer):
        wanted = f"integers of shape {shape}" if shape else "one integer"
        raise MalformedError(f"{name} must be {wanted}, not {found.dtype} of shape {found.shape}")
    return found


def _either(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
