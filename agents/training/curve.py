"""A run's learning curve: what its figure means, and its picture."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ..network.runs import validated_against

_MEANINGS = {
    "chips": "net chips a deal",
    "win_rate": "the share of deals won",
    "series_won": "the share of series won",
    "points": "points a deal (fewer is better)",
    "payoff": "your payoff for a game",
}
_EVEN_UP_TO = 10_000  # decisions; beyond them the axis is logarithmic, as learning slows


def meaning(point: dict[str, Any]) -> str:
    return f"{_MEANINGS[point['metric']]} against a table of {point['against']}"


def draw_curve(validation: list[dict[str, Any]]) -> bytes:
    figure = Figure(figsize=(6.4, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    steps, mean, low, high, expert = (
        np.array([point.get(key) for point in validation], float)  # None becomes a gap.
        for key in ("steps", "mean", "low", "high", "expert")
    )
    axes.fill_between(steps, low, high, alpha=0.25, linewidth=0)
    axes.plot(steps, mean, marker="o", markersize=3.5, label="this run, with its 95% interval")
    if not np.isnan(expert).all():
        style = "--" if len(steps) > 1 else "_"
        axes.plot(steps, expert, style, color="0.35", linewidth=1, label="expert")
    axes.legend(frameon=False)
    last = validation[-1] | {"against": validated_against(validation)}
    axes.set_title(textwrap.fill(f"Validation: {meaning(last)}", 64), parse_math=False)
    if validation[0].get("early"):
        axes.set_xscale("symlog", linthresh=_EVEN_UP_TO)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("decisions learned from")
    axes.set_ylabel(last["metric"].replace("_", " "))
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
