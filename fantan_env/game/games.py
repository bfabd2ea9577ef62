"""`Games`: many games, played together in compiled code."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, overload

import numpy as np

from ..arrays import Array, OwnsArrays
from ..compile.threads import spread
from ..core.state import NOBODY, TABLE, as_bytes, copied, new_tables, pack
from ..errors import FanTanError, IllegalMoveError, MalformedError, whole_number
from ..notation import CARDS, counted
from ..observation.layout import Observation
from ..observation.reading import observed
from ..rules import Rules, resolve_rules
from . import checks, dealing, kernels, play_outs, rewind
from .driver import lineup_of
from .game import Game, game_at, table_of
from .keys import Stream, checked_seed, episode_keys, world_keys
from .rewind import Decisions

MOST_GAMES = 2_000_000


class GameIndexError(FanTanError, IndexError):
    """An index that is out of range."""


@checks.fixed_when_made("rules", "seed", "dealer")
class Games(OwnsArrays):
    """Up to 2,000,000 games under the same rules. Finished ones stay as they are.

    With a `seed`, they are the first games of a `BatchEnv` with that seed. `dealer` and `hands` fix
    the first deal of them all, as for `Game`.
    """

    rules: Rules

    def __init__(
        self,
        size: int,
        *,
        seed: int | None = None,
        dealer: int | None = None,
        hands: Any = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        given = checks.checked_deal(self.rules, dealer, hands)
        rows = np.arange(_checked_size("the number of games", size))
        keys = episode_keys(Stream.PLAY, checked_seed(seed), rows, np.zeros_like(rows))
        self._tables = new_tables(len(rows))
        dealing.deal(self.rules, self._tables, rows, keys, given)

    @classmethod
    def from_observation(
        cls,
        observation: Observation,
        rules: Rules | None = None,
        *,
        worlds: int = 500,
        seed: int | None = None,
        **rule_keywords: Any,
    ) -> "Games":
        """Games drawn uniformly from those that fit an observation. Its viewer is seat 0."""
        rules, size = resolve_rules(rules, rule_keywords), _checked_size("worlds", worlds)
        return games_at(rules, dealing.worlds_seen(rules, observation, size, checked_seed(seed)))

    @classmethod
    def of(cls, games: Iterable["Game | Games"]) -> "Games":
        """Copies of these games, one after another. They must share their rules."""
        games = list(games)
        if not all(isinstance(one, Game | Games) and one.rules == games[0].rules for one in games):
            raise FanTanError("Games.of takes a list of Game or Games, all under the same rules")
        parts = [table_of(one) if isinstance(one, Game) else one._tables for one in games]
        _checked_size("the number of games", sum(map(len, parts)))
        tables = np.concatenate(list(map(as_bytes, parts))).view(TABLE)
        if ((tables["winner"] != NOBODY) & (tables["over"] == 0)).any():
            raise FanTanError("a finished deal of a series cannot be played on; give its game")
        return games_at(games[0].rules, tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __iter__(self) -> Iterator[Game]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Game: ...
    @overload
    def __getitem__(self, index: slice | list[int] | Array) -> "Games": ...
    def __getitem__(self, index: Any) -> "Game | Games":
        """A copy: a `Game` for a number, and `Games` for a slice, an array of indices or a mask."""
        rows = _checked_rows(index)
        if isinstance(rows, int):
            return game_at(self.rules, self._picked([rows]))
        return games_at(self.rules, self._picked(rows))

    def __setitem__(self, index: Any, games: "Game | Games") -> None:
        """Replace some of the games with copies of as many others, or of one."""
        if not isinstance(games, Game | Games) or games.rules != self.rules:
            raise FanTanError(f"only a Game or Games under {self.rules} can be put here")
        rows = _checked_rows(index)
        new = Games.of([games])._tables if isinstance(games, Game) else games._tables
        try:
            as_bytes(self._tables)[[rows] if isinstance(rows, int) else rows] = as_bytes(new)
        except (IndexError, ValueError) as error:
            raise GameIndexError(f"there are {counted(len(self), 'game')}: {error}") from None

    def copy(self) -> "Games":
        """Independent games in the same positions, with the same shuffles to come."""
        return games_at(self.rules, copied(self._tables))

    __copy__ = copy

    @property
    def seat(self) -> Array:
        """Who is to move in each game."""
        return self._tables["seat"].copy()

    @property
    def turn(self) -> Array:
        """How many turns have been taken in each game's deal."""
        return self._tables["turn"].copy()

    @property
    def over(self) -> Array:
        """Whether each game has ended."""
        return self._tables["over"] != 0

    @property
    def scores(self) -> Array:
        """Points from the finished deals, as [game, seat]."""
        return self._tables["scores"][:, : self.rules.players].astype(np.int64)

    def hands(self) -> Array:
        """Who holds which card, as booleans [game, seat, 52]."""
        bitboards = np.ascontiguousarray(self._tables["hands"][:, : self.rules.players], "<i8")
        bits = bitboards[..., None].view(np.uint8)
        return np.unpackbits(bits, axis=-1, count=CARDS, bitorder="little").view(bool)

    def observe(self, seat: int | None = None) -> tuple[Array, Array]:
        """The observation and mask of each game's mover, or of one seat in all.

        A finished game's mask is all zero. An agent answers it with the pass.
        """
        viewer = checks.checked_seat("seat", seat, self.rules)
        seats = self.seat if viewer is None else np.full(len(self), viewer)
        return observed(self.rules, self._tables, seats)

    def returns(self) -> Array:
        """The rewards so far, as [game, seat]."""
        return kernels.returns_at(self.rules, self._tables)

    def play(self, actions: Any) -> None:
        """Make the same move in every unfinished game, or one move for each game.

        If any is illegal, this raises and no game changes. A finished game's action is not read.
        """
        actions = self._legal(actions)
        spread(kernels.play_each, len(self), pack(self.rules).base, self._tables, actions)

    def play_out(self, agent: Any, *, seed: int = 0) -> Array:
        """Play every game to its end, and give `returns()`.

        `agent` is anything that `fantan_agents.load` takes, or a list with one for each seat. If
        one of them fails, no game changes. Random choices depend on the game, its index, `seed`
        and the agent's own seed, so copies that are played out alike make a paired comparison.
        """
        lineup, tables = lineup_of(agent, self.rules, self.rules.players), copied(self._tables)
        play_outs.play_out(self.rules, tables, lineup, checked_seed(seed))
        self._tables = tables
        return self.returns()

    def value_deal(self, agent: Any, first: Any = None, *, seed: int = 0) -> Array:
        """Each seat's reward from the deal on the table alone, if `agent` played it out.

        `first` is a move to make before that, or one for each game. The games do not change. A
        series that pays only for winning it counts minus the deal's points. Random choices depend
        on the game and `seed`, so copies of one game draw alike.
        """
        self._require_play("valued")
        first = None if first is None else self._legal(first)
        lineup, tables = lineup_of(agent, self.rules, self.rules.players), copied(self._tables)
        return play_outs.deal_values(
            self.rules, tables, lineup, first, checked_seed(seed), imagined=False
        )

    def choices(self, seats: Any = None) -> Decisions:
        """Every turn so far of each game's deal that offered a choice, with what its mover saw.

        `seats` keeps only those of one seat, of one seat for each game, or of the seats marked in
        booleans [game, seat].
        """
        shape = len(self), self.rules.players
        if seats is None:
            marked = np.ones(shape, bool)
        elif np.ndim(seats) == 2:
            marked = _flags("seats", seats, shape)
        else:
            marked = self._for_each("seat", seats, shape[1])[:, None] == np.arange(shape[1])
        return rewind.choices_at(self.rules, self._tables, marked)

    def rewound(self, turns: Any) -> "Games":
        """Copies as they stood after so many turns of the deal: one number, or one for each."""
        beyond = self.turn + (self._tables["winner"] == NOBODY)
        turns = self._for_each("turn", turns, beyond)
        return games_at(self.rules, rewind.rewound(self.rules, self._tables, turns))

    def resample(self, seat: Any, seed: Any = None, *, only: Any = None) -> "Games":
        """Copies with all that a seat cannot see drawn afresh and uniformly, later shuffles too.

        `seat` and `seed` are one number, or one for each game. With `only`, as booleans
        [game, 52], the other cards stay where they are.
        """
        self._require_play("resampled")
        viewers, cards = self._for_each("seat", seat, self.rules.players), np.full(len(self), -1)
        if only is not None:
            bits = np.packbits(_flags("only", only, (len(self), CARDS)), axis=1, bitorder="little")
            cards.view(np.uint8).reshape(-1, 8)[:, : bits.shape[1]] = bits
        if np.ndim(seed):
            keys = self._for_each("seed", seed, 2**63)
        else:
            keys = world_keys(checked_seed(seed), len(self))
        worlds = rewind.redrawn(self.rules, self._tables, viewers, cards, keys)
        return games_at(self.rules, worlds)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'game')} under {self.rules}, {self.over.sum()} of them over>"

    def _legal(self, actions: Any) -> Array:
        rules = self.rules
        if np.isscalar(actions) or getattr(actions, "ndim", None) == 0:
            actions = np.full(len(self), checks.checked_move(rules, actions))
        elif isinstance(actions, list | tuple) and any(isinstance(one, str) for one in actions):
            actions = [checks.checked_move(rules, one) for one in actions]
        actions = checks.integer_actions(actions, (len(self),))
        row = kernels.first_refused(pack(rules).base, self._tables, actions)
        if row != NOBODY:
            error = checks.illegal_move(
                rules, self._tables[row], checks.checked_action(actions[row])
            )
            raise IllegalMoveError(f"game {row}: {error}")
        return actions

    def _require_play(self, done: str) -> None:
        for row in np.flatnonzero(self.over)[:1]:
            raise IllegalMoveError(f"game {row} is over, so it cannot be {done}")

    def _for_each(self, name: str, given: Any, beyond: int | Array) -> Array:
        """One whole number for each game, from 0 and below `beyond`."""
        numbers = np.asarray(given)
        if numbers.dtype.kind not in "iu" or numbers.shape not in ((), (len(self),)):
            raise MalformedError(
                f"give the {name} as a whole number, or one for each of {len(self)}: {given!r:.60}"
            )
        numbers, highest = np.broadcast_arrays(numbers, np.broadcast_to(beyond - 1, len(self)))
        for row in np.flatnonzero((numbers < 0) | (numbers > highest))[:1]:
            whole_number(f"the {name} of game {row}", int(numbers[row]), 0, int(highest[row]))
        return numbers.astype(np.int64)

    def _picked(self, rows: slice | list[int] | Array) -> Array:
        if isinstance(rows, slice):
            return copied(self._tables[rows])
        if len(rows) > MOST_GAMES:
            _checked_size("the number of games", len(rows))
        try:
            return as_bytes(self._tables)[rows].view(TABLE)
        except IndexError as error:
            raise GameIndexError(f"there are {counted(len(self), 'game')}: {error}") from None


