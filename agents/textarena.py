"""Fan Tan in TextArena. Importing this registers `FanTan-v0`, and its `-raw` and `-train` forms.

It needs the `textarena` extra.
"""

from typing import Any

import numpy as np
import textarena as ta
from textarena.envs import BOARDGAME_WRAPPERS
from textarena.envs.registration import register_with_versions
from textarena.wrappers import ActionFormattingWrapper, LLMObservationWrapper

from fantan_env import FanTanError, Game, IllegalMoveError, Rules, describe, describe_rules
from fantan_env.errors import whole_number
from fantan_env.game.driver import Driver, lineup_of
from fantan_env.game.keys import checked_seed, child_key
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text
from fantan_env.rules import ENV_VERSION, resolve_rules

from .players.language.stated_move import move_in

__all__ = ["FanTanArena"]

_PROMPT = """You are playing the card game Fan Tan, also called Sevens, in seat {seat}.
{rules}
You are asked only when you have a choice.
End your reply with "Move:" and one legal move in square brackets."""


class FanTanArena(ta.Env):
    """A TextArena environment. It takes the rule keywords, and plays forced moves by itself.

    `reset(num_players)` seats that many text players. With `opponents`, which is anything that
    `load` takes or a list of such, they hold the first seats, and the opponents hold the rest.

    Rewards are the rules' own, as `Game.returns` gives them. A player may give `error_allowance`
    illegal replies in a row; one more forfeits the game. If no text player ever has a choice, the
    first `step` ends the game, whatever it is given.

    Attributes:
        game: The game in play.
    """

    def __init__(
        self,
        *,
        opponents: Any = None,
        error_allowance: int = 1,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        self._rules, self._opponents = resolve_rules(rules, rule_keywords), opponents
        self._size_is_fixed = opponents is not None or rules or "players" in rule_keywords
        self._error_allowance = whole_number("error_allowance", error_allowance, 0)
        self._text_players = self._episodes = 0
        self._driver = Driver(self._rules, 1)

    def reset(self, num_players: int, seed: int | None = None) -> None:
        rules, goes_on = self._rules_for(num_players), seed is None
        seed = checked_seed(seed)
        if goes_on and self._text_players == num_players:
            self._episodes += 1  # As in Gymnasium, an opponent that learns stays on.
            self._driver.begin_sitting(self._driver.rows, np.array([seed]), self._episodes)
        else:
            driver = Driver(rules, 1)
            if bots := rules.players - num_players:
                lineup = [None] * num_players + lineup_of(self._opponents, rules, bots)
                driver.seat(lineup, keys=np.array([seed]))
            self._driver, self._text_players, self._episodes = driver, num_players, 0
        self.game, self._seed = Game(rules=rules, seed=seed), seed
        # It is given no seed, since it would reseed the `random` module with one.
        self.state = ta.MinimalMultiPlayerState(num_players, error_allowance=self._error_allowance)
        self.state.reset(game_state={}, player_prompt_function=self._prompt)
        self._play_on()

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        if self.state.done:
            raise IllegalMoveError("the game is over; call reset")
        game, state, seat = self.game, self.state, self.game.seat
        if not game.over:
            # Only its author hears a reply, since it may speak of the hand.
            state.add_observation(str(action), ta.ObservationType.PLAYER_ACTION, seat, to_id=seat)
            legal = list(map(game.rules.name, game.legal_actions()))
            try:
                self._play(move_in(_unwrapped(action), legal, brackets=True))
            except IllegalMoveError as fault:
                if state.set_invalid_move(f"{fault}."):
                    game.forfeit()
        state.step()
        self._play_on()
        if game.over:
            returns = dict(enumerate(game.returns()[: state.num_players]))
            state.set_game_outcome(returns, f"{scene_of(game).what_next}.")
        return state.done, {}

    def get_board_str(self) -> str:
        """A spectator's view, for TextArena's renderer."""
        return as_text(scene_of(self.game))

    def _rules_for(self, text_players: int) -> Rules:
        if not self._size_is_fixed:
            return resolve_rules(self._rules, {"players": text_players})
        seats = self._rules.players
        if self._opponents is not None:
            whole_number("num_players, beside opponents,", text_players, 1, seats - 1)
        elif text_players != seats:
            raise FanTanError(f"this table has {seats} seats; give opponents= to fill the others")
        return self._rules

    def _prompt(self, player_id: int, game_state: object) -> str:
        return _PROMPT.format(seat=player_id, rules=describe_rules(self.game.rules))

    def _play_on(self) -> None:
        """Until a text player has a choice, and show that player the position."""
        game, state = self.game, self.state
        while len(legal := game.legal_actions()) == 1 or (legal and game.seat >= state.num_players):
            key = child_key(child_key(self._seed, game.deal), len(game.moves))
            self._play(self._driver.move_in(game, key))
        seat = min(game.seat, state.num_players - 1)
        state.current_player_id = seat
        board = describe(game.observe(seat), game.rules, seat=seat)
        state.add_observation(board, ta.ObservationType.GAME_BOARD, to_id=seat)

    def _play(self, move: int | str) -> None:
        if self.game.play(move) and (ended := self.game.last_deal):
            self._driver.tell_of(ended)
            news = f"Seat {ended.winner} won deal {ended.deal}."
            self.state.add_observation(news, ta.ObservationType.GAME_MESSAGE)


class _SinceLastTurn(LLMObservationWrapper):
    """Shows the rules and what is new. A position tells its whole deal, so older ones only pad."""

    def observation(self, player_id: int, observation: list[Any] | None) -> Any:
        if observation:
            is_new_game = observation[0][2] == ta.ObservationType.PROMPT
            rules = [] if is_new_game else self.full_observations[player_id][:1]
            self.full_observations[player_id] = rules
        return super().observation(player_id, observation)


def _unwrapped(action: object) -> object:
    """TextArena's formatting wrapper puts a whole chatty reply in one pair of brackets."""
    whole = isinstance(action, str) and action.rfind("[") == 0 and action.endswith("]")
    return str(action)[1:-1] if whole else action


register_with_versions(
    f"FanTan-v{ENV_VERSION}",
    f"{__name__}:FanTanArena",
    {"default": [_SinceLastTurn, ActionFormattingWrapper], "-train": BOARDGAME_WRAPPERS},
)
