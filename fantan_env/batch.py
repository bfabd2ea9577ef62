"""`BatchEnv`: many tables at once, with every seat the caller's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import checks, spaces
from .core.bits import has
from .core.chance import Stream, any_of, derive, episode_key
from .core.episode import begin_episode, step
from .core.jit import compiled
from .core.state import NOBODY, Array, Packed, new_tables, pack
from .errors import FanTanError, IllegalMoveError, MalformedError, whole_number
from .limits import forfeit_rewards
from .notation import ACTIONS, PASS
from .observation.encoding import observe
from .observation.layout import Offsets, layout_of
from .rules import Rules, resolve_rules
from .threads import spread

Options = Mapping[str, Any]

_PLAY = int(Stream.PLAY)
_WAIT, _FORFEIT = -1, -2  # in place of an action


class Step(NamedTuple):
    """Where `done`, the rewards are the finished episode's and the rest is the new one's."""

    observation: Array  # [tables, size], for the seat to move
    action_mask: Array  # [tables, 53]
    seat: Array  # [tables]
    rewards: Array  # [tables, players]
    done: Array  # [tables]: the episode ended
    deal_done: Array  # [tables]: a deal ended


class BatchEnv:
    """Tables stepped together. A table's shuffles depend only on the seed and its index."""

    def __init__(
        self,
        num_tables: int,
        *,
        seed: int | None = None,
        on_illegal: str = "raise",
        threads: int | None = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        self.num_tables = whole_number("num_tables", num_tables, 1)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space()
        self._on_illegal = checks.checked_on_illegal(on_illegal)
        self._threads = None if threads is None else whole_number("threads", threads, 1)
        self._packed, self._layout = pack(self.rules), layout_of(self.rules)
        self._tables = new_tables(self.num_tables)
        self._legal = np.zeros(self.num_tables, np.int64)
        self._reseed(seed)

    def _reseed(self, seed: int | None) -> None:
        self._seed = checks.checked_seed(seed)
        self._episodes = np.zeros(self.num_tables, np.int64)
        self._samples = 0

    def reset(
        self, seed: int | None = None, options: Options | Sequence[Options | None] | None = None
    ) -> Step:
        """Deal every table. `options` gives one first deal for all, or a list with one for each."""
        if isinstance(options, Sequence):
            if len(options) != self.num_tables:
                raise MalformedError(f"got {len(options)} deals for {self.num_tables} tables")
            deals = [checks.checked_deal(self.rules, one) for one in options]
        else:
            deals = [checks.checked_deal(self.rules, options)] * self.num_tables
        if seed is not None:
            self._reseed(seed)
        for row, deal in enumerate(deals):
            key = episode_key(_PLAY, self._seed, row, self._episodes[row])
            deal.begin(self.rules, self._tables[row], key)
        self._episodes += 1
        return self._advance(np.full(self.num_tables, _WAIT))

    def step(self, actions: Array) -> Step:
        """Make one move at every table, and deal again where an episode ends."""
        self._require_reset()
        actions = checks.integer_actions(actions, (self.num_tables,))
        if _all_legal(self._legal, actions):
            return self._advance(actions)

        checks.checked_actions(actions, actions.shape)
        rows = np.flatnonzero(self._legal >> actions & 1 == 0)
        error = checks.illegal_move(self.rules, self._tables[rows[0]], int(actions[rows[0]]))
        checks.raise_or_warn(IllegalMoveError(f"table {rows[0]}: {error}"), self._on_illegal)
        for row in rows:
            table = self._tables[row]
            table.rewards[: self.rules.players] = forfeit_rewards(self.rules, table.seat)
        actions[rows] = _FORFEIT
        return self._advance(actions)

    def sample(self) -> Array:
        """A uniformly random legal action for each table."""
        self._require_reset()
        self._samples += 1
        actions = np.empty_like(self._legal)
        _sample(self._legal, derive(derive(self._seed, 1), self._samples), actions)
        return actions

    def state(self) -> Array:
        """For each table, every seat's hand (52 values each) and then seat 0's observation."""
        self._require_reset()
        return spaces.full_states(self.rules, self._tables)

    def _require_reset(self) -> None:
        if not self._legal[0]:
            raise FanTanError("call reset() first")

    def _advance(self, actions: Array) -> Step:
        layout, rows = self._layout, self.num_tables
        result = Step(
            observation=np.empty((rows, layout.size), layout.dtype),
            action_mask=np.empty((rows, ACTIONS), np.int8),
            seat=np.empty(rows, np.int64),
            rewards=np.zeros((rows, self.rules.players), np.float32),
            done=np.zeros(rows, bool),
            deal_done=np.zeros(rows, bool),
        )
        state = self._packed, layout.offsets, self._tables, self._seed, self._episodes, self._legal
        spread(_step_tables, rows, *state, actions, *result, threads=self._threads)
        return result


@compiled
def _step_tables(
    start: int,
    stop: int,
    rules: Packed,
    at: Offsets,
    tables: Array,
    seed: int,
    episodes: Array,
    legal: Array,
    actions: Array,
    observations: Array,
    masks: Array,
    seats: Array,
    rewards: Array,
    done: Array,
    deal_done: Array,
) -> None:
    for row in range(start, stop):
        table, action = tables[row], actions[row]
        if action == _FORFEIT or (action != _WAIT and step(rules, table, action)):
            deal_done[row] = True
            for seat in range(rules.players):
                rewards[row, seat] = table.rewards[seat]
                table.rewards[seat] = 0
            if table.over or action == _FORFEIT:
                done[row] = True
                key = episode_key(_PLAY, seed, row, episodes[row])
                begin_episode(rules, table, key, NOBODY)
                episodes[row] += 1
        seats[row] = table.seat
        legal[row] = observe(rules, at, table, table.seat, observations[row], masks[row])


@compiled
def _sample(legal: Array, key: int, actions: Array) -> None:
    for row in range(len(legal)):
        actions[row] = any_of(derive(key, row), legal[row])


@compiled
def _all_legal(legal: Array, actions: Array) -> bool:
    fine = True
    for row in range(len(legal)):
        fine &= 0 <= actions[row] <= PASS and has(legal[row], actions[row]) != 0
    return fine
