"""A document's tables as flat rows, for data frames and spreadsheets."""

import json
from typing import Any

from ..comparison import Row
from ..study import Document

_AS_STORED = ("leaderboard", "comparisons", "ratings", "methods", "method_comparisons")
TABLES = ("results", "seats", *_AS_STORED, "losses", "curves")


def rows_of(document: Document, table: str) -> list[Row]:
    rows = document.get(table, [])
    if table == "seats":
        rows = [
            match_of(result) | {"seat": seat} | figures
            for result in document["results"]
            for seat, figures in enumerate(result["by_seat"])
        ]
    elif table == "losses":
        rows = [match_of(one) | row for one in document["results"] for row in one.get(table, ())]
    elif table == "curves":
        rows = [curve | point for curve in rows for point in curve["points"]]
    return [flat(row) for row in rows]


def match_of(result: Row) -> Row:
    return {key: result[key] for key in ("agent", "against", "players")}


def flat(row: Row) -> Row:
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
