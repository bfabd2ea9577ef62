"""The report as lines of text."""

from collections.abc import Iterator

from rich.cells import cell_len

from ...text import printable
from ..study import Document
from .tables import Table, tables_of

_SHOWN = {
    "versus": {"matches", "differences", "methods"},
    "league": {"leaderboard", "matrix", "methods", "differences"},
    "suite": {"leaderboard", "matrix", "methods", "differences"},
}


def as_text(document: Document, by_seat: bool = False) -> str:
    shown = _SHOWN[document["kind"]] | {"replies", "losses"} | ({"seats"} if by_seat else set())
    shown |= {"matches"} if any("luck_free" in row for row in document["results"]) else set()
    if len(document["leaderboard"]) > 2 * len({row["players"] for row in document["results"]}):
        shown |= {"leaderboard"}
    tables = [table for table in tables_of(document) if table.kind in shown]
    tables.sort(key=lambda table: table.kind != "matches")
    notes = [f"Suite {document['suite']}."] if document["suite"] else []
    notes += ["Figures are means with 95% intervals."]
    notes += [] if document["complete"] else ["Not every match was finished."]
    return "\n\n".join([*("\n".join(_lines(table)) for table in tables), " ".join(notes)])


def _lines(table: Table) -> Iterator[str]:
    """Lines are never wrapped or cut, so that no figure is lost in a narrow window or a log."""
    rows = [list(map(printable, row)) for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    yield printable(table.title)
    for row in rows:
        cells = []
        for column, cell in enumerate(row):
            room = " " * (widths[column] - cell_len(cell))
            cells.append(cell + room if column in table.words else room + cell)
        yield "  ".join(cells).rstrip()
