"""`fantan replay`: check a record, print its ledger, and draw it or ask an agent about it."""

import argparse
from pathlib import Path

from fantan_env.checks import checked_seat
from fantan_env.errors import FanTanError, whole_number
from fantan_env.game import Game
from fantan_env.ledger import ledger
from fantan_env.record_reader import read_record
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text

from ..loading import load

_PNG_SCALE = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a game record")
    add("--seat", type=int, metavar="N", help="show one seat's view (default: a spectator's)")
    add("--stop-after", type=int, metavar="N", help="show the game as it stood after N moves")
    add("--gif", type=Path, metavar="OUT", help="write an animation of the game")
    add("--png", type=Path, metavar="OUT", help="write a picture of the final position")
    add("--ask", metavar="AGENT", help="ask an agent for its move in the final position")
    add("--seed", type=int, default=0, metavar="N", help="for the agent asked (default: 0)")


def run(arguments: argparse.Namespace) -> None:
    record = read_record(arguments.file)
    rules = record.rules
    viewer = checked_seat("--seat", arguments.seat, rules)
    if arguments.stop_after is not None:
        moves = sum(len(deal.moves) for deal in record.deals)
        record = record.cut_after(whole_number("--stop-after", arguments.stop_after, 0, moves))
    for out in filter(None, (arguments.gif, arguments.png)):
        if out.exists() and out.samefile(arguments.file):
            raise FanTanError(f"{out} is the record itself; give the picture another name")

    game = record.final_position()
    scene = scene_of(rules, game.table, viewer)
    print(as_text(scene), ledger(record), sep="\n\n", flush=True)
    # The drawing modules need the render extra, so they are imported only when wanted.
    if arguments.gif:
        from fantan_env.render.animation import write_gif

        write_gif([scene_of(rules, at.table, viewer) for at in record.positions()], arguments.gif)
        print(f"\nWrote {arguments.gif}")
    if arguments.png:
        from fantan_env.render.picture import as_picture

        as_picture(scene, _PNG_SCALE).save(arguments.png, "PNG", optimize=True)
        print(f"\nWrote {arguments.png}")
    if arguments.ask is not None:
        print(f"\n{_answer(arguments.ask, arguments.seed, game)}")


def _answer(name: str, seed: int, game: Game) -> str:
    if game.deal_over:
        raise FanTanError("the deal is over, so nobody can be asked to move; use --stop-after")
    agent = load(name, rules=game.rules, seed=seed)
    action = agent.act(game.observe(game.seat))
    return f"In seat {game.seat}, {agent.name} chooses {game.rules.name(action)}."
