"""A run as a person sees it: the progress bar, TensorBoard and the learning curve."""

import contextlib
import io
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter

from ..evaluation.report_sections import figure
from ..network.run_layout import validated_against
from ..support.console import printable, progress_bar
from .config import Config
from .run_folder import Progress

_MEANINGS = {
    "chips": "net chips a deal",
    "win_rate": "the share of deals won",
    "series_won": "the share of series won",
    "points": "points a deal (fewer is better)",
    "payoff": "your payoff for a game",
}
_EVEN_UP_TO = 10_000  # decisions; beyond them the axis is logarithmic, as learning slows


class _TensorBoard(TensorBoardOutputFormat):
    """It hides whatever an earlier process logged past the point of resuming."""

    def __init__(self, run: Path, steps: int) -> None:
        self.writer = SummaryWriter(str(run / "tensorboard"), purge_step=steps + 1)
        self._is_closed = False


@contextlib.contextmanager
def logging_to_tensorboard(logger: Logger, run: Path, steps: int) -> Iterator[None]:
    """The logger may be the user's, so it is left as it was."""
    usual = logger.output_formats
    with contextlib.closing(_TensorBoard(run, steps)) as board:
        logger.output_formats = [*usual, board]
        try:
            yield
        finally:
            logger.output_formats = usual


@contextlib.contextmanager
def showing_progress(config: Config, progress: Progress) -> Iterator[Callable[[object], None]]:
    """Gives a function to call after each update."""
    shown, explained = len(progress.validation), ""

    def show(row: object) -> None:
        nonlocal shown, explained
        for point in progress.validation[shown:]:
            if explained != _explanation(point):
                explained = _explanation(point)
                print(printable(explained), file=sys.stderr)
            when = f"{point['steps']:>12,} decisions, {point['seconds']:5.0f} s"
            print(f"{when}: {figure(point, point['metric'])}", file=sys.stderr)
        shown, rate = len(progress.validation), progress.steps / progress.seconds
        bar(config.progress(progress.steps, progress.seconds), f"{rate:,.0f} decisions/s")

    with progress_bar("Training") as bar:
        bar(config.progress(progress.steps, progress.seconds))
        yield show


def _explanation(point: dict[str, Any]) -> str:
    line = f"Each score is {_meaning(point)}, with its 95% interval."
    if point["expert"] is None:
        return line
    exact = dict.fromkeys(("mean", "low", "high"), point["expert"])
    return f"{line} The expert scores {figure(exact, point['metric']).partition(' ±')[0]}."


def _meaning(point: dict[str, Any]) -> str:
    return f"{_MEANINGS[point['metric']]} against a table of {point['against']}"


def draw_curve(validation: list[dict[str, Any]]) -> bytes:
    """The validation scores, as a PNG."""
    picture = Figure(figsize=(6.4, 3.8), dpi=130, layout="constrained")
    axes = picture.subplots()
    steps, mean, low, high, expert = (
        np.array([point[key] for point in validation], float)  # None becomes a gap.
        for key in ("steps", "mean", "low", "high", "expert")
    )
    axes.fill_between(steps, low, high, alpha=0.25, linewidth=0)
    axes.plot(steps, mean, marker="o", markersize=3.5, label="this run, with its 95% interval")
    if not np.isnan(expert).all():
        style = "--" if len(steps) > 1 else "_"
        axes.plot(steps, expert, style, color="0.35", linewidth=1, label="expert")
    axes.legend(frameon=False)
    last = validation[-1] | {"against": validated_against(validation)}
    axes.set_title(textwrap.fill(f"Validation: {_meaning(last)}", 64), parse_math=False)
    if validation[0]["early"]:
        axes.set_xscale("symlog", linthresh=_EVEN_UP_TO)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("decisions learned from")
    axes.set_ylabel(last["metric"].replace("_", " "))
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    png = io.BytesIO()
    picture.savefig(png, format="png")
    return png.getvalue()
