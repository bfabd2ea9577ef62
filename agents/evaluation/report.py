"""`Report`: what a comparison, a league or the suite found, and how to find it again."""

import functools
import importlib.util
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fantan_env.errors import FanTanError, needs_extra, one_of
from fantan_env.rules import ENV_VERSION, Rules

from ..players.experts import file_of, trained_on
from ..support.files import check_outputs, target_of, versions, write_atomically
from ..support.paper import as_latex, as_markdown
from ..support.sections import Block, Displayed, as_html, as_paragraphs
from . import report_sections as findings
from .comparison import Exact, compared, exact_rows
from .curves import curves_of, method_curves
from .match import Match
from .participants import Participant, members_of
from .result import Result, row_of
from .rows import REPLIES, TABLES, Document, Row, as_csv, as_json, as_plain, rows_of, spreadsheet_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESULT_FORMAT_VERSION = 1
MOST_BYTES = 100_000_000
_FIGURES = ("pdf", "png")
KINDS = ("json", "csv", "html", "tex", "md", *_FIGURES)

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
            if "standings" in document:  # A contest's formats are numbered apart.
                raise KeyError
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
        method_comparisons, exact, exact_methods, losses, curves, method_curves, by_deal and
        stretches. An estimate is three columns, such as `chips`, `chips_low` and `chips_high`.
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

    def tex(self) -> str:
        """The chief tables, for LaTeX with the package booktabs."""
        return as_latex(findings.for_a_paper(self.document))

    def md(self) -> str:
        """The same tables, as Markdown."""
        return as_markdown(findings.for_a_paper(self.document))

    def figure(self, *charts: str) -> "Figure":
        """A Matplotlib figure of these charts: scores, exact or curves. By default it has all."""
        from .report_charts import figure_of_report  # It needs Matplotlib.

        return figure_of_report(self.document, charts)

    def save(self, *paths: Place, **by_kind: Place) -> None:
        """Write each file in the form that its suffix names, or its keyword.

        The forms are json, csv and html; tex and md for the tables; and pdf and png for the figure.
        """
        files = files_by_kind(paths) | files_by_kind(by_kind)
        check_outputs(files)
        for kind, path in files.items():
            write_atomically(target_of(path), self._as(kind))

    def _as(self, kind: str) -> bytes:
        if kind not in _FIGURES:
            return getattr(self, kind)().encode(errors="replace")
        from ..support.figures import bytes_of  # It needs Matplotlib.

        return bytes_of(self.figure(), kind)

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
    if "method_curves" not in document:
        document |= as_plain({"method_curves": list(method_curves(document))})
    return {"exact": [], "exact_methods": []} | document


def files_by_kind(places: Places | None) -> dict[str, Path]:
    if isinstance(places, Mapping):
        files = {one_of("kind of report", kind, KINDS): Path(path) for kind, path in places.items()}
    else:
        paths = list(map(Path, [places] if isinstance(places, str | os.PathLike) else places or ()))
        files = {path.suffix[1:].lower(): path for path in paths}
        if len(files) < len(paths) or files.keys() - set(KINDS):
            given, suffixes = ", ".join(map(str, paths)), ", .".join(KINDS[:-1])
            raise FanTanError(
                f"give one file each that ends in .{suffixes} or .{KINDS[-1]}, not {given}"
            )
    if files.keys() & _FIGURES and not importlib.util.find_spec("matplotlib"):
        raise FanTanError(needs_extra("a figure", "train", "matplotlib"))
    return files


def report_of(
    kind: str,
    matches: Sequence[Match],
    results: Sequence[Result],
    suite: str | None = None,
    exact: Exact | None = None,
) -> Report:
    """From the results of some of these matches, or of all, and any `exact` figures.

    `kind` is versus, league, suite or, with no matches, exact.
    """
    results, exact = list(results), dict(exact or {})
    seated = [(who, one.rules) for one in matches for who in (one.participant, *one.opponents)]
    seated += exact
    is_played = len(results) == len(matches) and not any(one._games for one in results)

    def document() -> Document:  # It is put off, since `evaluate` wants only the result.
        players = members_of(*(participant.agent(rules) for participant, rules in seated))
        libraries = sorted({name for one in players for name in one.libraries})
        found = {
            "format_version": RESULT_FORMAT_VERSION,
            "env_version": ENV_VERSION,
            "versions": versions("scipy", "choix", *libraries),
            "kind": kind,
            "suite": suite,
            "complete": is_played and all(exact.values()),
            "agents": _agents(seated),
            "results": list(map(row_of, results)),
            **compared(kind, matches, results),
            **exact_rows(exact),
        }
        participants = list(dict.fromkeys(match.participant for match in matches))
        found["curves"] = curves_of(participants, found)
        return as_plain(found | {"method_curves": list(method_curves(found))})

    return Report(document, results)


def _agents(seated: Sequence[tuple[Participant, Rules]]) -> dict[str, Row]:
    """What it takes to play each of them again. Files and networks go by the table's size."""
    agents: dict[str, Row] = {}
    for participant, rules in seated:
        agent, size = participant.agent(rules), str(rules.players)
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
            if trained := trained_on(*agent.expert, rules):
                row.setdefault("trained_on", {})[size] = str(trained)
    return agents
