"""`fantan replay`: check a record, print its ledger, and draw it or ask an agent about it."""

import argparse
from pathlib import Path

from fantan_env import Game
from fantan_env.errors import FanTanError, whole_number
from fantan_env.game.checks import checked_seat
from fantan_env.render.ledger import ledger
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text

from ..apps.hosted_game import move_of
from ..loading import load_player
from ..support.files import check_outputs, read_record, replacing, target_of

_PNG_SCALE = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a game record")
    add("--seat", type=int, metavar="N", help="show one seat's view (default: a spectator's)")
    add("--stop-after", type=int, metavar="N", help="show the game as it stood after N moves")
    add("--gif", type=Path, metavar="OUT.gif", help="write an animation of the game")
    add("--png", type=Path, metavar="OUT.png", help="write a picture of the final position")
    add("--ask", metavar="AGENT", help="ask an agent for its move in the final position")
    add("--seed", type=int, default=0, metavar="N", help="for the agent asked (default: 0)")


def run(arguments: argparse.Namespace) -> None:
    positions = read_record(arguments.file)
    viewer = checked_seat("--seat", arguments.seat, positions[0].rules)
    if arguments.stop_after is not None:
        # Each deal's first position comes after no move.
        ends = [n for n, game in enumerate(positions) if game.moves or n == 0]
        moves = whole_number("--stop-after", arguments.stop_after, 0, len(ends) - 1)
        positions = positions[: ends[moves] + 1]
    check_outputs({"gif": arguments.gif, "png": arguments.png}, [arguments.file, arguments.ask])

    game = positions[-1]
    scene = scene_of(game, viewer)
    print(as_text(scene), ledger(positions), sep="\n\n", flush=True)
    # The drawing modules need the render extra, so they are imported only when wanted.
    if arguments.gif:
        from fantan_env.render.animation import write_gif

        with replacing(target_of(arguments.gif)) as partial:
            write_gif([scene_of(at, viewer) for at in positions], partial)
        print(f"\nWrote {arguments.gif}")
    if arguments.png:
        from fantan_env.render.picture import as_picture

        with replacing(target_of(arguments.png)) as partial:
            as_picture(scene, _PNG_SCALE).save(partial, "PNG", optimize=True)
        print(f"\nWrote {arguments.png}")
    if arguments.ask is not None:
        print(f"\n{_answer(arguments.ask, arguments.seed, game)}")


def _answer(name: str, seed: int, game: Game) -> str:
    if not game.legal_actions():
        raise FanTanError("the deal is over, so nobody can be asked to move; use --stop-after")
    agent = load_player(name, rules=game.rules, seed=seed)
    action = move_of(agent, game)
    return f"In seat {game.seat}, {agent.name} chooses {game.rules.name(action)}."
