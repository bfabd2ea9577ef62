"""`evaluate`, `compare`, `league` and `suite`: from agents and keywords to a played study."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..loading.names import BUILT_IN
from . import plans
from .entrants import Cast, Entrant
from .field import Agents, Field, Methods, listed
from .match import Match
from .options import Options
from .report import Report
from .result import Result
from .session import play
from .study import Study


def evaluate(
    agent: Any,
    against: Any = "heuristic",
    *,
    deals: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    luck_free: bool = False,
    rules: Rules | None = None,
    **keywords: Any,
) -> Result:
    """Play `deals` shuffles, each from every seat. Agents are anything that `load` takes.

    `against` is one opponent for the whole table, or a list with one for each other seat. `deals`
    is 20,000, or 200 with `luck_free` or if anyone is slow. The other keywords are the rules, and
    those of `compare`.
    """
    given = {"deals": deals, "seed": seed, "workers": workers, "luck_free": luck_free}
    options = Options.of(keywords | given | {"rules": rules})
    if len(options.sizes or ()) > 1:
        raise FanTanError("evaluate plays one table size; compare takes several")
    (game,) = options.games([agent] if options.players is None or options.other_stakes else [])
    cast = options.cast(game)
    entrant, table = cast.entrant(agent), _table(cast, against)
    cast.check_network_is_used()
    match = Match(entrant, table, game, plans.USUAL_DEALS, seed, luck_free=luck_free)
    if deals is not None or luck_free or match.slow:
        (match,) = _sized([match], options)
    return play(Study("versus", [match]), options).results[0]


def compare(
    agents: Agents = (),
    against: Any = None,
    *,
    tables: Sequence[Any] | None = None,
    methods: Methods | None = None,
    checkpoints: bool = False,
    **keywords: Any,
) -> Report:
    """Play several agents on the same shuffles, and say which is better.

    If it is stopped, by Ctrl-C or by a fault, the exception's `report` has the finished matches.

    Args:
        agents: A list of anything that `load` takes or `train` returns, or a dict that names them.
        against: One opponent for the whole table (by default `heuristic`), or a list with one for
            each other seat.
        tables: Several of those, in place of `against`.
        methods: For each method's name, its runs, which differ in their training seed.
        checkpoints: Enter every checkpoint of each run folder.
        **keywords: The rules, where `players` may be a list, and any of the following.

    Keyword Args:
        deals: Shuffles, each played from every seat.
        precision: In place of `deals`, play enough for intervals of this margin.
        seed: Chooses the shuffles.
        luck_free: Also give each figure with most of the luck of the cards taken out.
        sample: The agents' networks draw their moves.
        network: Your own network's class, or `file.py:Net`, for the runs that need one.
        other_stakes: Let networks play for other stakes and fines than they trained on.
        allow_pickle: Admit a Stable-Baselines3 `.zip`, which can run code.
        out: Files to write as `Report.save` does, now and then and at the end.
        progress: A file that keeps slow agents' moves. Give it again to go on after a stop. `True`
            chooses a name in this folder if anyone is slow, and deletes the file at the end.
        verbose: Show a progress bar.
        workers: Local cores to use.
        batch_size: Shuffles in each chunk of work.
        ray: A Ray cluster to run on, such as `auto` or `local`.
    """
    if against is not None and tables is not None:
        raise FanTanError("give against or tables, not both")
    options, field = Options.of(keywords), Field(agents, methods, checkpoints)
    named = listed(tables) or ["heuristic" if against is None else against]
    games = options.games(field.sources + [one for table in named for one in listed(table)])
    cast = options.cast(games[0])
    entrants = field.entrants(cast)
    seated = list(dict.fromkeys(_table(cast, table) for table in named))
    matches = plans.versus(entrants, seated, games, plans.USUAL_DEALS, options.seed or 0)
    return play(field.study("versus", cast, _sized(matches, options)), options)


def league(
    agents: Agents = (),
    *,
    methods: Methods | None = None,
    checkpoints: bool = False,
    **keywords: Any,
) -> Report:
    """Play each agent against a table of each other one, and rate them. See `compare`."""
    options, field = Options.of(keywords), Field(agents, methods, checkpoints)
    games = options.games(field.sources)
    cast = options.cast(games[0])
    matches = plans.league(field.entrants(cast), games, plans.USUAL_DEALS, options.seed or 0)
    return play(field.study("league", cast, _sized(matches, options)), options)


def suite(
    agents: Agents = (),
    *,
    methods: Methods | None = None,
    checkpoints: bool = False,
    **keywords: Any,
) -> Report:
    """Play the standard suite, by default with the built-in agents. See `compare`.

    It fixes the rules and the shuffles. `players` picks table sizes, and `deals` plays the first so
    many shuffles.
    """
    options = Options.of(keywords)
    if options.rule_keywords or {options.rules, options.seed, options.precision} != {None}:
        raise FanTanError("the suite fixes the rules, the seed and the precision")
    field = Field(agents or (() if methods else list(BUILT_IN)), methods, checkpoints)
    cast = options.cast(None)
    matches = plans.suite(field.entrants(cast), options.sizes, options.deals, options.luck_free)
    return play(field.study("suite", cast, matches), options)


def _table(cast: Cast, against: Any) -> tuple[Entrant, ...]:
    return tuple(map(cast.opponent, against if isinstance(against, list | tuple) else [against]))


def _sized(matches: list[Match], options: Options) -> list[Match]:
    """The matches at the length asked for, or at the usual one."""
    deals, slow = options.deals, options.luck_free or any(match.slow for match in matches)
    if deals is None:
        deals = plans.in_episodes(plans.SLOW_DEALS if slow else plans.USUAL_DEALS, matches[0].rules)
    return [dataclasses.replace(one, deals=deals, luck_free=options.luck_free) for one in matches]
