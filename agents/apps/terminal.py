"""The person's side of `fantan play`: showing the table, and asking for moves."""

import io
import sys

from rich.console import Console
from rich.text import Text

from fantan_env.errors import FanTanError
from fantan_env.notation import PASS, RANKS, words
from fantan_env.render.ledger import deal_ledger
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text

from ..agent import Player
from .hosted_game import Session, move_of, price_of_a_pass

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
    """Leaving, by `quit` or by the end of the input, raises `EOFError`."""

    def __init__(self, session: Session, adviser: Player | None) -> None:
        self._session, self._rules, self._adviser = session, session.rules, adviser
        self._console = Console(soft_wrap=True)
        for stream in (sys.stdin, sys.stdout):  # A stray byte is then only a mistyped card.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")

    def say(self, lines: str, style: str = "") -> None:
        """Print with the cards in colour. As `Text`, nothing in it is taken for markup."""
        text = Text(lines, style)
        for pattern, highlight in _STYLES.items():
            text.highlight_regex(pattern, highlight)
        self._console.print(text)

    def welcome(self) -> None:
        self.say(f"You are in seat {self._session.person}. The seed is {self._session.seed}.")
        self.say(f"{_HELP}\n", "dim")

    def announce(self, seat: int, action: int) -> None:
        move = "passed" if action == PASS else f"played {self._rules.name(action)}"
        self.say(f"Seat {seat} ({self._session.names[seat]}) {move}.")

    def ask_for_move(self) -> int:
        """A legal move. A forced pass is made without asking."""
        game = self._session.game
        legal = game.legal_actions()
        if legal == [PASS]:
            self.say("You have no card to play.", "yellow")
            return PASS
        self._show_table()
        if PASS in legal and game.rules.has_chips:
            self.say(price_of_a_pass(game.rules), "dim")
        if self._adviser and len(legal) > 1:
            advice = game.rules.name(move_of(self._adviser, game))
            self.say(f"Hint: {self._adviser.name} chooses {advice}.", "cyan")
        while True:
            typed = self._read(f"Your move ({' '.join(map(game.rules.name, legal))}): ")
            if not typed and len(legal) == 1:
                return legal[0]
            if typed.lower() in ("", "?", "h", "help"):
                self.say(_HELP, "dim")
                continue
            try:
                return self._understood(typed)
            except FanTanError as error:
                self.say(f"Try again: {error}.", "yellow")

    def show_result(self) -> None:
        self._show_table()
        self.say(f"\n{deal_ledger(self._session.game)}")

    def wait_for_next_deal(self) -> None:
        """Let a person read the ledger. Piped input holds only moves, so it is not asked."""
        self.say("")
        if sys.stdin.isatty():
            self._read("Press Enter for the next deal. ")

    def _show_table(self) -> None:
        scene = scene_of(self._session.game, self._session.person)
        self.say(f"\n{as_text(scene, self._session.names)}")

    def _read(self, prompt: str) -> str:
        typed = " ".join(words(self._console.input(Text(prompt, "bold")).lstrip("\ufeff")))
        if not sys.stdin.isatty():
            self.say("")  # in place of the line end that a terminal would have echoed
        if typed.lower() in ("q", "quit", "exit"):
            raise EOFError
        return typed

    def _understood(self, typed: str) -> int:
        action = self._rules.action(typed)
        self._session.game.copy().play(action)  # An illegal move raises, with the reason.
        return action
