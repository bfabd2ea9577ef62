"""Many tables, at each of which the caller holds one seat against opponents."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..arrays import Array, OwnsArrays
from ..compile.threads import spread
from ..core.state import NOBODY
from ..errors import FanTanError, true_or_false, whole_number
from ..game import checks, dealing
from ..game.driver import Driver, lineup_of
from ..game.games import Games, games_at
from ..game.keys import Stream, checked_seed, episode_keys
from ..notation import ACTIONS, PASS
from ..observation.layout import layout_of
from ..render.renderer import Renderer, Rendering
from ..rules import CHOICE_GYM_ID, RULE_TYPES, Rules, resolve_rules
from . import spaces
from .action_codes import (
    AFTER_THE_PLAYERS,
    DEAL,
    FORFEIT,
    LEAVE,
    SIT,
    WAIT,
    checked_on_illegal,
    codes_for,
)
from .buffer_pool import BufferPool
from .single_agent_kernel import PLACE, step_tables, write_masks

_UNSEEDED = -1
_SETTINGS = {"opponents", "seat", "sitting", "on_illegal", "skip_forced", "rules", *RULE_TYPES}
_OF_THE_BATCH = "rules", "sitting", "on_illegal", "skip_forced", "observation_space", "action_space"
_A_FEW = 5  # forfeits, after which the learner is taken to be ignoring the mask


class NoSuchAttributeError(FanTanError, AttributeError):
    """Libraries probe for an attribute by catching `AttributeError`."""


class TimeStep(NamedTuple):
    """The caller's view of every table that has been dealt, in fresh arrays."""

    observations: Array
    masks: Array
    rewards: Array
    done: Array


