"""`Report`: what a comparison, a league or the suite found, and how to find it again."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from fantan_env.errors import FanTanError, one_of
from fantan_env.rules import ENV_VERSION

from ..network.run_layout import SUMMARY, read_summary, validated_against
from ..players.experts import file_of, trained_on
from ..support.files import check_outputs, target_of, versions, write_atomically
from ..support.sections import Block, Displayed, as_html, as_paragraphs
from . import report_sections as findings
from .comparison import compared
from .match import Match
from .participants import Participant, members_of
from .result import Result, row_of
from .rows import REPLIES, TABLES, Document, Row, as_csv, as_json, as_plain, rows_of, spreadsheet_of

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
        if Path(path).stat().st_size > MOST_BYTES:
            raise FanTanError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
        try:
            document = json.loads(Path(path).read_bytes())
            version = document["format_version"]
        except (KeyError, RecursionError, TypeError, ValueError):
            raise FanTanError(f"{path} is not a result file from --json") from None
        if version != RESULT_FORMAT_VERSION:
            raise FanTanError(f"{path} has result format {version}, which this release cannot read")
        try:
            report = cls(_migrated(document).copy)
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
        return as_paragraphs(findings.printed(self.document, *["seats"] if by_seat else []))

    def json(self) -> str:
        """Everything, as JSON."""
        return as_json(self.document)

    def csv(self) -> str:
        """A row for each match, over all seats and then for each."""
        return as_csv(list(spreadsheet_of(self.document)))

    def html(self) -> str:
        """One page with charts, which has no script and fetches nothing."""
        values = {"document": self.document, "sections": list(findings.sections_of(self.document))}
        return as_html("evaluation/report.html", findings=findings, **values)

    def save(self, *paths: Place, **by_kind: Place) -> None:
        """Write each file in the form that its suffix names, or its keyword: json, csv or html."""
        files = files_by_kind(paths) | files_by_kind(by_kind)
        check_outputs(files)
        for kind, path in files.items():
            write_atomically(target_of(path), getattr(self, kind)().encode(errors="replace"))

    __str__ = __repr__ = text

    def _blocks(self) -> list[Block]:
        is_ranking = len({row["agent"] for row in self.document["results"]}) > 1
        return findings.printed(self.document, *["leaderboard"] if is_ranking else [])

    def __getstate__(self) -> dict[str, object]:
        return {"_document": self.document.copy, "results": self.results}


def _migrated(document: Document) -> Document:
    """With what earlier releases left out of format 1."""
    if "gain" in document:
        match = document["results"][0]
        usual = {"method": "training", "deals": match["deals"], "metric": match["metric"]}
        document = {f"gain_{key}": value for key, value in usual.items()} | document
    for replies in (row[key] for row in document["results"] for key in REPLIES if key in row):
        replies.setdefault("cut_off", 0)
    return document


def files_by_kind(places: Places | None) -> dict[str, Path]:
    if isinstance(places, Mapping):
        return {one_of("kind of report", kind, KINDS): Path(path) for kind, path in places.items()}
    paths = list(map(Path, [places] if isinstance(places, str | os.PathLike) else places or ()))
    files = {path.suffix[1:].lower(): path for path in paths}
    if len(files) < len(paths) or files.keys() - set(KINDS):
        given = ", ".join(map(str, paths))
        raise FanTanError(f"give one file each that ends in .json, .csv or .html, not {given}")
    return files


def report_of(
    kind: str, matches: Sequence[Match], results: Sequence[Result], suite: str | None = None
) -> Report:
    """From the results of some of these matches, or of all. `kind` is versus, league or suite."""
    results = list(results)

    def document() -> Document:  # It is put off, since `evaluate` wants only the result.
        players = (one for match in matches for one in members_of(*match.lineup()))
        libraries = sorted({name for one in players for name in one.libraries})
        found = {
            "format_version": RESULT_FORMAT_VERSION,
            "env_version": ENV_VERSION,
            "versions": versions("scipy", "choix", *libraries),
            "kind": kind,
            "suite": suite,
            "complete": len(results) == len(matches) and not any(one._games for one in results),
            "agents": _agents(matches),
            "results": list(map(row_of, results)),
            **compared(kind, matches, results),
        }
        participants = list(dict.fromkeys(match.participant for match in matches))
        curves = [
            *_validation_curves(participants, found),
            *_checkpoint_curves(participants, found),
        ]
        return as_plain(found | {"curves": curves})

    return Report(document, results)


def _agents(matches: Sequence[Match]) -> dict[str, Row]:
    """What it takes to play each of them again. Files and networks go by the table's size."""
    agents: dict[str, Row] = {}
    for match, participant in (
        (one, who) for one in matches for who in (one.participant, *one.opponents)
    ):
        agent, size = participant.agent(match.rules), str(match.rules.players)
        source = participant.spec and participant.spec.text
        row = agents.setdefault(
            participant.label, {"source": source, "sample": False, "sha256": {}}
        )
        row["sample"] = row["sample"] or agent.samples
        if net := participant.options.get("network"):
            row["network"] = net if isinstance(net, str) else getattr(net, "__name__", None)
        if "other_stakes" in participant.options:
            row["other_stakes"] = True
        if settings := agent.settings():
            row.setdefault("text", settings)
        if agent.sha256:
            row["sha256"][size] = agent.sha256
        if agent.expert:
            row.setdefault("networks", {})[size] = file_of(*agent.expert).stem
            if trained := trained_on(*agent.expert, match.rules):
                row.setdefault("trained_on", {})[size] = str(trained)
    return agents


def _validation_curves(participants: Sequence[Participant], document: Document) -> Iterator[Row]:
    """What each run among the agents scored on its validation deals, as it trained."""
    runs = {one.label: one.run.validation for one in participants if one.run}
    for label, agent in document["agents"].items():
        if agent["source"] and Path(agent["source"], SUMMARY).is_file():
            runs[label] = read_summary(Path(agent["source"])).get("validation", [])
    for run, points in runs.items():
        if points:
            about = f"against {validated_against(points)}, on validation deals"
            yield _curve(run, points[0]["metric"], about, points)


def _checkpoint_curves(participants: Sequence[Participant], document: Document) -> Iterator[Row]:
    """What each run's checkpoints scored in this evaluation."""
    runs: dict[str, dict[str, int]] = {}
    for one in participants:
        if one.checkpoint:
            runs.setdefault(one.checkpoint[0], {})[one.source.text] = one.checkpoint[1]
    table, key = ("ratings", "rating") if document["ratings"] else ("leaderboard", "score")
    for run, steps in runs.items():
        if rows := [row for row in document[table] if row["agent"] in steps]:
            points = [{"steps": steps[row["agent"]]} | vars(row[key]) for row in rows]
            about = "in this league" if key == "rating" else f"against {rows[0]['against']}"
            yield _curve(run, rows[0].get("metric", key), about, points)


def _curve(run: str, metric: str, about: str, points: Sequence[Row]) -> Row:
    kept = [{key: point[key] for key in ("steps", "mean", "low", "high")} for point in points]
    kept.sort(key=lambda point: point["steps"])
    return {"run": run, "metric": metric, "about": about, "points": kept}
