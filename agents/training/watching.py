"""A run as a person sees it: a progress bar, and TensorBoard."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from stable_baselines3.common.logger import TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter

from ..evaluation.reports.tables import figure, spaced
from ..text import printable
from .config import Config
from .folder import Progress


class Board(TensorBoardOutputFormat):
    """TensorBoard hides whatever an earlier process logged past the point of resuming."""

    def __init__(self, run: Path, steps: int) -> None:
        self.writer = SummaryWriter(str(run / "tensorboard"), purge_step=steps + 1)
        self._is_closed = False


@contextlib.contextmanager
def progress_bar(config: Config, progress: Progress) -> Iterator[Callable[[object], None]]:
    """Gives a function to call after each update."""
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    bar = bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
    task, shown = bar.add_task("Training", total=1), len(progress.validation)
    bar.update(task, completed=config.progress(progress.steps, progress.seconds))

    def show(row: object) -> None:
        nonlocal shown
        for point in progress.validation[shown:]:
            score = f"{spaced(point['metric'])} {figure(point, point['metric'])}"
            bar.console.print(
                f"{point['steps']:>12,} decisions, {point['seconds']:5.0f} s: "
                f"{score} against {printable(point['against'])}",
                emoji=False,
                markup=False,
                highlight=False,
            )
        shown = len(progress.validation)
        bar.update(
            task,
            completed=config.progress(progress.steps, progress.seconds),
            description=f"{progress.steps / progress.seconds:,.0f} decisions/s",
        )

    with bar:
        yield show
