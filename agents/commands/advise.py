"""`fantan advise`: the value of each move at a real table, from what one player knows."""

import argparse
import re
from pathlib import Path

import numpy as np

from fantan_env import FanTanError, Game, Rules, read_position
from fantan_env.arrays import Array
from fantan_env.notation import ROW
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text
from fantan_env.settings import read_text

from ..analysis import analyse, sample_worlds
from ..analysis.advice import USUAL_WORLDS, players_or_strongest
from ..analysis.reviews import leftward, modelled, players_in
from ..support.console import printable
from .analysis_flags import add_assumptions, assumptions
from .flags import add_rules, given_rules

_POSITION = {
    "hand": ("CARDS", "your cards, as dealt or as they stand"),
    "dealer": ("N", "the seat that dealt"),
    "moves": ("MOVES", "every turn so far, passes included"),
    "leader": ("N", "the seat that opened, where a fixed card opens and you did not hold it"),
    "scores": ("POINTS", "each seat's total so far, in a series"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, nargs="?", metavar="FILE", help="a record with one hand; or use flags")
    add("--seat", type=int, metavar="N", help="your seat; the next one up is on your left")
    for name, (shown, about) in _POSITION.items():
        add(f"--{name}", nargs=None if shown == "N" else "*", metavar=shown, help=about)
    add_assumptions(parser, USUAL_WORLDS, "one for each seat leftward, with commas")
    add_rules(parser)


def run(arguments: argparse.Namespace) -> None:
    text, game, seat = _position(arguments)
    rules, seen, options = game.rules, game.observe(seat), assumptions(arguments)
    given = options.pop("opponents")
    if not arguments.opponents:
        given = [modelled(name, rules) for name in leftward(players_in(text, rules), seat)]
    judge, *opponents = players_or_strongest(rules, [options.pop("judge"), *given])
    if game.seat == seat:
        advice = analyse(seen, rules, opponents=opponents, then=judge, **options)
        verdict, beliefs = str(advice), advice.beliefs
    else:
        verdict = f"Seat {game.seat} is to move, not seat {seat}, so there is nothing to choose."
        beliefs = sample_worlds(seen, rules, opponents=opponents, **options).beliefs
    names = printable(", ".join(dict.fromkeys(agent.name for agent in opponents)))
    parts = [
        as_text(scene_of(game, seat)),
        verdict,
        f"Who holds each hidden card, in percent, if the others play like {names}:",
        _beliefs_text(beliefs, rules, seat),
    ]
    print(*parts, sep="\n\n")


def _position(arguments: argparse.Namespace) -> tuple[str, Game, int]:
    """The position as text and as a game, and the seat that asks."""
    typed = {name: getattr(arguments, name) for name in _POSITION} | given_rules(arguments)
    flags = {name: value for name, value in typed.items() if value is not None}
    if arguments.file and flags:
        raise FanTanError(f"put {', '.join(flags)} in {arguments.file}, or give flags and no file")
    if not arguments.file and not {"hand", "dealer"} <= flags.keys():
        raise FanTanError("give --hand and --dealer, with any --moves so far; or give a file")

    # The flags are read as the lines of a file.
    values = (" ".join(one) if isinstance(one, list) else str(one) for one in flags.values())
    lines = (f"{name}: {' '.join(one.split())}" for name, one in zip(flags, values, strict=True))
    text = read_text(arguments.file) if arguments.file else "\n".join(lines)
    try:
        return text, *read_position(text, arguments.seat)
    except FanTanError as error:
        if arguments.file:
            raise type(error)(f"{arguments.file}, {error}") from None
        names = [f"--{name.replace('_', '-')}" for name in flags]
        raise type(error)(
            re.sub(r"^line (\d+)", lambda at: names[int(at[1]) - 1], str(error))
        ) from None


def _beliefs_text(beliefs: Array, rules: Rules, viewer: int) -> str:
    """Who probably holds each hidden card. `beliefs` counts seats from the viewer."""
    by_seat, rows = np.roll(beliefs, viewer, axis=0), []
    for suit in range(rules.suits):
        cards = [card for card in range(ROW * suit, ROW * (suit + 1)) if beliefs[1:, card].any()]
        if cards:
            rows += [[], ["", *map(rules.name, cards)]]
            for seat in np.delete(np.arange(rules.players), viewer):
                rows.append([f"seat {seat}", *map(_percent, by_seat[seat, cards])])
    lines = (
        f"  {row[0]:6}" + "".join(f"{cell:>5}" for cell in row[1:]) if row else ""
        for row in rows[1:]
    )
    return "\n".join(lines)


def _percent(chance: float) -> str:
    """Only what is certain is shown as none or all."""
    return "-" if chance == 0 else "100" if chance == 1 else f"{np.clip(100 * chance, 1, 99):.0f}"
