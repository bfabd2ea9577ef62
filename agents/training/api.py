"""`train`: one run, from its keywords to its agent."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from fantan_env.errors import FanTanError
from fantan_env.rules import Rules

from ..agent import Agent
from ..support.pickling import pickled
from .config import with_file
from .curve import draw_curve
from .devices import made_current, to_resume_on
from .folder import RunFolder
from .plan import Plan, new_plan, restarted_plan, resumed_plan
from .process import holding_back_signals, torch_threads
from .team import Team, started_here
from .torchrun import (
    check_same_files,
    is_under_torchrun,
    joined_under_torchrun,
    note_beginning,
    was_begun_before_a_restart,
)
from .trainer import Trainer
from .watching import Board, showing_progress

Place = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Run:
    """What `train` gives back.

    Attributes:
        agent: The best checkpoint.
        metrics: A dict for each update, as in `metrics.csv`.
        validation: A dict for each checkpoint, with its `steps`, `mean`, `low` and `high`,
            and what the `expert` scores.
        steps: Decisions learned from.
        seconds: Time spent, leaving out compilation.
        finished: False if a callback stopped the run.
        path: The run folder, if there is one. Under `torchrun`, only the first process has it.
    """

    agent: Agent
    metrics: list[dict[str, float]] = dataclasses.field(repr=False)
    validation: list[dict[str, Any]] = dataclasses.field(repr=False)
    steps: int
    seconds: float
    finished: bool
    path: Path | None

    def _repr_png_(self) -> tuple[bytes, dict[str, int]] | None:
        """A notebook shows the learning curve."""
        return (draw_curve(self.validation), {"width": 600}) if self.validation else None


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
        resume: The folder of a run to go on with. It keeps its settings, but takes any `workers`,
            `device` and `threads`. Whatever was your own code, such as a `network` or a `payoff`,
            must be given again, and gets back what it remembered.
        config: A TOML file of settings, which keywords override.
        callback: A function that is given each update's metrics and may return False to stop the
            run, a Stable-Baselines3 callback, or a list of either.
        logger: A Stable-Baselines3 logger, whose outputs are given every update's figures.
        verbose: Show a progress bar and each validation score.
        rules: The rules, unless they are given as keywords.
        **settings: Any flag of `fantan train`, such as `minutes=2` or `players=5`. `network` and
            `critic` take a class or function that makes a torch module from the rules. `opponents`
            and `init` take anything that `load` does, and `opponents` also takes a list.
            `extra_loss` and `payoff` take a function, as `learning_rate` and `entropy` may.
    """
    callbacks, watchers = _by_kind(callback)
    if not isinstance(logger, Logger | None):
        raise FanTanError("logger must be one from stable_baselines3.common.logger.configure")
    place, settings = resume or out, with_file(Path(config) if config else None, settings)
    if resume and (out or rules):
        raise FanTanError("--resume takes no other settings: a run keeps its folder and rules")

    with contextlib.ExitStack() as stack:
        team = Team()
        if is_under_torchrun(settings.get("workers")):
            team = stack.enter_context(joined_under_torchrun(settings.get("workers")))
            settings["workers"] = team.size
        folder = RunFolder(Path(place)) if place and team.leads else None
        stored = None  # the settings of a run that goes on
        if folder and (resume or (folder.has_a_run and was_begun_before_a_restart(folder.path))):
            stored = folder.read_settings()
        if (stored := team.shared(stored)) and not settings.get("device"):
            settings["device"] = to_resume_on(stored.get("device", "cpu"), team.turn)
        # Before a user's file is imported, which may put something on the GPU.
        stack.enter_context(made_current(str(settings.get("device") or "cpu"), team.turn))
        if stored is None:
            plan = new_plan(settings, rules)
            if folder:
                folder.refuse_if_used()
        elif resume:
            any_opponents = team.shared(folder and folder.has_changed_opponents())
            plan = resumed_plan(stored, settings, any_opponents)
        else:
            plan = restarted_plan(stored, settings, rules)
        if team.is_launched:
            sources = [plan.source()] if plan.config.init and not resume else []
            check_same_files(team, sources, *[Path(config)] if config else [])
            if len(set(team.gathered(dataclasses.replace(plan.config, device="cpu")))) > 1:
                raise FanTanError("under torchrun, every process must be given the same settings")
        if not team.leads:
            return follow(plan, team)
        if not team.is_launched and (workers := plan.config.workers or 1) > 1:
            team = stack.enter_context(started_here(workers, (plan.config.device, pickled(plan))))
            stack.enter_context(made_current(plan.config.device, team.turn))

        stack.enter_context(_working(plan, team))
        trainer = Trainer(plan, team, [*callbacks, *watchers], is_saved=bool(folder))
        if stored is None:
            trainer.start()
        if folder:
            stack.enter_context(folder.locked())
        if folder and stored is not None:
            trainer.restore(folder)
        must_stop = stack.enter_context(holding_back_signals())
        if folder and stored is None:
            folder.refuse_if_used()  # Now with the lock, since another run may have come first.
        if folder and not resume:
            note_beginning(folder.path)
        if folder and stored is None:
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
        trainer.run(callbacks, watchers, must_stop)
    return _run_of(trainer, str(place or "trained"))


def follow(plan: Plan, team: Team) -> Run:
    """Take part in a run that another worker leads."""
    with _working(plan, team):
        trainer = Trainer(plan, team)
        trainer.follow()
        with holding_back_signals() as must_stop:
            trainer.run([], [], must_stop)
    return _run_of(trainer, "trained")


def _run_of(trainer: Trainer, name: str) -> Run:
    progress, agent = trainer.progress, trainer.best
    agent.name = name
    figures = progress.validation, progress.steps, progress.seconds, progress.finished
    return Run(agent, trainer.metrics, *figures, trainer.folder.path if trainer.folder else None)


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
def _working(plan: Plan, team: Team) -> Iterator[None]:
    try:
        with torch_threads(plan.config.threads or team.threads), torch.enable_grad():
            yield
    except (MemoryError, RuntimeError) as error:
        # Torch has no class of its own for this on the CPU.
        if isinstance(error, RuntimeError) and "allocate" not in str(error):
            raise
        raise FanTanError(
            "there is too little memory for this run; lower tables, rollout, minibatch or width"
        ) from error
