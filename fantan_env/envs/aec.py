"""The PettingZoo environments, in which the seats take turns."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

from ..arrays import Array
from ..errors import FanTanError, IllegalMoveError
from ..game import checks
from ..game.game import Game
from ..game.games import Games
from ..game.keys import checked_seed
from ..notation import cards_in
from ..render.renderer import RENDER_METADATA, Renderer, Rendering
from ..rules import CHOICE_VERSION, ENV_VERSION, Rules, resolve_rules
from . import spaces
from .action_codes import checked_on_illegal, raise_or_warn
from .choices import Choices, views_and_moves


@checks.fixed_when_made()
class FanTanAEC(Rendering, AECEnv):
    """Checks its own input, so it needs none of PettingZoo's wrappers."""

    metadata = {  # noqa: RUF012
        "name": f"fantan_v{ENV_VERSION}",
        "is_parallelizable": False,
        **RENDER_METADATA,
    }

    def __init__(
        self,
        *,
        render_mode: str | None = None,
        render_seat: int | None = None,
        on_illegal: str = "raise",
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        super().__init__()
        self._rules = resolve_rules(rules, rule_keywords)
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self.agents: list[str] = []
        self.observation_spaces, self.action_spaces = {}, {}
        for agent in self.possible_agents:
            self.observation_spaces[agent], self.action_spaces[agent] = self._new_spaces()
        self.state_space = spaces.state_space(self.rules)
        self._renderer = Renderer(render_mode)
        self.render_seat, self.on_illegal = render_seat, on_illegal
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._seed: int | None = None  # drawn at the first reset, so that copies differ
        self._np_random: np.random.Generator | None = None
        self._episodes = 0
        self._game: Game | None = None

    def _new_spaces(self) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
        seen = spaces.observation_space(self.rules)
        with_mask = gymnasium.spaces.Dict(observation=seen, action_mask=spaces.mask_space())
        return with_mask, spaces.action_space()

    @property
    def rules(self) -> Rules:
        """The rules, which are fixed when the environment is made."""
        return self._rules

    @property
    def game(self) -> Game:
        """A copy of the game in progress."""
        return self._dealt().copy()

    @property
    def np_random(self) -> np.random.Generator:
        """Set this, and the shuffles of the next unseeded reset and those after it come from it."""
        self._np_random = self._np_random or np.random.default_rng(self._seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._seed = generator, None

    @property
    def render_seat(self) -> int | None:
        """Whose view is rendered; None for a spectator's."""
        return self._render_seat

    @render_seat.setter
    def render_seat(self, seat: int | None) -> None:
        self._render_seat = checks.checked_seat("render_seat", seat, self.rules)

    @property
    def on_illegal(self) -> str:
        """`"forfeit"` or `"raise"`."""
        return self._on_illegal

    @on_illegal.setter
    def on_illegal(self, on_illegal: str) -> None:
        self._on_illegal = checked_on_illegal(on_illegal)

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Begin an episode. `options` may give the first deal's `dealer` and `hands`."""
        given = checks.checked_options(self.rules, options)
        if seed is not None:
            self._seed, self._episodes, self._np_random = checked_seed(seed), 0, None
        elif self._seed is None:
            self._seed, self._episodes = int(self.np_random.integers(2**63)), 0
        self._game = self._new_game(
            rules=self.rules,
            seed=self._seed,
            episode=self._episodes,
            dealer=(options or {}).get("dealer"),
            hands=list(map(cards_in, given.hands)) or None,
        )
        self._episodes += 1

        self.agents = self.possible_agents[:]
        self.agent_selection = self.agents[self._game.seat]
        self._skip_agent_selection = None
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self._paid, self._just_paid = [0.0] * len(self.agents), False
        if self._renderer.mode == "human":
            self.render()

    def _new_game(self, **keywords: Any) -> Game:
        return Game(**keywords)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """The agent to step, until none is left. As PettingZoo's, at less cost."""
        return _Turns(self, max_iter)

    def observe(self, agent: str) -> Any:
        seat = self._seats.get(agent)
        if seat is None:
            raise FanTanError(f"{agent!r} is not one of {', '.join(self.possible_agents)}")
        return (self._game or self._dealt()).observe(seat)

    def state(self) -> Array:
        """Every seat's hand (52 values each), and then seat 0's observation."""
        return spaces.full_states(Games.of([self._dealt()]))[0]

    def step(self, action: int | None) -> None:
        game = self._game or self._dealt()
        if not self.agents:
            raise FanTanError("the episode is over; call reset()")
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._retire(action)
            return

        try:
            settled = self._play(game, action)
        except IllegalMoveError as error:
            raise_or_warn(error, self._on_illegal)
            game.forfeit()
            settled = True

        self._cumulative_rewards[mover] = 0.0
        if settled:
            self._pay(game)
        elif self._just_paid:
            self._clear_rewards()
        self._just_paid = settled
        self.agent_selection = self.possible_agents[game.seat]
        if self._renderer.mode == "human":
            self.render()

    def _play(self, game: Game, action: object) -> bool:
        """Returns whether there may be rewards to pay."""
        return game.play(action if type(action) is int else checks.checked_action(action))

    def _retire(self, action: int | None) -> None:
        """A game cannot go on without one of its seats, so stopping one from outside stops all."""
        if action is None and not all(self.terminations.values()):
            self.truncations = dict.fromkeys(self.agents, True)
        self._was_dead_step(action)

    def _pay(self, game: Game) -> None:
        before, self._paid = self._paid, game.returns()
        earned = zip(self.agents, self._paid, before, strict=True)
        self.rewards = {agent: total - paid for agent, total, paid in earned}
        self._accumulate_rewards()
        if game.over:
            self.terminations = dict.fromkeys(self.agents, True)

    def _dealt(self) -> Game:
        if self._game is None:
            raise FanTanError("call reset() first")
        return self._game

    def render(self) -> str | Array | None:
        return self._renderer.render(self._game, self._render_seat)

    def close(self) -> None:
        self._renderer.close()


@checks.fixed_when_made()
class FanTanChoiceAEC(FanTanAEC):
    """`FanTanAEC` in the choice view: only a seat with a choice is asked, and any action is legal.

    An episode in which nobody has a choice is a single step, whose action is not read.
    """

    metadata = FanTanAEC.metadata | {"name": f"fantan_choice_v{CHOICE_VERSION}"}

    @functools.cached_property
    def _choices(self) -> Choices:
        return Choices(self.rules)

    def _new_spaces(self) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
        own = Choices(self.rules)
        return own.observation_space, own.action_space

    def _new_game(self, **keywords: Any) -> Game:
        game = Game(**keywords)
        _play_forced_turns(game)
        return game

    def observe(self, agent: str) -> Array:
        return self._read(super().observe(agent))[0][0]

    def _play(self, game: Game, action: object) -> bool:
        pick = checks.checked_action(action, self._choices.highest_pick)
        if not game.over:
            game.play(self._read(game.observe(game.seat))[1].item(pick))
            _play_forced_turns(game)
        return True

    def _read(self, seen: dict[str, Array]) -> tuple[Array, Array]:
        return views_and_moves(self._choices, seen["observation"][None])


def _play_forced_turns(game: Game) -> None:
    while len(legal := game.legal_actions()) == 1:
        game.play(legal[0])


class _Turns:
    def __init__(self, env: FanTanAEC, most: int) -> None:
        self._env, self._most = env, most

    def __iter__(self) -> Iterator[str]:
        env, left = self._env, self._most
        while env.agents and left > 0:
            left -= 1
            yield env.agent_selection


def raw_env(**keywords: Any) -> FanTanAEC:
    """The AEC environment. An illegal move raises, and changes nothing."""
    return FanTanAEC(**keywords)


def env(*, on_illegal: str = "forfeit", **keywords: Any) -> FanTanAEC:
    """The AEC environment. An illegal move forfeits the episode."""
    return FanTanAEC(on_illegal=on_illegal, **keywords)


def choice_env(**keywords: Any) -> FanTanChoiceAEC:
    """The AEC environment in the choice view. It takes the keywords of `env`."""
    return FanTanChoiceAEC(**keywords)


def parallel_env(**keywords: Any) -> ParallelEnv:
    """`env` behind PettingZoo's parallel interface. Only the mover's action is read."""
    return turn_based_aec_to_parallel(env(**keywords))
