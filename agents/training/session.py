"""A run as a person sees it: a progress bar, TensorBoard, and a clean stop on Ctrl-C."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import torch
from rich import progress as bars
from rich.console import Console
from torch.utils.tensorboard import SummaryWriter

from fantan_env.threads import thread_count, using_threads

from ..evaluation.reports.tables import figure, spaced
from ..text import printable
from .config import Config
from .folder import Progress, RunFolder
from .trainer import Trainer


def train(path: Path, config: Config | None) -> Trainer:
    """Begin a run in a folder or, with no config, go on with the one that is there."""
    folder, is_new = RunFolder(path), config is not None
    if config is None:
        config = folder.read_config()
    else:
        folder.refuse_if_used()
    with using_threads(config.threads):
        torch.set_num_threads(thread_count())
        trainer = Trainer(config)
        with folder, _stop_on_signals() as stop:
            if is_new:
                folder.create(config)
            trainer.restore(folder)
            with _Watcher(path, config, trainer.progress) as watcher:
                trainer.run(folder, watcher.report, stop.is_set)
    return trainer


class _Watcher(contextlib.ExitStack):
    def __init__(self, path: Path, config: Config, progress: Progress) -> None:
        super().__init__()
        self._config, self._points = config, len(progress.validation)
        # TensorBoard hides whatever an earlier process logged past the point of resuming.
        self._board = self.enter_context(
            SummaryWriter(str(path / "tensorboard"), purge_step=progress.steps + 1)
        )
        columns = (
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
        )
        self._bar = self.enter_context(
            bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
        )
        done = config.progress(progress.steps, progress.seconds)
        self._task = self._bar.add_task("Training", total=1)
        self._bar.update(self._task, completed=done)

    def report(self, progress: Progress, row: dict[str, float]) -> None:
        for name, value in row.items():
            group = "time" if name.endswith("seconds") else "train"
            self._board.add_scalar(f"{group}/{name}", value, progress.steps)
        for point in progress.validation[self._points :]:
            self._board.add_scalar(f"validation/{point['metric']}", point["mean"], point["steps"])
            score = f"{spaced(point['metric'])} {figure(point, point['metric'])}"
            self._bar.console.print(
                f"{point['steps']:>12,} decisions, {point['seconds']:5.0f} s: "
                f"{score} against {printable(point['against'])}",
                emoji=False,
                markup=False,
                highlight=False,
            )
        self._points = len(progress.validation)
        self._bar.update(
            self._task,
            completed=self._config.progress(progress.steps, progress.seconds),
            description=f"{progress.steps / progress.seconds:,.0f} decisions/s",
        )


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request to stop after the update in hand."""
    stop = threading.Event()
    kinds = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.signal(kind, lambda *unused: stop.set()) for kind in kinds]
    try:
        yield stop
    finally:
        for kind, handler in zip(kinds, usual, strict=True):
            signal.signal(kind, handler)
