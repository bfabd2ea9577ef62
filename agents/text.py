"""Writing for a terminal: safe text, tables and a progress bar."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

_SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise move the cursor or recolour the text."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    left: Container[int] = (),
    ruled: bool = False,
    indent: str = "",
) -> str:
    """Columns set to the right, but for those in `left`. `ruled` draws a line under the header.

    Lines are never wrapped or cut, so that no figure is lost in a narrow window or a log.
    """
    from rich.cells import cell_len  # It is slow to import.

    cells = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if ruled:
        cells.insert(1, ["-" * width for width in widths])

    def padded(column: int, cell: str) -> str:
        room = " " * (widths[column] - cell_len(cell))
        return cell + room if column in left else room + cell

    lines = ("  ".join(itertools.starmap(padded, enumerate(row))) for row in cells)
    return "\n".join((indent + line).rstrip() for line in lines)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Gives `show(share, label=None)`. What is printed to stderr meanwhile goes above the bar.

    In a log, where no bar can be drawn, it writes a line now and then.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        logged_at = time.monotonic()

        def log(share: float, label: str = label) -> None:
            nonlocal logged_at
            if time.monotonic() > logged_at + _SECONDS_BETWEEN_LINES:
                logged_at = time.monotonic()
                print(f"{label}: {share:.0%}", file=sys.stderr)

        yield log
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share, label=label: bar.update(task, completed=share, description=label)
