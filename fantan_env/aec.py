"""The PettingZoo environment, in which the seats take turns."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

from . import checks, spaces
from .core.chance import Stream, episode_key
from .core.state import Array
from .errors import FanTanError, IllegalMoveError
from .game import Game
from .limits import forfeit_rewards
from .render import RENDER_METADATA, Renderer
from .rules import Rules, resolve_rules

ENV_VERSION = 0


class FanTanAEC(AECEnv):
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
        self.rules = resolve_rules(rules, rule_keywords)
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: gymnasium.spaces.Dict(
                observation=spaces.observation_space(self.rules), action_mask=spaces.mask_space()
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.action_space() for agent in self.possible_agents}
        self.state_space = spaces.state_space(self.rules)
        self._renderer = Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._render_seat = checks.checked_seat("render_seat", render_seat, self.rules)
        self._on_illegal = checks.checked_on_illegal(on_illegal)
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._seed, self._episodes = checks.checked_seed(None), 0
        self._dealt: Game | None = None

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    @property
    def _game(self) -> Game:
        if self._dealt is None:
            raise FanTanError("call reset() first")
        return self._dealt

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Begin an episode. `options` may give the first deal's `dealer` and `hands`."""
        given = checks.checked_deal(self.rules, options)
        if seed is not None:
            self._seed, self._episodes = checks.checked_seed(seed), 0
        key = episode_key(int(Stream.PLAY), self._seed, 0, self._episodes)
        self._episodes += 1
        self._dealt = Game(self.rules, key, given)

        self.agents = self.possible_agents[:]
        self.agent_selection = self.agents[self._dealt.seat]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self._just_paid = False
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, Array]:
        if agent not in self._seats:
            raise FanTanError(f"{agent!r} is not one of {', '.join(self.possible_agents)}")
        return self._game.observe(self._seats[agent])

    def state(self) -> Array:
        """Every seat's hand (52 values each), and then seat 0's observation."""
        return spaces.full_states(self.rules, self._game.tables)[0]

    def step(self, action: int | None) -> None:
        game = self._game
        if not self.agents:
            raise FanTanError("the episode is over; call reset()")
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return

        try:
            rewards = game.collect_rewards() if game.play(action) else None
        except IllegalMoveError as error:
            checks.raise_or_warn(error, self._on_illegal)
            rewards = forfeit_rewards(self.rules, game.seat).tolist()
            game.table.over = 1

        self._cumulative_rewards[mover] = 0.0
        if rewards is not None:
            self._end_deal(rewards)
        elif self._just_paid:
            self._clear_rewards()
        self._just_paid = rewards is not None
        self.agent_selection = self.possible_agents[game.seat]
        if self.render_mode == "human":
            self.render()

    def _end_deal(self, rewards: list[float]) -> None:
        self.rewards = dict(zip(self.agents, rewards, strict=True))
        self._accumulate_rewards()
        if self._game.over:
            self.terminations = dict.fromkeys(self.agents, True)
        else:
            self._game.next_deal()

    def render(self) -> str | Array | None:
        return self._renderer.render(self.rules, self._game.table, self._render_seat)

    def close(self) -> None:
        self._renderer.close()


def raw_env(**keywords: Any) -> FanTanAEC:
    """The AEC environment. An illegal move raises, and changes nothing."""
    return FanTanAEC(**keywords)


def env(*, on_illegal: str = "forfeit", **keywords: Any) -> FanTanAEC:
    """The AEC environment. An illegal move forfeits the episode."""
    return FanTanAEC(on_illegal=on_illegal, **keywords)


def parallel_env(**keywords: Any) -> ParallelEnv:
    """`env` behind PettingZoo's parallel interface. Only the mover's action is read."""
    return turn_based_aec_to_parallel(env(**keywords))
