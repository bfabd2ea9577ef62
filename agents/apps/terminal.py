"""A game in the terminal: showing the table, and asking the person for moves."""

import io
import sys
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from fantan_env.errors import FanTanError
from fantan_env.notation import PASS, RANKS, words
from fantan_env.render.ledger import deal_ledger
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text

from ..agent import Player
from .hosted_game import HostedGame, move_of, price_of_a_pass, refusal_of

_HELP = (
    "Type a card as rank then suit, such as 7h or Td, or type pass, help or quit.\n"
    "The cards that you can play are in [brackets]. Enter alone plays your only move."
)
# Spades take the colour of the text, so that they show on a dark background or a light one.
_SUIT_STYLES = {"c": "green", "d": "bright_blue", "h": "bright_red", "s": "default"}
_STYLES = {
    **{rf"\b[{RANKS}]{suit}\b": f"bold {style}" for suit, style in _SUIT_STYLES.items()},
    r"\[\w\w\]": "reverse",
    r"(?m)^> Seat \d": "bold yellow",
    r"(?<= )[.|](?=\s)": "dim",
}


class Terminal:
    def __init__(self, hosted: HostedGame, adviser: Player | None) -> None:
        self._hosted, self._adviser, self._console = hosted, adviser, Console(soft_wrap=True)
        if isinstance(sys.stdin, io.TextIOWrapper):  # A stray byte is then only a mistyped card.
            sys.stdin.reconfigure(errors="replace")

    def say(self, lines: str, style: str = "") -> None:
        """Print with the cards in colour. As `Text`, nothing in it is taken for markup."""
        text = Text(lines, style)
        for pattern, highlight in _STYLES.items():
            text.highlight_regex(pattern, highlight)
        self._console.print(text)

    def play(self, save: Callable[[], None]) -> None:
        """Play to the end. Leaving, by `quit` or by the end of the input, raises `EOFError`."""
        hosted = self._hosted
        self.say(f"You are in seat {hosted.person}. The seed is {hosted.seed}.")
        self.say(f"{_HELP}\n", "dim")
        while not hosted.game.over:
            if (seat := hosted.game.seat) == hosted.person:
                save()  # in case the terminal is closed meanwhile
                if not hosted.awaits_person:
                    self.say("You have no card to play.", "yellow")
            action = self._ask_for_move() if hosted.awaits_person else hosted.next_move()
            ended = hosted.play(action)
            move = "passed" if action == PASS else f"played {hosted.rules.name(action)}"
            self.say(f"Seat {seat} ({hosted.names[seat]}) {move}.")
            if ended:
                self._end_deal()

    def _ask_for_move(self) -> int:
        game = self._hosted.game
        legal, rules = game.legal_actions(), game.rules
        self._show_table()
        if price := price_of_a_pass(game):
            self.say(price, "dim")
        if self._adviser and len(legal) > 1:
            advice = rules.name(move_of(self._adviser, game))
            self.say(f"Hint: {self._adviser.name} chooses {advice}.", "cyan")
        while True:
            typed = self._read(f"Your move ({' '.join(map(rules.name, legal))}): ")
            if not typed and len(legal) == 1:
                return legal[0]
            if typed.lower() in ("", "?", "h", "help"):
                self.say(_HELP, "dim")
                continue
            try:
                refusal = refusal_of(game, action := rules.action(typed))
            except FanTanError as error:
                refusal = f"Try again: {error}."
            if not refusal:
                return action
            self.say(refusal, "yellow")

    def _end_deal(self) -> None:
        hosted = self._hosted
        self._show_table()
        self.say(f"\n{deal_ledger(hosted.game)}")
        hosted.tell()
        if self._adviser and (deal := hosted.game.last_deal_for(hosted.players.index(None))):
            self._adviser.deal_over(deal)
        if hosted.between_deals:
            self.say("")
            if sys.stdin.isatty():  # Piped input holds only moves.
                self._read("Press Enter for the next deal. ")
            hosted.deal_next()

    def _show_table(self) -> None:
        scene = scene_of(self._hosted.game, self._hosted.person)
        self.say(f"\n{as_text(scene, self._hosted.names)}")

    def _read(self, prompt: str) -> str:
        typed = " ".join(words(self._console.input(Text(prompt, "bold")).lstrip("\ufeff")))
        if not sys.stdin.isatty():
            self.say("")  # in place of the line end that a terminal would have echoed
        if typed.lower() in ("q", "quit", "exit"):
            raise EOFError
        return typed
