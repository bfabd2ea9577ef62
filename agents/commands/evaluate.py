"""`fantan evaluate`."""

import argparse
import dataclasses
import re
import time
from pathlib import Path

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..evaluation import plans
from ..evaluation.match import Entrant, Result
from ..evaluation.precision import deals_for, pilot_for
from ..evaluation.reports.terminal import as_text
from ..evaluation.runner import Runner
from ..evaluation.study import Document, Study, read_document
from ..loading import BUILT_IN, full_name, split_agents, stored_rules
from ..runs import checkpoint_steps
from . import flags, outputs

_SECONDS_BETWEEN_SAVES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agents", nargs="*", metavar="AGENT", help="a name, a run, a checkpoint or file.py:name")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind(
        "--against",
        action="append",
        metavar="AGENTS",
        help="one agent for the whole table, or one for each seat with commas between; "
        "repeat it for more tables (default: heuristic)",
    )
    kind("--league", action="store_true", help="play each agent against each other, and rate them")
    kind("--suite", action="store_true", help="play the standard suite (default: built-in agents)")
    kind("--show", type=Path, metavar="FILE", help="report on a saved JSON result; play nothing")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--deals", type=int, metavar="N", help="shuffles, each played from every seat")
    length("--precision", type=float, metavar="X", help="play enough for intervals of ±X")
    add("--seed", type=int, metavar="N", help="chooses the shuffles (default: 0)")
    add("--checkpoints", action="store_true", help="enter every checkpoint of each run")
    add(
        "--method",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "RUN"),
        help="summarise these runs, which differ in their seed, as one method",
    )
    add("--sample", action="store_true", help="the agents' networks draw their moves")
    add("--allow-pickle", action="store_true", help="admit a .zip, which can run code")

    reports = parser.add_argument_group("reports")
    reports.add_argument("--by-seat", action="store_true", help="also print each seat's figures")
    outputs.add_report_arguments(reports)

    add = parser.add_argument_group("scale, which never changes a figure").add_argument
    add("--workers", type=int, metavar="N", help="local cores to use")
    add("--batch-size", type=int, metavar="N", help="shuffles in each chunk of work")
    add("--ray", metavar="ADDRESS", help="a Ray cluster to run on, such as auto or local")

    flags.add_rules(parser, without="players").add_argument(
        "--players", type=_sizes, dest="sizes", metavar="N", help="table sizes: 4, or 3,5, or 2-8"
    )


def run(arguments: argparse.Namespace) -> None:
    outputs.check_report_paths(arguments, arguments.show)
    if arguments.show:
        return _show(arguments)
    runner = Runner(arguments.workers, arguments.batch_size, arguments.ray)
    study = _study(arguments)
    if arguments.precision is not None:
        pilot = pilot_for(study.matches)
        with outputs.watched(runner, "Pilot") as watched:
            deals = deals_for(arguments.precision, pilot, watched)
        matches = [dataclasses.replace(match, deals=deals) for match in study.matches]
        study = dataclasses.replace(study, matches=matches)

    results: list[Result] = []
    saved_at = time.monotonic()
    try:
        with outputs.watched(runner, "Playing") as watched:
            for result in watched.results(study.matches):
                results.append(result)
                if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                    outputs.write_reports(arguments, study.document(results))
                    saved_at = time.monotonic()
    finally:
        if results:
            _report(arguments, study.document(results))
    return None


def _report(arguments: argparse.Namespace, document: Document) -> None:
    try:
        print(as_text(document, arguments.by_seat), flush=True)
    finally:  # A closed pipe must not lose the files.
        outputs.write_reports(arguments, document)


def _show(arguments: argparse.Namespace) -> None:
    if arguments.agents or arguments.method:
        raise FanTanError("--show plays nothing, so it takes no agents")
    document = read_document(arguments.show)
    try:
        text = as_text(document, arguments.by_seat)
        outputs.write_reports(arguments, document)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise FanTanError(f"{arguments.show} is damaged, or is not a result file") from None
    print(text)


def _study(arguments: argparse.Namespace) -> Study:
    methods = _methods(arguments.method)
    sources = arguments.agents + [run for runs in methods.values() for run in runs]
    if not sources and not arguments.suite:
        raise FanTanError(f"name an agent: a run, file.py:name, or one of {', '.join(BUILT_IN)}")
    checkpoints = {}
    if arguments.checkpoints:
        checkpoints = {run: checkpoint_steps(Path(run)) for run in sources if Path(run).is_dir()}
        if methods or not checkpoints:
            raise FanTanError("--checkpoints needs a run folder, and does not go with --method")
        sources = [one for source in sources for one in checkpoints.get(source) or [source]]
    entrants = plans.entrants_from(
        sources or list(BUILT_IN), sample=arguments.sample, allow_pickle=arguments.allow_pickle
    )

    if arguments.suite:
        if flags.given_rules(arguments) or {arguments.seed, arguments.precision} != {None}:
            raise FanTanError("the suite fixes the rules, the seed and the precision")
        matches = plans.suite(entrants, arguments.sizes, arguments.deals)
        return Study("suite", matches, methods, checkpoints)

    tables = [] if arguments.league else _tables(arguments)
    everyone = entrants + [opponent for table in tables for opponent in table]
    games, seed = _games(arguments, everyone), arguments.seed or 0
    deals = plans.usual_deals(everyone, games[0]) if arguments.deals is None else arguments.deals
    if arguments.league:
        return Study("league", plans.league(entrants, games, deals, seed), methods, checkpoints)
    return Study("versus", plans.versus(entrants, tables, games, deals, seed), methods, checkpoints)


def _methods(given: list[list[str]]) -> dict[str, list[str]]:
    methods = {name: [full_name(run) for run in runs] for name, *runs in given}
    if len(methods) < len(given):
        raise FanTanError("each --method needs a name of its own")
    for name, runs in methods.items():
        if len(runs) < 2 or len(set(runs)) < len(runs):
            raise FanTanError(f"--method {name} needs two or more different runs after its name")
    return methods


def _tables(arguments: argparse.Namespace) -> list[tuple[Entrant, ...]]:
    named = [split_agents(text) for text in arguments.against or ["heuristic"]]
    tables = dict.fromkeys(tuple(map(full_name, names)) for names in named)
    opponents = {
        name: Entrant(name, name, allow_pickle=arguments.allow_pickle)
        for table in tables
        for name in table
    }
    return [tuple(opponents[name] for name in table) for table in tables]


def _games(arguments: argparse.Namespace, everyone: list[Entrant]) -> list[Rules]:
    """The rules at each table size. With no other rule flag, they are the first checkpoint's."""
    given = flags.given_rules(arguments)
    stored = next(filter(None, (stored_rules(entrant.source) for entrant in everyone)), None)
    base = stored.keywords() if stored and not given else given
    sizes = [{"players": players} for players in arguments.sizes or ()]
    return [Rules(**base | size) for size in sizes or [{}]]


def _sizes(text: str) -> list[int]:
    sizes: list[int] = []
    for part in re.split(r"[,;]", text):
        span = re.fullmatch(r"\s*([0-9]{1,3})\s*(?:-\s*([0-9]{1,3})\s*)?", part)
        named = range(int(span[1]), int(span[2] or span[1]) + 1) if span else ()
        if not named:
            raise argparse.ArgumentTypeError(f"players must be like 4, 3,5 or 2-8, not {text!r}")
        sizes += named
    return list(dict.fromkeys(sizes))
