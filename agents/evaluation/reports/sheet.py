"""The report as CSV: a row for each match, over all seats and then for each."""

import csv
import io
import json

from ..comparison import Row
from ..playing import METRICS
from ..study import Document

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(document: Document) -> str:
    rows = [row for result in document["results"] for row in _rows(document, result)]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _rows(document: Document, result: Row) -> list[Row]:
    match = {key: result[key] for key in ("agent", "against", "players")}
    origin = {key: result[key] for key in ("deals", "seed", "stream")} | {
        "rules": json.dumps(result["rules"]),
        "suite": document["suite"],
        "sha256": document["agents"][result["agent"]]["sha256"].get(str(result["players"])),
        "package_version": document["versions"]["fantan-env"],
        "env_version": document["env_version"],
        "format_version": document["format_version"],
    }
    seats = [("all", result), *enumerate(result["by_seat"])]
    return [match | {"seat": seat} | _figures(found) | origin for seat, found in seats]


def _figures(found: Row) -> Row:
    return {
        name if part == "mean" else f"{name}_{part}": value
        for name in METRICS
        for part, value in found.get(name, {}).items()
    }


def _inert(value: object) -> object:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
