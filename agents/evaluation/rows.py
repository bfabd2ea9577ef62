"""A report's tables as flat rows, for data frames and spreadsheets."""

import csv
import dataclasses
import io
import json
from typing import Any

from .metrics import METRICS

Row = dict[str, Any]
Document = dict[str, Any]  # a whole report, as its JSON file holds it

FINDINGS = ("leaderboard", "comparisons", "ratings", "methods", "method_comparisons")
TABLES = ("results", "seats", *FINDINGS, "losses", "curves", "by_deal", "stretches")
_FURTHER = ("sitting", "luck_free", "replies", "opponent_replies")
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_plain(found: Row) -> Row:
    """With only the values that a JSON file holds."""
    return json.loads(json.dumps(found, default=_plain))


def _plain(value: Any) -> object:
    return dataclasses.asdict(value) if hasattr(value, "__dataclass_fields__") else str(value)


def rows_of(document: Document, table: str) -> list[Row]:
    rows = document.get(table, [])
    if table == "seats":
        rows = [
            _match_of(result) | {"seat": seat} | figures
            for result in document["results"]
            for seat, figures in enumerate(result["by_seat"])
        ]
    elif table in ("losses", "stretches"):
        rows = [_match_of(one) | row for one in document["results"] for row in one.get(table, ())]
    elif table == "by_deal":
        rows = [row for result in document["results"] for row in _by_deal(result)]
    elif table == "curves":
        rows = [curve | point for curve in rows for point in curve["points"]]
    return [_flat(row) for row in rows]


def _by_deal(result: Row) -> list[Row]:
    free = result.get("luck_free_by_deal")
    return [
        _match_of(result)
        | {"deal": place + 1, "score": score}
        | ({"luck_free": free[place]} if free else {})
        for place, score in enumerate(result.get("by_deal", ()))
    ]


def _match_of(result: Row) -> Row:
    return {key: result[key] for key in ("agent", "against", "players")}


def _flat(row: Row) -> Row:
    return {key: cell for name, value in row.items() for key, cell in _cells(name, value).items()}


def _cells(name: str, value: Any) -> Row:
    if name == "rules":
        return {name: json.dumps(value)}
    if name == "runs":
        return {name: len(value)}
    if name.endswith("replies"):
        whose = name.removesuffix("replies")
        cut = ("cut_off", "token_limit") if value.get("cut_off") else ()
        return {f"{whose}{part}": value[part] for part in ("moves", "illegal", "fallbacks", *cut)}
    if isinstance(value, dict):
        return {name if part == "mean" else f"{name}_{part}": one for part, one in value.items()}
    return {} if isinstance(value, list) else {name: value}


def as_csv(document: Document) -> str:
    return csv_of([row for result in document["results"] for row in _csv_rows(document, result)])


def csv_of(rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, {key: None for row in rows for key in row})
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_rows(document: Document, result: Row) -> list[Row]:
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
        _match_of(result) | {"seat": seat} | _part(found, METRICS) | origin | _part(found, _FURTHER)
        for seat, found in seats
    ]


def _part(found: Row, names: tuple[str, ...]) -> Row:
    return _flat({name: found[name] for name in names if name in found})


def _inert(value: object) -> object:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
