"""OpenSpiel's information-set Monte Carlo tree search, as a policy for our evaluator.

The method is that of Cowling et al., 2012.
"""

import functools
import zlib
from typing import Any

import numpy as np
from open_spiel.python.algorithms import ismcts, mcts

from fantan_env import Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.observation.layout import Observation, layout_of
from fantan_env.rules import resolve_rules

from ..loading import load_player
from .game import load_game
from .state import FanTanState

_GAMES_FOR_SPREAD = 200

# Every move and every leaf needs these.
_game, _player = functools.cache(load_game), functools.cache(load_player)


class ISMCTS:
    """Each simulation redraws the hidden hands, and values its leaf by random play-outs.

    The move depends only on the observation and these settings.
    """

    slow = stateless = True
    libraries = ("open_spiel",)  # whose versions a result records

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
        self.version = f"1: {simulations} simulations of {playouts} play-outs, seed {seed}"

    def act(self, observation: Observation) -> int:
        seen = layout_of(self.rules).checked(observation, rows=False)
        chance = np.random.RandomState(zlib.crc32(seen.tobytes(), self._seed))
        worlds = Games.from_observation(
            observation, self.rules, worlds=self._simulations + 1, seed=_seed(chance)
        )
        game, drawn = _game(rules=self.rules), iter(worlds)
        root = FanTanState(game, next(drawn))
        if len(root.legal_actions()) == 1:
            return int(root.legal_actions()[0])
        bot = ismcts.ISMCTSBot(
            game,
            _Playouts(self._playouts, chance),
            uct_c=_spread_of_returns(self.rules),
            max_simulations=self._simulations,
            random_state=chance,
            # The default differs between OpenSpiel's releases.
            child_selection_policy=ismcts.ChildSelectionPolicy.UCT,
        )
        # Like `resample_from_infostate`, but with no history to replay.
        bot.set_resampler(lambda state, seat: FanTanState(game, next(drawn)))
        return int(bot.step(root))


class _Playouts(mcts.Evaluator):
    def __init__(self, playouts: int, chance: np.random.RandomState) -> None:
        self._playouts, self._chance = playouts, chance

    def prior(self, state: FanTanState) -> list[tuple[int, float]]:
        actions = state.legal_actions()
        return [(action, 1 / len(actions)) for action in actions]

    def evaluate(self, state: FanTanState) -> Array:
        games = Games.of([state.position] * self._playouts)
        player = _player("random", rules=state.rules)
        return games.play_out(player, seed=_seed(self._chance)).mean(axis=0)


@functools.cache
def _spread_of_returns(rules: Rules) -> float:
    """The standard deviation of a return in random play, which sets the scale for exploring."""
    return float(Games(_GAMES_FOR_SPREAD, rules=rules, seed=0).play_out("random").std())


def _seed(chance: np.random.RandomState) -> int:
    return int(chance.random_sample() * 2**53)
