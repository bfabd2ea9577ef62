"""`train`: one run, from its keywords to its agent."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import Logger

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..agent import Agent
from .config import with_file
from .folder import RunFolder
from .plan import new_plan, resumed_plan
from .process import holding_back_signals, torch_threads
from .trainer import Trainer
from .watching import Board, showing_progress

Place = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Run:
    """What `train` gives back.

    Attributes:
        agent: The best checkpoint.
        metrics: A dict for each update, as in `metrics.csv`.
        validation: A dict for each checkpoint, with its `steps`, `mean`, `low` and `high`.
        steps: Decisions learned from.
        seconds: Time spent, leaving out compilation.
        finished: False if a callback stopped the run.
        path: The run folder, if there is one.
    """

    agent: Agent
    metrics: list[dict[str, float]] = dataclasses.field(repr=False)
    validation: list[dict[str, Any]] = dataclasses.field(repr=False)
    steps: int
    seconds: float
    finished: bool
    path: Path | None


def train(
    *,
    out: Place | None = None,
    resume: Place | None = None,
    config: Place | None = None,
    callback: Any = None,
    logger: Logger | None = None,
    verbose: bool = False,
    rules: Rules | None = None,
    **settings: Any,
) -> Run:
    """Train an agent with PPO, by self-play or against `opponents`.

    Ctrl-C, SIGTERM, SIGHUP and an exception in a callback all save the run before they take effect.

    Args:
        out: A new folder for the run. Without one, nothing is written.
        resume: The folder of a run to go on with. It keeps its settings, but a `network`, `critic`
            or `opponents` that were Python objects must be given again.
        config: A TOML file of settings, which keywords override.
        callback: A function that is given each update's metrics and may return False to stop the
            run, a Stable-Baselines3 callback, or a list of either.
        logger: A Stable-Baselines3 logger, whose outputs are given every update's figures.
        verbose: Show a progress bar and each validation score.
        rules: The rules, unless they are given as keywords.
        **settings: Any flag of `fantan train`, such as `minutes=2` or `players=5`. `network` and
            `critic` take a class or function that makes a torch module from the rules. `opponents`
            and `init` take anything that `load` does, and `opponents` also takes a list.
    """
    callbacks, watchers = _by_kind(callback)
    if not isinstance(logger, Logger | None):
        raise FanTanError("logger must be one from stable_baselines3.common.logger.configure")
    place, settings = resume or out, with_file(Path(config) if config else None, settings)
    folder = RunFolder(Path(place)) if place else None
    if folder and resume:
        if out or rules:
            raise FanTanError("--resume takes no other settings: a run keeps its folder and rules")
        plan = resumed_plan(folder.read_settings(), settings)
    else:
        plan = new_plan(settings, rules)
        if folder:
            folder.refuse_if_used()

    with torch_threads(plan.config.threads), _memory_explained(), contextlib.ExitStack() as stack:
        stack.enter_context(torch.enable_grad())
        trainer = Trainer(plan, is_saved=bool(folder))
        if not resume:
            trainer.start()
        if folder:
            stack.enter_context(folder)
        if folder and resume:
            trainer.restore(folder)
        must_stop = stack.enter_context(holding_back_signals())
        if folder and not resume:
            folder.create(plan.config)
            trainer.folder = folder

        logger = logger or Logger(str(place) if place else None, [])
        if folder:
            board = Board(folder.path, trainer.progress.steps)
            stack.callback(board.close)
            stack.callback(setattr, logger, "output_formats", logger.output_formats)
            logger.output_formats = [*logger.output_formats, board]
        trainer.model.set_logger(logger)
        if verbose:
            watchers.insert(0, stack.enter_context(showing_progress(plan.config, trainer.progress)))
        trainer.run([*callbacks, ConvertCallback(lambda *unused: not must_stop())], watchers)

    progress, agent = trainer.progress, trainer.best
    agent.name = str(place or "trained")
    figures = progress.validation, progress.steps, progress.seconds, progress.finished
    return Run(agent, trainer.metrics, *figures, folder.path if folder else None)


def _by_kind(callback: Any) -> tuple[list[BaseCallback], list[Callable[..., Any]]]:
    """Stable-Baselines3's callbacks, and the functions."""
    given = callback if isinstance(callback, list | tuple) else [callback]
    functions = [one for one in given if not isinstance(one, BaseCallback | None)]
    for one in functions:
        if not callable(one) or isinstance(one, type):
            raise FanTanError(
                f"a callback is a function of the metrics or a BaseCallback object, not {one!r}"
            )
    return [one for one in given if isinstance(one, BaseCallback)], functions


@contextlib.contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch has no class of its own for this on the CPU.
        if isinstance(error, RuntimeError) and "allocate" not in str(error):
            raise
        raise FanTanError(
            "there is too little memory for this run; lower tables, rollout, minibatch or width"
        ) from error
