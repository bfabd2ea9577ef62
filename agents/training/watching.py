"""A run as a person sees it: a progress bar, and TensorBoard."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter

from ..evaluation.findings import figure
from ..support.console import printable, progress_bar
from .config import Config
from .curve import meaning
from .folder import Progress


class Board(TensorBoardOutputFormat):
    """TensorBoard hides whatever an earlier process logged past the point of resuming."""

    def __init__(self, run: Path, steps: int) -> None:
        self.writer = SummaryWriter(str(run / "tensorboard"), purge_step=steps + 1)
        self._is_closed = False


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
    line = f"Each score is {meaning(point)}, with its 95% interval."
    if point["expert"] is None:
        return line
    exact = dict.fromkeys(("mean", "low", "high"), point["expert"])
    return f"{line} The expert scores {figure(exact, point['metric']).partition(' ±')[0]}."
