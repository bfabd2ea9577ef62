"""`BatchEnv`: many tables at once, with every seat the caller's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, OwnsArrays
from ..compile.threads import spread
from ..core.state import new_tables
from ..errors import FanTanError, MalformedError, true_or_false, whole_number
from ..game import checks, dealing
from ..game.games import Games, games_at
from ..game.keys import Stream, checked_seed, child_key, episode_keys
from ..notation import ACTIONS
from ..observation import view
from ..observation.layout import layout_of
from ..observation.symmetry import Symmetries
from ..rules import Rules, resolve_rules
from . import batch_kernels, spaces
from .action_codes import WAIT, checked_on_illegal, codes_for
from .buffer_pool import BufferPool

Options = Mapping[str, Any]

_LARGE = 2048  # tables, from which a batch has a kernel compiled for its rules


class Step(NamedTuple):
    """Where `done`, the rewards are the finished episode's and the rest is the new one's."""

    observation: Array  # [tables, size], for the seat to move
    action_mask: Array  # [tables, 53]
    seat: Array  # [tables]
    rewards: Array  # [tables, players]
    done: Array  # [tables]: the episode ended
    deal_done: Array  # [tables]: a deal ended


@checks.fixed_when_made("rules", "num_tables", "seed", "skip_forced", "on_illegal", "threads")
class BatchEnv(OwnsArrays):
    """Tables stepped together. A table's shuffles depend only on the seed and its index.

    With `skip_forced`, turns that offer no choice are made for you. Every seat is still paid for
    every deal, and a deal in which nobody has a choice still takes one step, for its last card.
    """

    rules: Rules
    num_tables: int

    def __init__(
        self,
        num_tables: int,
        *,
        seed: int | None = None,
        skip_forced: bool = False,
        on_illegal: str = "raise",
        threads: int | None = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        self.num_tables = whole_number("num_tables", num_tables, 1)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space()
        self._skip_forced = true_or_false("skip_forced", skip_forced)
        self._on_illegal = checked_on_illegal(on_illegal)
        self._threads = None if threads is None else whole_number("threads", threads, 1)
        self._layout = layout_of(self.rules)
        self._observations = BufferPool((self.num_tables, self._layout.size), self._layout.dtype)
        self._masks = BufferPool((self.num_tables, ACTIONS), np.int8)
        self._tables = new_tables(self.num_tables)
        self._rows = np.arange(self.num_tables)
        self._legal = np.zeros(self.num_tables, np.int64)
        self._seeded = False  # An unseeded batch draws at its first reset, so that copies differ.
        if seed is not None:
            self._reseed(seed)

    def _reseed(self, seed: int | None) -> None:
        self._seed, self._seeded = checked_seed(seed), True
        self._episodes = np.zeros(self.num_tables, np.int64)
        self._sample_key, self._samples = child_key(self._seed, 1), 0

    def reset(
        self, seed: int | None = None, options: Options | Sequence[Options | None] | None = None
    ) -> Step:
        """Deal every table. `options` gives one first deal for all, or a list with one for each."""
        if isinstance(options, Sequence) and len(options) != self.num_tables:
            raise MalformedError(f"got {len(options)} deals for {self.num_tables} tables")
        listed = options if isinstance(options, Sequence) else [options]
        deals = [checks.checked_options(self.rules, one) for one in listed]
        if seed is not None or not self._seeded:
            self._reseed(seed)
        keys = episode_keys(Stream.PLAY, self._seed, self._rows, self._episodes)
        dealing.deal_each(self.rules, self._tables, self._rows, keys, deals)
        self._episodes += 1
        return self._advance(np.full(self.num_tables, WAIT))

    def step(self, actions: Array) -> Step:
        """Make one move at every table, and deal again where an episode ends."""
        self._require_reset()
        where = self._tables, self._rows, self._legal
        return self._advance(codes_for(self.rules, *where, actions, self._on_illegal))

    def sample(self) -> Array:
        """A uniformly random legal action for each table."""
        self._require_reset()
        self._samples += 1
        actions = np.empty_like(self._legal)
        batch_kernels.sample(self._legal, self._sample_key, self._samples, actions)
        return actions

    @property
    def games(self) -> Games:
        """A copy of every table's game."""
        return self._games().copy()

    @property
    def slices(self) -> dict[str, slice]:
        """Where each named field lies in an observation."""
        return view.slices(self.rules)

    def symmetries(self) -> Symmetries:
        """The relabellings of the cards that leave these rules as they are."""
        return Symmetries(rules=self.rules)

    def state(self) -> Array:
        """For each table, every seat's hand (52 values each) and then seat 0's observation."""
        return spaces.full_states(self._games())

    def hands(self) -> Array:
        """Every hand, for a critic: booleans [table, seat counted from the mover, 52]."""
        games, players = self._games(), self.rules.players
        seats = (games.seat[:, None] + np.arange(players)) % players
        return games.hands()[self._rows[:, None], seats]

    def history(self) -> Array:
        """This deal's turns, as [table, turn, (seat counted from the mover, action)], then -1."""
        return view.history(self._games().observe()[0], self.rules)

    def _games(self) -> Games:
        self._require_reset()
        return games_at(self.rules, self._tables)

    def _require_reset(self) -> None:
        if not self._legal[0]:
            raise FanTanError("call reset() first")

    def _advance(self, codes: Array) -> Step:
        layout, rows = self._layout, self.num_tables
        result = Step(
            observation=self._observations.empty(),
            action_mask=self._masks.empty(),
            seat=np.empty(rows, np.int64),
            rewards=np.zeros((rows, self.rules.players), np.float32),
            done=np.zeros(rows, bool),
            deal_done=np.zeros(rows, bool),
        )
        state = *layout.packed, self._tables, self._seed, self._episodes, self._legal
        given = self._skip_forced, codes
        large = rows >= _LARGE
        kernel = batch_kernels.step_tables_under(self.rules) if large else batch_kernels.step_tables
        spread(kernel, rows, *state, *given, *result, threads=self._threads)
        return result
