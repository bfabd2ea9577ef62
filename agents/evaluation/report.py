"""`Report`: what a comparison, a league or the suite found, and how to find it again."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from fantan_env.errors import FanTanError, one_of
from fantan_env.rules import ENV_VERSION

from ..loading.spec import Spec
from ..network.runs import SUMMARY, read_summary, validated_against
from ..players.experts import file_of, trained_on
from ..support.files import check_outputs, target_of, versions, write_atomically
from ..support.sections import Block, Displayed, as_paragraphs, template
from . import comparison
from . import findings as sections
from .entrants import Entrant, members_of
from .match import Match
from .result import Result, row_of
from .rows import FINDINGS, TABLES, Document, Row, as_csv, as_plain, rows_of

RESULT_FORMAT_VERSION = 1
MOST_BYTES = 100_000_000
KINDS = ("json", "csv", "html")

Place = str | os.PathLike[str]
Places = Place | Sequence[Place] | Mapping[str, Place]


class Report(Displayed):
    """What `compare`, `league` and `suite` return. Print it to see its tables.

    Attributes:
        results: A `Result` for each match. A report that was opened from a file has only its rows.
    """

    def __init__(self, document: Callable[[], Document], results: Sequence[Result] = ()) -> None:
        self._document, self.results = document, list(results)

    @classmethod
    def open(cls, path: Place) -> "Report":
        """A report that was saved as JSON."""
        report = cls(_read(Path(path)).copy)
        try:
            report.text(by_seat=True), report.csv(), report.html()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise FanTanError(f"{path} is damaged, or is not a result file") from None
        return report

    @functools.cached_property
    def document(self) -> Document:
        """Everything, as the plain values that the JSON file holds."""
        return self._document()

    def rows(self, table: str = "results") -> list[Row]:
        """A table as flat dicts, which `pandas.DataFrame` takes as they are.

        The tables are results, seats, leaderboard, comparisons, ratings, methods,
        method_comparisons, losses, curves, by_deal and stretches. An estimate is three columns,
        such as `chips`, `chips_low` and `chips_high`.
        """
        return rows_of(self.document, one_of("table", table, TABLES))

    def text(self, by_seat: bool = False) -> str:
        """The tables that the command prints."""
        return as_paragraphs(sections.printed(self.document, *["seats"] if by_seat else []))

    def json(self) -> str:
        """Everything, as JSON."""
        return json.dumps(self.document, indent=2) + "\n"

    def csv(self) -> str:
        """A row for each match, over all seats and then for each."""
        return as_csv(self.document)

    def html(self) -> str:
        """One page with charts, which has no script and fetches nothing."""
        page = template("evaluation/report.html", sections=sections)
        return page.render(document=self.document, tables=list(sections.sections_of(self.document)))

    def save(self, *paths: Place, **by_kind: Place) -> None:
        """Write each file in the form that its suffix names, or its keyword: json, csv or html."""
        files = files_by_kind(paths) | files_by_kind(by_kind)
        check_outputs(files)
        for kind, path in files.items():
            write_atomically(target_of(path), getattr(self, kind)().encode(errors="replace"))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def _blocks(self) -> list[Block]:
        is_ranking = len({row["agent"] for row in self.document["results"]}) > 1
        return sections.printed(self.document, *["leaderboard"] if is_ranking else [])

    def __getstate__(self) -> dict[str, object]:
        return {"_document": self.document.copy, "results": self.results}


def files_by_kind(places: Places | None) -> dict[str, Path]:
    if isinstance(places, Mapping):
        return {one_of("kind of report", kind, KINDS): Path(path) for kind, path in places.items()}
    paths = [
        Path(one) for one in ([places] if isinstance(places, str | os.PathLike) else places or ())
    ]
    files = {path.suffix[1:].lower(): path for path in paths}
    if len(files) < len(paths) or files.keys() - set(KINDS):
        given = ", ".join(map(str, paths))
        raise FanTanError(f"give one file each that ends in .json, .csv or .html, not {given}")
    return files


def report_of(
    kind: str, matches: Sequence[Match], results: Sequence[Result], suite: str | None = None
) -> Report:
    """From the results of some of these matches, or of all. `kind` is versus, league or suite."""
    return Report(functools.partial(_document, kind, matches, list(results), suite), results)


def _document(
    kind: str, matches: Sequence[Match], results: Sequence[Result], suite: str | None
) -> Document:
    entrants = list(dict.fromkeys(match.entrant for match in matches))
    libraries = {
        name for match in matches for one in members_of(*match.lineup()) for name in one.libraries
    }
    document: Document = {
        "format_version": RESULT_FORMAT_VERSION,
        "env_version": ENV_VERSION,
        "versions": versions("scipy", "choix", *sorted(libraries)),
        "kind": kind,
        "suite": suite,
        "complete": len(results) == len(matches) and not any(one._games for one in results),
        "agents": _agents(matches),
        "results": list(map(row_of, results)),
        **{key: [] for key in FINDINGS},
    }
    worst: dict[str, Result] = {}
    if kind == "suite" and matches[0].sitting:  # Agents are compared on the population alone.
        worst = {one.agent: one for one in results if one.against != matches[0].against}
        results = [one for one in results if one.against == matches[0].against]
    sizes, tables = comparison.at_each_size(results), comparison.at_each_table(results)
    if kind == "league":
        planned = len(matches) // len({match.rules for match in matches})
        for size in sizes:
            document["ratings"] += comparison.ratings(size) if len(size) == planned else []
    else:
        for size in sizes:
            document["leaderboard"] += comparison.leaderboard(size)
        for group in sizes if kind == "suite" else tables:
            document["comparisons"] += comparison.paired_differences(group)
    for row in document["leaderboard"]:
        if found := worst.get(row["agent"]):
            row.update(worst=found.chips, worst_against=found.against)
    methods: dict[str, list[str]] = {}
    for entrant in entrants:
        if entrant.method is not None:
            methods.setdefault(entrant.method, []).append(entrant.label)
    for table in tables:
        document["methods"] += comparison.across_seeds(table, methods)
        document["method_comparisons"] += comparison.method_differences(table, methods)
    curves = [*_validation_curves(entrants, document), *_checkpoint_curves(entrants, document)]
    return as_plain(document | {"curves": curves})


def _read(path: Path) -> Document:
    if path.stat().st_size > MOST_BYTES:
        raise FanTanError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
    try:
        document: Document = json.loads(path.read_bytes())
        version = document["format_version"]
    except (KeyError, RecursionError, TypeError, ValueError):
        raise FanTanError(f"{path} is not a result file from --json") from None
    if version != RESULT_FORMAT_VERSION:
        raise FanTanError(f"{path} has result format {version}, which this release cannot read")
    return document


def _agents(matches: Sequence[Match]) -> dict[str, Row]:
    agents: dict[str, Row] = {}
    for match in matches:
        for entrant in (match.entrant, *match.opponents):
            agent = entrant.agent(match.rules)
            row = agents.setdefault(entrant.label, _agent_row(entrant, agent.settings()))
            size, row["sample"] = str(match.rules.players), row["sample"] or agent.samples
            if agent.sha256:
                row["sha256"][size] = agent.sha256
            if agent.expert:
                row.setdefault("networks", {})[size] = file_of(*agent.expert).stem
            if agent.expert and (trained := trained_on(*agent.expert, match.rules)):
                row.setdefault("trained_on", {})[size] = str(trained)
    return agents


def _agent_row(entrant: Entrant, settings: Row) -> Row:
    source = entrant.source.text if isinstance(entrant.source, Spec) else None
    row: Row = {"source": source, "sample": False, "sha256": {}}
    if network := entrant.options.get("network"):
        row["network"] = network if isinstance(network, str) else getattr(network, "__name__", None)
    if "other_stakes" in entrant.options:
        row["other_stakes"] = True
    return row | ({"text": settings} if settings else {})


def _validation_curves(entrants: Sequence[Entrant], document: Document) -> Iterator[Row]:
    """What each run among the agents scored on its validation deals, as it trained."""
    runs = {one.label: one.run.validation for one in entrants if one.run}
    for label, agent in document["agents"].items():
        if agent["source"] and Path(agent["source"], SUMMARY).is_file():
            runs[label] = read_summary(Path(agent["source"])).get("validation", [])
    for run, points in runs.items():
        if points:
            about = f"against {validated_against(points)}, on validation deals"
            yield _curve(run, points[0]["metric"], about, points)


def _checkpoint_curves(entrants: Sequence[Entrant], document: Document) -> Iterator[Row]:
    """What each run's checkpoints scored in this evaluation."""
    runs: dict[str, dict[str, int]] = {}
    for one in entrants:
        if one.checkpoint:
            runs.setdefault(one.checkpoint[0], {})[one.source.text] = one.checkpoint[1]
    ratings = document["ratings"]
    for run, steps in runs.items():
        rows = [row for row in ratings or document["leaderboard"] if row["agent"] in steps]
        points = [
            {"steps": steps[row["agent"]]} | vars(row["rating" if ratings else "score"])
            for row in rows
        ]
        if rows and ratings:
            yield _curve(run, "rating", "in this league", points)
        elif rows:
            yield _curve(run, rows[0]["metric"], f"against {rows[0]['against']}", points)


def _curve(run: str, metric: str, about: str, points: Sequence[Row]) -> Row:
    kept = [{key: point[key] for key in ("steps", "mean", "low", "high")} for point in points]
    kept.sort(key=lambda point: point["steps"])
    return {"run": run, "metric": metric, "about": about, "points": kept}
