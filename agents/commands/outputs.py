"""What `evaluate` and `exploit` show and leave behind: progress, reports and faults."""

import argparse
import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from fantan_env.errors import FanTanError

from ..agent import PolicyError
from ..evaluation.reports.page import as_page
from ..evaluation.reports.sheet import as_csv
from ..evaluation.runner import Runner
from ..evaluation.study import Document
from ..files import check_outputs, claim_numbered, write_atomically

_SECONDS_BETWEEN_LINES = 30  # of progress in a log, where a bar cannot be drawn
_REPORTS: dict[str, tuple[Callable[[Document], str], str]] = {
    "json": (lambda document: json.dumps(document, indent=2) + "\n", "everything, as JSON"),
    "csv": (as_csv, "a row for each match and seat"),
    "html": (as_page, "a page with charts, which works offline"),
}


def add_report_arguments(group: argparse._ActionsContainer) -> None:
    for name, (_, about) in _REPORTS.items():
        group.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"write {about}")


def check_report_paths(arguments: argparse.Namespace, *inputs: Path | None) -> None:
    """Fail now, rather than after hours of play."""
    check_outputs(_report_paths(arguments), inputs)


def write_reports(arguments: argparse.Namespace, document: Document) -> None:
    for name, path in _report_paths(arguments).items():
        write_atomically(path, _REPORTS[name][0](document).encode(errors="replace"))


def _report_paths(arguments: argparse.Namespace) -> dict[str, Path]:
    return {name: path for name in _REPORTS if (path := getattr(arguments, name))}


@contextlib.contextmanager
def watched(runner: Runner, label: str) -> Iterator[Runner]:
    """The runner with a progress bar. A policy's fault is saved as a record."""
    console = Console(stderr=True)
    columns = bars.TextColumn(label), bars.BarColumn(), bars.TaskProgressColumn()
    bar = bars.Progress(
        *columns,
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    task = bar.add_task(label, total=1)
    logged_at = 0.0

    def advance(share: float) -> None:
        nonlocal logged_at
        bar.update(task, completed=share)
        (state,) = bar.tasks
        if bar.disable and (state.elapsed or 0) > logged_at + _SECONDS_BETWEEN_LINES:
            logged_at = state.elapsed or 0
            console.print(f"{label}: {share:.0%}", highlight=False)

    try:
        with contextlib.nullcontext() if bar.disable else bar:
            yield dataclasses.replace(runner, on_progress=advance)
    except PolicyError as error:
        if not error.record:
            raise
        path = claim_numbered("fantan-fault")
        path.write_text(error.record, encoding="utf-8")
        raise FanTanError(f"{error}. To see the position: fantan replay {path}") from error
