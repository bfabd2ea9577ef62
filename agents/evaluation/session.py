"""Playing a study to its end, and keeping what is done if it does not get there."""

import contextlib
import dataclasses
import os
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from fantan_env.errors import FanTanError
from fantan_env.notation import counted

from ..files import check_outputs
from ..text import printable
from .luck import check_luck_free, with_luck_free
from .match import Match
from .options import Options
from .precision import deals_for, pilot_for
from .progress import Progress, digest, name_of
from .report import Report, files_by_kind, report_of
from .result import Result
from .runner import Runner
from .study import Study
from .watching import with_bar

_SECONDS_BETWEEN_SAVES = 30


def play(study: Study, options: Options) -> Report:
    runner, files = options.runner(), files_by_kind(options.out)
    check_luck_free(study.matches)
    path = _progress_file(study.matches, options)
    sources = [one.source for match in study.matches for one in (match.entrant, *match.opponents)]
    check_outputs({**files, "progress": path}, [one for one in sources if isinstance(one, str)])
    if path:
        progress = Progress(path, [*study.matches, *pilot_for(study.matches)])
        runner = dataclasses.replace(runner, progress=progress)
        if progress.moves and options.verbose:
            saved = f"the {counted(progress.moves, 'move')} in {printable(str(path))}"
            print(f"Going on from {saved}. Delete it to start afresh.", file=sys.stderr)

    results: list[Result] = []
    saved_at = time.monotonic()
    try:
        if options.precision is not None:
            with _shown(runner, "Pilot", options) as shown:
                deals = deals_for(options.precision, pilot_for(study.matches), shown)
            matches = [dataclasses.replace(match, deals=deals) for match in study.matches]
            study = dataclasses.replace(study, matches=matches)
            check_luck_free(matches)
        with (
            _shown(runner, "Playing", options) as shown,
            contextlib.closing(shown.results(study.matches)) as coming,
        ):
            for result in coming:
                results.append(result)
                if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                    report_of(study, results).save(**files)
                    saved_at = time.monotonic()
        if options.luck_free:
            report_of(study, results).save(**files)
            for number, match in enumerate(study.matches):
                with _shown(runner, f"Luck-free, {number + 1} of {len(results)}", options) as shown:
                    results[number] = with_luck_free(match, results[number], shown.on_progress)
        report = report_of(study, results)
        report.save(**files)
    except BaseException as error:
        error.report = report_of(study, results) if results else None  # type: ignore[attr-defined]
        if path and path.exists():
            error.add_note(f"The moves so far are in {path}: run this again to go on")
        if results:
            with contextlib.suppress(OSError, FanTanError):  # The first fault has the report.
                report_of(study, results).save(**files)
        raise
    if path and options.progress is True:
        path.unlink(missing_ok=True)
    return report


def _progress_file(matches: Sequence[Match], options: Options) -> Path | None:
    if not isinstance(options.progress, bool | None):
        return Path(options.progress)
    slow = any(agent.slow for match in matches for agent in match.lineup())
    if options.progress and slow and os.access(".", os.W_OK):
        return Path(f"fantan-progress-{digest(map(name_of, matches))[:8]}.jsonl")
    return None


def _shown(runner: Runner, label: str, options: Options) -> AbstractContextManager[Runner]:
    return with_bar(runner, label) if options.verbose else contextlib.nullcontext(runner)
