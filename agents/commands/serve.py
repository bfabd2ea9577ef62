"""`fantan serve`: a table in the browser."""

import argparse
import math
from pathlib import Path

from fantan_env import FanTanError, Rules
from fantan_env.errors import whole_number

from ..apps.browser.coach import warm_up
from ..apps.browser.live_games import LiveGames
from ..apps.browser.offered_agents import PATIENCE, OfferedAgents
from ..apps.browser.routes import app_for
from ..apps.browser.saved_games import GamesFolder
from ..apps.browser.server import Server
from ..loading import load
from ..loading.spec import split_agents, stored_rules
from ..support.console import printable
from . import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--against",
        action="append",
        default=[],
        metavar="AGENTS",
        help="agents to offer beside the built-in ones, with commas between; the first is "
        "suggested (default: expert)",
    )
    add("--port", type=int, default=8000, metavar="N", help="0 takes any free one (default: 8000)")
    add(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="0.0.0.0 lets anyone on your network play (default: 127.0.0.1, this machine alone)",
    )
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a further host name by which browsers may reach the server",
    )
    add(
        "--folder",
        type=Path,
        default=Path("fantan-games"),
        metavar="PATH",
        help="where games and their records are kept (default: fantan-games)",
    )
    add(
        "--patience",
        type=float,
        default=PATIENCE,
        metavar="SECONDS",
        help=f"how long an agent may take over a move (default: {PATIENCE:g})",
    )
    add("--allow-pickle", action="store_true", help="admit a .zip model, which can run code")
    flags.add_rules(parser)


def run(arguments: argparse.Namespace) -> None:
    port = whole_number("--port", arguments.port, 0, 65535)
    if not 0 < arguments.patience < math.inf:
        raise FanTanError(f"--patience must be above 0 seconds, not {arguments.patience:g}")
    named = [name for listed in arguments.against for name in split_agents(listed)]
    given = flags.given_rules(arguments)
    rules = (named and not given and stored_rules(named[0])) or Rules(**given)
    for name in named:  # A mistake shows now, and not at the table.
        own = None if given else stored_rules(name)
        load(name, rules=own or rules, allow_pickle=arguments.allow_pickle)

    agents = OfferedAgents(named, arguments.allow_pickle, arguments.patience)
    server = Server(arguments.host, port, arguments.allow_host)
    with server.socket:
        games = LiveGames(GamesFolder(arguments.folder), agents)
        warm_up(rules)
        print(f"The table is at {server.url}")
        if server.shared:
            print("Anyone who can reach this machine can play, and can see these games.")
        print(f"Games are kept in {printable(str(arguments.folder))}. Ctrl-C stops.", flush=True)
        server.run(app_for(games, rules, agents.names[0] if named else None))