def games_at(rules: Rules, tables: Array) -> Games:
    """These very tables as games."""
    games = Games.__new__(Games)
    vars(games).update(rules=rules, _tables=tables)
    return games


def _checked_size(name: str, size: object) -> int:
    return whole_number(name, size, 1, MOST_GAMES)


def _checked_rows(index: Any) -> int | slice | Array:
    """An index that names games. NumPy alone would take None or True to mean them all."""
    if isinstance(index, tuple) and len(index) == 1 and np.ndim(index[0]):  # from `np.nonzero`
        index = index[0]
    if isinstance(index, slice) or type(index) is int:
        return index
    if index is Ellipsis:
        return slice(None)
    with contextlib.suppress(ValueError):  # ragged lists
        rows = np.asarray(index)
        if rows.ndim == 0 and rows.dtype.kind in "iu":
            return int(rows)
        if rows.ndim == 1 and (rows.dtype.kind in "biu" or not len(rows)):
            return rows if len(rows) else np.empty(0, int)
    raise MalformedError(f"pick games by a number, a slice, indices or a mask: {index!r:.60}")


def _flags(name: str, given: Any, shape: tuple[int, int]) -> Array:
    flags = np.array(given, order="C")
    if flags.dtype != bool or flags.shape != shape:
        raise MalformedError(f"{name} must be booleans of shape {shape}, not {given!r:.60}")
    return flags
