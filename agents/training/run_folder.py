"""Writing a run folder so that it survives a kill at any moment.

Replacing the state file is the one act that commits progress. Everything else is either written
before it and trimmed back on resuming, or is made from it again.
"""

import contextlib
import csv
import dataclasses
import functools
import io
import itertools
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import tomli_w
from torch import Tensor

from fantan_env.errors import FanTanError, MalformedError
from fantan_env.rules import ENV_VERSION

from ..network.checkpoint import BEST, read_checkpoint, save_model
from ..network.model import Model, OwnModel
from ..network.run_layout import (
    CONFIG,
    METRICS,
    RUN_FORMAT_VERSION,
    SUMMARY,
    checkpoint_path,
    checkpoint_steps,
    read_summary,
)
from ..support.files import patiently, versions, write_atomically
from ..support.locks import locked
from .config import Config, read_settings

STATE, CURVE, _LOCK = "state.safetensors", "curve.png", ".lock"
_versions = functools.cache(lambda: versions("torch", "stable-baselines3", "sb3-contrib"))
_COUNTS = ("update", "steps")

# The migration: whatever an older format lacks is filled in as it is read. Other fields that it
# lacks take the defaults of `Config` and `Progress`.
_OLDER_SETTINGS = {"every_move": False}  # Format 1 had one learner.
_OLDER_SCORE = {"early": False, "expert": None}  # formats 1 and 2


@dataclasses.dataclass
class Progress:
    updates: int = 0
    steps: int = 0
    seconds: float = 0.0
    finished: bool = False
    best_steps: int | None = None
    # For each checkpoint: steps, seconds, early, metric, against, mean, low, high and expert.
    validation: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    changed_settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # by callbacks
    opponents: dict[str, list[Any]] | None = None  # as `Opponents.changes` gives them


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._columns: list[str] = []

    def locked(self) -> contextlib.AbstractContextManager[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        return locked(self.path / _LOCK, f"another run is writing to {self.path}")

    @property
    def has_a_run(self) -> bool:
        return (self.path / CONFIG).is_file()

    def refuse_if_used(self) -> None:
        if self.path.exists() and any(
            not entry.name.startswith(".") for entry in self.path.iterdir()
        ):
            raise FanTanError(
                f"{self.path} is not empty, and a run is never overwritten; "
                f"choose another --out, or go on with --resume {self.path}"
            )

    def create(self, config: Config) -> None:
        settings = {name: "none" if v is None else v for name, v in config.keywords().items()}
        write_atomically(self.path / CONFIG, tomli_w.dumps(settings).encode())
        checkpoint_path(self.path, 0).parent.mkdir()

    def read_settings(self) -> dict[str, Any]:
        if not self.has_a_run:
            raise FanTanError(f"{self.path} is not a run folder: it has no {CONFIG}")
        if (self.path / SUMMARY).exists():
            with contextlib.suppress(MalformedError):  # It is made again from the state.
                read_summary(self.path)
        return _OLDER_SETTINGS | read_settings(self.path / CONFIG)

    def has_changed_opponents(self) -> bool:
        return (self.path / STATE).exists() and bool(self._read_state()[0].opponents)

    def _read_state(self) -> tuple[Progress, dict[str, Tensor]]:
        try:
            with safetensors.safe_open(self.path / STATE, "pt") as file:
                progress = Progress(**json.loads(file.metadata()["progress"]))
                progress.validation = [_OLDER_SCORE | one for one in progress.validation]
                # Copies: Windows cannot replace a file that a tensor keeps mapped.
                return progress, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise FanTanError(f"{self.path / STATE} is damaged: {error}") from None

    def recover(self) -> tuple[Progress, dict[str, Tensor]]:
        """The last state saved, if any. Whatever was written after it is dropped."""
        is_saved = (self.path / STATE).exists()
        if not is_saved and (self.path / BEST).exists():
            raise FanTanError(f"{self.path} cannot be resumed without its {STATE}")
        progress, tensors = self._read_state() if is_saved else (Progress(), {})

        checkpoint_path(self.path, 0).parent.mkdir(exist_ok=True)
        for path, steps in checkpoint_steps(self.path).items():
            if steps > progress.steps:
                patiently(os.unlink, path)
        metrics = self.path / METRICS
        lines = metrics.read_bytes().splitlines(keepends=True) if metrics.exists() else []
        write_atomically(metrics, b"".join(_rows_up_to(progress.updates, lines)))
        self._publish(progress)
        return progress, tensors

    def read_metrics(self) -> list[dict[str, float]]:
        """The rows that `recover` kept."""
        rows = csv.DictReader((self.path / METRICS).read_text(encoding="utf-8-sig").splitlines())
        self._columns = list(rows.fieldnames or [])
        try:
            return [
                {name: (int if name in _COUNTS else float)(text) for name, text in row.items()}
                for row in rows
            ]
        except (TypeError, ValueError):
            raise FanTanError(f"{self.path / METRICS} is damaged at line {rows.line_num}") from None

    def append_metrics(self, row: dict[str, float]) -> None:
        text = io.StringIO()
        self._columns = self._columns or list(row)  # A resumed run keeps those that it began with.
        writer = csv.DictWriter(text, self._columns, extrasaction="ignore")
        with patiently(open, self.path / METRICS, "ab") as file:
            if not file.tell():
                writer.writeheader()
            writer.writerow(row)
            file.write(text.getvalue().encode())

    def read_checkpoint(self, steps: int) -> Model | OwnModel:
        return read_checkpoint(checkpoint_path(self.path, steps))[0]

    def add_checkpoint(self, model: Model | OwnModel, steps: int) -> None:
        save_model(checkpoint_path(self.path, steps), model, steps)

    def save(self, progress: Progress, tensors: dict[str, Tensor]) -> None:
        with patiently(open, self.path / METRICS, "ab") as file:
            os.fsync(file.fileno())
        stamp = {"progress": json.dumps(dataclasses.asdict(progress))}
        write_atomically(self.path / STATE, safetensors.torch.save(tensors, stamp))
        self._publish(progress)

    def write_curve(self, png: bytes) -> None:
        write_atomically(self.path / CURVE, png)

    def _publish(self, progress: Progress) -> None:
        if progress.best_steps is not None:
            best = checkpoint_path(self.path, progress.best_steps)
            write_atomically(self.path / BEST, best.read_bytes())
        summary = {
            "format_version": RUN_FORMAT_VERSION,
            "env_version": ENV_VERSION,
            "versions": _versions(),
            **dataclasses.asdict(progress),
        }
        write_atomically(self.path / SUMMARY, json.dumps(summary, indent=2).encode())


def _rows_up_to(update: int, lines: list[bytes]) -> list[bytes]:
    """The header and the whole rows. Some may be missing, so each is known by its number."""
    if not lines or b"update" not in lines[0]:  # Rows without their header cannot be read.
        return []

    def is_later(line: bytes) -> bool:
        number = line.partition(b",")[0]
        return not line.endswith(b"\n") or (number.isdigit() and int(number) > update)

    rows = list(itertools.takewhile(lambda line: not is_later(line), lines[1:]))
    return lines[:1] + rows if rows else []
