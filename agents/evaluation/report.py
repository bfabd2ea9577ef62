"""`Report`: what a comparison, a league or the suite found, in each form that people want."""

import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fantan_env.errors import FanTanError, one_of

from ..files import check_outputs, write_atomically
from .comparison import Row
from .options import Place, Places
from .reports.rows import TABLES, rows_of
from .reports.sheet import as_csv
from .reports.terminal import as_text
from .result import Result
from .study import Document, Study, read_document

KINDS = ("json", "csv", "html")


class Report:
    """What `compare`, `league` and `suite` return. Print it to see its tables.

    Attributes:
        results: A `Result` for each match. A report that was opened from a file has only its rows.
    """

    def __init__(self, document: Callable[[], Document], results: Sequence[Result] = ()) -> None:
        self._document, self.results = document, list(results)

    @classmethod
    def open(cls, path: Place) -> "Report":
        """A report that was saved as JSON."""
        report = cls(read_document(Path(path)).copy)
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
        method_comparisons, losses and curves. An estimate is three columns, such as `chips`,
        `chips_low` and `chips_high`.
        """
        return rows_of(self.document, one_of("table", table, TABLES))

    def text(self, by_seat: bool = False) -> str:
        """The tables that the command prints."""
        return as_text(self.document, by_seat)

    def json(self) -> str:
        """Everything, as JSON."""
        return json.dumps(self.document, indent=2) + "\n"

    def csv(self) -> str:
        """A row for each match, over all seats and then for each."""
        return as_csv(self.document)

    def html(self) -> str:
        """One page with charts, which has no script and fetches nothing."""
        from .reports.page import as_page  # Its library is slow to import.

        return as_page(self.document)

    def save(self, *paths: Place, **by_kind: Place) -> None:
        """Write each file in the form that its suffix names, or its keyword: json, csv or html."""
        files = files_by_kind(paths) | files_by_kind(by_kind)
        check_outputs(files)
        for kind, path in files.items():
            write_atomically(path, getattr(self, kind)().encode(errors="replace"))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def __getstate__(self) -> dict[str, object]:
        return {"_document": self.document.copy, "results": self.results}


def report_of(study: Study, results: Sequence[Result]) -> Report:
    return Report(functools.partial(study.document, list(results)), results)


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
