"""`fantan play`: seat the players, and keep the record of their game."""

import argparse
import secrets
from pathlib import Path

from fantan_env import FanTanError, Rules
from fantan_env.errors import whole_number
from fantan_env.game.driver import for_each_place
from fantan_env.game.keys import checked_seed, child_key

from ..agent import Player
from ..apps.hosted_game import HostedGame
from ..apps.terminal import Terminal
from ..loading import load_player
from ..loading.spec import split_agents
from ..support.files import check_outputs, claim_numbered, patiently
from . import flags

_SHORT_SEEDS = 1_000_000  # A drawn seed is shown, to be typed again.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--against",
        default="heuristic",
        metavar="AGENTS",
        help="one agent, or one for each other seat, from your left, with commas between "
        "(default: heuristic)",
    )
    add("--seat", type=int, default=0, metavar="N", help="your seat (default: 0)")
    add("--seed", type=int, metavar="N", help="fixes the dealer and the shuffles")
    add("--hint", metavar="AGENT", help="show this agent's choice whenever you have one")
    add(
        "--record",
        type=Path,
        metavar="PATH",
        help="a new .txt file for the record (default: the first free fantan-game-N.txt)",
    )
    flags.add_rules(parser)


def run(arguments: argparse.Namespace) -> None:
    rules = Rules(**flags.given_rules(arguments))
    seat = whole_number("--seat", arguments.seat, 0, rules.players - 1)
    drawn = arguments.seed is None
    seed = secrets.randbelow(_SHORT_SEEDS) if drawn else checked_seed(arguments.seed)
    names = for_each_place(split_agents(arguments.against), rules.players - 1)
    lineup: list[Player | None] = [None] * rules.players
    for place, name in enumerate(names, 1):  # Each has an agent of its own, and so sees one hand.
        its_seat = (seat + place) % rules.players
        lineup[its_seat] = load_player(name, rules=rules, seed=child_key(seed, its_seat))
    hint = arguments.hint
    adviser = None if hint is None else load_player(hint, rules=rules, seed=seed)
    hosted = HostedGame(rules, [agent.name if agent else None for agent in lineup], seed)
    hosted.seat(lineup)
    path, terminal = _claim(arguments.record), Terminal(hosted, adviser)

    def save() -> None:
        patiently(path.write_bytes, hosted.record().encode(errors="replace"))

    try:
        terminal.play(save)
    except EOFError:
        pass
    finally:
        save()
        terminal.say(f"\nThe record is in {path}")


def _claim(path: Path | None) -> Path:
    """Create the record's file now, so that no game is played and then lost."""
    if path is None:
        return claim_numbered("fantan-game")
    if path.is_file() and path.stat().st_size:
        raise FanTanError(f"{path} already exists; give --record a new name")
    check_outputs({"record": path})
    path.open("a").close()
    return path
