"""The report as CSV: a row for each match, over all seats and then for each."""

import csv
import io
import json

from ..comparison import Row
from ..metrics import METRICS
from ..study import Document
from .rows import flat, match_of

_FURTHER = ("luck_free", "replies", "opponent_replies")
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(document: Document) -> str:
    rows = [row for result in document["results"] for row in _rows(document, result)]
    text = io.StringIO()
    writer = csv.DictWriter(text, {key: None for row in rows for key in row})
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _rows(document: Document, result: Row) -> list[Row]:
    origin = {key: result[key] for key in ("deals", "seed", "stream")} | {
        "rules": json.dumps(result["rules"]),
        "suite": document["suite"],
        "sha256": document["agents"][result["agent"]]["sha256"].get(str(result["players"])),
        "package_version": document["versions"]["fantan-env"],
        "env_version": document["env_version"],
        "format_version": document["format_version"],
    }
    seats = [("all", result), *enumerate(result["by_seat"])]
    return [
        match_of(result) | {"seat": seat} | _part(found, METRICS) | origin | _part(found, _FURTHER)
        for seat, found in seats
    ]


def _part(found: Row, names: tuple[str, ...]) -> Row:
    return flat({name: found[name] for name in names if name in found})


def _inert(value: object) -> object:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
