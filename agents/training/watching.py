"""A run as a person sees it: a progress bar, and TensorBoard."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from stable_baselines3.common.logger import TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter

from ..evaluation.sections import figure, spaced
from ..text import printable, progress_bar
from .config import Config
from .folder import Progress


class Board(TensorBoardOutputFormat):
    """TensorBoard hides whatever an earlier process logged past the point of resuming."""

    def __init__(self, run: Path, steps: int) -> None:
        self.writer = SummaryWriter(str(run / "tensorboard"), purge_step=steps + 1)
        self._is_closed = False


@contextlib.contextmanager
def showing_progress(config: Config, progress: Progress) -> Iterator[Callable[[object], None]]:
    """Gives a function to call after each update."""
    shown = len(progress.validation)

    def show(row: object) -> None:
        nonlocal shown
        for point in progress.validation[shown:]:
            score = f"{spaced(point['metric'])} {figure(point, point['metric'])}"
            print(
                f"{point['steps']:>12,} decisions, {point['seconds']:5.0f} s: "
                f"{score} against {printable(point['against'])}",
                file=sys.stderr,
            )
        shown, rate = len(progress.validation), progress.steps / progress.seconds
        bar(config.progress(progress.steps, progress.seconds), f"{rate:,.0f} decisions/s")

    with progress_bar("Training") as bar:
        bar(config.progress(progress.steps, progress.seconds))
        yield show