class SingleAgentTables(OwnsArrays):
    """What the Gymnasium environments and the adapters share, their keywords included.

    A finished table offers only the pass. So no mask is ever empty, and an episode that ends
    before the caller is wanted still has one step, on which its reward is paid.
    """

    def __init__(
        self,
        size: int,
        /,
        *,
        opponents: Any = "heuristic",
        seat: int | None = None,
        sitting: int | None = None,
        seed: int | None = None,
        on_illegal: str = "forfeit",
        skip_forced: bool = True,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        self.size = whole_number("num_envs", size, 1)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space()
        self.highest_action = PASS
        self.on_illegal = checked_on_illegal(on_illegal)
        self.sitting = None if sitting is None else whole_number("sitting", sitting, 1, 2**62)
        self.skip_forced = true_or_false("skip_forced", skip_forced)
        self.driver = Driver(
            self.rules, self.size, caller_sees_forced_turns=not skip_forced, keeps_last_deals=True
        )
        self.rows = self.driver.rows
        self._opponents = np.empty(self.size, object)  # as each table was given them
        self._layout = layout_of(self.rules)
        self._observations = BufferPool((self.size, self._layout.size), self._layout.dtype)
        self._masks = BufferPool((self.size, ACTIONS), np.int8)
        self._places = np.zeros(self.size, PLACE)
        self._legal = np.zeros(self.size, np.int64)  # 0 where the caller cannot be asked
        self._forfeits = 0
        self.set_each("seat", seat, self.rows)
        self.set_each("opponents", opponents, self.rows)
        self.reseed(seed)

    @property
    def seats(self) -> Array:
        """The caller's seat at each table."""
        return self.driver.first_seats.copy()

    def checked_rows(self, ids: Any) -> Array:
        """One table's number or several, each at most once; None for them all."""
        if ids is None:
            return self.rows
        listed = np.ravel(ids).tolist()
        rows = [whole_number("an id", one, -self.size, self.size - 1) % self.size for one in listed]
        if len(set(rows)) < len(rows):
            raise FanTanError("an id is repeated; name each table at most once")
        return np.array(rows, np.int64)

    def get_each(self, name: str) -> list[Any]:
        """An attribute of each table, as the libraries' `get_attr` gives it."""
        if name == "opponents":
            return self._opponents.tolist()
        if name == "seat":
            return [
                None if seat == NOBODY else seat for seat in self._places["fixed_seat"].tolist()
            ]
        if name == "game":
            return list(self.games())
        if name == "last_deal":
            return list(map(self.driver.last_deal, range(self.size)))
        if name in _OF_THE_BATCH:
            return [getattr(self, name)] * self.size
        raise NoSuchAttributeError(f"the tables are one batch, with no {name!r} each")

    def set_each(self, name: str, value: Any, rows: Array) -> None:
        """Change a setting at these tables: `opponents` at once, and `seat` at the next episode."""
        if name == "opponents":
            self._set_opponents(value, rows)
        elif name == "seat":
            fixed = checks.checked_seat("seat", value, self.rules)
            self._places["fixed_seat"][rows] = NOBODY if fixed is None else fixed
        elif name == "on_illegal" and len(set(rows.tolist())) == self.size:
            self.on_illegal = checked_on_illegal(value)
        elif name == "render_seat":
            raise FanTanError("the learner's view is rendered; for another, use fantan_env.env")
        else:
            raise FanTanError(
                f"{name!r} cannot be set here. The tables take opponents, seat, and one on_illegal "
                "for all; for anything else, make a new environment"
            )

    def _set_opponents(self, opponents: Any, rows: Array) -> None:
        lineup = None, *lineup_of(opponents, self.rules, self.rules.players - 1)
        self.driver.seat(lineup, rows, keys=self._next_keys(rows))
        for row in rows.tolist():
            self._opponents[row] = opponents

    def reseed(self, seed: int | Sequence[int | None] | None, rows: Array | None = None) -> None:
        """Seed these tables together, or each with its own seed, as if it were alone.

        With None, the seed is drawn at the next deal, so that copies made before then differ.
        """
        rows, places = self.rows if rows is None else rows, self._places
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.size:
                raise FanTanError(f"got {len(seed)} seeds for {self.size} tables")
            rows = rows[[seed[row] is not None for row in rows.tolist()]]
            places["seed"][rows], places["number"][rows] = [checked_seed(seed[r]) for r in rows], 0
        else:
            places["seed"][rows] = _UNSEEDED if seed is None else checked_seed(seed)
            places["number"][rows] = rows
        places["episode"][rows] = 0
        self.driver.forget_last_deals(rows)  # The same shuffle may now come again.
        self.is_seeded = bool((places["seed"] != _UNSEEDED).all())

    def deal(self, rows: Array, deals: Sequence[checks.GivenDeal] = ()) -> TimeStep:
        """Begin an episode at these tables: with no deal given, one for all, or one for each."""
        codes = np.full(self.size, WAIT)
        codes[rows] = DEAL
        if len(rows) < self.size:
            codes[(codes == WAIT) & (self._legal == 0)] = LEAVE
        if not self.is_seeded:
            self.seed_the_rest(checked_seed(None))
        if any(deals):
            dealing.deal_each(self.rules, self.driver.tables, rows, self._next_keys(rows), deals)
            codes[rows] = SIT
            given = rows[np.broadcast_to([bool(one.hands) for one in deals], len(rows))]
            if any(one.learns for one in self.driver.players):  # They may know those very cards.
                self.driver.begin_sitting(given, self._next_keys(given))
        return self.advance(codes)

    def seed_the_rest(self, seed: int) -> None:
        self.reseed(seed, np.flatnonzero(self._places["seed"] == _UNSEEDED))

    def codes(self, actions: object, rows: Array | None = None) -> Array:
        """Check an action for each table, or for each of `rows`, to be given to `advance`."""
        self.require_reset(rows)
        if rows is None:
            return self._codes_for(actions, self.rows, self._legal)
        codes = np.where(self._legal, WAIT, LEAVE)
        codes[rows] = self._codes_for(actions, rows, self._legal[rows])
        return codes

    def _codes_for(self, actions: object, rows: Array, legal: Array) -> Array:
        codes = codes_for(self.rules, self.driver.tables, rows, legal, actions, self.on_illegal)
        if self._forfeits < _A_FEW:
            self._forfeits += int(np.count_nonzero(codes == FORFEIT))
            if self._forfeits >= _A_FEW:
                warnings.warn(
                    "Illegal moves have forfeited several episodes. If your algorithm does not "
                    f'read the action mask, train on "fantan_env:{CHOICE_GYM_ID}", where every '
                    "action is legal.",
                    stacklevel=1,
                )
        return codes

    def step(self, actions: object, rows: Array | None = None) -> TimeStep:
        """Move at every table, or at some. A finished table's action changes nothing."""
        return self.advance(self.codes(actions, rows))

    def step_alone(self, action: int) -> TimeStep:
        """`step` for a single table, with the usual check made on plain numbers."""
        if self._legal.item() >> action & 1:
            return self.advance(np.array([action]))
        return self.step([action])

    def advance(self, codes: Array) -> TimeStep:
        size, driver = self.size, self.driver
        observations, masks = self._observations.empty(), self._masks.empty()
        seen = TimeStep(observations, masks, np.zeros(size), np.empty(size, bool))
        if driver.has_sittings and len(dealt := np.flatnonzero((codes == DEAL) | (codes == SIT))):
            episodes = self._places["episode"][dealt]
            driver.begin_sitting(dealt, self._next_keys(dealt), episodes, self.sitting)
        own = *self._layout.packed, self._places, self._legal
        spread(step_tables, size, *own, codes, *seen, *driver.state, grain=256)
        if not driver.only_bots and driver.ask_players():
            again = AFTER_THE_PLAYERS[codes]
            spread(step_tables, size, *own, again, *seen, *driver.state, grain=256)
        return seen

    @property
    def places_in_sitting(self) -> Array:
        """How many episodes of its sitting came before each table's present one."""
        return (self._places["episode"] - 1) % (self.sitting or 2**62)

    def _next_keys(self, rows: Array) -> Array:
        place = self._places[rows]
        return episode_keys(Stream.PLAY, place["seed"], place["number"], place["episode"])

    def action_masks(self) -> Array:
        """The caller's masks, as booleans."""
        self.require_reset()
        masks = np.empty((self.size, ACTIONS), np.int8)
        write_masks(self._legal, masks)
        return masks.view(bool)

    def games(self) -> Games:
        self.require_reset()
        return games_at(self.rules, self.driver.tables).copy()

    def require_reset(self, rows: Array | None = None) -> None:
        """Tables are unfit before their first deal, and after an opponent has failed."""
        if not (self._legal if rows is None else self._legal[rows]).all():
            raise FanTanError("call reset() first")


class SingleAgentEnv(Rendering, OwnsArrays):
    """The base of each library's environment. Setting an attribute takes effect, or is refused."""

    _tables: SingleAgentTables
    _new_tables: ClassVar[type[SingleAgentTables]] = SingleAgentTables

    def _make_tables(self, size: int, keywords: dict[str, Any]) -> SingleAgentTables:
        self._renderer = Renderer(keywords.pop("render_mode", None))
        self._tables = self._new_tables(size, **keywords)
        return self._tables

    @property
    def rules(self) -> Rules:
        """The rules, which are fixed when the environment is made."""
        return self._tables.rules

    @property
    def opponents(self) -> Any:
        """The first table's opponents. New ones take over at every table from the next move."""
        return self._tables.get_each("opponents")[0]

    @property
    def seat(self) -> int | None:
        """The learner's seat from the next episode on, or None to draw one for each."""
        return self._tables.get_each("seat")[0]

    @property
    def sitting(self) -> int | None:
        """How many episodes in a row are played against the same opponents."""
        return self._tables.sitting

    @property
    def on_illegal(self) -> str:
        """`"forfeit"` or `"raise"`."""
        return self._tables.on_illegal

    @property
    def skip_forced(self) -> bool:
        """Whether the learner's turns that offer no choice are made for it."""
        return self._tables.skip_forced

    @property
    def games(self) -> Games:
        """A copy of every table's game."""
        return self._tables.games()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SETTINGS or name == "render_seat":
            self._tables.set_each(name, value, self._tables.rows)
        else:
            super().__setattr__(name, value)

    def _rendered(self) -> list[Any]:
        """Each table, from its learner's seat."""
        if self.render_mode is None:
            return [self._renderer.render(None, None)] * self._tables.size
        views = zip(self.games, self._tables.seats.tolist(), strict=True)
        return [self._renderer.render(game, seat) for game, seat in views]
