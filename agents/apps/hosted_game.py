"""A game with named players, as the terminal and the browser table both play it."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from fantan_env import PASS, FanTanError, Game, IllegalMoveError, Rules
from fantan_env.game.driver import Driver
from fantan_env.game.game import chips_to_pass
from fantan_env.game.keys import call_keys, child_key
from fantan_env.notation import counted

from ..agent import Player


@dataclasses.dataclass
class Sitting:
    """The agents at a table. Copies of a game share them, and a next game may take them over."""

    driver: Driver
    told: int = 0  # of how many deals of this game
    earlier: tuple[object, ...] | None = None  # the games before it that they have been shown


class HostedGame:
    """One game between agents and at most one person. It pauses after each deal of a series.

    `players` has an agent's name for each seat, or None for the person's. The seed and the moves
    fix all the rest, the agents' random choices included, so they are all that need be saved.
    With an `opening`, which is a record that ends as a deal begins, the moves go on from there.
    """

    def __init__(
        self,
        rules: Rules,
        players: Sequence[str | None],
        seed: int,
        moves: Iterable[int] = (),
        opening: str | None = None,
    ) -> None:
        if len(players) != rules.players or list(players).count(None) > 1:
            raise FanTanError(
                f"a game of {rules.players} needs an agent in every seat but the person's"
            )
        self.rules, self.players, self.seed, self.opening = rules, tuple(players), seed, opening
        self.person = self.players.index(None) if None in self.players else None
        self.moves: list[int] = []  # of every deal
        self.step = 0  # how many moves and later deals have led here
        self.between_deals = False
        self.sitting = Sitting(Driver(rules, 1))
        self._game = (
            Game.from_record(opening, seed=seed) if opening else Game(rules=rules, seed=seed)
        )
        self.finished: tuple[Game, ...] = ()  # each deal, as it ended
        self._turns, self._choices = [0] * rules.players, [0] * rules.players
        self._last_choice: int | None = None  # the step at which the person made it, in this deal
        for action in moves:
            if self.between_deals:
                self.deal_next()
            self.play(action)

    @property
    def game(self) -> Game:
        """The deal on the table, to be read only. A finished one stays until `deal_next`."""
        return (self.between_deals and self._game.last_deal) or self._game

    @property
    def names(self) -> list[str]:
        """Who sits in each seat."""
        return [name or "you" for name in self.players]

    @property
    def can_take_back(self) -> bool:
        """Whether the person has made a choice in the deal on the table."""
        return self._last_choice is not None

    @property
    def awaits_person(self) -> bool:
        """Whether the person is to move, and has a card to play."""
        return self.game.seat == self.person and self.game.legal_actions() not in ([], [PASS])

    def seat(self, lineup: Sequence[Player | None]) -> None:
        """Give each name's agent its seat, unless that has been done."""
        if not self.sitting.driver.players:
            self.sitting.driver.seat(lineup, keys=np.array([self.seed]))

    def tell(self) -> None:
        """Show the agents that learn each finished deal that they have yet to see."""
        while (told := self.sitting.told) < len(self.finished):
            self.sitting.told += 1
            self.sitting.driver.tell_of(self.finished[told])

    def tell_of(self, earlier: "HostedGame") -> None:
        """Show the agents that learn the deals of another game, which had the same seats."""
        for deal in earlier.finished:
            self.sitting.driver.tell_of(deal)

    @property
    def thinker(self) -> Player | None:
        """The agent to move, if it has anything to think about."""
        return cast("Player | None", self.sitting.driver.mover_in(self._game))

    def next_move(self) -> int:
        """The person's forced pass, or the move of an agent, which sees only its own seat."""
        seat, agent = self._game.seat, self.thinker
        # These are the keys of `agent.act`, so one agent can serve any number of games.
        asked = (self._turns if agent and agent.sees_forced_turns else self._choices)[seat]
        key = call_keys(child_key(self.seed, seat), asked + 1, 1).item()
        return self.sitting.driver.move_in(self._game, key)

    def play(self, action: int) -> bool:
        """Make the next move, and say whether it ended a deal. An illegal one changes nothing."""
        if self.between_deals:
            raise IllegalMoveError("the deal is over, and the next has not been dealt")
        seat, had_a_choice = self._game.seat, len(self._game.legal_actions()) > 1
        ended = self._game.play(action)
        self._turns[seat] += 1
        self._choices[seat] += had_a_choice
        if ended:
            self.between_deals = not self._game.over
            self.finished += (self.game.copy(),)
        if had_a_choice and seat == self.person:
            self._last_choice = self.step
        self.moves.append(action)
        self.step += 1
        return ended

    def deal_next(self) -> None:
        """Go on to the next deal of a series."""
        if not self.between_deals:
            raise IllegalMoveError("no deal is waiting to be dealt")
        self.between_deals, self._last_choice = False, None
        self.step += 1

    def taken_back(self) -> "HostedGame":
        """The game as it stood before the person's last choice in this deal."""
        if self._last_choice is None:
            raise IllegalMoveError("there is no move to take back")
        return self.rewound(self._last_choice)

    def rewound(self, step: int) -> "HostedGame":
        """The game as it stood at an earlier step."""
        earlier = HostedGame(self.rules, self.players, self.seed, opening=self.opening)
        while earlier.step < step:
            if earlier.between_deals:
                earlier.deal_next()
            else:
                earlier.play(self.moves[len(earlier.moves)])
        # Agents that have been told of this deal know its hands, so fresh ones take their seats.
        if self.sitting.told <= len(earlier.finished):
            earlier.sitting = self.sitting
        return earlier

    def copy(self) -> "HostedGame":
        """An independent game in the same position."""
        other = copy.copy(self)
        other._game, other.moves = self._game.copy(), self.moves.copy()
        other._turns, other._choices = self._turns.copy(), self._choices.copy()
        return other

    def record(self, *remarks: str) -> str:
        """The whole game so far, with its seed and every hand."""
        seed = "" if self.opening else f"Seed {self.seed}; "
        return self.game.record("\n".join([seed + self._seating(), *remarks]))

    def record_of_finished_deals(self) -> str | None:
        """As much as the person may see while the game goes on. The seed would give the rest."""
        ended = self._game.last_deal
        return ended.record(self._seating()) if ended else None

    def _seating(self) -> str:
        return ", ".join(f"seat {seat}: {name}" for seat, name in enumerate(self.names))


def move_of(agent: Player, game: Game) -> int:
    """What an agent would do in the seat to move, which it has not been holding."""
    seen = game.observe(game.seat)
    return int(agent.act_batch(seen["observation"][None], seen["action_mask"][None])[0])


def refusal_of(game: Game, action: int) -> str | None:
    """Why a move is illegal, as it is said to the person who is to move."""
    try:
        game.copy().play(action)
    except IllegalMoveError as error:
        return f"You{str(error).removeprefix(f'seat {game.seat}')}."
    return None


def price_of_a_pass(game: Game) -> str | None:
    """What a person is told who may pass by choice, if that costs anything."""
    if PASS not in game.legal_actions() or not (price := chips_to_pass(game)):
        return None
    why = f", since you hold a {game.rules.start_rank}" * (price > game.rules.fine)
    return f"A pass costs {counted(price, 'chip')}{why}."
