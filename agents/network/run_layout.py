"""The layout of a run folder, and reading one without the training libraries."""

import json
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, MalformedError

from .checkpoint import SUFFIX

RUN_FORMAT_VERSION = 4  # `training/run_folder.py` fills in what the older ones lack.
CONFIG, METRICS, SUMMARY = "config.toml", "metrics.csv", "run.json"


def read_summary(run: Path) -> dict[str, Any]:
    """A run's versions, progress and validation scores."""
    path = run / SUMMARY
    if not path.is_file():
        raise FanTanError(f"{run} is not a run folder: it has no {SUMMARY}")
    try:
        summary: dict[str, Any] = json.loads(path.read_bytes())
        version = summary["format_version"]
    except (KeyError, TypeError, ValueError):
        raise MalformedError(
            f"{path} is damaged; fantan train --resume would write it again"
        ) from None
    if version not in range(1, RUN_FORMAT_VERSION + 1):
        raise FanTanError(f"{run} has run format {version}, which this release cannot read")
    return summary


def validated_against(validation: list[dict[str, Any]]) -> str:
    """Whom a run's validation scores are against. A callback may have changed them."""
    names = {point["against"] for point in validation}
    return names.pop() if len(names) == 1 else "the opponents of the time"


def checkpoint_path(run: Path, steps: int) -> Path:
    return run / "checkpoints" / f"step-{steps:012d}{SUFFIX}"


def checkpoint_steps(run: Path) -> dict[str, int]:
    """The path of every checkpoint, oldest first, and the decisions that it had learned from."""
    paths = sorted((run / "checkpoints").glob(f"step-{'[0-9]' * 12}{SUFFIX}"))
    return {str(path): int(path.stem.removeprefix("step-")) for path in paths}
