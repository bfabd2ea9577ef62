"""`fantan review`: what each choice of a recorded game lost, and how much of a result was luck."""

import argparse
import json
from pathlib import Path

from fantan_env import FanTanError, Game
from fantan_env.game.records.writing import MOST_RECORD_BYTES
from fantan_env.settings import read_text

from ..analysis.reviews import REVIEW_WORLDS, review
from ..support.console import printable, progress_bar
from ..support.files import check_outputs, target_of, write_atomically
from .analysis_flags import add_assumptions, assumptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a game record")
    add("--seat", type=int, metavar="N", help="review one seat (default: all)")
    add("--deal", type=int, metavar="N", help="review one deal of a series, from 1 (default: all)")
    add("--html", type=Path, metavar="OUT", help="write a page that steps through the game")
    add("--json", type=Path, metavar="OUT", help="write every figure")
    listed = "one for each seat from 0, with commas, in place of those that the record names"
    add_assumptions(parser, REVIEW_WORLDS, listed)


def run(arguments: argparse.Namespace) -> None:
    check_outputs({"html": arguments.html, "json": arguments.json}, inputs=[arguments.file])
    text = read_text(arguments.file, MOST_RECORD_BYTES)
    try:
        Game.from_record(text, seed=0)
    except FanTanError as error:
        raise type(error)(f"{arguments.file}, {error}") from None

    with progress_bar("Reviewing") as show:
        found = review(
            text,
            seat=arguments.seat,
            deal=arguments.deal,
            on_progress=show,
            **assumptions(arguments),
        )

    if arguments.json:
        document = json.dumps(found.to_dict(), indent=2)
        write_atomically(target_of(arguments.json), f"{document}\n".encode())
    if arguments.html:
        from ..apps.browser.replays import review_page

        write_atomically(target_of(arguments.html), review_page(found.to_dict()).encode())
    print(*map(printable, str(found).split("\n")), sep="\n")
    for path in filter(None, (arguments.json, arguments.html)):
        print(f"\nWrote {path}")
