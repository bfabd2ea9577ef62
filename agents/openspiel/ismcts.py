"""OpenSpiel's information-set Monte Carlo tree search, as a policy for our evaluator."""

import copy
import functools
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from open_spiel.python.algorithms import ismcts, mcts

from fantan_env.core.bits import as_int, count
from fantan_env.core.chance import any_of, derive
from fantan_env.core.deal import legal_actions, take_turn
from fantan_env.core.episode import step
from fantan_env.core.hidden import redeal_hidden
from fantan_env.core.jit import compiled
from fantan_env.core.state import PASS_BIT, Array, Packed, Table, new_tables
from fantan_env.errors import whole_number
from fantan_env.game import Game
from fantan_env.observation.encoding import impossible_position, recall_turn
from fantan_env.rules import Rules, resolve_rules

from .game import FanTanGame, load_game
from .state import FanTanState

_GAMES_FOR_SPREAD = 200


class ISMCTS:
    """Each simulation redraws the hidden hands, and values its leaf by random play-outs.

    The move depends only on the observation and these settings.
    """

    slow = True

    def __init__(
        self,
        *,
        simulations: int = 100,
        playouts: int = 16,
        seed: int = 0,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        # The first simulation only opens the root.
        self._simulations = whole_number("simulations", simulations, 2)
        self._playouts = whole_number("playouts", playouts, 1)
        self._seed = whole_number("seed", seed, 0) % 2**32

    def act(self, observation: Mapping[str, Array]) -> int:
        legal = np.flatnonzero(observation["action_mask"]).tolist()
        if len(legal) == 1:
            return int(legal[0])

        known = Game(self.rules)
        seen = known.layout.checked(observation["observation"], rows=False)
        allowed = sum(1 << action for action in legal)
        if not recall_turn(known.packed, known.layout.offsets, seen, allowed, known.table):
            raise impossible_position()

        game = _game(self.rules)
        chance = np.random.RandomState(zlib.crc32(seen.tobytes(), self._seed))
        bot = ismcts.ISMCTSBot(
            game,
            _Playouts(self._playouts, chance),
            uct_c=_spread_of_returns(self.rules),
            max_simulations=self._simulations,
            random_state=chance,
        )
        states = _redrawn_states(game, known, self._simulations, _key(chance))
        bot.set_resampler(lambda state, seat: next(states))
        return int(bot.step(FanTanState(game, known)))


def _redrawn_states(game: FanTanGame, known: Game, number: int, key: int) -> Iterator[FanTanState]:
    """Like `resample_from_infostate`, but with no history, and each is good until the next."""
    worlds, position = known.tables.repeat(number), copy.copy(known)
    _redraw(known.packed, known.table, key, worlds)
    for world in worlds.view(np.uint8).reshape(number, -1):  # Bytes copy faster than records.
        position.tables.view(np.uint8)[:] = world
        yield FanTanState(game, position)


@compiled
def _redraw(rules: Packed, known: Table, key: int, worlds: Array) -> None:
    for index in range(len(worlds)):
        redeal_hidden(rules, known, 0, derive(key, index), worlds[index])
        for turn in range(known.turn):
            take_turn(rules, worlds[index], as_int(known.moves[turn]))


class _Playouts(mcts.Evaluator):
    def __init__(self, playouts: int, chance: np.random.RandomState) -> None:
        self._playouts, self._chance = playouts, chance
        self._scratch = new_tables(1)

    def prior(self, state: FanTanState) -> list[tuple[int, float]]:
        actions = state.legal_actions()
        return [(action, 1 / len(actions)) for action in actions]

    def evaluate(self, state: FanTanState) -> Array:
        position, means = state.position, np.zeros(state.rules.players)
        key = _key(self._chance)
        _play_out(position.packed, position.tables, self._scratch, key, self._playouts, means)
        return means


@compiled
def _play_out(
    rules: Packed, start: Array, scratch: Array, key: int, playouts: int, means: Array
) -> None:
    """Average the returns of games in which every seat plays a random card whenever it can."""
    for playout in range(playouts):
        scratch[0] = start[0]
        table = scratch[0]
        draw = table.key = derive(key, playout)
        while not table.over:
            legal = legal_actions(rules, table)
            draw = derive(draw, -1)  # The children from 0 up shuffle a series' later deals.
            step(rules, table, any_of(draw, legal & ~PASS_BIT if count(legal) > 1 else legal))
        for seat in range(rules.players):
            means[seat] += table.rewards[seat] / playouts


@functools.cache
def _spread_of_returns(rules: Rules) -> float:
    """The standard deviation of a return in random play, which sets the scale for exploring."""
    returns = np.zeros((_GAMES_FOR_SPREAD, rules.players))
    for key, row in enumerate(returns):
        game = Game(rules, key)
        _play_out(game.packed, game.tables, new_tables(1), key, 1, row)
    return float(returns.std())


@functools.cache
def _game(rules: Rules) -> FanTanGame:
    return load_game(rules=rules)


def _key(chance: np.random.RandomState) -> int:
    return int(chance.random_sample() * 2**53)
