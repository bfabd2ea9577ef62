"""The flags that `advise` and `review` share: how the players play, and how hard to look."""

import argparse
from typing import Any

from fantan_env import FanTanError

from ..analysis.reviews import HUMAN_STRAY
from ..loading.spec import split_agents, with_network


def add_assumptions(parser: argparse.ArgumentParser, worlds: int, listed: str) -> None:
    """`listed` says what a list of opponents means."""
    add = parser.add_argument_group("analysis").add_argument
    strongest = "default: expert, or heuristic under rules that expert does not play"
    add("--opponents", metavar="AGENT", help=f"how the others play, or {listed} ({strongest})")
    add("--judge", metavar="AGENT", help=f"who makes the seat's later moves ({strongest})")
    add("--network", metavar="FILE.py:Net", help="the network of a run that has its own")
    about = f"the share of the others' choices that may be any legal move (default: {HUMAN_STRAY})"
    add("--stray", type=float, default=HUMAN_STRAY, metavar="X", help=about)
    about = f"guesses at the hidden hands; a close choice gets more (default: {worlds})"
    add("--worlds", type=int, default=worlds, metavar="N", help=about)
    add("--seed", type=int, default=0, metavar="N", help="for those guesses (default: 0)")


def assumptions(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags as keywords: `opponents`, `judge`, `stray`, `worlds` and `seed`."""
    typed = [
        arguments.judge,
        *(split_agents(arguments.opponents) if arguments.opponents else [None]),
    ]
    judge, *opponents = named = [one and with_network(one, arguments.network) for one in typed]
    if arguments.network and named == typed:
        raise FanTanError("--network is for a run of your own network, but none is named")
    numbers = {name: getattr(arguments, name) for name in ("stray", "worlds", "seed")}
    return {"opponents": opponents, "judge": judge, **numbers}
