"""Showing how far an evaluation has come."""

import contextlib
import dataclasses
import sys
import time
from collections.abc import Iterator

from .runner import Runner

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def with_bar(runner: Runner, label: str) -> Iterator[Runner]:
    """The runner with a progress bar, or in a log, where none can be drawn, a line now and then."""
    if not (sys.stderr and sys.stderr.isatty()):
        logged_at = time.monotonic()

        def log(share: float) -> None:
            nonlocal logged_at
            if time.monotonic() > logged_at + _SECONDS_BETWEEN_LINES:
                logged_at = time.monotonic()
                print(f"{label}: {share:.0%}", file=sys.stderr)

        yield dataclasses.replace(runner, on_progress=log)
        return

    from rich import progress as bars  # It is slow to import.
    from rich.console import Console

    columns = bars.TextColumn(label), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(
        *columns,
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(label, total=1)
        yield dataclasses.replace(runner, on_progress=lambda done: bar.update(task, completed=done))
