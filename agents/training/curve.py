"""The picture of a run's learning curve."""

import io
from typing import Any

from matplotlib.figure import Figure


def draw_curve(validation: list[dict[str, Any]]) -> bytes:
    figure = Figure(figsize=(6.4, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    steps = [point["steps"] / 1e6 for point in validation]
    mean, low, high = ([point[key] for point in validation] for key in ("mean", "low", "high"))
    axes.fill_between(steps, low, high, alpha=0.2, linewidth=0)
    axes.plot(steps, mean, marker="o", markersize=4)
    axes.set_title(f"Against {validation[0]['against']}, on validation deals", parse_math=False)
    axes.set_xlabel("decisions learned from (millions)")
    axes.set_ylabel(f"{validation[0]['metric'].replace('_', ' ')}, with 95% interval")
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
